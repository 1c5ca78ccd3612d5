'use strict';

const { randomUUID } = require('node:crypto');

const { CaslockError, checkMilliseconds } = require('./errors');
const { Request } = require('./request');
const { Routines } = require('./routines');
const timing = require('./timing');
const { Waiters } = require('./waiters');

/** @import * as api from '../index' */

/**
 * @param {boolean} condition
 * @param {string} message
 */
function demand(condition, message) {
  if (!condition) throw new CaslockError('invalid', message);
}

/**
 * @param {object} options
 * @param {string[]} known
 */
function checkOptions(options, known) {
  const fits = typeof options === 'object' && Object.keys(options).every((key) => known.includes(key));
  demand(fits, `the options are an object with any of: ${known.join(', ')}`);
}

/**
 * The drivers would replace a lone surrogate, and so make one name of two.
 * @param {unknown} text
 */
const isText = (text) => typeof text === 'string' && text !== '' && !/[\0\p{Surrogate}]/u.test(text);

/** @implements {api.Client} */
class Client {
  #parts;

  /**
   * @param {api.Pool} pool
   * @param {api.ClientOptions} [options]
   */
  constructor(pool, options = {}) {
    checkOptions(options, ['timeout', 'owner']);
    const { timeout = timing.defaultTimeout, owner } = options;
    checkMilliseconds('the timeout', timeout);
    demand(timeout >= 1 && timeout <= timing.maxTimeout, `the timeout is 1 to ${timing.maxTimeout} milliseconds`);
    demand(owner === undefined || isText(owner), 'the owner is text without NUL');
    this.#parts = { routines: new Routines(pool, timeout), waiters: new Waiters(), owner, tag: randomUUID() };
  }

  /**
   * @param {string} name
   * @param {api.TryAcquireOptions} [options]
   */
  async tryAcquire(name, options = {}) {
    checkOptions(options, ['lease', 'wait', 'signal']);
    const { lease = timing.defaultLease, wait = 0, signal } = options;
    demand(isText(name) && Buffer.byteLength(name) <= 1024, 'a name is 1 to 1024 bytes of UTF-8 without NUL');
    checkMilliseconds('the lease', lease);
    demand(Number.isFinite(lease) && lease >= timing.minLease, `the lease is at least ${timing.minLease} milliseconds`);
    checkMilliseconds('the wait', wait);
    demand(signal === undefined || typeof signal?.throwIfAborted === 'function', 'the signal is an AbortSignal');
    return new Request(this.#parts, name, Math.floor(lease), Math.max(wait, 0)).run(signal);
  }

  /**
   * @param {string} name
   * @param {api.AcquireOptions} [options]
   */
  async acquire(name, options = {}) {
    checkOptions(options, ['lease', 'signal']);
    return /** @type {api.Lock} */ (await this.tryAcquire(name, { ...options, wait: Infinity }));
  }
}

module.exports = { Client };

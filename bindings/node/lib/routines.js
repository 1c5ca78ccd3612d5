'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { driverOf, isConnection } = require('./drivers');
const { CaslockError, classify, isConflict, mayPass } = require('./errors');
const { backoff, within } = require('./timing');

/** @import { Arguments } from './drivers' */

/**
 * A call that is repeated in the background. `repeated` says that an earlier try may have taken effect.
 * @typedef {object} Pending
 * @property {Promise<{held: boolean, repeated: boolean}>} answer
 * @property {() => CaslockError | undefined} lastFailure
 */

/**
 * @param {string} message
 * @returns {never}
 */
function unavailable(message) {
  throw new CaslockError('unavailable', message);
}

/** Calls the routines in the database. Every call ends in time, and fails with a CaslockError. */
class Routines {
  #driver;
  /** Whether the database has ever answered. */
  answered = false;

  /**
   * @param {unknown} pool
   * @param {number} timeout
   */
  constructor(pool, timeout) {
    this.#driver = driverOf(pool);
    this.timeout = timeout;
  }

  /**
   * Runs a routine once, and gives 0 for NULL or false.
   * @param {string} routine
   * @param {Arguments} args
   */
  async call(routine, args, limit = this.timeout) {
    const driver = this.#driver;
    const end = performance.now() + limit;
    const borrowing = driver.borrow();
    let connection;
    try {
      connection = await within(limit, borrowing, () => unavailable(`no connection from the pool within ${limit} ms`));
    } catch (error) {
      borrowing.then((late) => driver.giveBack(late, false)).catch(() => {});
      throw classify(error);
    }
    let broken = false;
    try {
      const left = Math.max(1, end - performance.now());
      const answer = driver.call(connection, routine, args);
      const value = Number(await within(left, answer, () => unavailable(`no answer within ${limit} ms`)));
      this.answered = true;
      return value;
    } catch (error) {
      const failure = classify(error, this.answered);
      // It may still be busy, have a transaction open, or lead to the old primary after a failover.
      broken = mayPass(failure) && !isConflict(error);
      throw failure;
    } finally {
      driver.giveBack(connection, broken);
    }
  }

  /**
   * Repeats a routine after each failure but a bad call, without keeping the process alive.
   * @param {string} routine
   * @param {Arguments} args
   * @param {number} patience
   * @param {Pending} [previous] A call that this one must not overtake.
   * @returns {Pending}
   */
  insist(routine, args, patience, previous) {
    /** @type {CaslockError | undefined} */
    let failure;
    const repeat = async () => {
      await previous?.answer.catch(() => {});
      const end = performance.now() + Math.max(patience, this.timeout);
      for (let failures = 0; ; failures++) {
        try {
          return { held: (await this.call(routine, args)) > 0, repeated: failures > 0 };
        } catch (error) {
          failure = classify(error);
          if (failure.kind === 'invalid' || performance.now() > end) throw failure;
        }
        await sleep(backoff(failures), undefined, { ref: false });
      }
    };
    return { answer: repeat(), lastFailure: () => failure };
  }

  /**
   * Waits for a call no longer than the timeout. The call goes on.
   * @param {Pending} call
   */
  confirm(call) {
    return within(this.timeout, call.answer, () => {
      const failure = call.lastFailure();
      const why = failure ? `: ${failure.message}` : '';
      const message = `not confirmed within ${this.timeout} ms${why}; it is retried in the background`;
      throw new CaslockError('unavailable', message, failure?.cause);
    });
  }

  /**
   * @param {unknown} connection
   * @param {string} name
   * @param {string} id
   */
  async fence(connection, name, id) {
    if (!isConnection(connection)) {
      throw new CaslockError('invalid', 'the fence needs the connection that has your transaction, not a pool');
    }
    try {
      const answer = this.#driver.call(connection, 'caslock_fence', [name, id]);
      await within(this.timeout, answer, () => unavailable(`no answer within ${this.timeout} ms`));
    } catch (error) {
      throw classify(error);
    }
  }
}

module.exports = { Routines };

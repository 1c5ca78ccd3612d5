'use strict';

/** @import * as api from '../index' */

/** @implements {api.CaslockError} */
class CaslockError extends Error {
  /**
   * @param {api.ErrorKind} kind
   * @param {string} message
   * @param {unknown} [cause]
   */
  constructor(kind, message, cause) {
    super(message, cause === undefined ? {} : { cause });
    this.name = 'CaslockError';
    this.kind = kind;
  }
}

const noSuchProcedure = 1305;
const lockWaitTimeout = 1205;
const userLimits = [1203, 1226];
const runInit = 'run `caslock init --sql-leases` on this database';

/**
 * Gives a driver's error its kind.
 * @param {any} error
 * @param {boolean} [wasInstalled] MySQL upgrades a routine by dropping it first.
 * @returns {CaslockError}
 */
function classify(error, wasInstalled) {
  if (error instanceof CaslockError) return error;
  const state = String(error.sqlState ?? error.code);
  // A refused connection to a host with several addresses has no message.
  const message = String(error.message || error.code);
  if (state === 'CL001') return new CaslockError('lost', message, error);
  if (state === '42883') {
    const cure = "put the routines' schema on the search path (?options=-csearch_path%3DSCHEMA)";
    return new CaslockError('table', `${runInit}, or ${cure}: ${message}`, error);
  }
  if (error.errno === noSuchProcedure) {
    const cure = 'make the one that has the routines the default database';
    return new CaslockError(wasInstalled ? 'unavailable' : 'table', `${runInit}, or ${cure}: ${message}`, error);
  }
  if (/^(42P01|42S02)/.test(state)) return new CaslockError('table', `${runInit}: ${message}`, error);
  if (state === 'XX001') return new CaslockError('table', message, error);
  // Neither driver has a code for a closed pool.
  if (/^(22|25000)/.test(state) || /^(Cannot use a pool after|Pool is closed)/.test(message)) {
    return new CaslockError('invalid', message, error);
  }
  const refused = /^(0A|28|3D|42|55000|AUTH_|PUBLIC_KEY_)/.test(state) && !userLimits.includes(error.errno);
  return new CaslockError(refused ? 'refused' : 'unavailable', message, error);
}

/**
 * Whether a call may have taken effect, and is worth repeating.
 * @param {unknown} error
 */
const mayPass = (error) => error instanceof CaslockError && error.kind === 'unavailable';

/**
 * Whether only a row was in the way, so that the connection is sound.
 * @param {any} error
 */
const isConflict = (error) => /^(55P03|40001)/.test(error.sqlState ?? error.code) || error.errno === lockWaitTimeout;

/**
 * @param {string} what
 * @param {unknown} value
 */
function checkMilliseconds(what, value) {
  if (typeof value === 'number' && !Number.isNaN(value)) return;
  const given = value === null || typeof value === 'number' ? value : `of type ${typeof value}`;
  throw new CaslockError('invalid', `${what} must be a number of milliseconds, not ${given}`);
}

module.exports = { CaslockError, checkMilliseconds, classify, isConflict, mayPass };

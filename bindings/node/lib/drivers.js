'use strict';

// What differs between pg and mysql2. Neither is imported, so their objects have no types here.

const { CaslockError } = require('./errors');

/**
 * @typedef {(string | number)[]} Arguments
 * @typedef {object} Driver
 * @property {() => Promise<any>} borrow
 * @property {(connection: any, broken: boolean) => void} giveBack
 * @property {(connection: any, routine: string, args: Arguments) => Promise<unknown>} call
 */

/** @param {string} text */
const hex = (text) => Buffer.from(text).toString('hex');

/** @param {any} pool */
const isPg = (pool) => typeof pool?.totalCount === 'number';

/** @param {any} pool */
const isMysql = (pool) => typeof pool?.getConnection === 'function';

/** @param {any} object */
const withPromises = (object) => object.promise?.() ?? object;

/**
 * Only in a statement without parameters can a routine tell whether a transaction is open.
 * @param {string | number} arg
 */
const pgLiteral = (arg) => (typeof arg === 'string' ? `convert_from(decode('${hex(arg)}', 'hex'), 'UTF8')` : `'${arg}'`);

// A borrowed connection that breaks also emits an event, which would end the process if unheard.
const ignore = () => {};

/**
 * @param {any} pool
 * @returns {Driver}
 */
const pg = (pool) => ({
  borrow: async () => (await pool.connect()).on('error', ignore),
  giveBack(connection, broken) {
    connection.release(broken);
    connection.off('error', ignore);
  },
  async call(connection, routine, args) {
    // A release need not wait for the disk: if a crash loses it, the lock only stays taken for longer.
    const durable = routine === 'caslock_release' ? ', false' : '';
    const text = `SELECT ${routine}(${args.map(pgLiteral).join(', ')}${durable})`;
    return (await connection.query({ text, rowMode: 'array' })).rows[0][0];
  },
});

/**
 * Parameters would cost a round trip to prepare. In hex, no SQL mode or character set changes a text.
 * @param {string | number} arg
 */
const mysqlLiteral = (arg) => (typeof arg === 'string' ? `_utf8mb4 X'${hex(arg)}'` : arg);

/**
 * @param {any} pool
 * @returns {Driver}
 */
const mysql = (pool) => ({
  borrow: () => pool.getConnection(),
  giveBack: (connection, broken) => (broken ? connection.destroy() : connection.release()),
  async call(connection, routine, args) {
    const sql = `CALL ${routine}(${args.map(mysqlLiteral).join(', ')})`;
    const [[rows]] = await withPromises(connection).query({ sql, rowsAsArray: true });
    return rows[0][0];
  },
});

/** @param {unknown} pool */
function driverOf(pool) {
  if (isPg(pool)) return pg(pool);
  if (isMysql(pool)) return mysql(withPromises(pool));
  throw new CaslockError('invalid', 'a client needs a Pool of pg or mysql2, not one connection or a URL');
}

/** @param {any} connection */
const isConnection = (connection) =>
  typeof connection?.query === 'function' && !isPg(connection) && !isMysql(connection);

module.exports = { driverOf, isConnection };

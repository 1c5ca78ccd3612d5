// The Node client behind the line protocol of ../worker.hpp.
import { createInterface } from 'node:readline';

import { Client } from 'caslock';
import mysql from 'mysql2/promise';
import pg from 'pg';

const clients = new Map();
const locks = new Map();
const cancels = new Map();

// Each gives its answer, or nothing for "ok".
const commands = {
  open(tag, timeout, address) {
    const url = address.split('?')[0];
    const pool = url.startsWith('postgresql:')
      ? new pg.Pool({ connectionString: url, max: 4 }).on('error', () => {})
      : mysql.createPool({ uri: url, connectionLimit: 4 });
    clients.set(tag, { pool, client: new Client(pool, { timeout: Number(timeout) }) });
  },

  close: (tag, of) => clients.get(of).pool.end(),

  async acquire(tag, of, lease, wait, ...words) {
    const { pool, client } = clients.get(of);
    cancels.set(tag, new AbortController());
    const options = { lease: Number(lease), signal: cancels.get(tag).signal };
    const lock = await (wait < 0
      ? client.acquire(words.join(' '), options)
      : client.tryAcquire(words.join(' '), { ...options, wait: Number(wait) }));
    if (!lock) return 'busy';
    locks.set(tag, { pool, lock });
    lock.signal.addEventListener('abort', () => console.log(tag, 'lost'));
    return `granted ${lock.token}`;
  },

  cancel: (tag, of) => cancels.get(of).abort(),
  held: (tag, of) => String(locks.get(of).lock.held),
  keep: (tag, of, hold) => locks.get(of).lock.keepFor(Number(hold)),
  release: (tag, of) => locks.get(of).lock.release(),

  async write(tag, of, ...words) {
    const { pool, lock } = locks.get(of);
    const connection = await (pool.connect?.() ?? pool.getConnection());
    const ignore = () => {};
    connection.on('error', ignore);
    try {
      await connection.query('BEGIN');
      await connection.query(words.join(' '));
      await lock.fence(connection);
      await connection.query('COMMIT');
      connection.release();
    } catch (error) {
      // Closing it rolls back, even if the server does not answer.
      if (connection.destroy) connection.destroy();
      else connection.release(true);
      throw error;
    } finally {
      connection.off('error', ignore);
    }
  },
};

createInterface({ input: process.stdin })
  .on('line', async (line) => {
    const [tag, verb, ...words] = line.split(' ');
    try {
      console.log(tag, (await commands[verb](tag, ...words)) ?? 'ok');
    } catch (error) {
      const kind = error.name === 'AbortError' ? 'cancelled' : (error.kind ?? 'other');
      console.log(tag, 'error', kind, error.message.replaceAll('\n', ' '));
    }
  })
  .on('close', () => process.exit());

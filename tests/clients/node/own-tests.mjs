// What only Node has, and the worker's protocol cannot say. ../programs_test.cpp runs it.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import os from 'node:os';
import { test } from 'node:test';
import { fileURLToPath, URL } from 'node:url';
import { promisify } from 'node:util';

import { CaslockError, Client } from 'caslock';
import mysql from 'mysql2';
import pg from 'pg';

const url = process.env.DATABASE_URL;
const isPg = url.startsWith('postgresql:');
// For mysql2 this is the pool with callbacks, since the worker has the one with promises.
const newPool = (size, uri = url) =>
  isPg ? new pg.Pool({ connectionString: uri, max: size }) : mysql.createPool({ uri, connectionLimit: size });
const borrow = (pool) => (isPg ? pool.connect() : pool.promise().getConnection());
const end = (pool) => (isPg ? pool : pool.promise()).end();
// The command of the build folder that this program is in.
const caslock = fileURLToPath(new URL('../../bin/caslock', import.meta.url));
const command = (...args) => promisify(execFile)(caslock, ['--db', url, '--db-timeout', '30s', ...args]);

function withClient(title, body, size = 2) {
  test(title, async () => {
    const pool = newPool(size);
    try {
      await body(new Client(pool), `node: ${title}`, pool);
    } finally {
      await end(pool);
    }
  });
}

test('require gives the same classes', () => {
  assert.deepEqual(createRequire(import.meta.url)('caslock'), { Client, CaslockError });
});

withClient('bad arguments are named', async (client, name, pool) => {
  assert.throws(() => new Client(url), { kind: 'invalid', message: /Pool/ });
  await assert.rejects(client.tryAcquire('\ud800'), { kind: 'invalid', message: /name/ });
  await assert.rejects(client.tryAcquire(42), { kind: 'invalid', message: /name/ });
  await assert.rejects(client.tryAcquire(name, { lease: 30 }), { kind: 'invalid', message: /milliseconds/ });
  await assert.rejects(client.tryAcquire(name, { wait: '5s' }), { kind: 'invalid', message: /wait/ });
  await assert.rejects(client.acquire(name, { wait: 5 }), { kind: 'invalid', message: /lease, signal/ });
  const wrongType = { kind: 'invalid', message: /a number of milliseconds, not of type string/ };
  await assert.rejects(client.tryAcquire(name, { lease: '30000' }), wrongType);
  await assert.rejects(client.tryAcquire(name, { wait: '5000' }), wrongType);
  assert.throws(() => new Client(pool, { timeout: '5000' }), wrongType);
  const lock = await client.acquire(name);
  await assert.rejects(lock.keepFor('5000'), wrongType);
  await lock.release();
});

withClient('the fence needs a transaction', async (client, name, pool) => {
  const lock = await client.acquire(name);
  await assert.rejects(lock.fence(pool), { kind: 'invalid' });
  const connection = await borrow(pool);
  await assert.rejects(lock.fence(connection), { kind: 'invalid' }).finally(() => connection.release());
  await lock[Symbol.asyncDispose]();
  assert.equal(lock.held, false);
  assert.equal(lock.signal.aborted, false);
});

withClient('a signal ends a wait with its reason, but not a hold', async (client, name) => {
  const controller = new AbortController();
  const lock = await client.acquire(name, { signal: controller.signal });
  const waiting = client.acquire(name, { signal: controller.signal });
  controller.abort(new RangeError());
  await assert.rejects(waiting, RangeError);
  await assert.rejects(client.acquire(name, { signal: controller.signal }), RangeError);
  assert.equal(lock.held, true);
  await lock.release();
});

withClient('a suspend counts, but not a step of the wall clock', async (client, name) => {
  const lock = await client.acquire(name);
  const { uptime } = os;
  const { now } = Date;
  Date.now = () => now() + 3_600_000;
  const heldAfterStep = lock.held;
  Date.now = () => now() + 32_000;
  os.uptime = () => uptime() + 32;
  const { held } = lock;
  os.uptime = uptime;
  Date.now = now;
  assert.equal(heldAfterStep, true);
  assert.equal(held, false);
  await assert.rejects(lock.release(), (error) => error === lock.signal.reason && error.kind === 'lost');
});

withClient(
  'a full pool is an outage, and loses no connection',
  async (client, name, pool) => {
    const only = await borrow(pool);
    const refused = new Client(pool, { timeout: 200 }).tryAcquire(name);
    await assert.rejects(refused, { kind: 'unavailable', message: /pool/ }).finally(() => only.release());
    await (await client.acquire(name)).release();
  },
  1,
);

withClient(
  'a transaction that was left in the pool gets no grant',
  async (client, name, pool) => {
    const query = (text) => (isPg ? pool : pool.promise()).query(text);
    await query('BEGIN');
    const lock = await client.acquire(name);
    await query('ROLLBACK');
    assert.equal(await client.tryAcquire(name), null);
    await lock.release();
  },
  1,
);

withClient('the fence on a connection that a loss closed gives the loss', async (client, name, pool) => {
  const lock = await client.acquire(name);
  const connection = await borrow(pool);
  await connection.query('BEGIN');
  lock.signal.addEventListener('abort', () => (isPg ? connection.release(true) : connection.destroy()));
  await command('revoke', name);
  await assert.rejects(lock.keepFor(0), { kind: 'lost' }); // Sooner than the next renewal.
  await assert.rejects(lock.fence(connection), { kind: 'lost' });
  await assert.rejects(lock.release(), { kind: 'lost' });
  await lock.release();
});

withClient('a release names the fenced transaction in its way, and a second waits for it', async (_, name, pool) => {
  const client = new Client(pool, { timeout: 4000 });
  const lock = await client.acquire(name, { lease: 300_000 });
  const connection = await borrow(pool);
  const release = () => lock.release().then(() => 'released', String);
  const releaseUntil = async (pattern) => {
    let outcome = '';
    for (let tries = 0; tries < 8 && !pattern.test(outcome); tries++) outcome = await release();
    assert.match(outcome, pattern);
  };
  try {
    await connection.query('BEGIN');
    await lock.fence(connection);
    const outcomes = await Promise.all([release(), release()]);
    for (const outcome of outcomes) assert.match(outcome, /not confirmed/);
    // On a busy machine, the database may take longer than one timeout to say why.
    const cause = /another transaction keeps the row/;
    if (!cause.test(outcomes[0])) await releaseUntil(cause);
  } finally {
    await connection.query('COMMIT');
    connection.release();
  }
  await releaseUntil(/^released$/);
  await (await client.tryAcquire(name)).release();
});

test('missing routines name where they are sought', async () => {
  const pool = newPool(1, new URL(isPg ? '/postgres' : '/mysql', url).href);
  const message = isPg ? /options=-csearch_path%3D/ : /default database/;
  await assert.rejects(new Client(pool).tryAcquire('any'), { kind: 'table', message }).finally(() => end(pool));
});

// Only MySQL drops a routine to replace it.
if (!isPg) {
  withClient('a waiter outlasts an upgrade of the routines', async (client, name, pool) => {
    const holder = await client.tryAcquire(name);
    await pool.promise().query('DROP PROCEDURE caslock_acquire');
    const waiting = client.acquire(name).catch((error) => error);
    // This wait retries for over 1 s, in which the other meets the same error.
    const meanwhile = await client.tryAcquire(name, { wait: 200 }).catch((error) => error);
    await command('init', '--sql-leases');
    await holder.release();
    const lock = await waiting;
    assert.equal(meanwhile.kind, 'unavailable');
    assert.equal(meanwhile.cause.errno, 1305);
    assert.equal(lock.held, true);
    await lock.release();
  });
}

// If its timers kept the process alive, this program would not end before the lease does.
withClient('a lock may be left', (client, name) => client.acquire(name, { lease: 3_600_000 }));

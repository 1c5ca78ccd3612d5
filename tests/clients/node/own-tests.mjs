// What only Node has, and the worker's protocol cannot say. ../programs_test.cpp runs it.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import os from 'node:os';
import { test } from 'node:test';

import { CaslockError, Client } from 'caslock';
import mysql from 'mysql2';
import pg from 'pg';

const url = process.env.DATABASE_URL;
const isPg = url.startsWith('postgresql:');
// For mysql2 this is the pool with callbacks, since the worker has the one with promises.
const newPool = (size) =>
  isPg ? new pg.Pool({ connectionString: url, max: size }) : mysql.createPool({ uri: url, connectionLimit: size });
const borrow = (pool) => (isPg ? pool.connect() : pool.promise().getConnection());
const end = (pool) => (isPg ? pool : pool.promise()).end();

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

withClient('bad arguments are named', async (client, name) => {
  assert.throws(() => new Client(url), { kind: 'invalid', message: /Pool/ });
  await assert.rejects(client.tryAcquire('\ud800'), { kind: 'invalid', message: /name/ });
  await assert.rejects(client.tryAcquire(42), { kind: 'invalid', message: /name/ });
  await assert.rejects(client.tryAcquire(name, { lease: 30 }), { kind: 'invalid', message: /milliseconds/ });
  await assert.rejects(client.tryAcquire(name, { wait: '5s' }), { kind: 'invalid', message: /wait/ });
  await assert.rejects(client.acquire(name, { wait: 5 }), { kind: 'invalid', message: /lease, signal/ });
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

// If its timers kept the process alive, this program would not end before the lease does.
withClient('a lock may be left', (client, name) => client.acquire(name, { lease: 3_600_000 }));

// Only for the type checker: the drivers' own types must fit those of index.d.ts.
import * as mysqlCallbacks from 'mysql2';
import * as mysql from 'mysql2/promise';
import * as pg from 'pg';

import { Client } from './index';

export async function use(a: pg.Pool, b: mysql.Pool, c: mysqlCallbacks.Pool, single: pg.Client) {
  for (const pool of [a, b, c]) {
    await using lock = await new Client(pool).acquire('name', { signal: AbortSignal.timeout(1) });
    await lock.fence(await a.connect());
    await lock.fence(await b.getConnection());
  }
  // @ts-expect-error One connection is no pool.
  new Client(single);
}

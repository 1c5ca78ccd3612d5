"""Times each lock round a transaction beside the hand-written glue that it replaces.

Each round runs a batch of one and then of the other, and the order alternates. It prints the
median of the rounds' ratios with its quartiles, and what a transaction costs through the glue.

Usage: python transactions.py URL [ROUNDS [TITLE...]]
It creates and drops the table caslock_bench_account.
"""

import asyncio
import functools
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import django
import pymysql  # type: ignore[import-untyped]
import sqlalchemy
from django.conf import settings
from django.db import connection, transaction
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.orm import Session

import caslock.django
import caslock.sqlalchemy

# A batch uses each name once, so the glue never waits for its own late release.
NAMES = [f"bench.{number}" for number in range(8)]
WORK = "UPDATE caslock_bench_account SET balance = balance + 1"
WORK_TEXT = sqlalchemy.text(WORK)

url = sqlalchemy.make_url(sys.argv[1].replace("sqlite:", "sqlite:///"))
rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 100
titles = sys.argv[3:]
backend, driver, async_driver = {
    "sqlite": ("sqlite3", "sqlite", "sqlite+aiosqlite"),
    "postgresql": ("postgresql", "postgresql+psycopg", "postgresql+asyncpg"),
    "mariadb": ("mysql", "mysql+pymysql", "mysql+aiomysql"),
    "mysql": ("mysql", "mysql+pymysql", "mysql+aiomysql"),
}[url.drivername]
pymysql.install_as_MySQLdb()
database = {"ENGINE": f"django.db.backends.{backend}", "NAME": url.database}
login = {"HOST": url.host, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
settings.configure(DATABASES={"default": database | {k: v for k, v in login.items() if v}})
django.setup()
# The glue has engines of its own, on which caslock listens for no event.
engine, glue_engine = (sqlalchemy.create_engine(url.set(drivername=driver)) for _ in range(2))
async_engine, async_glue_engine = (
    create_async_engine(url.set(drivername=async_driver)) for _ in range(2)
)
client, sweeper = caslock.Client(sys.argv[1]), caslock.Client(sys.argv[1])
runner = asyncio.Runner()
threads = ThreadPoolExecutor(4)


def require(found: Any) -> Any:
    if found is None:
        raise RuntimeError("the lock is busy or lost")
    return found


def django_work() -> None:
    with connection.cursor() as cursor:
        cursor.execute(WORK)


def django_call(name: str) -> None:
    with caslock.django.atomic(name, wait=10):
        django_work()


def django_glue(name: str) -> None:
    with require(client.try_acquire(name, wait=10)) as lock, transaction.atomic():
        django_work()
        with connection.cursor() as cursor:
            cursor.execute(lock.fence_sql())
            require(cursor.fetchone())


def engine_call(name: str) -> None:
    with caslock.sqlalchemy.begin(engine, name, wait=10) as given:
        given.execute(WORK_TEXT)


def engine_glue(name: str) -> None:
    with require(client.try_acquire(name, wait=10)) as lock, glue_engine.begin() as given:
        given.execute(WORK_TEXT)
        require(given.execute(sqlalchemy.text(lock.fence_sql())).first())


def session_call(name: str) -> None:
    with Session(engine) as session, caslock.sqlalchemy.begin(session, name, wait=10):
        session.execute(WORK_TEXT)


def session_glue(name: str) -> None:
    lock = require(client.try_acquire(name, wait=10))
    with lock, Session(glue_engine) as session, session.begin():
        session.execute(WORK_TEXT)
        require(session.execute(sqlalchemy.text(lock.fence_sql())).first())


async def async_call(name: str) -> None:
    async with caslock.sqlalchemy.begin(async_engine, name, wait=10) as given:
        await given.execute(WORK_TEXT)


async def async_glue(name: str) -> None:
    lock = require(await client.try_acquire_async(name, wait=10))
    async with lock, async_glue_engine.begin() as given:
        await given.execute(WORK_TEXT)
        require((await given.execute(sqlalchemy.text(lock.fence_sql()))).first())


def with_fence(glue: bool, raw: Any, name: str) -> None:
    with client.acquire(name) as lock:
        cursor = raw.cursor()
        cursor.execute(WORK)
        if glue:
            cursor.execute(lock.fence_sql())
            require(cursor.fetchone())
        else:
            lock.fence(raw)
        raw.commit()


async def with_fence_async(glue: bool, raw: Any, name: str) -> None:
    async with client.acquire_async(name) as lock:
        if backend == "postgresql":
            async with raw.transaction():
                await raw.execute(WORK)
                if glue:
                    require(await raw.fetchrow(lock.fence_sql()))
                else:
                    await lock.fence_async(raw)
            return
        async with raw.cursor() as cursor:
            await cursor.execute(WORK)
            if glue:
                await cursor.execute(lock.fence_sql())
                require(await cursor.fetchone())
            else:
                await lock.fence_async(raw)
        await raw.commit()


def batch(one: Callable[[str], None]) -> Callable[[], None]:
    def run() -> None:
        for name in NAMES:
            one(name)

    return run


def crowd(one: Callable[[str], None]) -> Callable[[], None]:
    """Four threads ask for one name."""

    def run() -> None:
        list(threads.map(one, [NAMES[-1]] * len(NAMES)))

    return run


def async_batch(one: Callable[[str], Awaitable[None]]) -> Callable[[], None]:
    async def run() -> None:
        for name in NAMES:
            await one(name)

    return lambda: runner.run(run())


def measure(run: Callable[[], None]) -> tuple[float, float]:
    """Microseconds for a transaction: by the clock, and of this process's CPU."""
    start, cpu = time.perf_counter(), time.process_time()
    run()
    scale = 1e6 / len(NAMES)
    times = (time.perf_counter() - start) * scale, (time.process_time() - cpu) * scale
    # The glue may leave its releases to the background, where they would slow the next batch.
    sweeper.acquire_all(NAMES).release()
    return times


def compare(title: str, call: Callable[[], None], glue: Callable[[], None]) -> None:
    if titles and title not in titles:
        return
    found = []
    for number in range(rounds + 1):
        times = {run: measure(run) for run in ((call, glue) if number % 2 else (glue, call))}
        found.append((times[call], times[glue]))
    del found[0]  # It warms up.
    print(f"{title:26}", end="")
    for index, kind in enumerate(("time", "CPU")):
        pairs = [(ours[index], theirs[index]) for ours, theirs in found]
        low, ratio, high = statistics.quantiles(ours / theirs for ours, theirs in pairs)
        usual = statistics.median(theirs for _, theirs in pairs)
        print(f"  {kind} {ratio:.2f} ({low:.2f} to {high:.2f}) of {usual:5.0f} us", end="")
    print(flush=True)


def main() -> None:
    compare("atomic", batch(django_call), batch(django_glue))
    outer = transaction.atomic
    compare("atomic, outer transaction", batch(outer(django_call)), batch(outer(django_glue)))
    compare("the same, contended", crowd(outer(django_call)), crowd(outer(django_glue)))
    compare("begin, engine", batch(engine_call), batch(engine_glue))
    compare("begin, session", batch(session_call), batch(session_glue))
    compare("begin, async engine", async_batch(async_call), async_batch(async_glue))
    pooled = engine.raw_connection()
    raw = pooled.driver_connection
    compare("fence", *(batch(functools.partial(with_fence, glue, raw)) for glue in (False, True)))
    pooled.close()
    borrowed = runner.run(async_engine.connect().start())
    raw = runner.run(borrowed.get_raw_connection()).driver_connection
    forms = (functools.partial(with_fence_async, glue, raw) for glue in (False, True))
    compare("fence_async", *map(async_batch, forms))
    runner.run(borrowed.close())


client.acquire(NAMES[0]).release()  # A file that caslock creates is in WAL mode.
with connection.cursor() as setup:
    setup.execute("CREATE TABLE caslock_bench_account AS SELECT 0 AS balance")
    try:
        main()
    finally:
        setup.execute("DROP TABLE caslock_bench_account")
        runner.run(async_engine.dispose())
        runner.run(async_glue_engine.dispose())
        runner.close()

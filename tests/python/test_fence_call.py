"""Lock.fence and fence_async, through each driver."""

import asyncio
import contextlib
import sqlite3
from urllib.parse import unquote, urlsplit

import aiomysql
import aiosqlite
import asyncpg
import psycopg
import pytest

import caslock
from marks import on_servers
from sites import balance, recipe, revoke
from support import among

WRITE = "UPDATE account SET balance = balance + 1"


@pytest.fixture
def connection(site):
    with contextlib.closing(site.connect()) as connection:
        yield connection


def test_a_connection_or_a_cursor_is_fenced(site, rival, connection, name):
    cursor = connection.cursor()
    for target in (connection, cursor):
        with rival.acquire(name) as lock:
            cursor.execute(WRITE)
            cursor.execute("SELECT 7")
            lock.fence(target)
            assert cursor.fetchone() == (7,)
            connection.commit()
    assert balance(site) == 2


@on_servers
def test_the_row_is_kept_for_a_transaction_that_has_only_read(site, rival, connection, name):
    with rival.acquire(name) as lock:
        connection.cursor().execute("SELECT * FROM account")
        lock.fence(connection)
        with pytest.raises(Exception, match=r"(?i)lock"):
            site.execute(f"SELECT 1 FROM caslock_locks WHERE name = '{name}' FOR UPDATE NOWAIT")
        connection.commit()


def test_it_needs_an_open_transaction(site, rival, connection, name):
    with rival.acquire(name) as lock:
        connection.cursor().execute(WRITE)
        connection.commit()
        with pytest.raises(caslock.InvalidError, match="open transaction"):
            lock.fence(connection)
        connection.rollback()
        if site.backend == "sqlite":
            connection.isolation_level = None
        elif site.is_postgresql:
            connection.autocommit = True
        else:
            connection.autocommit(True)
        with pytest.raises(caslock.InvalidError, match="open transaction"):
            lock.fence(connection)
        connection.cursor().execute("BEGIN")
        lock.fence(connection)
        connection.cursor().execute("COMMIT")


def test_a_loss_that_only_the_database_knows_is_raised(site, rival, connection, name):
    lock = rival.acquire(name, lease=3600)
    revoke(site, name)
    connection.cursor().execute(WRITE)
    with pytest.raises(caslock.LostError, match=name):
        lock.fence(connection)
    connection.rollback()


@on_servers
def test_an_old_snapshot_is_told_from_a_loss(site, rival, connection, name):
    def take_snapshot():
        connection.rollback()
        connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        connection.cursor().execute("SELECT * FROM account")

    rival.acquire(name).release()
    take_snapshot()
    lock = rival.acquire(name, lease=3600)
    with pytest.raises(caslock.UnavailableError, match="snapshot"):
        lock.fence(connection)
    take_snapshot()
    revoke(site, name)
    with pytest.raises(caslock.LostError):
        lock.fence(connection)
    connection.rollback()


async def connect_async(site):
    """In autocommit. Returns the connection, how to run a statement, and how to close it."""
    if site.backend == "sqlite":
        path = site.address.removeprefix("sqlite:")
        connection = await aiosqlite.connect(path, isolation_level=None)
    elif site.backend == "postgresql":
        connection = await asyncpg.connect(site.address)
    elif site.backend == "pgbouncer":
        connection = await psycopg.AsyncConnection.connect(site.address, autocommit=True)
    else:
        url = urlsplit(site.address)
        login = (url.hostname, url.username, unquote(url.password), url.path[1:], url.port)
        connection = await aiomysql.connect(*login, autocommit=True)
        return connection, connection.query, connection.ensure_closed
    return connection, connection.execute, connection.close


def test_the_async_form(site, rival, name):
    async def main():
        connection, execute, close = await connect_async(site)
        try:
            lock = await rival.acquire_async(name, lease=3600)
            with pytest.raises(TypeError, match="fence_async"):
                lock.fence(connection)
            with pytest.raises(caslock.InvalidError, match="open transaction"):
                await lock.fence_async(connection)
            await execute("BEGIN")
            await execute(WRITE)
            await lock.fence_async(connection)
            if site.backend != "postgresql":  # asyncpg has no such cursor.
                async with connection.cursor() as cursor:
                    await lock.fence_async(cursor)
            await execute("COMMIT")
            revoke(site, name)
            await execute("BEGIN")
            with pytest.raises(caslock.LostError):
                await lock.fence_async(connection)
        finally:
            await close()

    asyncio.run(main())
    assert balance(site) == 1


@pytest.mark.parametrize("site", among("postgresql"), indirect=True)
def test_the_recipe(site, rival):
    exec(recipe("Any other driver"), {"url": site.address})
    assert balance(site) == 1


def test_a_lock_in_memory_fences_any_connection(memory, local):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        lock = local.acquire("a")
        with pytest.raises(caslock.InvalidError, match="open transaction"):
            lock.fence(connection)
        with pytest.raises(TypeError, match="DB-API"):
            lock.fence("a connection")
        connection.execute("BEGIN")
        lock.fence(connection)
        assert connection.execute(lock.fence_sql()).fetchall() == [(1,)]
        memory.force_loss("a")
        with pytest.raises(caslock.LostError):
            lock.fence(connection)

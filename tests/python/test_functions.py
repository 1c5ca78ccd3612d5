"""The PostgreSQL functions, through drivers that bind typed parameters."""

import asyncio
import os
import subprocess
from decimal import Decimal
from pathlib import Path

import asyncpg
import psycopg
import pytest

from support import among, unique

pytestmark = pytest.mark.parametrize("database", among("postgresql"), indirect=True)

TIMEOUTS = [10, 0.5, Decimal("1.5"), None]


@pytest.fixture(scope="module")
def schema(database):
    schema = unique("s")
    database.execute(f"CREATE SCHEMA {schema}")
    command = Path(os.environ["CASLOCK_TEST_BUILD"], "bin/caslock")
    options = ["--db", database.url, "--table", f"{schema}.{schema}"]
    subprocess.run([command, "init", "--functions", *options], check=True)
    yield schema
    database.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.mark.parametrize("timeout", TIMEOUTS)
def test_asyncpg_binds_a_timeout(database, schema, name, timeout):
    async def get_and_release():
        settings = {"search_path": schema}
        connection = await asyncpg.connect(database.address, server_settings=settings)
        try:
            got = await connection.fetchval("SELECT get_lock($1, $2)", name, timeout)
            return got, await connection.fetchval("SELECT release_lock($1)", name)
        finally:
            await connection.close()

    assert asyncio.run(get_and_release()) == (1, 1)


@pytest.mark.parametrize("timeout", [*TIMEOUTS, "10"])
def test_psycopg_binds_a_timeout(database, schema, name, timeout):
    with psycopg.connect(database.address, options=f"-csearch_path={schema}") as connection:
        got = connection.execute("SELECT get_lock(%s, %s)", [name, timeout]).fetchone()
        released = connection.execute("SELECT release_lock(%s)", [name]).fetchone()
    assert got == released == (1,)

import logging

import pytest

import caslock
from caslock.testing import MemoryDatabase
from support import BACKENDS, Database, eventually, server_url, unique


@pytest.fixture(scope="session", params=BACKENDS)
def database(request, tmp_path_factory):
    if request.param == "sqlite":
        yield Database("sqlite", f"sqlite:{tmp_path_factory.mktemp('db')}/locks.db")
        return
    table = unique("t")
    database = Database(request.param, server_url(request.param), table)
    yield database
    database.execute(
        f"DROP VIEW IF EXISTS {table}_view",
        f"DROP TABLE IF EXISTS {table}, {table}_meta, {table}_runs",
    )


@pytest.fixture
def client(database):
    with database.client() as client:
        yield client


@pytest.fixture
def other(database):
    with database.client() as client:
        yield client


@pytest.fixture
def name():
    return unique("lock.")


@pytest.fixture
def accounts(database):
    table = unique("accounts")
    database.execute(f"CREATE TABLE {table} (balance int)", f"INSERT INTO {table} VALUES (0)")
    yield table
    database.execute(f"DROP TABLE {table}")


@pytest.fixture
def memory():
    return MemoryDatabase()


@pytest.fixture
def local(memory):
    """A client of `memory`."""
    with caslock.Client(memory.url, timeout=1) as client:
        yield client


@pytest.fixture
def waiters(caplog):
    """waiters(name, count) returns once so many waits for that name have begun."""
    caplog.set_level(logging.INFO, "caslock")

    def wait(name, count=1):
        def begun():
            return sum(line.startswith("waiting") and name in line for line in caplog.messages)

        eventually(lambda: begun() >= count)

    return wait

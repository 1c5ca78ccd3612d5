import contextlib
import logging
from urllib.parse import urlsplit

import pytest

import caslock
from caslock.testing import MemoryDatabase
from support import BACKENDS, Database, among, eventually, server_url, unique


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


@pytest.fixture(
    scope="module", params=among("sqlite", "postgresql", "pgbouncer", "mariadb", "mysql")
)
def site(request, tmp_path_factory):
    """A new database, as an application has: the default lock table, and one account."""
    with contextlib.ExitStack() as stack:
        if request.param == "sqlite":
            site = Database("sqlite", f"sqlite:{tmp_path_factory.mktemp('site')}/site.db")
        else:
            server, name = Database(request.param, server_url(request.param)), unique("site")
            server.execute(f"CREATE DATABASE {name}")
            force = " WITH (FORCE)" if server.is_postgresql else ""
            stack.callback(server.execute, f"DROP DATABASE {name}{force}")
            site = Database(request.param, urlsplit(server.address)._replace(path=name).geturl())
        site.execute(
            "CREATE TABLE account (id int PRIMARY KEY, balance int)",
            "INSERT INTO account VALUES (1, 0)",
        )
        yield site


@pytest.fixture
def rival(site):
    """Another client of `site`, whose account is empty again."""
    site.execute("UPDATE account SET balance = 0")
    with site.client() as client:
        yield client

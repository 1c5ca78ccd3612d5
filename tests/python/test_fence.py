"""Lock.fence_sql through psycopg, PyMySQL and sqlite3."""

import contextlib
import os
import signal

import pytest

import caslock
from support import BACKENDS, PATIENCE, among, output_of, program

ODD_NAMES = [
    "100%",
    "%s %(x)s %%",
    "a?b",
    ":x $1 @now @table {0}",
    'it\'s "so"',
    "\\' \\",
    "é 锁 🔒",
]


def fenced(connection, statement, *parameters):
    cursor = connection.cursor()
    cursor.execute(statement, *parameters)
    return (len(cursor.fetchall()) if cursor.description else cursor.rowcount) == 1


@pytest.fixture
def connection(database):
    with contextlib.closing(database.connect()) as connection:
        yield connection


@pytest.mark.parametrize("shared", [False, True])
def test_any_name_is_fenced_while_it_is_held(client, connection, name, shared):
    for odd in ODD_NAMES:
        with client.acquire(name + odd, shared=shared) as lock:
            statement = lock.fence_sql()
            assert fenced(connection, statement), odd
            # With parameters, a driver looks for its placeholders.
            assert fenced(connection, statement, ()), odd
            connection.commit()
        assert not fenced(connection, statement), odd
        connection.rollback()


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "level", ["READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
)
@pytest.mark.parametrize("database", [b for b in BACKENDS if b != "sqlite"], indirect=True)
def test_the_fence_holds_at_each_isolation_level(database, client, connection, name, level, shared):
    def begin():
        cursor = connection.cursor()
        cursor.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
        cursor.execute(f"SELECT * FROM {database.table}_meta")  # It takes the snapshot.

    with client.acquire(name, shared=shared, auto_renew=False, lease=300) as lock:
        statement = lock.fence_sql()
        begin()
        assert fenced(connection, statement)
        with pytest.raises(Exception, match=r"(?i)lock"):
            database.execute(
                f"SELECT 1 FROM {database.table} WHERE name = '{name}' FOR UPDATE NOWAIT"
            )
        connection.commit()
        begin()
    # The snapshot still shows the hold.
    with client.acquire(name, shared=shared):
        if database.is_postgresql and level in ("REPEATABLE READ", "SERIALIZABLE"):
            with pytest.raises(Exception, match="could not serialize"):
                fenced(connection, statement)
        else:
            assert not fenced(connection, statement)
        connection.rollback()


HOLDER = """
    import logging, os, signal
    logging.disable()
    sys.path.insert(0, args[0])
    from support import Database

    _, backend, address, name, accounts, pause, mode = args
    connection = Database(backend, address).connect()
    cursor = connection.cursor()
    # A pause in the middle of a renewal would keep an SQLite file locked.
    late = pause == "after"
    lock = client.acquire(name, lease=5 if late else 2, shared=mode == "shared", auto_renew=late)
    statement = lock.fence_sql()
    if pause == "before":
        os.kill(os.getpid(), signal.SIGSTOP)
    cursor.execute(f"UPDATE {accounts} SET balance = 1")
    cursor.execute(statement)
    rows = len(cursor.fetchall()) if cursor.description else cursor.rowcount
    if late:
        os.kill(os.getpid(), signal.SIGSTOP)
    connection.commit() if rows else connection.rollback()
    print(rows, lock.held)
"""


@contextlib.contextmanager
def paused_holder(database, name, accounts, pause, mode):
    arguments = (os.path.dirname(__file__), database.backend, database.address, name, accounts)
    with program(HOLDER, database, *arguments, pause, mode) as holder:
        change = os.waitid(os.P_PID, holder.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert change.si_code == os.CLD_STOPPED, holder.stderr.read()
        yield holder


# Each case waits for a lease, so shared holds are left to psycopg's server.
CASES = pytest.mark.parametrize(
    ("database", "mode"),
    [(each, "exclusive") for each in BACKENDS] + [(each, "shared") for each in among("postgresql")],
    indirect=["database"],
)


@CASES
def test_a_holder_paused_before_the_fence_gets_no_row(database, client, name, accounts, mode):
    name += "".join(ODD_NAMES)
    with paused_holder(database, name, accounts, "before", mode) as holder, client.acquire(name):
        database.execute(f"UPDATE {accounts} SET balance = 2")
        holder.send_signal(signal.SIGCONT)
        assert output_of(holder) == "0 False\n"
    assert database.execute(f"SELECT balance FROM {accounts}") == [(2,)]


@CASES
def test_a_holder_paused_after_the_fence_keeps_the_lock_until_it_commits(
    database, client, name, accounts, mode
):
    name += "".join(ODD_NAMES)
    with paused_holder(database, name, accounts, "after", mode) as holder:
        # On SQLite the whole file is locked, which may count as unavailable.
        with database.client(timeout=0.5) as rival, contextlib.suppress(caslock.UnavailableError):
            assert rival.try_acquire(name, wait=6) is None
        holder.send_signal(signal.SIGCONT)
        with client.try_acquire(name, wait=PATIENCE):
            assert database.execute(f"SELECT balance FROM {accounts}") == [(1,)]
        assert output_of(holder) == "1 False\n"


@pytest.mark.parametrize("database", among("postgresql", "mariadb", "mysql"), indirect=True)
def test_a_snapshot_from_before_the_grant_is_not_fenced(database, client, connection, name):
    client.acquire(name).release()
    cursor = connection.cursor()
    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    cursor.execute(f"SELECT * FROM {database.table}_meta")
    with client.acquire(name) as lock:
        assert not fenced(connection, lock.fence_sql())
        connection.rollback()
        assert fenced(connection, lock.fence_sql())
        connection.commit()

"""The password callback, for an ordinary user of a real server."""

import threading
import time
from urllib.parse import urlsplit

import pytest

import caslock
from caslock import _process
from support import PATIENCE, Database, among, is_free, program, unique

pytestmark = pytest.mark.parametrize("database", among("postgresql", "mariadb"), indirect=True)


class User:
    def __init__(self, admin):
        self.admin, self.name = admin, unique("u")
        url = urlsplit(admin.address)
        address = url._replace(netloc=f"{self.name}@{url.hostname}:{url.port}").geturl()
        self.database = Database(admin.backend, address, admin.table)
        admin.client().acquire(self.name).release()
        admin.execute(
            f"CREATE USER {self.name}",
            f"GRANT SELECT, INSERT, UPDATE, DELETE ON {admin.table} TO {self.name}",
            f"GRANT SELECT ON {admin.table}_meta TO {self.name}",
        )
        self.rotate()

    def rotate(self):
        self.password = unique("secret")
        clause = "PASSWORD" if self.admin.is_postgresql else "IDENTIFIED BY"
        self.admin.execute(f"ALTER USER {self.name} {clause} '{self.password}'")

    def disconnect(self):
        if self.admin.is_postgresql:
            kill = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename"
            assert self.admin.execute(f"{kill} = '{self.name}'")
        else:
            self.admin.execute(f"KILL USER {self.name}")

    def drop(self):
        if self.admin.is_postgresql:
            self.admin.execute(f"DROP OWNED BY {self.name}")
        self.admin.execute(f"DROP USER {self.name}")


@pytest.fixture
def user(database):
    user = User(database)
    yield user
    user.drop()


def test_no_lock_is_lost_when_the_password_changes(user, name, caplog):
    def slowly():
        time.sleep(0.5)  # Unlike a GIL that is hogged, this is no reason to try the old one.
        return user.password

    caplog.set_level("DEBUG", "caslock")
    with user.database.client(password=slowly) as client, client.acquire(name) as lock:
        user.rotate()
        user.disconnect()
        lock.renew()
        assert lock.held
    assert not any(word in caplog.text for word in ("secret", "denied", "authentication"))


def test_a_reconnect_uses_the_last_password_while_the_gil_is_hogged(user, client, name):
    code = """
        import ctypes
        client = open_client(password=lambda: args[1])
        with client.acquire(args[0], lease=4) as lock:
            print("holding")
            ctypes.PyDLL(None).getchar()
            print(lock.held)
    """
    with program(code, user.database, name, user.password) as child:
        assert child.stdout.readline() == "holding\n"
        user.disconnect()
        assert client.try_acquire(name, wait=5) is None
        assert child.communicate()[0] == "True\n"


def test_the_callback_serves_the_child_of_a_fork_and_the_exit(user, client, name):
    code = """
        import os, warnings
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        client = open_client(password=lambda: args[1])
        lock = client.acquire(args[0], lease=3600)
        if os.fork() == 0:
            print(client.try_acquire(args[0]))
            sys.exit()
        os.wait()
        print("holding")
        sys.stdin.read()
    """
    with program(code, user.database, name, user.password) as child:
        assert child.stdout.readline() + child.stdout.readline() == "None\nholding\n"
        user.disconnect()
        assert child.communicate()[0] == ""
        assert child.returncode == 0
    assert is_free(client, name)


def test_a_callback_that_fails_or_hangs_makes_the_database_unavailable(user, name):
    over = threading.Event()
    for callback, message in (
        (lambda: {}["vault"], "KeyError: 'vault'"),
        (lambda: None, "must be a str"),
        (over.wait, None),
    ):
        client = user.database.client(password=callback, timeout=1)
        with client, pytest.raises(caslock.UnavailableError, match=message):
            client.acquire(name)
    over.set()


def test_the_reaper_of_an_unused_client_gets_the_password(user):
    asked = threading.Event()
    with user.database.client(password=lambda: asked.set() or user.password, reap_every="1h"):
        assert asked.wait(PATIENCE)


@pytest.mark.filterwarnings("error")
def test_a_reaper_may_ask_before_its_client_is_made(user, name):
    asked = threading.Event()

    class Slow(caslock.Client):
        def _make_client(self, url):
            _process.current().notices.start()  # As any earlier client with a callback has.
            client = super()._make_client(url)
            assert asked.wait(PATIENCE)
            return client

    def password():
        asked.set()
        return user.password

    database = user.database
    with Slow(database.url, table=database.table, password=password, reap_every="1h") as client:
        assert is_free(client, name)


def test_a_wrong_password_is_refused(user, name):
    with pytest.raises(caslock.RefusedError) as caught:
        user.database.client(password=lambda: "hunter2").acquire(name)
    assert "hunter2" not in str(caught.value)

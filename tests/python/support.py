"""The databases of the tests, and ways to wait."""

import contextlib
import http.client
import os
import re
import secrets
import signal
import socket
import sqlite3
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import caslock

ROOT = Path(__file__).parents[2]
PATIENCE = 60
# As in tests/support/backend.cpp.
_USUAL = "sqlite,postgresql,pgbouncer,mariadb,postgresql_plain,mariadb_plain" + (
    ",mysql" if os.getenv("CASLOCK_TEST_MYSQL") or os.getenv("CASLOCK_TEST_MYSQLD") else ""
)
BACKENDS = (os.getenv("CASLOCK_TEST_BACKENDS") or _USUAL).split(",")


def among(*names):
    return [name for name in BACKENDS if name in names]


def unique(prefix):
    return prefix + secrets.token_hex(6)


def server_url(backend):
    """From the environment, or else from the servers that CTest started."""
    variable = "CASLOCK_TEST_" + backend.removesuffix("_plain").upper()
    if url := os.getenv(variable):
        return url
    servers = Path(os.environ["CASLOCK_TEST_BUILD"], "servers/env").read_text()
    return re.search(f"{variable}='(.*)'", servers)[1]


@dataclass
class Database:
    backend: str
    address: str
    table: str = "caslock_locks"

    @property
    def url(self):
        plain = ("&" if "?" in self.address else "?") + "dialect=plain"
        return self.address + (plain if self.backend.endswith("_plain") else "")

    @property
    def is_postgresql(self):
        return self.address.startswith("postgres")

    def client(self, **options):
        # The machine may be busy.
        return caslock.Client(self.url, **{"table": self.table, "timeout": 20, **options})

    def connect(self):
        """A connection of the usual driver, outside autocommit."""
        if self.backend == "sqlite":
            return sqlite3.connect(self.address.removeprefix("sqlite:"), timeout=PATIENCE)
        if self.is_postgresql:
            import psycopg

            return psycopg.connect(self.address, prepare_threshold=None)
        import pymysql

        url = urlsplit(self.address)
        return pymysql.connect(
            host=url.hostname,
            port=url.port,
            user=url.username,
            password=unquote(url.password),
            database=url.path[1:],
        )

    def execute(self, *statements):
        """Commits each, and returns the rows of the last."""
        with contextlib.closing(self.connect()) as connection:
            if self.is_postgresql:
                connection.autocommit = True
            for statement in statements:
                cursor = connection.cursor()
                cursor.execute(statement)
                rows = list(cursor.fetchall()) if cursor.description else []
                connection.commit()
        return rows


def eventually(condition):
    """Returns its first true result."""
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.02)
    return result


def is_free(client, name):
    lock = client.try_acquire(name)
    if lock:
        lock.release()
    return lock is not None


@contextlib.contextmanager
def program(code, database, *arguments):
    """Runs Python code that finds `client`, `open_client` and `args`, and kills it afterwards."""
    head = (
        "import sys, caslock\n"
        "def open_client(**options):\n"
        "    return caslock.Client(sys.argv[1], table=sys.argv[2], timeout=20, **options)\n"
        "client = open_client()\n"
        "args = sys.argv[3:]\n"
    )
    command = [sys.executable, "-u", "-c", head + textwrap.dedent(code)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*command, database.url, database.table, *arguments], text=True, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process):
    """Waits for a clean exit."""
    out, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err) == (0, ""), err
    return out


class WebServer:
    def __init__(self, port):
        self._port = port

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request("GET", path)
            return connection.getresponse().read().decode()

    def get_at_once(self, paths):
        with ThreadPoolExecutor(len(paths)) as pool:
            return list(pool.map(self.get, paths))


@contextlib.contextmanager
def web_server(command, folder, code, **environment):
    """Serves `code` as the module `app`. The command's last argument is to be its socket."""
    (folder / "app.py").write_text(textwrap.dedent(code))
    environment |= {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(
            [*command, f"fd://{listener.fileno()}"],
            cwd=folder,
            env=os.environ | environment,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        ) as server,
    ):
        try:
            port = listener.getsockname()[1]
            listener.close()  # So that a server that does not start fails the requests.
            yield WebServer(port)
        finally:
            os.killpg(server.pid, signal.SIGKILL)

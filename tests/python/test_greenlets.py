"""gevent and eventlet, whose greenlets share one thread."""

import sys
import textwrap
from urllib.parse import urlsplit

import pytest

from support import Database, among, output_of, program, web_server

MEMORY = Database("memory", "memory:")
GEVENT = "from gevent import sleep, spawn, Timeout; join = lambda each: each.get()\n"
SETUPS = {
    "gevent": "from gevent import monkey; monkey.patch_all()\n" + GEVENT,
    "gevent, not patched": GEVENT,
    "gevent, patched after use": (
        "client.acquire('early').on_lost(print)\n"
        "from gevent import monkey; monkey.patch_all()\n" + GEVENT
    ),
    "eventlet": (
        "import warnings; warnings.simplefilter('ignore')\n"
        "import eventlet; eventlet.monkey_patch()\n"
        "from eventlet import sleep, spawn, Timeout; join = lambda each: each.wait()\n"
    ),
}


def output(setup, code, database=MEMORY):
    with program(SETUPS[setup] + textwrap.dedent(code), database) as child:
        return output_of(child)


@pytest.mark.parametrize("setup", SETUPS)
def test_each_greenlet_owns_a_mutex_apart_and_may_stand_by(setup):
    code = """
        import threading
        mutex, stop = client.lock("a"), threading.Event()
        with mutex:
            print(join(spawn(mutex.acquire, False)))
            standby = spawn(client.lead, "a", print, stop=stop)
            while not client.status("a").waiters:
                sleep(0.01)
            stop.set()
            print(join(standby))
    """
    assert output(setup, code) == "False\nNone\n"


@pytest.mark.parametrize("setup", SETUPS)
def test_greenlets_take_turns_and_may_give_up(setup):
    code = """
        import os
        count = 0

        def add():
            global count
            seen = count
            sleep(0.001)
            count = seen + 1

        def block(acquire, names):
            with acquire(names):
                add()

        @client.job("a", wait=None)
        def job():
            lock = caslock.current_lock()
            add()
            assert caslock.current_lock() is lock

        once = client.job("a", once_per="1d", wait=None, record=True)(add)
        ways = [
            lambda: block(client.acquire, "a"),
            lambda: block(client.session().acquire, "a"),
            lambda: block(client.acquire_all, ["a", "b"]),
            job,
            once,
        ]
        greenlets = [spawn(way) for way in ways * 4]
        ways[0]()
        for each in greenlets:
            join(each)
        print(count)

        session = client.session()
        with client.acquire("a"):
            with Timeout(0.05, False):
                session.acquire("a")
            session.acquire("b").release()

            before = len(os.listdir("/proc/self/fd")) + len(os.listdir("/proc/self/task"))
            greenlets = [spawn(lambda: client.acquire("a").release()) for _ in range(200)]
            sleep(0.01)
            after = len(os.listdir("/proc/self/fd")) + len(os.listdir("/proc/self/task"))
        for each in greenlets:
            join(each)
        print(after - before < 5, client.try_acquire("a").held)
    """
    assert output(setup, code) == "18\nTrue True\n"


@pytest.mark.parametrize("setup", ["gevent", "eventlet"])
def test_other_greenlets_run_during_every_call_and_hear_of_a_loss(setup, tmp_path):
    code = """
        import logging, sqlite3, threading
        logging.disable()
        connection = sqlite3.connect(sys.argv[1].removeprefix("sqlite:"))

        def until_another_commits(call):
            connection.execute("BEGIN IMMEDIATE")
            other = spawn(lambda: (sleep(0.02), connection.commit()))
            result = call()
            join(other)
            return result

        client.acquire("first").release()
        lock = until_another_commits(lambda: client.try_acquire("a"))
        until_another_commits(lock.renew)
        until_another_commits(lambda: lock.keep_for(0.01))
        until_another_commits(lock.release)
        until_another_commits(client.acquire_all(["b", "c"]).release)

        @client.job("d", once_per="1d", record=True)
        def job():
            connection.execute("BEGIN IMMEDIATE")
            spawn(lambda: (sleep(0.02), connection.commit()))

        job()
        told = threading.Event()
        client.acquire("e").on_lost(told.set)
        until_another_commits(client.close)
        print(told.wait(20), open_client().try_acquire("e").held)
    """
    assert output(setup, code, Database("sqlite", f"sqlite:{tmp_path}/db")) == "True True\n"


def test_the_greenlets_that_a_fork_copies_take_nothing_from_the_parent():
    code = """
        import gc, os, threading, warnings
        from caslock.testing import MemoryDatabase
        from gevent.hub import Hub
        import logging; logging.disable()
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)

        def losses_heard():
            memory, heard = MemoryDatabase(), 0
            for _ in range(20):
                told = threading.Event()
                caslock.Client(memory.url).acquire("a").on_lost(told.set)
                memory.force_loss("a")
                heard += told.wait(20)
            return heard

        losses_heard()
        child = os.fork()
        heard = losses_heard()
        hubs = sum(isinstance(each, Hub) for each in gc.get_objects())
        sys.stdout.write(f"{heard} {hubs} ")
        if child:
            os.waitpid(child, 0)
    """
    assert output("gevent", code) == "20 1 20 1 "


APP = """
    import os, time
    import caslock

    def password():
        time.sleep(0.01)
        return os.environ["PASSWORD"]

    client = caslock.Client(
        os.environ["URL"], table=os.environ["TABLE"], timeout=20, password=password
    )
    client.acquire(os.environ["NAME"]).release()
    count = 0

    def application(environ, start_response):
        global count
        with client.acquire(os.environ["NAME"]):
            seen = count
            time.sleep(0.02)
            count = seen + 1
        start_response("200 OK", [])
        return [str(seen).encode()]
"""


@pytest.mark.parametrize(
    ("database", "options"),
    [(each, []) for each in among("postgresql")]
    + [(each, ["--preload"]) for each in among("postgresql", "mariadb")],
    indirect=["database"],
)
def test_the_requests_of_a_gunicorn_worker_take_turns(database, name, tmp_path, options):
    url = urlsplit(database.url)
    environment = {"TABLE": database.table, "NAME": name, "PASSWORD": url.password}
    environment["URL"] = database.url.replace(f":{url.password}@", "@")
    command = [sys.executable, "-m", "gunicorn", "-k", "gevent", *options, "app"]
    command += ["--no-control-socket", "--bind"]
    with web_server(command, tmp_path, APP, **environment) as server:
        assert sorted(map(int, server.get_at_once(["/"] * 10))) == list(range(10))

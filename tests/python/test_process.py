"""The GIL, signals, forks and exit."""

import signal
import socket
import subprocess
import sys

import pytest

from support import (
    PATIENCE,
    ROOT,
    Database,
    among,
    eventually,
    is_free,
    output_of,
    program,
)

on_each_engine = pytest.mark.parametrize(
    "database", among("sqlite", "postgresql", "mariadb", "mysql"), indirect=True
)


@on_each_engine
def test_ctrl_c_ends_a_wait(database, client, name):
    code = """
        import logging, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        logging.basicConfig(stream=sys.stdout, level=logging.INFO)
        session = client.session()
        session.acquire(args[0] + "before").release()
        try:
            session.acquire(args[0])
        except KeyboardInterrupt:
            with session.acquire(args[0], shared=True):
                print("interrupted")
    """
    with client.acquire(name, shared=True), program(code, database, name) as child:
        assert any("waiting for" in line for line in child.stdout)
        child.send_signal(signal.SIGINT)
        assert "interrupted" in output_of(child)


def test_ctrl_c_ends_a_call_to_a_silent_server():
    code = """
        import os, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            client.try_acquire("a", wait=3600)
        except KeyboardInterrupt:
            print("interrupted")
            os._exit(0)
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        url = f"postgresql://app@127.0.0.1:{server.getsockname()[1]}/prod"
        with program(code, Database("postgresql", url)) as child, server.accept()[0]:
            child.send_signal(signal.SIGINT)
            assert output_of(child) == "interrupted\n"


@on_each_engine
def test_a_thread_that_hogs_the_gil_costs_no_lease(database, client, name):
    code = """
        import ctypes, logging
        logging.basicConfig(stream=open("/dev/null", "w"), level=logging.DEBUG)
        with client.acquire(args[0], lease=6) as lock:
            lock.on_lost(print)
            print("holding")
            ctypes.PyDLL(None).getchar()  # A call through PyDLL keeps the GIL.
            print(lock.held)
    """
    with program(code, database, name) as child:
        assert child.stdout.readline() == "holding\n"
        assert client.try_acquire(name, wait=7) is None
        assert output_of(child) == "True\n"


@on_each_engine
def test_the_child_of_a_fork_holds_nothing_and_can_lock(database, name):
    code = """
        import asyncio, os, threading, warnings
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        session = client.session()

        async def take():
            async with client.acquire_async(args[0] + "child") as own:
                return own.held

        asyncio.run(take())
        with session.acquire(args[0]) as lock:
            lock.on_lost(print)
            threading.Thread(target=client.acquire, args=args, daemon=True).start()
            if os.fork() == 0:
                print(lock.held, session.try_acquire(args[0]), asyncio.run(take()))
                sys.exit()  # Through the end of the block, and the whole of Python's exit.
            print(os.wait()[1])
            lock.renew()
            print(lock.held)
            os._exit(0)
    """
    with program(code, database, name) as child:
        assert output_of(child) == "False None True\n0\nTrue\n"


@on_each_engine
def test_a_pool_of_processes_shares_a_client_made_before_it(database, name, tmp_path):
    code = """
        import multiprocessing, pathlib
        counter = pathlib.Path(args[1])
        counter.write_text("0")

        def add(_):
            with client.acquire(args[0]):
                counter.write_text(str(int(counter.read_text()) + 1))

        with multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(add, range(12))
        print(counter.read_text())
    """
    with program(code, database, name, tmp_path / "counter") as child:
        assert output_of(child) == "12\n"


def test_a_child_in_another_folder_does_not_lock_another_file(tmp_path, monkeypatch):
    code = """
        import os
        if os.fork() == 0:
            os.mkdir("elsewhere")
            os.chdir("elsewhere")
            try:
                client.acquire("a")
            except caslock.InvalidError as error:
                print(error)
        else:
            os.wait()
    """
    monkeypatch.chdir(tmp_path)
    with program(code, Database("sqlite", "sqlite:locks.db")) as child:
        assert "absolute path" in output_of(child)


@on_each_engine
def test_exit_releases_locks_whatever_daemon_threads_are_doing(database, client, name):
    code = """
        import asyncio, atexit, logging, threading, time
        logging.basicConfig(stream=sys.stdout, level=logging.DEBUG)
        kept = client.acquire(args[0], lease=3600)
        kept.on_lost(print)
        cycling = threading.Event()

        def cycle():
            for _ in range(100_000):
                with client.acquire(args[0] + "cycled", lease=3600) as lock:
                    cycling.set()

        async def wait():
            await client.acquire_async(args[0])

        for work in (
            cycle,
            lambda: client.acquire(args[0]),
            lambda: client.acquire_all(args),
            lambda: asyncio.run(wait()),
        ):
            threading.Thread(target=work, daemon=True).start()
        cycling.wait()
        atexit.register(lambda: sys.stdout.write(f"at exit {kept.held}"))

        class Slow:  # It lets the threads run into the interpreter's end.
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        sys.slow = Slow()
    """
    with program(code, database, name) as child:
        assert "at exit True" in output_of(child)
    assert is_free(client, name)
    assert is_free(client, name + "cycled")


@on_each_engine
def test_the_lock_of_a_killed_holder_is_reclaimed(database, client, name, caplog):
    code = """
        with client.acquire(args[0], lease=3600, reclaim=True):
            print("holding")
            sys.stdin.read()
    """
    with program(code, database, name) as child:
        assert child.stdout.readline() == "holding\n"
        assert client.try_acquire(name, reclaim=True) is None
    assert not is_free(client, name)
    with client.try_acquire(name, wait=PATIENCE, reclaim=True):
        eventually(lambda: "reclaimed" in "".join(caplog.messages))


def test_exit_is_silent_with_callbacks_in_a_cycle():
    code = """
        client = open_client(password=lambda: "unused")
        lock = client.acquire("a")
        lock.on_lost(lambda: lock)
        caslock.kept = lock
    """
    with program(code, Database("memory", "memory:")) as child:
        assert output_of(child) == ""


@pytest.mark.parametrize("database", among("sqlite"), indirect=True)
def test_the_example_runs_its_job_once(database):
    command = [sys.executable, ROOT / "examples/nightly_job.py", database.url]
    hosts = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    lines = sorted(host.communicate(timeout=PATIENCE)[0] for host in hosts)
    assert [line.split()[0] for line in lines] == ["another", "another", "sent"]

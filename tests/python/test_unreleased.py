"""Locks that the program neither keeps nor releases."""

import asyncio
import gc
import threading
import weakref

import pytest

import caslock
from support import PATIENCE, among, eventually, is_free, output_of, program

pytestmark = pytest.mark.filterwarnings("error")

WAYS = {
    "acquire": lambda locker: locker.acquire("a"),
    "try": lambda locker: locker.try_acquire("a"),
    "set": lambda locker: locker.acquire_all(["b", "a"]),
    "session": lambda locker: locker.session().acquire("a"),
    "async": lambda locker: asyncio.run(locker.try_acquire_async("a")),
    "async set": lambda locker: asyncio.run(locker.try_acquire_all_async(["b", "a"])),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_held_until_its_client_closes(memory, local, way):
    with caslock.Client(memory.url) as client:
        assert WAYS[way](client)
        gc.collect()
        assert local.try_acquire("a", wait=0.05) is None
    assert is_free(local, "a")


@pytest.mark.parametrize("database", among("sqlite", "postgresql"), indirect=True)
def test_it_keeps_its_client_and_is_renewed_until_exit(database, client, name):
    code = """
        import gc
        if open_client().try_acquire(args[0], lease=2):
            open_client().acquire(args[0] + "long", lease=3600)
            gc.collect()
            print("working")
            sys.stdin.read()
    """
    with program(code, database, name) as child:
        assert child.stdout.readline() == "working\n"
        assert client.try_acquire(name, wait=2.5) is None
        assert output_of(child) == ""
    assert is_free(client, name + "long")


def test_its_loss_is_reported(memory, local):
    told = threading.Event()
    local.acquire("a").on_lost(told.set)
    gc.collect()
    memory.force_loss("a")
    assert told.wait(PATIENCE)


def test_those_that_have_ended_are_forgotten_with_their_clients(memory, local):
    client = caslock.Client(memory.url)
    client.acquire("a", lease=1, auto_renew=False)
    client.acquire("b").release()
    dropped = weakref.ref(client)
    del client
    local.acquire("a").release()
    with local.acquire_all(map(str, range(100))):
        local.acquire("c").release()
    eventually(lambda: dropped() is None)

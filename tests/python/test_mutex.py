"""client.lock(), in place of a threading.RLock."""

import asyncio
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import caslock
from support import PATIENCE, eventually, is_free


def elsewhere(function, *arguments, **options):
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *arguments, **options).result()


def test_threads_share_one_object_and_take_turns(local):
    mutex, count = local.lock("a"), 0

    def add(_):
        nonlocal count
        with mutex:
            before = count
            time.sleep(0.001)
            count = before + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(40)))
    assert count == 40


def test_it_re_enters_and_belongs_to_its_thread(local):
    mutex = local.lock("a", note="mine")
    assert not mutex.locked()
    with mutex as lock:
        assert local.lock("a").acquire(blocking=False)
        assert mutex.current is lock
        mutex.release()
        assert local.status("a").holds[0].note == "mine"
        assert elsewhere(mutex.locked)
        assert elsewhere(mutex.acquire, False) is False
        assert elsewhere(mutex.acquire, timeout=0.01) is False
        with pytest.raises(RuntimeError, match="does not hold"):
            elsewhere(mutex.release)
    assert is_free(local, "a")
    with pytest.raises(RuntimeError, match="does not hold"):
        mutex.release()
    with pytest.raises(ValueError, match="not blocking"):
        mutex.acquire(False, 1)
    with pytest.raises(ValueError, match="timeout"):
        mutex.acquire(timeout=-2)


def test_a_loss_is_raised_and_the_object_is_used_again(local, memory):
    mutex = local.lock("a")
    with pytest.raises(caslock.LostError), mutex:
        memory.force_loss("a")
    with mutex as lock:
        assert lock.held


def test_a_thread_that_ends_releases(local, caplog):
    mutex = local.lock("a")
    thread = threading.Thread(target=lambda: mutex.acquire() and mutex.acquire())
    thread.start()
    thread.join()
    eventually(lambda: is_free(local, "a"))
    assert "a thread has ended with the lock 'a'" in caplog.messages


def test_a_cycle_of_threads_is_a_deadlock(local):
    both_hold = threading.Barrier(2)

    def take(first, second):
        with local.lock(first):
            both_hold.wait()
            with local.lock(second):
                pass

    with ThreadPoolExecutor(2) as pool:
        errors = [each.exception() for each in [pool.submit(take, *n) for n in ("ab", "ba")]]
    assert {type(error) for error in errors} == {type(None), caslock.DeadlockError}


def test_another_task_of_the_thread_does_not_re_enter(local):
    mutex = local.lock("a")

    async def intrude():
        assert not mutex.acquire(blocking=False)
        with pytest.raises(caslock.InvalidError, match=r"client\.acquire_async\(name\)"):
            mutex.acquire()

    async def main():
        with mutex, mutex:
            await asyncio.create_task(intrude())

    asyncio.run(main())


@pytest.mark.parametrize("option", ["timeout", "wait"])
def test_a_wait_is_limited_by_acquire(local, option):
    with pytest.raises(TypeError, match=r"\.acquire\(timeout="):
        local.lock("a", **{option: 1})


def test_it_fits_a_condition(local):
    mutex = local.lock("a")
    condition, news = threading.Condition(mutex), []

    def tell():
        with condition:
            news.append(1)
            condition.notify()

    with pytest.raises(RuntimeError, match="un-acquired"):
        condition.notify()
    with ThreadPoolExecutor() as pool, condition, condition:
        telling = pool.submit(tell)
        assert condition.wait_for(lambda: news, PATIENCE)
        assert mutex.current.held
    telling.result()
    assert is_free(local, "a")


def test_the_child_of_a_fork_has_its_own_grant(tmp_path):
    source = """
import os, sys, caslock
mutex = caslock.Client(sys.argv[-1]).lock("a", shared=True)
with mutex:
    if os.fork() == 0:
        with mutex as lock:
            print(mutex.current is lock, flush=True)
        os._exit(0)
    os.wait()
"""
    command = [sys.executable, "-c", source, f"sqlite:{tmp_path}/locks.db"]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE) == "True\n"


def test_a_condition_does_not_wait_after_a_loss(local, memory):
    mutex = local.lock("a")
    condition = threading.Condition(mutex)

    def lose_and_wait():
        memory.force_loss("a")
        eventually(lambda: not mutex.current.held)
        condition.wait(0)

    with pytest.raises(caslock.LostError), condition, condition:
        lose_and_wait()

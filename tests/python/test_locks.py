"""The blocking calls, on every database."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import caslock
from support import PATIENCE, among, eventually, is_free


def test_a_block_holds_the_lock_and_tokens_rise(client, other, name):
    with client.acquire(name, lease=300) as lock:
        assert (lock.name, lock.held, lock.why_lost) == (name, True, None)
        assert 200 < lock.remaining <= 300
        assert other.try_acquire(name) is None
        assert client.try_acquire(name, wait=0.05) is None
    assert (lock.held, lock.why_lost, lock.remaining) == (False, None, 0)
    lock.release()
    with other.try_acquire(name, wait=math.inf, lease=timedelta(hours=1)) as later:
        assert later.token > lock.token
        assert later.remaining > 3000


def test_threads_lose_no_update(client, other, name):
    count = 0

    def add(through):
        nonlocal count
        for _ in range(3):
            with through.acquire(name) as lock:
                seen = count
                lock.renew()
                count = seen + 1

    with ThreadPoolExecutor() as pool:
        adders = [pool.submit(add, each) for each in (client, other, other)]
        add(client)
        for adder in adders:
            adder.result()
    assert count == 12


def test_shared_locks_and_semaphores(client, other, name):
    with client.acquire(name, shared=True), other.acquire(name, limit=2):
        assert client.try_acquire(name) is None
        assert client.try_acquire(name, shared=True) is None
    assert is_free(client, name)


def test_a_set_is_all_or_none(client, other, name):
    names = [name + "b", name + "a"]
    with other.acquire(names[0]):
        assert client.try_acquire_all(names) is None
        assert is_free(other, names[1])
    with client.acquire_all(iter(names)) as locks:
        assert [lock.name for lock in locks] == names
        assert locks.held
        assert not any(is_free(other, each) for each in names)
    assert all(is_free(other, each) for each in names)


@pytest.mark.parametrize("database", among("postgresql"), indirect=True)
def test_a_large_set_is_released_in_few_statements(database, client, name):
    names = [f"{name}.{number}" for number in range(100)]

    async def cycle():
        async with client.acquire_all_async(names):
            pass

    for way in (lambda: client.acquire_all(names).release(), lambda: asyncio.run(cycle())):
        way()
        [(rows, transactions)] = database.execute(
            f"SELECT count(*), count(DISTINCT xmin::text) FROM {database.table}"
            f" WHERE name LIKE '{name}%' AND state = 'free'"
        )
        assert rows == 100
        assert transactions < 10


def test_a_session_re_enters(client, other, name):
    session = client.session()
    with session.acquire(name) as outer:
        with session.acquire(name) as inner:
            assert (inner.token, session.hold_count(name)) == (outer.token, 2)
        assert outer.owner.endswith(f":{session.id}")
        assert not is_free(other, name)
    assert is_free(other, name)


def test_one_of_two_deadlocked_sessions_is_told(client, other, name):
    def cross(session, held, wanted):
        with held:
            try:
                session.acquire(wanted).release()
            except caslock.DeadlockError:
                return "deadlock"
        return "granted"

    one, two = client.session(), other.session()
    a, b = one.acquire(name + "a"), two.acquire(name + "b")
    with ThreadPoolExecutor() as pool:
        second = pool.submit(cross, two, b, a.name)
        assert {cross(one, a, b.name), second.result(PATIENCE)} == {"deadlock", "granted"}


def test_leaving_the_block_after_a_loss_raises(client, name):
    with pytest.raises(caslock.LostError, match="lease ran out"):  # noqa: SIM117
        with client.acquire(name, lease=1, auto_renew=False) as lock:
            eventually(lambda: not lock.held)


def test_min_hold_and_keep_for_outlast_the_release(client, name):
    client.acquire(name + "a", min_hold="1h").release()
    with client.acquire(name + "b") as lock:
        lock.keep_for(3600)
    assert not is_free(client, name + "a")
    assert not is_free(client, name + "b")


def test_names_and_notes_stay_text(database, client, name):
    name += " %s ? :x ' \" \\ é 🔒"
    name += "x" * (1024 - len(name.encode()))
    with client.acquire(name, note=name) as lock:
        assert lock.name == name
        rows = database.execute(f"SELECT name, note FROM {database.table}")
    assert (name, name) in rows or (name.encode(), name.encode()) in rows


def test_closing_cancels_waits_and_releases(client, other, name, waiters):
    lock = client.acquire(name)
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(client.acquire, name)
        waiters(name)
        client.close()
        assert isinstance(waiter.exception(PATIENCE), caslock.CancelledError)
    assert "closed" in lock.why_lost
    assert is_free(other, name)
    with pytest.raises(caslock.CancelledError, match="closed"):
        client.acquire(name)


def test_a_missing_table_is_a_table_error(database, name):
    database.client().acquire(name).release()
    with pytest.raises(caslock.TableError):
        database.client(table="absent", create_table=False).acquire(name)

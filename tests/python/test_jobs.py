"""The decorator for scheduled jobs."""

import asyncio
import contextlib
import functools
import itertools
import math
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta

import pytest

import caslock
from support import PATIENCE, Database, among, eventually, is_free, output_of, program

# A period that does not end during the test.
DAILY = {
    "once_per": "1d",
    "period_start": (datetime.now(UTC) + timedelta(hours=12)).strftime("%H:%M"),
}


def test_a_job_runs_once_and_only_success_keeps_its_lock(local):
    @local.job("a", keep_for="1h")
    def divide(by):
        assert caslock.current_lock().name == "a"
        assert divide(0) is None
        return 6 / by

    with pytest.raises(ZeroDivisionError):
        divide(0)
    assert (divide(by=2), divide(2), divide.__name__) == (3, None, "divide")
    with pytest.raises(caslock.InvalidError):
        caslock.current_lock()


def test_an_async_job(local):
    @local.job("a", keep_for=3600)
    async def job():
        await asyncio.sleep(0)
        return caslock.current_lock().held

    assert [asyncio.run(job()), asyncio.run(job())] == [True, None]


def test_a_job_that_would_run_without_its_lock_is_refused(local):
    def generate():
        yield

    async def generate_async():
        yield

    for function in (generate, generate_async, functools.partial(generate)):
        with pytest.raises(TypeError, match="generator"):
            local.job("a")(function)
    with pytest.raises(TypeError, match="name must be a str"):
        local.job(generate)
    with pytest.raises(caslock.InvalidError, match="keep_for"):
        local.job("a", keep_for=math.inf)


async def count_async():
    yield 1


class Awaitable:
    def __await__(self):
        yield


def running_thread():
    thread = threading.Thread(target=threading.Event().wait, args=[PATIENCE], daemon=True)
    thread.start()
    return thread


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "later",
    [
        lambda: asyncio.sleep(0),
        lambda: asyncio.create_task(asyncio.sleep(0)),
        lambda: asyncio.get_running_loop().create_future(),
        Future,
        Awaitable,
        lambda: (each for each in "ab"),
        lambda: map(print, "ab"),
        count_async,
        running_thread,
        lambda: [1, Future()],
        lambda: {"a": asyncio.sleep(0)},
        lambda: {"tasks": [asyncio.create_task(asyncio.sleep(0))]},
        lambda: wait([Future()], timeout=0),
        lambda: enumerate(each for each in "ab"),
        lambda: itertools.chain(each for each in "ab"),
        contextlib.asynccontextmanager(count_async),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_job_that_returns_work_for_later_fails_and_stays_due(local, later, is_async):
    async def later_async():
        return later()

    async def call():
        job = local.job("a", **DAILY)
        return await job(later_async)() if is_async else job(lambda: later())()

    with pytest.raises(TypeError, match="without the lock"):
        asyncio.run(call())
    assert local.job("a", **DAILY)(lambda: "ran")() == "ran"


def test_a_task_that_a_job_returns_never_runs(local):
    ran = []

    async def work():
        ran.append(True)

    async def call():
        with pytest.raises(TypeError, match="Task"):
            local.job("a")(lambda: asyncio.create_task(work()))()
        await asyncio.sleep(0)

    asyncio.run(call())
    assert not ran


def test_a_job_may_return_work_that_has_ended(local):
    @local.job("a", **DAILY)
    def job():
        with ThreadPoolExecutor() as pool, subprocess.Popen("true") as process:
            return [pool.submit(int), process, iter("ab")]

    assert job()
    assert job() is None


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("options", [DAILY, {"keep_for": "1h"}])
@pytest.mark.parametrize(("code", "done"), [(None, True), (0, True), (1, False), ("0", False)])
def test_a_job_that_exits_is_judged_by_its_code(local, options, is_async, code, done):
    async def exit_async(code):
        sys.exit(code)

    job = local.job("a", **options)
    with pytest.raises(SystemExit) as caught:
        asyncio.run(job(exit_async)(code)) if is_async else job(sys.exit)(code)
    assert caught.value.code == code
    assert job(lambda: "ran")() == (None if done else "ran")


def exit_without_arguments(number, frame):
    del number, frame
    sys.exit(0)


def exit_once(*_):
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    sys.exit()


@pytest.mark.parametrize("handler", [exit_without_arguments, exit_once])
def test_a_job_that_a_signal_handler_ends_stays_due(local, handler):
    job = local.job("a", **DAILY)
    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(SystemExit):
            job(signal.raise_signal)(signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert job(lambda: "ran")() == "ran"


def test_a_job_raises_if_its_lock_cannot_be_kept(memory, local):
    with pytest.raises(caslock.UnavailableError):
        local.job("a", keep_for="1h")(memory.begin_outage)()
    memory.end_outage()


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"wait": -1}, caslock.InvalidError, "wait"),
        ({"once_per": "7m"}, caslock.InvalidError, "divide"),
        ({"once_per": 86400.5}, caslock.InvalidError, "divide"),
        ({"once_per": math.inf}, caslock.InvalidError, "period|duration"),
        ({"once_per": True}, TypeError, "once_per"),
        ({"once_per": 3600, "time_zone": "Mars/Olympus"}, caslock.InvalidError, "Mars"),
        ({"once_per": timedelta(days=1), "period_start": "25:00"}, caslock.InvalidError, "25:00"),
        ({"once_per": "1d", "keep_for": "1h"}, caslock.InvalidError, "once_per alone"),
        ({"time_zone": "UTC"}, caslock.InvalidError, "give once_per"),
        ({"retry": False}, caslock.InvalidError, "give once_per"),
        ({"record": "no"}, TypeError, "True or False"),
    ],
)
def test_a_mistake_in_a_job_shows_when_it_is_defined(local, options, kind, message):
    with pytest.raises(kind, match=message):
        local.job("a", **options)


def test_an_error_of_the_request_for_a_period_reaches_the_caller(local):
    with pytest.raises(caslock.InvalidError, match="exclusive"):
        local.job("a", shared=True, **DAILY)(print)()


def test_a_job_succeeds_once_in_its_period_and_is_recorded(database, client, other, name):
    async def divide_async(by):
        return 6 / by

    options = {**DAILY, "wait": PATIENCE, "record": True}
    plain = client.job(name, **options)(lambda by: 6 / by)
    coroutine = other.job(name, **options)(divide_async)
    hosts = [plain, lambda by: asyncio.run(coroutine(by))]
    for host in hosts:
        with pytest.raises(ZeroDivisionError):
            host(0)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda host: host(2), hosts * 2))
    assert (results.count(3), results.count(None)) == (1, 3)
    assert is_free(client, name)
    runs = f"FROM {database.table}_runs WHERE name = '{name}'"
    assert database.execute(f"SELECT count(*) {runs} AND outcome = 'failed'") == [(2,)]
    assert database.execute(f"SELECT count(*) {runs} AND outcome = 'succeeded'") == [(1,)]


@pytest.mark.parametrize("database", among("sqlite"), indirect=True)
def test_the_period_goes_by_its_zone_and_start(database, client, name):
    client.job(name, once_per=timedelta(weeks=1), time_zone="Asia/Tokyo", period_start="Tue 12:30")(
        lambda: None
    )()
    [(end,)] = database.execute(
        f"SELECT hold_until FROM {database.table} WHERE name = '{name}:once-per'"
    )
    assert datetime.fromtimestamp(end / 1e6, UTC).strftime("%a %H:%M") == "Tue 03:30"


def test_without_retry_a_job_that_failed_does_not_start_again(local):
    job = local.job("a", retry=False, **DAILY)(lambda by: 6 / by)
    with pytest.raises(ZeroDivisionError):
        job(0)
    assert job(2) is None


def test_a_job_that_lost_its_lock_raises_and_stays_due(memory, local):
    @local.job("a", **DAILY)
    def job():
        memory.force_loss("a")
        eventually(lambda: not caslock.current_lock().held)

    with pytest.raises(caslock.LostError):
        job()
    assert local.job("a", **DAILY)(lambda: "ran")() == "ran"


def test_a_success_is_marked_after_an_outage(memory):
    @caslock.Client(memory.url, timeout=1).job("a", lease=PATIENCE, **DAILY)
    def job():
        memory.begin_outage()
        threading.Timer(3, memory.end_outage).start()
        return "ran"

    assert [job(), job()] == ["ran", None]


@pytest.mark.parametrize("options", [DAILY, {"keep_for": "1h"}])
def test_a_job_that_is_cancelled_after_its_success_does_not_run_again(local, options):
    runs = []

    @local.job("a", **options)
    async def job():
        runs.append(caslock.current_lock())

    async def cancel_at_each_step():
        task = asyncio.create_task(job())
        while not task.done():
            if runs:
                task.cancel()
            await asyncio.sleep(0)

    asyncio.run(cancel_at_each_step())
    eventually(lambda: not runs[0].held)
    asyncio.run(job())
    assert len(runs) == 1


def test_a_cancelled_wait_for_a_period_leaves_the_job_due(local, waiters):
    @local.job("a", wait=None, retry=False, **DAILY)
    async def job():
        return "ran"

    async def cancel():
        task = asyncio.create_task(job())
        await asyncio.to_thread(waiters, "a")
        task.cancel()
        await task

    with local.acquire("a"), pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert asyncio.run(job()) == "ran"


def test_ctrl_c_ends_a_wait_for_a_period():
    code = """
        import logging, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        logging.basicConfig(stream=sys.stdout, level=logging.INFO)
        job = client.job("a", once_per="1d", wait=None)(lambda: "ran")
        try:
            with client.acquire("a"):
                job()
        except KeyboardInterrupt:
            print(f"interrupted, and then {job()}")  # One write, beside the log's thread.
    """
    with program(code, Database("memory", "memory:")) as child:
        assert any("waiting for" in line for line in child.stdout)
        child.send_signal(signal.SIGINT)
        assert "interrupted, and then ran" in output_of(child)

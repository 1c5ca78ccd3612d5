"""The decorator for scheduled jobs."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from time import monotonic
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from . import _native, _process, _waiting
from ._errors import InvalidError, UnavailableError
from ._lock import AsyncLock, Lock
from ._options import (
    AcquireOptions,
    Duration,
    acquire_options,
    flag,
    microseconds,
    text,
    wait_microseconds,
)

if TYPE_CHECKING:
    from ._client import Client

_P = ParamSpec("_P")
_R = TypeVar("_R")

_NO_EXIT_CODE = -1

_current: ContextVar[Lock] = ContextVar("caslock.current_lock")


def current_lock() -> Lock:
    """The lock of the innermost `Client.job` that is running in this thread or task."""
    try:
        return _current.get()
    except LookupError:
        raise InvalidError("current_lock() is for a function under @client.job(...)") from None


@contextlib.contextmanager
def _as_current(lock: Lock) -> Iterator[None]:
    before = _current.set(lock)
    try:
        yield
    finally:
        _current.reset(before)


class _Run:
    """One call of a job. `begin` and `end` block, each for a bounded time."""

    def __init__(self, job: "Job") -> None:
        self._job = job
        self._once = None if job._period is None else _native.Once(job._period, job._retry)
        self._recorder: _native.RunRecorder | None = None

    def ask(self, request: _native.Request) -> None:
        job, once = self._job, self._once
        locker = job._client._locker()
        if once is None:
            request.acquire(locker, [job._name], job._options, job._wait)
            return
        client = job._client._client
        _process.run_apart(
            lambda: once.acquire(request, client, job._name, job._options, job._wait)
        )

    def begin(self, lock: Lock) -> None:
        if self._job._record:
            self._recorder = lock._handle.record_run()

    def end(self, lock: Lock, succeeded: bool) -> None:
        """Releases last, so that the next holder finds the job done."""
        try:
            if succeeded and self._job._keep_for is not None:
                lock.keep_for(self._job._keep_for)
            # A job that saw its lock lost may have returned with its work half done.
            if succeeded and self._once is not None and lock.why_lost is None:
                _mark_as_done(self._once, lock)
        finally:
            try:
                if self._recorder is not None:
                    self._recorder.finish(0 if succeeded else _NO_EXIT_CODE)
            finally:
                lock.__exit__(None if succeeded else BaseException)


def _mark_as_done(once: _native.Once, lock: Lock) -> None:
    """Tries until the lease is over, since no other host can run the job before then."""
    end = monotonic() + lock.remaining
    while True:
        try:
            return once.succeed()
        except UnavailableError:
            if monotonic() >= end:
                raise


class Job:
    """What `Client.job` returns."""

    def __init__(
        self,
        client: "Client",
        name: str,
        wait: Duration | None,
        options: AcquireOptions,
        *,
        keep_for: Duration | None,
        period: _native.Period | None,
        retry: bool,
        record: bool,
    ) -> None:
        # A mistake should show at import, and not after the night's work.
        self._client, self._name = client, text("name", name)
        _native.check_name(self._name)
        self._wait, self._options = wait_microseconds(wait), acquire_options(options)
        if keep_for is not None and microseconds("keep_for", keep_for) > _native.MAX_DURATION:
            raise InvalidError("keep_for must be at most 3,650 days")
        self._keep_for, self._period = keep_for, period
        self._retry, self._record = flag("retry", retry), flag("record", record)

    @overload
    def __call__(
        self, function: Callable[_P, Coroutine[Any, Any, _R]]
    ) -> Callable[_P, Coroutine[Any, Any, _R | None]]: ...
    @overload
    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R | None]: ...
    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                "a generator would run after its lock is released: use `with` inside it"
            )

        def call(*args: Any, **kwargs: Any) -> Any:
            run = _Run(self)
            if (handles := _waiting.call(run.ask)) is None:
                return None
            lock, succeeded = Lock(handles[0], self._client), False
            try:
                run.begin(lock)
                with _as_current(lock):
                    result = function(*args, **kwargs)
                if inspect.iscoroutine(result):
                    result.close()
                    raise TypeError(
                        "a coroutine would run without the lock: decorate the async def"
                    )
                succeeded = True
                return result
            finally:
                run.end(lock, succeeded)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            run = _Run(self)
            if (handles := await _waiting.call_async(run.ask)) is None:
                return None
            lock, succeeded = AsyncLock(handles[0], self._client), False
            try:
                if self._record:
                    await _waiting.call_apart(lambda: run.begin(lock))
                with _as_current(lock):
                    result = await function(*args, **kwargs)
                succeeded = True
                return result
            finally:
                # In one step, so that no cancellation comes between a success and its mark.
                await _waiting.call_apart(lambda: run.end(lock, succeeded))

        return functools.wraps(function)(
            call_async if inspect.iscoroutinefunction(function) else call
        )

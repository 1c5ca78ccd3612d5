"""The decorator for scheduled jobs."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, overload

from . import _native
from ._errors import InvalidError
from ._lock import Lock
from ._locker import Locker
from ._options import AcquireOptions, Duration, acquire_options, microseconds, text

_P = ParamSpec("_P")
_R = TypeVar("_R")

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


class Job:
    """What `Client.job` returns."""

    def __init__(
        self,
        locker: Locker,
        name: str,
        wait: Duration | None,
        keep_for: Duration | None,
        options: AcquireOptions,
    ) -> None:
        # A mistake should show at import, and not after the night's work.
        _native.check_name(text("name", name))
        acquire_options(options)
        if keep_for is not None and microseconds("keep_for", keep_for) > _native.MAX_DURATION:
            raise InvalidError("keep_for must be at most 3,650 days")
        self._locker, self._name, self._options = locker, name, options
        self._wait, self._keep_for = wait, keep_for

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

        def run(*args: Any, **kwargs: Any) -> Any:
            lock = self._locker.try_acquire(self._name, self._wait, **self._options)
            if lock is None:
                return None
            with lock, _as_current(lock):
                result = function(*args, **kwargs)
                if inspect.iscoroutine(result):
                    result.close()
                    raise TypeError(
                        "a coroutine would run without the lock: decorate the async def"
                    )
                if self._keep_for is not None:
                    lock.keep_for(self._keep_for)
                return result

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            lock = await self._locker.try_acquire_async(self._name, self._wait, **self._options)
            if lock is None:
                return None
            async with lock:
                with _as_current(lock):
                    result = await function(*args, **kwargs)
                if self._keep_for is not None:
                    await lock.keep_for_async(self._keep_for)
                return result

        return functools.wraps(function)(
            run_async if inspect.iscoroutinefunction(function) else run
        )

"""The ways to acquire, which clients and sessions share."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from time import monotonic
from typing import TYPE_CHECKING, TypeVar, Unpack

from . import _event_loop, _native, _process, _threads, _waiting
from ._errors import UnavailableError
from ._holdings import Wait
from ._lock import AsyncLock, AsyncLockSet, Lock, LockSet
from ._native import FOREVER
from ._options import AcquireOptions, Duration, name_list, text, wait_microseconds
from ._readers import logger
from ._waiting import Acquiring

if TYPE_CHECKING:
    from ._client import Client

# Starts a request for these names, with these options and this wait.
Ask = Callable[[_native.Request, list[bytes], _native.AcquireOptions, int], None]
_Handles = list[_native.Lock] | None
_Lock = TypeVar("_Lock", bound=Lock)

# For so long after a grant, the database is expected to answer at once.
_RESPONSIVE_SECONDS = 1


class Locker(ABC):
    """The base of `Client` and `Session`. Waiters are served in arrival order, across hosts.

    The `try_` forms return None if the lock is still busy after `wait`: by default, at once; with
    None, never. The others wait until it is granted, or raise. On a running event loop, a blocking
    wait for a lock that this thread holds raises `InvalidError`.
    """

    _native_locker: _native.Locker
    _opened_in = _process.Process(pid=0)
    _responsive_until = 0.0

    def acquire(self, name: str, **options: Unpack[AcquireOptions]) -> Lock:
        """Waits without limit. Use the lock in a `with` block, or keep it and release it."""
        locks = self._acquire([text("name", name)], options, FOREVER, "acquire_async")
        assert locks
        return locks[0]

    def try_acquire(
        self, name: str, wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> Lock | None:
        """None if the lock is still busy after `wait`: by default, at once; with None, never."""
        names, limit = [text("name", name)], wait_microseconds(wait)
        locks = self._acquire(names, options, limit, "try_acquire_async")
        return None if locks is None else locks[0]

    def acquire_all(self, names: Iterable[str], **options: Unpack[AcquireOptions]) -> LockSet:
        """All of the names or none. Such requests do not deadlock with each other."""
        return LockSet(self._acquire(name_list(names), options, FOREVER, "acquire_all_async") or [])

    def try_acquire_all(
        self, names: Iterable[str], wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> LockSet | None:
        """All of the names, or None if one is still busy after `wait`."""
        limit = wait_microseconds(wait)
        locks = self._acquire(name_list(names), options, limit, "try_acquire_all_async")
        return None if locks is None else LockSet(locks)

    def acquire_async(self, name: str, **options: Unpack[AcquireOptions]) -> Acquiring[AsyncLock]:
        """For `async with` or `await`. A waiter needs no thread, and can be cancelled."""

        async def acquire() -> AsyncLock:
            locks = await self._acquire_async([text("name", name)], options, FOREVER)
            assert locks
            return locks[0]

        return Acquiring(acquire())

    async def try_acquire_async(
        self, name: str, wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> AsyncLock | None:
        """As `try_acquire`. A waiter needs no thread, and can be cancelled."""
        locks = await self._acquire_async([text("name", name)], options, wait_microseconds(wait))
        return None if locks is None else locks[0]

    def acquire_all_async(
        self, names: Iterable[str], **options: Unpack[AcquireOptions]
    ) -> Acquiring[AsyncLockSet]:
        """As `acquire_all`, for `async with` or `await`."""

        async def acquire() -> AsyncLockSet:
            return AsyncLockSet(await self._acquire_async(name_list(names), options, FOREVER) or [])

        return Acquiring(acquire())

    async def try_acquire_all_async(
        self, names: Iterable[str], wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> AsyncLockSet | None:
        """As `try_acquire_all`. A waiter needs no thread, and can be cancelled."""
        locks = await self._acquire_async(name_list(names), options, wait_microseconds(wait))
        return None if locks is None else AsyncLockSet(locks)

    @property
    @abstractmethod
    def _client(self) -> "Client": ...

    @abstractmethod
    def _open(self) -> _native.Locker:
        """Is called once in each process that uses this."""

    def _locker(self) -> _native.Locker:
        process = _process.current()
        if self._opened_in is not process:
            self._client._prepare(process)
            with process.opening:
                if self._opened_in is not process:
                    self._native_locker = self._open()
                    self._opened_in = process
        # Logging is often set up after the client is made.
        _native.set_log_threshold(logger.getEffectiveLevel())
        return self._native_locker

    def _acquire(
        self,
        names: list[bytes],
        given: AcquireOptions,
        wait: int,
        async_form: str,
        ask: Ask | None = None,
    ) -> list[Lock] | None:
        self._locker()
        options = self._client._acquire_options(given)
        if abandoned := self._abandoned_request():
            _waiting.wait(abandoned)
        own = _event_loop.find_own(self, names) if wait and _event_loop.is_running() else None
        if own:
            wait = 0  # A shared lock may still be granted.
        # After Ctrl-C, only a request gives a grant back without its minimum hold.
        if ask or len(names) != 1 or _threads.hub() or given.get("min_hold"):
            handles = self._request(ask or self._ask, names, options, wait)
        else:
            handles = self._acquire_on_this_thread(names, options, wait)
        if handles is None and own:
            raise _event_loop.refusal(own, async_form)
        return self._keep(Lock, handles, names)

    # A blocking call runs its statement on the caller's thread, which saves three thread switches
    # but cannot be interrupted. So the main thread makes one attempt only, amid other grants.
    def _acquire_on_this_thread(
        self, names: list[bytes], options: _native.AcquireOptions, wait: int
    ) -> _Handles:
        if threading.get_ident() != threading.main_thread().ident:
            handle = self._native_locker.try_acquire(names[0], options, wait)
            return None if handle is None else [handle]

        start = monotonic()
        if start < self._responsive_until:
            self._responsive_until = 0
            try:
                if handle := self._native_locker.try_acquire(names[0], options, 0):
                    self._responsive_until = start + _RESPONSIVE_SECONDS
                    return [handle]
                if wait == 0:
                    return None
            except UnavailableError:
                if monotonic() - start >= wait / 1e6:
                    raise
            if wait != FOREVER:
                wait = max(wait - int((monotonic() - start) * 1e6), 0)

        handles = self._request(self._ask, names, options, wait)
        if handles is not None:
            self._responsive_until = start + _RESPONSIVE_SECONDS
        return handles

    async def _acquire_async(
        self, names: list[bytes], given: AcquireOptions, wait: int, ask: Ask | None = None
    ) -> list[AsyncLock] | None:
        self._locker()
        options, start = self._client._acquire_options(given), ask or self._ask
        if abandoned := self._abandoned_request():
            await _waiting.wait_async(abandoned)
        waits, key = self._opened_in.holdings.waits, object()
        try:
            waits[key] = Wait(threading.get_ident(), self, names)
            handles = await _waiting.call_async(lambda new: start(new, names, options, wait))
        finally:
            waits.pop(key, None)
        return self._keep(AsyncLock, handles, names)

    def _request(
        self, ask: Ask, names: list[bytes], options: _native.AcquireOptions, wait: int
    ) -> _Handles:
        return _waiting.call(lambda request: ask(request, names, options, wait))

    def _ask(
        self,
        request: _native.Request,
        names: list[bytes],
        options: _native.AcquireOptions,
        wait: int,
    ) -> None:
        request.acquire(self._native_locker, names, options, wait)

    def _abandoned_request(self) -> _native.Request | None:
        """One that has to be answered before the next can be made."""
        return None

    def _keep(self, kind: type[_Lock], handles: _Handles, names: list[bytes]) -> list[_Lock] | None:
        if handles is None:
            return None
        locks = [kind(handle, name, self) for handle, name in zip(handles, names, strict=True)]
        self._opened_in.holdings.keep(locks)
        return locks

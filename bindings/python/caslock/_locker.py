"""The ways to acquire, which clients and sessions share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from threading import get_ident, main_thread
from time import monotonic
from typing import Unpack, cast

from . import _native, _process, _waiting
from ._errors import UnavailableError
from ._lock import AsyncLock, AsyncLockSet, Lock, LockSet
from ._native import FOREVER
from ._options import AcquireOptions, Duration, acquire_options, name_list, text, wait_microseconds
from ._waiting import Acquiring

# For so long after a grant, the database is expected to answer at once.
_RESPONSIVE_SECONDS = 1


class Locker(ABC):
    """The base of `Client` and `Session`. Waiters are served in arrival order, across hosts.

    The `try_` forms return None if the lock is still busy after `wait`: by default, at once; with
    None, never. The others wait until it is granted, or raise.
    """

    _native_locker: _native.Locker
    _opened_in: _process.Process | None = None
    _responsive_until = 0.0

    def acquire(self, name: str, **options: Unpack[AcquireOptions]) -> Lock:
        """Waits without limit. Use the lock in a `with` block, or keep it and release it."""
        return cast("Lock", self._acquire(name, options, FOREVER))

    def try_acquire(
        self, name: str, wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> Lock | None:
        """None if the lock is still busy after `wait`: by default, at once; with None, never."""
        return self._acquire(name, options, wait_microseconds(wait))

    def acquire_all(self, names: Iterable[str], **options: Unpack[AcquireOptions]) -> LockSet:
        """All of the names or none. Such requests do not deadlock with each other."""
        return cast("LockSet", self._acquire_all(names, options, FOREVER))

    def try_acquire_all(
        self, names: Iterable[str], wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> LockSet | None:
        """All of the names, or None if one is still busy after `wait`."""
        return self._acquire_all(names, options, wait_microseconds(wait))

    def acquire_async(self, name: str, **options: Unpack[AcquireOptions]) -> Acquiring[AsyncLock]:
        """For `async with` or `await`. A waiter needs no thread, and can be cancelled."""

        async def acquire() -> AsyncLock:
            return cast("AsyncLockSet", await self._acquire_async([name], options, FOREVER))[0]

        return Acquiring(acquire())

    async def try_acquire_async(
        self, name: str, wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> AsyncLock | None:
        """As `try_acquire`. A waiter needs no thread, and can be cancelled."""
        locks = await self._acquire_async([name], options, wait_microseconds(wait))
        return None if locks is None else locks[0]

    def acquire_all_async(
        self, names: Iterable[str], **options: Unpack[AcquireOptions]
    ) -> Acquiring[AsyncLockSet]:
        """As `acquire_all`, for `async with` or `await`."""

        async def acquire() -> AsyncLockSet:
            return cast("AsyncLockSet", await self._acquire_async(names, options, FOREVER))

        return Acquiring(acquire())

    async def try_acquire_all_async(
        self, names: Iterable[str], wait: Duration | None = 0, **options: Unpack[AcquireOptions]
    ) -> AsyncLockSet | None:
        """As `try_acquire_all`. A waiter needs no thread, and can be cancelled."""
        return await self._acquire_async(names, options, wait_microseconds(wait))

    @abstractmethod
    def _open(self) -> _native.Locker:
        """Is called once in each process that uses this."""

    def _locker(self) -> _native.Locker:
        process = _process.current
        if self._opened_in is not process:
            with process.opening:
                if self._opened_in is not process:
                    self._native_locker = self._open()
                    self._opened_in = process
        # Logging is often set up after the client is made.
        _native.set_log_threshold(_process.logger.getEffectiveLevel())
        return self._native_locker

    def _acquire(self, name: str, given: AcquireOptions, wait: int) -> Lock | None:
        encoded, options, locker = text("name", name), acquire_options(given), self._locker()
        if get_ident() == main_thread().ident:
            handle = self._acquire_interruptibly(locker, encoded, options, wait)
        else:
            handle = locker.try_acquire(encoded, options, wait)
        return None if handle is None else Lock(handle, self)

    # A blocking call runs its statement on the caller's thread, which saves three thread switches
    # but cannot be interrupted. So it makes one attempt only, and only amid other grants.
    def _acquire_interruptibly(
        self, locker: _native.Locker, name: bytes, options: _native.AcquireOptions, wait: int
    ) -> _native.Lock | None:
        start = monotonic()
        if start < self._responsive_until:
            self._responsive_until = 0
            try:
                if handle := locker.try_acquire(name, options, 0):
                    self._responsive_until = start + _RESPONSIVE_SECONDS
                    return handle
                if wait == 0:
                    return None
            except UnavailableError:
                if monotonic() - start >= wait / 1e6:
                    raise
            if wait != FOREVER:
                wait = max(wait - int((monotonic() - start) * 1e6), 0)

        handles = _waiting.call(lambda request: request.acquire(locker, [name], options, wait))
        if handles is None:
            return None
        self._responsive_until = start + _RESPONSIVE_SECONDS
        return handles[0]

    def _acquire_all(
        self, names: Iterable[str], given: AcquireOptions, wait: int
    ) -> LockSet | None:
        encoded, options, locker = name_list(names), acquire_options(given), self._locker()
        handles = _waiting.call(lambda request: request.acquire(locker, encoded, options, wait))
        return None if handles is None else LockSet([Lock(each, self) for each in handles])

    async def _acquire_async(
        self, names: Iterable[str], given: AcquireOptions, wait: int
    ) -> AsyncLockSet | None:
        encoded, options, locker = name_list(names), acquire_options(given), self._locker()
        handles = await _waiting.call_async(
            lambda request: request.acquire(locker, encoded, options, wait)
        )
        return None if handles is None else AsyncLockSet([AsyncLock(h, self) for h in handles])

"""What a grant gives: a lock, or a set of them."""

import asyncio
import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Self, TypeVar, overload

from . import _native, _process, _waiting
from ._errors import Error, LostError
from ._options import Duration, microseconds


def _settle_exit(error: Error, block_failed: bool) -> None:
    """Decides what becomes of an error of the release at the end of a `with` block."""
    if not isinstance(error, LostError):
        # The work is done, and to raise would have it done again.
        _process.logger.warning(
            "a lock is not yet released, and may be left to its lease: %s", error
        )
    elif not block_failed:
        raise error


class _OnLoss:
    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback

    def run(self) -> None:
        _process.run_apart(self._callback)


class Lock:
    """One grant of a lock. Thread-safe.

    The end of a `with` block releases it, and raises `LostError` if it had been lost, unless the
    block is raising already. One that is garbage collected is released, with a warning.
    """

    __slots__ = ("__weakref__", "_handle", "_locker", "_on_loss", "_released")

    def __init__(self, handle: _native.Lock, locker: object) -> None:
        self._handle = handle
        self._locker = locker  # A client closes when nothing refers to it.
        self._released = False
        self._on_loss: list[_OnLoss] = []

    @property
    def name(self) -> str:
        return self._handle.name()

    @property
    def owner(self) -> str:
        """The owner as operators see it: host:pid:id."""
        return self._handle.owner()

    @property
    def token(self) -> int:
        """Above every earlier token of this name. Pass it to what the lock protects."""
        return self._handle.token()

    @property
    def held(self) -> bool:
        """Whether it is held at this instant, by the clock. Once false, it stays false."""
        return self._handle.held()

    @property
    def why_lost(self) -> str | None:
        """The cause of the loss, for people. None unless the lock was lost."""
        return self._handle.why_lost() or None

    @property
    def remaining(self) -> float:
        """Seconds until the work must have stopped, unless a renewal comes first."""
        return max(self._handle.remaining() / 1e6, 0.0)

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls `callback` once, on a thread of its own, as soon as the lock is lost."""
        if not callable(callback) or inspect.iscoroutinefunction(callback):
            raise TypeError("on_lost takes a plain function: in a coroutine, await wait_lost()")
        notices = _process.current.notices
        notices.start()
        watcher = _OnLoss(callback)
        self._on_loss.append(watcher)
        self._handle.post_loss(notices.mailbox, notices.subscribe_weakly(watcher, _OnLoss.run))

    def fence_sql(self) -> str:
        """One statement, to run without parameters last in a transaction on the lock's database.

        If it returns no row, roll back. If it returns one, the lock passes to nobody until that
        transaction ends. On MySQL with several writers, or in the plain dialect, it is an UPDATE
        whose `rowcount` tells instead. Raises `LostError` if the lock is not held.
        """
        return self._handle.fence_sql()

    def renew(self) -> None:
        """Starts a new lease now. Raises `LostError` if the lock is not held."""
        self._handle.renew()

    def keep_for(self, duration: Duration) -> None:
        """Keeps the lock taken for so long from now, even after a release or a crash."""
        self._handle.keep_for(microseconds("duration", duration))

    def release(self) -> None:
        """Lets go. A second call does nothing.

        Raises `LostError` if the lock had been lost. After `UnavailableError` the client goes on
        trying until the lease ends.
        """
        self._released = True
        self._handle.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.release()
        except Error as error:
            _settle_exit(error, kind is not None)

    def __repr__(self) -> str:
        state = "held" if self.held else "lost" if self.why_lost else "released"
        return f"<caslock.{type(self).__name__} {self.name!r}, token {self.token}, {state}>"

    # `if client.try_acquire(name): work()` looks right, and protects nothing.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not self._released and not is_finalizing() and self.held:
            self._handle.release_in_background()
            warnings.warn(
                f"the lock {self.name!r} is released, since nothing refers to it any more: "
                "use it in a `with` block, or keep it until release()",
                RuntimeWarning,
                stacklevel=2,
            )


class AsyncLock(Lock):
    """A `Lock` that also fits `async with`, and has calls that do not block the event loop."""

    __slots__ = ("_lost",)

    def __init__(self, handle: _native.Lock, locker: object) -> None:
        super().__init__(handle, locker)
        self._lost: asyncio.Event | None = None

    async def wait_lost(self) -> None:
        """Returns when the lock is lost. A release is no loss."""
        if self._lost is None:
            loop, lost = asyncio.get_running_loop(), asyncio.Event()

            def notify() -> None:
                with contextlib.suppress(RuntimeError):  # The loop is closed.
                    loop.call_soon_threadsafe(lost.set)

            self.on_lost(notify)
            self._lost = lost
        await self._lost.wait()

    async def renew_async(self) -> None:
        await _waiting.call_apart(self.renew)

    async def keep_for_async(self, duration: Duration) -> None:
        await _waiting.call_apart(lambda: self.keep_for(duration))

    async def release_async(self) -> None:
        """As `release`. If it is cancelled, the client goes on in the background."""
        if self._released:
            return
        self._released = True
        try:
            await _waiting.call_async(lambda request: request.release(self._handle))
        finally:
            self._handle.release_in_background()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            await self.release_async()
        except Error as error:
            _settle_exit(error, kind is not None)


_Member = TypeVar("_Member", bound=Lock, covariant=True)


class _Set(Sequence[_Member]):
    def __init__(self, locks: list[_Member]) -> None:
        self._locks = locks

    @overload
    def __getitem__(self, index: int) -> _Member: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[_Member]: ...
    def __getitem__(self, index: int | slice) -> _Member | Sequence[_Member]:
        return self._locks[index]

    def __len__(self) -> int:
        return len(self._locks)

    def __bool__(self) -> bool:
        """A grant is true, even of no names."""
        return True

    def __repr__(self) -> str:
        return f"<caslock.{type(self).__name__} {self._locks!r}>"

    @property
    def held(self) -> bool:
        """Whether every one is held."""
        return all(lock.held for lock in self._locks)

    def release(self) -> None:
        """Releases every one, in few statements, and then raises as `Lock.release` does."""
        for lock in self._locks:
            lock._released = True
        if self._locks:
            self._locks[0]._handle.release_set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.release()
        except Error as error:
            _settle_exit(error, kind is not None)


class LockSet(_Set[Lock]):
    """The locks of `acquire_all`, in the order of their names there. It fits `with`."""


class AsyncLockSet(_Set[AsyncLock]):
    """The locks of `acquire_all_async`. It fits `async with`."""

    async def release_async(self) -> None:
        await _waiting.call_apart(self.release)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            await self.release_async()
        except Error as error:
            _settle_exit(error, kind is not None)

"""What a grant gives: a lock, or a set of them."""

import contextlib
import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self, TypeVar, overload

from . import _fence, _native, _outcome, _process, _threads, _waiting
from ._errors import Error, LostError
from ._loss import CancelOnLoss, on_loop
from ._options import Duration, microseconds
from ._readers import logger

if TYPE_CHECKING:
    import asyncio

    from ._locker import Locker


class _Grant(ABC):
    """The ways to end a lock, or a set of them."""

    __slots__ = ()

    @abstractmethod
    def _members(self) -> Sequence["Lock"]: ...

    @abstractmethod
    def _release(self) -> None: ...

    @abstractmethod
    def _let_go(self) -> None:
        """A release that does not wait for a fenced row: the block may lie in that transaction."""

    def release(self) -> None:
        """Lets go, and waits until the database has done so. A second call does nothing.

        Raises `LostError` if a lock had been lost. After `UnavailableError` the client goes on
        trying until the lease ends. Unlike the end of a block, it waits for a fenced transaction.
        """
        if self._leave():
            _waiting.run(self._release)

    def __enter__(self) -> Self:
        for lock in self._members():
            lock._in_block, lock._thread = True, threading.get_ident()
        return self

    def __exit__(self, _kind: object, raised: BaseException | None = None, *_: object) -> None:
        try:
            if self._leave():
                _waiting.run(self._let_go)
        except Error as error:
            self._settle(error, raised)

    def _leave(self) -> bool:
        """Returns whether there is anything to release."""
        # One whose release was interrupted may still be held.
        locks = [lock for lock in self._members() if not lock._released or lock.held]
        for lock in locks:
            lock._released = True
            lock._process.holdings.locks.discard(lock)
        if locks and locks[0]._is_inherited():
            for lock in locks:
                lock._tell_of_fork()
            raise LostError(f"the lock {locks[0].name!r} was lost: {locks[0].why_lost}")
        return bool(locks)

    def _settle(self, error: Error, raised: BaseException | None) -> None:
        """Decides what becomes of an error of the release at the end of a block."""
        if not isinstance(error, LostError):
            # The work is done, and to raise would have it done again.
            logger.warning("a lock is not yet released, and may be left to its lease: %s", error)
            return
        # A server's forked workers leave its block with sys.exit(0), and have done no wrong.
        exits_cleanly = _outcome.is_clean_exit(raised) and not self._members()[0]._is_inherited()
        if raised is None or exits_cleanly:
            raise error


class _AsyncGrant(_Grant):
    __slots__ = ()

    _cancels_on_loss: bool
    _cancellers: list[CancelOnLoss]

    async def release_async(self) -> None:
        """As `release`. If it is cancelled, the release still goes on."""
        if self._leave():
            await self._release_async()

    def __enter__(self) -> Self:
        if self._cancels_on_loss:
            try:
                self._cancellers.append(CancelOnLoss(self._members()))
            except BaseException as error:
                super().__exit__(None, error)
                raise
        return super().__enter__()

    def __exit__(self, kind: object, raised: BaseException | None = None, *_: object) -> None:
        loss = self._cancellers.pop().end(raised) if self._cancellers else None
        super().__exit__(kind, raised)
        if loss:
            raise loss from raised

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, _kind: object, raised: BaseException | None = None, *_: object
    ) -> None:
        loss = self._cancellers.pop().end(raised) if self._cancellers else None
        try:
            if self._leave():
                await self._let_go_async()
        except Error as error:
            self._settle(error, raised)
        if loss:
            raise loss from raised

    async def _release_async(self) -> None:
        await _waiting.run_async(self._release)

    async def _let_go_async(self) -> None:
        await _waiting.run_async(self._let_go)


class _OnLoss:
    def __init__(self, callback: Callable[[], object]) -> None:
        self.pending = [callback]

    def run(self) -> None:
        with contextlib.suppress(IndexError):
            _threads.run_apart(self.pending.pop())


class Lock(_Grant):
    """One grant of a lock. Thread-safe.

    It is held until it is released, its client is closed or the process ends, even if nothing
    refers to it. The end of a `with` block releases it, and raises `LostError` if it had been lost,
    unless the block is failing already. In the child of a fork it is lost.
    """

    __slots__ = (
        "__weakref__",
        "_handle",
        "_in_block",
        "_locker",
        "_name",
        "_on_loss",
        "_process",
        "_released",
        "_thread",
        "_told_of_fork",
    )

    def __init__(self, handle: _native.Lock, name: bytes, locker: "Locker") -> None:
        self._handle, self._name = handle, name
        self._locker = locker  # A client closes when nothing refers to it.
        self._process = locker._opened_in
        self._thread = threading.get_ident()
        self._released = self._in_block = self._told_of_fork = False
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
        """Seconds until the work must have stopped, with its `grace`. A renewal gives more."""
        return max(self._handle.remaining() / 1e6, 0.0)

    @property
    def pass_fds(self) -> tuple[int, ...]:
        """For `subprocess`, with `reclaim`: no lock is reclaimed while a child has these open."""
        file = self._locker._client._liveness_file
        return (file.descriptor(),) if file and not self._is_inherited() else ()

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls `callback` once, on a thread of its own, as soon as the lock is lost."""
        if not callable(callback) or inspect.iscoroutinefunction(callback):
            raise TypeError("on_lost takes a plain function: in a coroutine, await wait_lost()")
        notices = _process.current().notices
        notices.start()
        watcher = _OnLoss(callback)
        self._on_loss.append(watcher)
        self._handle.post_loss(notices.mailbox, notices.subscribe_weakly(watcher, _OnLoss.run))

    def fence(self, connection: object) -> None:
        """Call it last in a transaction on the lock's database, and then commit.

        It takes a DB-API connection or cursor. If it returns, the lock passes to nobody until that
        transaction ends. If it raises, roll back: `LostError` after a loss, `InvalidError` with no
        open transaction, and `UnavailableError` for a snapshot that is older than the grant.
        """
        _fence.fence(self, connection)

    def fence_sql(self) -> str:
        """One statement, to run without parameters last in a transaction on the lock's database.

        If it returns no row, roll back. If it returns one, the lock passes to nobody until that
        transaction ends. On MySQL Group Replication, and on Galera in the plain dialect, it is an
        UPDATE whose `rowcount` tells instead. Raises `LostError` if the lock is not held.
        """
        return self._handle.fence_sql()

    def renew(self) -> None:
        """Starts a new lease now. Raises `LostError` if the lock is not held."""
        _waiting.run(self._handle.renew)

    def keep_for(self, duration: Duration) -> None:
        """Keeps the lock taken for so long from now, even after a release or a crash."""
        time = microseconds("duration", duration)
        _waiting.run(lambda: self._handle.keep_for(time))

    def __repr__(self) -> str:
        state = "held" if self.held else "lost" if self.why_lost else "released"
        return f"<caslock.{type(self).__name__} {self.name!r}, token {self.token}, {state}>"

    def _members(self) -> Sequence["Lock"]:
        return (self,)

    def _release(self) -> None:
        self._handle.release()

    def _let_go(self) -> None:
        self._handle.let_go(0)

    def _is_inherited(self) -> bool:
        return self._process.pid != _native.process_id()

    def _is_over(self) -> bool:
        """A revoked lock is not, since it keeps others out while its holder winds down."""
        if self.held or (self.remaining > 0 and not self._locker._client._closed):
            return False
        return not any(watcher.pending for watcher in self._on_loss)

    def _tell_of_fork(self) -> None:
        if self._told_of_fork:
            return
        self._told_of_fork = True
        logger.warning("lost %r: %s", self.name, self.why_lost)
        for watcher in self._on_loss:
            watcher.run()


class AsyncLock(Lock, _AsyncGrant):
    """A `Lock` that also fits `async with`, and has calls that do not block the event loop."""

    __slots__ = ("_cancellers", "_cancels_on_loss", "_lost")

    def __init__(self, handle: _native.Lock, name: bytes, locker: "Locker") -> None:
        super().__init__(handle, name, locker)
        self._lost: asyncio.Event | None = None
        self._cancels_on_loss, self._cancellers = False, []

    async def wait_lost(self) -> None:
        """Returns when the lock is lost. A release is no loss."""
        import asyncio

        if self._is_inherited():
            return
        if self._lost is None:
            lost = asyncio.Event()
            self.on_lost(on_loop(lost.set))
            self._lost = lost
        await self._lost.wait()

    async def fence_async(self, connection: object) -> None:
        """As `fence`, for psycopg's `AsyncConnection`, asyncpg, aiomysql or aiosqlite."""
        await _fence.fence_async(self, connection)

    async def renew_async(self) -> None:
        await _waiting.run_async(self.renew)

    async def keep_for_async(self, duration: Duration) -> None:
        await _waiting.run_async(lambda: self.keep_for(duration))

    # One lock needs no thread for these.
    async def _release_async(self) -> None:
        await _waiting.call_async(lambda request: request.release(self._handle))

    async def _let_go_async(self) -> None:
        await _waiting.call_async(lambda request: request.let_go(self._handle))


_Member = TypeVar("_Member", bound=Lock, covariant=True)


class _Set(_Grant, Sequence[_Member]):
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

    def _members(self) -> Sequence[Lock]:
        return self._locks

    def _release(self) -> None:
        self._locks[0]._handle.release_set()

    def _let_go(self) -> None:
        self._locks[0]._handle.let_go_set()


class LockSet(_Set[Lock]):
    """The locks of `acquire_all`, in the order of their names there. It fits `with`."""


class AsyncLockSet(_Set[AsyncLock], _AsyncGrant):
    """The locks of `acquire_all_async`. It fits `async with`."""

    def __init__(self, locks: list[AsyncLock], cancel_on_loss: bool) -> None:
        super().__init__(locks)
        self._cancels_on_loss, self._cancellers = cancel_on_loss, []

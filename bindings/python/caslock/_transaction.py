"""Locks that last until a database transaction ends. Django and SQLAlchemy share this."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import _fence, _native, _sqlite, _waiting
from ._client import Client
from ._errors import BusyError, InvalidError, LostError
from ._lock import Lock
from ._options import AcquireOptions, Duration, acquire_options, name_list, wait_microseconds

Names = str | Iterable[str]
# Two transactions that take locks in opposite orders wait for each other, and nothing detects it.
DEFAULT_WAIT = 30


class Wanted:
    """The arguments of one block. They are checked here, since a block may need no new grant."""

    def __init__(self, names: Names, wait: Duration | None, options: AcquireOptions) -> None:
        if isinstance(names, bytes) or not isinstance(names, Iterable):
            raise TypeError(f"name must be a str or a list of them, not {type(names).__name__}")
        self.names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        for name in name_list(self.names):
            _native.check_name(name)
        wait_microseconds(wait)
        acquire_options(options)
        self.wait, self.options = wait, options
        self.shared = bool(options.get("shared") or options.get("limit"))


@dataclass(slots=True)
class _Held:
    lock: Lock
    shared: bool
    open_blocks: int = 0


class TransactionLocks(ABC):
    """The locks of one connection's transaction, which owns them and so may re-enter them.

    Safety rests on the fence at the end of each block, which keeps a lock from passing on before
    the transaction ends. `release` only makes the hand-over prompt.
    """

    def __init__(self) -> None:
        self._held: dict[tuple[object, str], _Held] = {}

    def __del__(self) -> None:
        # The connection was dropped in the middle of its transaction.
        for held in self._held.values():
            TransactionLocks._let_go(self, held.lock)

    def take(self, client: Client, wanted: Wanted, sqlite: _sqlite.Connection | None) -> None:
        """Gets what the transaction lacks. `sqlite` is its connection, if it has begun there."""
        names = []
        for name in wanted.names:
            if (held := self._held.get((client._address, name))) is None:
                names.append(name)
            elif held.shared and not wanted.shared:
                raise InvalidError(
                    f"this transaction shares the lock {name!r}: take it exclusively the first time"
                )
            else:
                _fence.check_held(held.lock)
        if not names:
            return
        if sqlite and client.database.startswith("sqlite:") and _sqlite.has_used_file(sqlite):
            _sqlite.stand_in_for_locks(sqlite, client, names, wanted.options)
            return
        locks = self._acquire(client, names, wanted)
        if locks is None:
            which = " or ".join(map(repr, names))
            raise BusyError(f"the lock {which} is still busy after a wait of {wanted.wait!r}")
        for name, lock in zip(names, locks, strict=True):
            self._held[client._address, name] = _Held(lock, wanted.shared)

    @contextlib.contextmanager
    def block(self, client: Client, wanted: Wanted) -> Iterator[None]:
        """Fences these locks if the block ends well, unless an enclosing block will."""
        keys = [key for name in wanted.names if (key := (client._address, name)) in self._held]
        entered = [self._held[key] for key in keys]
        for held in entered:
            held.open_blocks += 1
        try:
            yield
        finally:
            for held in entered:
                held.open_blocks -= 1
        for key, held in zip(keys, entered, strict=True):
            if not held.open_blocks and self._held.get(key) is held:
                self._fence(held.lock)

    @property
    def in_block(self) -> bool:
        return any(held.open_blocks for held in self._held.values())

    def fence_open_blocks(self) -> None:
        """For a commit in the middle of a block."""
        for held in self._held.values():
            if held.open_blocks:
                self._fence(held.lock)

    def release(self) -> None:
        if not self._held:
            return
        # Each is released, even if a task is cancelled at the first.
        with contextlib.ExitStack() as stack:
            while self._held:
                stack.callback(self._let_go, self._held.popitem()[1].lock)

    def release_after(self, connection: object, *methods: str) -> None:
        """Neither framework has a hook that follows both a commit and a rollback."""
        for method in methods:
            setattr(connection, method, self._then_release(getattr(connection, method)))

    def _then_release(self, end: Callable[..., object]) -> Callable[..., object]:
        def end_and_release(*arguments: Any, **keywords: Any) -> object:
            try:
                return end(*arguments, **keywords)
            finally:
                self.release()

        return end_and_release

    @abstractmethod
    def _fence(self, lock: Lock) -> None: ...

    def _acquire(self, client: Client, names: list[str], wanted: Wanted) -> Sequence[Lock] | None:
        return client.try_acquire_all(names, wanted.wait, **wanted.options)

    def _let_go(self, lock: Lock) -> None:
        # A loss after the fence has done no harm, and one before it has been raised.
        with contextlib.suppress(LostError):
            lock.__exit__(None)

    def _call(self, function: Callable[[], None]) -> None:
        _waiting.run(function)

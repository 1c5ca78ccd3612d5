"""The lock of the job or transaction block that is running."""

import contextlib
from contextvars import ContextVar

from ._errors import InvalidError
from ._lock import Lock

_current: ContextVar[Lock | None] = ContextVar("caslock.current_lock")


def current_lock() -> Lock:
    """The lock of the innermost job, `atomic` or `begin` in this thread, greenlet or task.

    For a list of names it is that of the first.
    """
    try:
        lock = _current.get()
    except LookupError:
        raise InvalidError(
            "current_lock() is for a function under @client.job(...), or a block of atomic or begin"
        ) from None
    if lock is None:
        raise InvalidError(
            "this block has no lock. On SQLite, take it before the transaction's first query"
        )
    return lock


class AsCurrent:
    """Within its block, `current_lock()` gives this lock."""

    __slots__ = ("_before", "_lock")

    def __init__(self, lock: Lock | None) -> None:
        self._lock = lock

    def __enter__(self) -> None:
        self._before = _current.set(self._lock)

    def __exit__(self, *_: object) -> None:
        # FastAPI runs the two halves of a plain dependency in different contexts.
        with contextlib.suppress(ValueError):
            _current.reset(self._before)

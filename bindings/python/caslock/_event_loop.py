"""Finds a blocking wait that would stop the very event loop that has to release the lock."""

import os
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _process
from ._errors import InvalidError

if TYPE_CHECKING:
    from ._locker import Locker


def is_running() -> bool:
    # asyncio, uvloop and trio all set this hook for as long as they run on a thread.
    return sys.get_asyncgen_hooks().firstiter is not None


def find_own(asker: "Locker", names: Sequence[bytes]) -> bytes | None:
    """One of these names that this thread holds on the asker's table, or that its tasks await."""
    holdings, thread, wanted = _process.current().holdings, threading.get_ident(), set(names)
    for lock in holdings.locks.copy():
        if lock._thread != thread or lock._name not in wanted or not lock.held:
            continue
        re_enters = lock._locker is asker and asker is not asker._client
        if not re_enters and _share_a_table(asker, lock._locker, lock._name, lock.owner):
            return lock._name
    # Such a task is ahead in the queue, so it would be granted the lock and never run.
    for wait in holdings.waits.copy().values():
        for name in wanted.intersection(wait.names) if wait.thread == thread else ():
            if _share_a_table(asker, wait.locker, name, f":{os.getpid()}:"):
                return name
    return None


def _share_a_table(asker: "Locker", other: "Locker", name: bytes, owner: str) -> bool:
    if asker._client._address == other._client._address:
        return True
    # Two URLs may lead to one table, as through a pooler.
    return any(owner in each for each in asker._client._owners(name))


def refusal(name: bytes, async_form: str) -> InvalidError:
    return InvalidError(
        f"this thread holds or awaits the lock {name.decode()!r}, so a blocking wait would stop "
        f"the event loop that has to release it: use {async_form}"
    )

"""The threads that pass the library's messages on to Python."""

import _thread
import contextlib
import itertools
import logging
import os
import sys
import weakref
from collections.abc import Callable
from typing import TypeVar

from . import _native, _threads
from ._errors import UnavailableError

logger = logging.getLogger("caslock")

# A handler may be waiting for the very thread that wants the log flushed.
_FLUSH_SECONDS = 1

_Owner = TypeVar("_Owner")


class Reader:
    """A mailbox, and the thread that empties it. Both are made when first needed."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._pid = os.getpid()
        self._setting_up = _thread.RLock()
        self._reading = _thread.RLock()
        self._mailbox: _native.Mailbox | None = None
        self._started = False

    @property
    def mailbox(self) -> _native.Mailbox:
        with self._setting_up:
            self._mailbox = self._mailbox or _native.Mailbox.make()
            return self._mailbox

    def start(self) -> None:
        """A second thread, after a race or an interruption, does no harm."""
        if self._started:
            return
        mailbox = self.mailbox
        try:
            self._started = True
            _threads.start(lambda: self._run(mailbox), self._name)
        except BaseException as error:
            self._started = False
            if isinstance(error, RuntimeError):
                raise UnavailableError(f"cannot start a thread: {error}") from error
            raise

    def flush(self, *, last: bool = False) -> None:
        """Handles what has come. After the `last` flush the thread handles nothing more."""
        if not self._reading.acquire(timeout=_FLUSH_SECONDS):
            return
        try:
            self._read()
        finally:
            if not last:
                self._reading.release()

    def _run(self, mailbox: _native.Mailbox) -> None:
        while not sys.is_finalizing():
            if hub := _threads.hub():
                hub.wait_readable(mailbox.fileno())
            else:
                mailbox.wait()
            # A greenlet lives on in the child of a fork, but the messages are its parent's.
            if os.getpid() != self._pid:
                return
            with self._reading:
                self._read()

    def _read(self) -> None:
        for ticket, line in self._mailbox.take() if self._mailbox else ():
            # As in the library, a handler that fails must not cost the later messages.
            with contextlib.suppress(Exception):
                self._handle(ticket, line)

    def _handle(self, ticket: int, line: str, /) -> None:
        raise NotImplementedError


class Log(Reader):
    def _handle(self, level: int, line: str, /) -> None:
        logger.log(level, "%s", line)


class Notices(Reader):
    """Calls the callback of each ticket. Callbacks must not block: see `_threads.run_apart`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._callbacks: dict[int, Callable[[], object]] = {}
        self._tickets = itertools.count(1)

    def subscribe(self, callback: Callable[[], object]) -> int:
        ticket = next(self._tickets)
        self._callbacks[ticket] = callback
        return ticket

    def subscribe_weakly(self, owner: _Owner, method: Callable[[_Owner], object]) -> int:
        """Subscribes a method for as long as its owner lives."""
        reference = weakref.ref(owner, lambda _: self.unsubscribe(ticket))
        ticket = self.subscribe(lambda: (alive := reference()) and method(alive))
        return ticket

    def unsubscribe(self, ticket: int) -> None:
        self._callbacks.pop(ticket, None)

    def _handle(self, ticket: int, _line: str, /) -> None:
        if callback := self._callbacks.get(ticket):
            callback()

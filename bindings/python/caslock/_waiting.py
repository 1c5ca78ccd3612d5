"""Waits for the library's asynchronous calls. One that is interrupted leaves no lock held."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

from . import _native, _process
from ._errors import Error

# Python runs signal handlers only between calls.
_SIGNAL_CHECK_MICROSECONDS = 50_000


def _wait(request: _native.Request) -> None:
    while not request.wait(_SIGNAL_CHECK_MICROSECONDS):
        pass


def _granted(request: _native.Request) -> list[_native.Lock]:
    try:
        return request.take() or []
    except Error:
        return []


def call(start: Callable[[_native.Request], None]) -> list[_native.Lock] | None:
    """Starts a request and blocks until its answer, or until a signal handler raises."""
    request = _native.Request()
    try:
        start(request)
        try:
            _wait(request)
        except BaseException:
            # A session takes no other request until this one is answered.
            request.cancel()
            _wait(request)
            _granted(request).clear()  # Their destructors release them.
            raise
        return request.take()
    finally:
        request.abandon()


async def call_async(start: Callable[[_native.Request], None]) -> list[_native.Lock] | None:
    """Starts a request and awaits its answer. If cancelled, it first undoes the request."""
    loop = asyncio.get_running_loop()
    answered = asyncio.Event()

    def notify() -> None:
        # Should the loop be closed before the task's next step, nothing here keeps its locks.
        notices.unsubscribe(ticket)
        try:
            loop.call_soon_threadsafe(answered.set)
        except RuntimeError:  # The loop is closed, and the task will never run again.
            request.abandon()

    notices = _process.current.notices
    notices.start()
    ticket = notices.subscribe(notify)
    request = _native.Request(notices.mailbox, ticket)
    try:
        start(request)
        try:
            await answered.wait()
        except asyncio.CancelledError:
            request.cancel()
            await answered.wait()
            if granted := _granted(request):
                with contextlib.suppress(Error):
                    await call_apart(lambda: granted[0].release_set())
            raise
        return request.take()
    finally:
        notices.unsubscribe(ticket)
        request.abandon()


async def call_apart(function: Callable[[], object]) -> None:
    """Awaits a call that blocks for a bounded time. If cancelled, it first awaits its end.

    It has a thread of its own, since those of an executor may all be waiting for the same lock.
    """
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(ended.set)

    _process.run_apart(run)
    try:
        await ended.wait()
    except asyncio.CancelledError:
        await ended.wait()
        raise
    outcome.result()


_Held = TypeVar("_Held", bound=AbstractAsyncContextManager[Any, None])


class Acquiring(Coroutine[Any, Any, _Held]):
    """A coroutine that also fits `async with`."""

    def __init__(self, coroutine: Coroutine[Any, Any, _Held]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, _Held]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> _Held:
        self._held = await self._coroutine
        return self._held

    async def __aexit__(self, *error: Any) -> None:
        await self._held.__aexit__(*error)

"""Waits for the library's asynchronous calls. One that is interrupted leaves no lock held."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager
from operator import methodcaller
from typing import Any, TypeVar

from . import _native, _process
from ._errors import Error, raise_worst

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
        try:
            loop.call_soon_threadsafe(answered.set)
        except RuntimeError:  # The loop is closed, and the task will never run again.
            notices.unsubscribe(ticket)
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
                    await release_async(granted)
            raise
        return request.take()
    finally:
        notices.unsubscribe(ticket)
        request.abandon()


async def release_async(locks: list[_native.Lock]) -> None:
    """Releases all of them. If it is cancelled, the client goes on in the background."""
    errors = []
    try:
        for lock in locks:
            try:
                await call_async(methodcaller("release", lock))
            except Error as error:
                errors.append(error)
    finally:
        for lock in locks:
            lock.release_in_background()
    raise_worst(errors)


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

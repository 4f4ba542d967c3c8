"""Runs a coroutine for a thread: on the caller's loop under the async API, else on a shared one."""

import threading
from collections.abc import Awaitable
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

T = TypeVar("T")

callers_loop: ContextVar["AbstractEventLoop"] = ContextVar("callers_loop")

_starting = threading.Lock()


def schedule(awaitable: Awaitable[T]) -> "Future[T]":
    """It sees this thread's context variables, and cancelling the future cancels it."""
    import asyncio

    async def finish() -> T:
        return await awaitable

    with _starting:
        loop = callers_loop.get(None) or _background_loop()
    return asyncio.run_coroutine_threadsafe(finish(), loop)


@cache
def _background_loop() -> "AbstractEventLoop":
    """One loop for all, so that async tools can keep connections between calls."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop

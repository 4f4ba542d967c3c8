"""The async API: the one loop runs in a thread of its own, and its events cross over."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from contextvars import copy_context

from mechanician.cancelling import Cancellation
from mechanician.events import Event
from mechanician.tagai.turns import STOP_SECONDS
from mechanician.tools.awaiting import callers_loop


async def from_thread(
    events: Iterator[Event], cancellation: Cancellation
) -> AsyncGenerator[Event, None]:
    """Not on the loop's executor, which turns that wait for approval would use up."""
    loop = asyncio.get_running_loop()
    arrived: asyncio.Queue[Event | BaseException | None] = asyncio.Queue()
    ended = asyncio.Event()

    def send(item: Event | BaseException | None) -> None:
        try:
            loop.call_soon_threadsafe(arrived.put_nowait, item)
        except RuntimeError:  # The loop has closed.
            cancellation.cancel()

    def run() -> None:
        callers_loop.set(loop)
        try:
            for event in events:
                send(event)
            send(None)
        except BaseException as error:
            send(error)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(ended.set)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    try:
        while (item := await arrived.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        cancellation.cancel()
        with suppress(TimeoutError):  # so that the caller finds what arrived saved
            await asyncio.wait_for(ended.wait(), STOP_SECONDS)

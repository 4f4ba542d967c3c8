"""Stopping work from another thread, even while it waits for something silent."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from queue import SimpleQueue
from typing import TypeVar

MAX_UNREAD = 2000  # items that background work may be ahead of its reader

T = TypeVar("T")


class Cancelled(BaseException):
    """Like Ctrl-C, it passes through code that handles errors."""


class Cancellation:
    """Whether one piece of work, such as a turn, has been told to stop."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._callbacks: list[Callable[[], object]] = []
        self._lock = threading.RLock()

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def cancel(self) -> None:
        with self._lock:
            self._event.set()
            for callback in list(self._callbacks):
                callback()

    def check(self) -> None:
        if self._event.is_set():
            raise Cancelled("it was cancelled")

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)
        self.check()

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Inside the block, cancelling calls this to end a wait. It must not block."""
        with self._lock:
            self._callbacks.append(callback)
            if self.cancelled:
                callback()
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)

    def relay(self, produce: Callable[[], Iterable[T]]) -> Generator[T, None, None]:
        """Yield what `produce` yields. It runs in a thread, so cancelling need not wait for it."""
        items: SimpleQueue[T | _End] = SimpleQueue()
        background = Cancellation()
        arguments = (_produce, produce, items, background)
        try:
            threading.Thread(target=copy_context().run, args=arguments, daemon=True).start()
            with self.calling(lambda: items.put(_End())):
                while not isinstance(item := items.get(), _End):
                    self.check()
                    yield item
            self.check()
            if item.error:
                raise item.error
        finally:
            background.cancel()

    def wait_for(self, work: Callable[[], T]) -> T:
        """The result of slow work. If this is cancelled first, the work runs on unwatched."""
        [result] = self.relay(lambda: [work()])
        return result


_background: ContextVar[Cancellation] = ContextVar("background")


def on_cancel(callback: Callable[[], object]) -> AbstractContextManager[None]:
    """For work under `relay`: in this block, `callback` is called if nobody waits any more."""
    return _background.get(Cancellation()).calling(callback)


@dataclass
class _End:
    error: BaseException | None = None


def _produce(
    produce: Callable[[], Iterable[T]], items: "SimpleQueue[T | _End]", stop: Cancellation
) -> None:
    _background.set(stop)
    try:
        source = produce()
        for item in source:
            items.put(item)
            while items.qsize() > MAX_UNREAD and not stop.cancelled:
                time.sleep(0.005)
            if stop.cancelled:
                break
        if isinstance(source, Generator):
            source.close()
    except BaseException as error:
        items.put(_End(error))
    else:
        items.put(_End())

"""Decides when Ctrl-C takes effect, since Python would raise it between any two steps."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handled_by(handler: Callable[[], object]) -> Iterator[None]:
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or usual is None:
        yield  # Ctrl-C raises nothing here, or is not Python's to handle.
        return
    try:
        signal.signal(signal.SIGINT, lambda *_: handler())
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def held() -> Iterator[None]:
    """Put Ctrl-C off until a short block or function is done, so that it is done whole."""
    pressed: list[bool] = []
    try:
        with handled_by(lambda: pressed.append(True)):
            yield
    finally:
        if pressed:
            signal.raise_signal(signal.SIGINT)

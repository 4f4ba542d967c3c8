"""Decides when Ctrl-C takes effect, since Python would raise it between any two steps."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

CLEAN_UP_SECONDS = 0.5  # after a Ctrl-C, before another counts


@contextmanager
def _handled_by(handler: Callable[[], object]) -> Iterator[None]:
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
        with _handled_by(lambda: pressed.append(True)):
            yield
    finally:
        if pressed:
            signal.raise_signal(signal.SIGINT)


class Gate:
    """While it is installed, Ctrl-C interrupts only the work that is given to `run`."""

    def __init__(self) -> None:
        self._shut_until = inf

    @contextmanager
    def installed(self) -> Iterator[None]:
        self._usual_hook, sys.unraisablehook = sys.unraisablehook, self._unraisable
        try:
            with _handled_by(self._interrupt):
                yield
        finally:
            sys.unraisablehook = self._usual_hook

    def run(self, work: Callable[[], object]) -> None:
        try:
            self._shut_until = -inf
            work()
        finally:
            self._shut_until = inf

    def _interrupt(self) -> None:
        if time.monotonic() > self._shut_until:
            self._shut_until = time.monotonic() + CLEAN_UP_SECONDS
            raise KeyboardInterrupt

    def _unraisable(self, failure: "sys.UnraisableHookArgs") -> None:
        """Python drops a Ctrl-C that lands in a finalizer, so it is sent again."""
        if failure.exc_type is not KeyboardInterrupt or sys.platform == "win32":
            self._usual_hook(failure)
            return
        threading.Timer(0.01, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        self._shut_until = -inf

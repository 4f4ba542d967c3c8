"""What a conversation settles for the tools that it loads and runs.

A tool opens its notepads and reads its files by itself, so these cannot be passed to it. They
hold only while that conversation's own code runs, in its own threads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Ambient:
    incognito: bool = False  # every notepad is empty, and refuses writes
    folder_trusted: bool = True  # A program chooses its working folder; a user may be anywhere.
    store: str | None = None  # where `open_notepad` looks

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def adopt(self) -> None:
        """For a command: from here to the end of its context."""
        _current.set(self)


_current: ContextVar[Ambient] = ContextVar("ambient")


def ambient() -> Ambient:
    return _current.get(Ambient())

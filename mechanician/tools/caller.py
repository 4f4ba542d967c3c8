"""What a tool is told about the answer that calls it, and where it reports what it did."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from mechanician.events import Receipt
from mechanician.messages import NoteRef
from mechanician.notebook import Archive


@dataclass
class Caller:
    """The answer on whose behalf a tool runs. Tools put their receipts in `receipts`."""

    chat_id: str | None = None
    alternate_id: str | None = None
    read_outside: bool = False  # Words that are not the user's are in the model's context.
    users_words: str = ""  # the message being answered, if the user typed it
    archive: Archive | None = None  # where its chat is kept
    seen: set[str] | None = None  # the versions of notes that the model knows; None for any
    receipts: list[Receipt] = field(default_factory=list)
    notes: list[NoteRef] = field(default_factory=list)  # those that the call read or concerned
    brings_outside: bool = False  # This call's result is outside content, whatever its set says.
    is_over: bool = False  # Nobody waits for the result any more, or will show its receipts.

    def for_one_call(self) -> "Caller":
        return replace(self, receipts=[], notes=[], brings_outside=False)

    @contextmanager
    def current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    return _current.get(Caller())

"""What a tool set is told about the turn that it takes part in."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from mechanician.events import Receipt
from mechanician.messages import Fact, JsonObject, Snapshot


@dataclass(frozen=True)
class Turn:
    """A message that is about to be sent."""

    alternate_id: str
    text: str
    previous_text: str  # the turn before it, question and answer
    earlier: Sequence[tuple[str, JsonObject]]  # each turn in view: its alternate id and record
    prefix_changed: bool  # an edit or a trim means that earlier turns need not be replayed
    budget: int  # tokens for notes


@dataclass(frozen=True)
class TurnContext:
    record: JsonObject  # saved with the answer; it holds references, never a note's text
    snapshot: Snapshot | None
    facts: Mapping[str, tuple[Fact, ...]]  # what rides with each user message, by alternate id
    current: tuple[Fact, ...] = ()  # the notes in view after all changes, oldest first
    problem: str = ""  # told to both the user and the model


@dataclass
class Caller:
    """The answer on whose behalf a tool runs. Tools put their receipts in `receipts`."""

    chat_id: str | None = None
    alternate_id: str | None = None
    read_outside: bool = False
    receipts: list[Receipt] = field(default_factory=list)


CALLER: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    return CALLER.get(Caller())

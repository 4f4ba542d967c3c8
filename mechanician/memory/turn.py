"""How a tool set joins a turn: what it is told, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from mechanician.errors import StoreError
from mechanician.events import Receipt
from mechanician.messages import Fact, JsonObject, Snapshot
from mechanician.notebook import Archive
from mechanician.notepads import NotepadStore


class OwnCells(NamedTuple):
    chat_id: str
    is_trimmed: bool
    is_at_hand: Callable[[str], bool]  # whether the cell with an id needs no recalling


class Turn(NamedTuple):
    """A message that is about to be sent."""

    alternate_id: str
    text: str
    previous_text: str  # the turn before it, question and answer
    earlier: Sequence[tuple[str, JsonObject]]  # each turn in view: its alternate id and record
    prefix_changed: bool  # an edit or a trim means that earlier turns need not be replayed
    budget: int  # tokens for notes
    archive: Archive | None = None  # where its chat is kept
    own: OwnCells | None = None  # None if the turn recalls no earlier words


@dataclass(frozen=True)
class TurnContext:
    record: JsonObject  # saved with the answer; it holds references, never a note's text
    snapshot: Snapshot | None
    facts: Mapping[str, tuple[Fact, ...]]  # what goes with each user message, by alternate id
    current: tuple[Fact, ...] = ()  # the notes in view after all changes, oldest first
    problem: str = ""  # told to both the user and the model
    seen: frozenset[str] = frozenset()  # the versions that the model is shown in full


class NotHereError(StoreError):
    """What an answer changed is in a notepad or a tool set that this chat cannot reach."""


class Participant(Protocol):
    """The part of `AITools` that memory uses."""

    record_key: str

    def get_open_notepads(self) -> Sequence[NotepadStore]: ...
    def get_turn_context(self, turn: Turn) -> TurnContext | None: ...
    def on_withdraw(self, alternate_id: str, record: JsonObject) -> list[Receipt]: ...
    def on_restore(self, alternate_id: str, record: JsonObject) -> list[Receipt]: ...
    def owns_record(self, record: JsonObject) -> bool: ...

"""What a notebook tells the archive that keeps it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mechanician.messages import JsonObject
from mechanician.notebook.cells import Cell

if TYPE_CHECKING:
    from mechanician.notebook.notebook import Notebook


class Shift(NamedTuple):
    """An answer went out of view or came back, and one tool set has yet to follow."""

    alternate_id: str
    record_key: str  # the tool set's
    restore: bool
    record: JsonObject  # its record of that turn
    made_calls: bool = True


@dataclass
class Unsaved:
    cells: dict[str, Cell] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    reordered: bool = False
    shifts: list[Shift] = field(default_factory=list)


@dataclass
class Seen:
    """How far a notebook has followed what others did to the archive."""

    revision: int = 0  # of its chat; 0 until it is saved
    erasure: int = 0


class Saver(Protocol):
    def save(self, notebook: "Notebook", unsaved: Unsaved) -> None: ...

    def catch_up(self, notebook: "Notebook") -> str:
        """Take on what was done to the chat elsewhere. Returns what to tell the user, if any."""

    def written_home(self, notebook: "Notebook") -> None:
        """The chat has been written to the file that it lives in."""

    def settle(self, shift: Shift) -> None: ...

    def shifts_of_others(self, notebook: "Notebook") -> list[Shift]:
        """Those that other chats left unfinished, as a kill does."""

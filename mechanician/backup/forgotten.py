"""Keeps the text of notes that were forgotten here from coming back with a backup's chats."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from mechanician.backup.notepads import SavedNotepad
from mechanician.notebook.boundary import OpenNotepad
from mechanician.notebook.cells import Alternate, Cell
from mechanician.notebook.digests import result_digest
from mechanician.notebook.forgetting.subject import Subject
from mechanician.notebook.forgetting.traces import Traces
from mechanician.notepads import Action, Entry


@dataclass
class Forgotten:
    _notes: list[Subject] = field(default_factory=list)

    def add(self, saved: SavedNotepad, notes: dict[str, list[Entry]]) -> None:
        ids = (entry.id for entry in saved.entries if entry.action is Action.IDENTIFY)
        keys = frozenset({*ids, OpenNotepad(saved.name).key})
        self._notes += [Subject(saved.name, keys, *each) for each in notes.items()]

    def cells_among(self, cells: list[Cell]) -> set[Cell]:
        """Those of a chat that forgetting would have changed or offered to."""
        found = set()
        for note in self._notes:
            traces = Traces(note, cells)
            for cell in cells:
                for old, new in zip(cell.alternates, traces.cleared(cell), strict=True):
                    old.withheld |= new.withheld
                    stems_from_it = (old.text, result_digest(old)) != (new.text, result_digest(new))
                    if stems_from_it or self.shows_in_text(_words(old), old.notepads):
                        found.add(cell)
        return found

    def shows_in_text(self, text: str, notepads: Iterable[OpenNotepad]) -> bool:
        """In a typed line, the note's name counts too after a command."""
        open_then = tuple(notepads)
        return any(
            any(each.is_sure for each in note.mentions.found_in(text))
            or (text.startswith("/") and note.name in text)
            for note in self._notes
            if note.covers(open_then)
        )


def _words(alternate: Alternate) -> str:
    parts = [alternate.text, alternate.prompt or "", alternate.output, alternate.answer]
    parts += [each.text for each in alternate.attachments]
    parts += [each.content for each in alternate.results]
    parts += [str(getattr(each, "provider_data", None) or "") for each in alternate.messages]
    return "\n".join(["", *parts])

"""Keeps the text of notes that were forgotten here from coming back with a backup's chats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mechanician.backup.notepads import SavedNotepad
from mechanician.notebook.boundary import Boundary, OpenNotepad
from mechanician.notebook.cells import Alternate, Cell
from mechanician.notebook.forgetting.mentions import Mentions
from mechanician.notepads import Action, Entry


@dataclass(frozen=True)
class _Note:
    name: str
    notepad: Boundary
    writers: set[str | None]  # the alternates that wrote it
    mentions: Mentions


@dataclass
class Forgotten:
    _notes: list[_Note] = field(default_factory=list)

    def add(self, saved: SavedNotepad, notes: dict[str, list[Entry]]) -> None:
        ids = (entry.id for entry in saved.entries if entry.action is Action.IDENTIFY)
        notepad = Boundary(keys=frozenset({*ids, OpenNotepad(saved.name).key}))
        for name, entries in notes.items():
            mentions = Mentions()
            for entry in entries:
                if entry.action is Action.SET:
                    mentions.add_value(entry.value)
            writers = {entry.source.alternate_id for entry in entries}
            self._notes.append(_Note(name, notepad, writers, mentions))

    def shows_in_cell(self, cell: Cell) -> bool:
        return any(
            _touched(alternate, note) or _mentioned("\n".join(_texts(alternate)), note)
            for alternate in cell.alternates
            for note in self._of(alternate.notepads)
        )

    def shows_in_text(self, text: str, notepads: Iterable[OpenNotepad]) -> bool:
        """For a title or a typed line, where the note's name counts after a command."""
        return any(
            _mentioned(text, note) or (text.startswith("/") and note.name in text)
            for note in self._of(tuple(notepads))
        )

    def _of(self, notepads: tuple[OpenNotepad, ...]) -> Iterator[_Note]:
        return (note for note in self._notes if note.notepad.meets(notepads))


def _touched(alternate: Alternate, note: _Note) -> bool:
    named = (each.name for result in alternate.results for each in result.effects.notes)
    return alternate.id in note.writers or note.name in named


def _mentioned(text: str, note: _Note) -> bool:
    return any(each.is_sure for each in note.mentions.found_in(text))


def _texts(alternate: Alternate) -> Iterator[str]:
    yield from (alternate.text, alternate.prompt or "", alternate.output, alternate.answer)
    yield from (each.text for each in alternate.attachments)
    yield from (each.arguments for each in alternate.calls)
    yield from (each.content for each in alternate.results)
    yield from (str(getattr(each, "provider_data", None) or "") for each in alternate.messages)

"""A notepad as a backup holds it: its whole log, and the values that the log comes to."""

from dataclasses import dataclass
from datetime import datetime

from mechanician.backup.file import require
from mechanician.errors import MechanicianError
from mechanician.messages import JsonObject
from mechanician.notepads import Action, Entry, NotepadStore
from mechanician.notepads.notes import checked_notepad_name
from mechanician.notepads.state import note_from


@dataclass
class SavedNotepad:
    name: str
    entries: list[Entry]
    notes: JsonObject  # each note's value, by its name

    @classmethod
    def of(cls, store: NotepadStore) -> "SavedNotepad":
        entries, notes = store.whole_log()
        if entries:
            # A chat that had it open read-only may know it by its place alone, which does not move.
            unlogged = store.identity().all - {entry.id for entry in entries}
            entries += [Entry(Action.IDENTIFY, value="", id=id) for id in unlogged]
        return cls(store.name, entries, {note.name: note.value for note in notes})

    def to_json(self) -> JsonObject:
        records = [entry.record() for entry in self.entries]
        return {"name": self.name, "notes": self.notes, "entries": records}

    @classmethod
    def from_json(cls, data: JsonObject) -> "SavedNotepad":
        try:
            name = checked_notepad_name(data["name"])
            entries = [_checked(Entry.from_record(record)) for record in data["entries"]]
        except MechanicianError as error:
            raise ValueError("its name or one of its entries cannot be read") from error
        return cls(name, list({entry.id: entry for entry in entries}.values()), dict(data["notes"]))


def _checked(entry: Entry) -> Entry:
    if entry.action is Action.DESTROY:
        raise ValueError("no backup holds a 'destroy'")
    source = entry.source
    optional = (each or "" for each in (entry.batch, source.chat_id, source.alternate_id))
    require(str, entry.id, entry.name, *entry.targets, *optional)
    require(int, entry.closes)
    require(dict, entry.traits, *([entry.value] if entry.action is Action.EDIT else []))
    for moment in (entry.at, note_from(entry, entry.at, False).updated_at):
        datetime.fromisoformat(moment)
    return entry

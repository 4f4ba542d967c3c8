"""Notes and their changes as lines of output."""

import sys
from dataclasses import dataclass

from mechanician.notepads import Action, Entry, Note
from mechanician.notepads.display import about, change_text, when
from mechanician.notepads.notes import value_text
from mechanician.notepads.state import note_from
from mechanician.text import local_minute, one_line


@dataclass
class Deadline:
    due: str
    name: str
    text: str

    def __str__(self) -> str:
        what = f"{one_line(self.name)}: {one_line(self.text, 200)}"
        return f"{self.due}  {when(self.due):12}  {what}"


def note_line(note: Note) -> str:
    text = value_text(note.value)
    shown = one_line(text, 200) if sys.stdout.isatty() else " ".join(text.split())
    marks = ", ".join(filter(None, ["pinned" if note.pinned else "", about(note)]))
    outside = " (written after reading outside content)" if note.source.outside else ""
    return f"{' '.join(note.name.split())}{marks and f' ({marks})'}: {shown}{outside}"


def entry_line(entry: Entry) -> str:
    subject = one_line(entry.name)
    if entry.action in (Action.SET, Action.EDIT, Action.DESCRIBE):
        subject = f"{subject}: {one_line(change_text(entry), 200)}".removeprefix(": ")
    elif entry.targets and entry.action is not Action.FORGET:
        subject = entry.targets[0][:8]
    source = entry.source
    remarks = (
        about(note_from(entry, entry.at, pinned=False)),
        source.author + (f" in chat {source.chat_id}" if source.chat_id else ""),
        "after reading outside content" if source.outside else "",
        "a repeat" if entry.repeat else "",
        entry.state,
    )
    what = f"{entry.action} {subject}".strip()
    when = local_minute(entry.at)
    return f"{entry.id[:8]}  {when}  {what}  ({', '.join(filter(None, remarks))})"

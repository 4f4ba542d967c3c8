"""Merging a backup's log into a notepad's.

The entries that the notepad lacks are appended with their own ids, so that history and undo
work on them as before. Those that would override a change made here are then set aside by an
`undo` entry: they stay in the history, and the note here is untouched.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256

from mechanician.backup.notepads import SavedNotepad
from mechanician.notepads import Action, Entry, Source
from mechanician.notepads.notes import same_value

RESTORE = Source("restore")

# Beside the names of notes, which are never empty and never start with a space.
_DESCRIPTION, _EVERY_NOTE = " description", " every note"


@dataclass
class Merge:
    entries: list[Entry]  # to append
    conflicts: dict[str, str]  # notes changed on both sides, each with the id of its `undo`
    forgotten_here: dict[str, list[Entry]]  # with the entries that the backup still has of them
    forgotten_there: list[str]


def merge(log: list[Entry], saved: SavedNotepad) -> Merge:
    """What to append to the log. If only a part of that arrives, merging again gives the rest."""
    known = {entry.id: entry for entry in log}
    forgotten = _forgotten_here(log, saved)
    unwanted = {entry.id for entries in forgotten.values() for entry in entries}
    missing = [e.blank() if e.id in unwanted else e for e in saved.entries if e.id not in known]
    walk = _Walk(saved, log, missing)
    undos = {subject: _undo(entries, saved) for subject, entries in walk.overriding.items()}
    conflicts = {name: undo.id for name, undo in undos.items() if walk.is_disputed(name)}
    # The undos go last, since they mark the merge as finished.
    closing = [*walk.wiped_notes(), *undos.values()]
    erased = (known.get(id) for e in missing if e.action is Action.FORGET for id in e.targets)
    return Merge(
        missing + [entry for entry in closing if entry.id not in known],
        conflicts,
        forgotten,
        sorted({entry.name for entry in erased if entry and entry.name}),
    )


class _Walk:
    """Goes through the merged log, to find the backup's entries that override another's value."""

    def __init__(self, saved: SavedNotepad, log: list[Entry], missing: list[Entry]) -> None:
        self._saved = saved
        self._rank = {entry.id: rank for rank, entry in enumerate(saved.entries)}
        self.standing: dict[str, Entry] = {}  # the entry that gives each subject its value
        self.overriding: dict[str, list[Entry]] = defaultdict(list)
        undone = _undone([*log, *missing])
        # If such an entry counts, the user has chosen it over the value that was here.
        once_set_aside = {id for entry in log if entry.source == RESTORE for id in entry.targets}
        for entry in (*log, *missing):
            subject = _subject(entry)
            if not subject or entry.state == "withdrawn" or undone & {entry.id, entry.batch}:
                continue
            if entry.id not in once_set_aside and self._overrides(entry, subject):
                self.overriding[subject].append(entry)
            else:
                self._take(entry, subject)

    def is_disputed(self, subject: str) -> bool:
        held = self.standing.get(subject)
        only_pins = all(e.action in (Action.PIN, Action.UNPIN) for e in self.overriding[subject])
        return bool(held and held.name and not only_pins and not self._agrees(held))

    def wiped_notes(self) -> Iterator[Entry]:
        """A wipe that is set aside must still delete the backup's own notes."""
        for wipe in self.overriding.get(_EVERY_NOTE, [])[-1:]:
            for name, held in self.standing.items():
                if held.name and held.id in self._rank and name not in self._saved.notes:
                    yield Entry(Action.DELETE, name, source=RESTORE, id=_id_from(wipe.id, name))

    def _overrides(self, entry: Entry, subject: str) -> bool:
        if entry.id not in self._rank or entry.action is Action.EDIT:  # Edits combine.
            return False
        if subject == _EVERY_NOTE:
            return any(held.name and self._outlives(held, entry) for held in self.standing.values())
        return subject in self.standing and self._outlives(self.standing[subject], entry)

    def _outlives(self, held: Entry, entry: Entry) -> bool:
        if held.id not in self._rank:
            return True
        # The backup's notepad had merged this one, so there the two came in the other order.
        return self._rank[held.id] > self._rank[entry.id] and self._agrees(held)

    def _agrees(self, held: Entry) -> bool:
        notes = self._saved.notes
        return held.name in notes and same_value(notes[held.name], held.value)

    def _take(self, entry: Entry, subject: str) -> None:
        if entry.action is Action.WIPE:
            self.standing = {key: held for key, held in self.standing.items() if not held.name}
        elif entry.action is Action.DELETE:
            self.standing.pop(subject, None)
        elif entry.action in (Action.SET, Action.EDIT, Action.DESCRIBE):
            self.standing[subject] = entry


def _subject(entry: Entry) -> str:
    nameless = {Action.DESCRIBE: _DESCRIPTION, Action.WIPE: _EVERY_NOTE}
    return entry.name or nameless.get(entry.action, "")


def _undone(entries: list[Entry]) -> set[str]:
    """The ids of entries and batches."""
    undone: set[str] = set()
    for entry in entries:
        if entry.action is Action.UNDO:
            undone.update(entry.targets)
        elif entry.action is Action.REDO:
            undone.difference_update(entry.targets)
    return undone


def _undo(entries: list[Entry], saved: SavedNotepad) -> Entry:
    targets = [entry.id for entry in entries]
    id = _id_from(str(len(saved.entries)), *targets)  # The size tells one backup from the next.
    return Entry(Action.UNDO, source=RESTORE, targets=targets, id=id)


def _id_from(*parts: str) -> str:
    """The same in the preview as in the merge, and in a second attempt."""
    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _forgotten_here(log: list[Entry], saved: SavedNotepad) -> dict[str, list[Entry]]:
    """The log no longer has their names, but the backup does, under the erased entries' ids."""
    erased = {entry.id for entry in log if entry.action is Action.ERASED}
    forgets = (entry for entry in log if entry.action is Action.FORGET)
    erased_at = {id: _time(entry) for entry in forgets for id in entry.targets}
    forgotten_at: dict[str, float] = {}
    for entry in saved.entries:
        if entry.name and entry.id in erased:
            when = erased_at.get(entry.id, 0)
            forgotten_at[entry.name] = max(when, forgotten_at.get(entry.name, 0))
    live = {entry.id for entry in log} - erased
    forgotten = defaultdict(list)
    for entry in saved.entries:
        # Versions that never came here go too, unless they were written after the forgetting.
        if entry.name not in forgotten_at or entry.id in live:
            continue
        if entry.id in erased or _time(entry) <= forgotten_at[entry.name]:
            forgotten[entry.name].append(entry)
    return dict(forgotten)


def _time(entry: Entry) -> float:
    return datetime.fromisoformat(entry.at).timestamp()

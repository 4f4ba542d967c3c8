"""Restoring a backup. Each notepad, the chats, and each file is a step that can be repeated."""

import tomllib
from contextlib import closing, suppress
from dataclasses import dataclass, field

from mechanician.backup import file
from mechanician.backup.chat_merging import ChatChanges, ChatMerge
from mechanician.backup.chats import SavedChat, line_from_json
from mechanician.backup.file import BackupReader
from mechanician.backup.forgotten import Forgotten
from mechanician.backup.merging import Merge, merge
from mechanician.backup.notepads import SavedNotepad
from mechanician.backup.saving import chats_database
from mechanician.backup.settings import incoming_files
from mechanician.database import DamagedError, Database
from mechanician.errors import StoreError
from mechanician.messages import JsonObject
from mechanician.notebook.archive import Archive
from mechanician.notepads import Action, Entry, Note, open_notepad
from mechanician.notepads.notes import same_value


@dataclass
class NotepadChanges:
    name: str
    is_new: bool
    merge: Merge
    # Names of notes. A preview, which does not replay the log, leaves these empty.
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(entry.action is not Action.IDENTIFY for entry in self.merge.entries)


@dataclass
class Changes:
    notepads: list[NotepadChanges]
    chats: ChatChanges


class Restore:
    """`preview` reads the whole backup, so call it first: a damaged one then changes nothing."""

    def __init__(self, backup: BackupReader) -> None:
        self._backup = backup
        members = backup.members(file.NOTEPAD)
        self._notepads = [backup.parsed(member, SavedNotepad.from_json) for member in members]
        self.files = list(incoming_files(backup))

    def incoming_store(self) -> str | None:
        """The store of the backup's config.toml, if that is about to take effect."""
        for each in self.files:
            if each.member == "config.toml" and (each.replaces or not each.differs):
                with suppress(ValueError):
                    return str(tomllib.loads(each.data.decode("utf-8-sig")).get("store", "file"))
        return None

    def preview(self, store: str | None) -> Changes:
        try:
            notepads = [_preview(saved, store) for saved in self._notepads]
            with chats_database() as database:
                return Changes(notepads, self._merge_chats(database, notepads, False, True))
        except DamagedError as error:
            cause = str(error).partition(" and was left")[0]
            raise StoreError(f"{cause}. Move it away, then restore again.") from error

    def apply(self, store: str | None, bring_back: bool) -> Changes:
        """Notepads first, so that no chat arrives before the notes that it refers to."""
        notepads = [_apply(saved, store) for saved in self._notepads]
        with closing(Archive()) as archive:
            chats = self._merge_chats(archive.database, notepads, True, bring_back)
        return Changes(notepads, chats)

    def _merge_chats(
        self, database: Database, notepads: list[NotepadChanges], writes: bool, bring_back: bool
    ) -> ChatChanges:
        forgotten = Forgotten()
        for saved, changes in zip(self._notepads, notepads, strict=True):
            forgotten.add(saved, changes.merge.forgotten_here)
        with database.write() if writes else database.read() as db:
            return ChatMerge(db, forgotten, writes, bring_back).run(
                self._backup.lines(file.CHATS, SavedChat.from_json),
                self._backup.lines(file.INPUTS, line_from_json),
            )


def _preview(saved: SavedNotepad, store: str | None) -> NotepadChanges:
    with open_notepad(saved.name, read_only=True, store=store) as notepad:
        return _planned(saved, notepad.whole_log()[0], notepad.identity().all)


def _apply(saved: SavedNotepad, store: str | None) -> NotepadChanges:
    attempts: list[tuple[NotepadChanges, JsonObject]] = []
    with open_notepad(saved.name, store=store) as notepad:
        identities = notepad.identity().all

        def plan(log: list[Entry], notes: list[Note]) -> list[Entry]:
            attempts.append((_planned(saved, log, identities), _values(notes)))
            return attempts[-1][0].merge.entries

        notepad.extend_log(plan)
        changes, before = attempts[-1]
        after = _values(notepad.list_notes()) if changes.size else before
    changes.added = [name for name in after if name not in before]
    changes.updated = [n for n in after if n in before and not same_value(before[n], after[n])]
    erased = set(changes.merge.forgotten_there)
    changes.deleted = [name for name in before if name not in after and name not in erased]
    return changes


def _planned(saved: SavedNotepad, log: list[Entry], identities: frozenset[str]) -> NotepadChanges:
    merged = merge(log, saved)
    merged.entries = [entry for entry in merged.entries if entry.id not in identities]
    is_new = all(entry.action is Action.IDENTIFY for entry in log)
    return NotepadChanges(saved.name, is_new, merged)


def _values(notes: list[Note]) -> JsonObject:
    return {note.name: note.value for note in notes}

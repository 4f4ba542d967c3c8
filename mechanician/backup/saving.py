"""Making a backup. It is built from live rows, so no erased text comes along in free pages."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import is_zipfile

from mechanician import files
from mechanician.backup import chats, file
from mechanician.backup.file import BackupWriter
from mechanician.backup.keys import settings_without_keys
from mechanician.backup.notepads import SavedNotepad
from mechanician.database import Database
from mechanician.errors import InputError, StoreError
from mechanician.notebook.archive import Archive, tables
from mechanician.notepads import open_notepad
from mechanician.prompts import PromptLibrary
from mechanician.text import count

ATTEMPTS = 3


@dataclass
class Saved:
    notepads: int = 0
    notes: int = 0
    chats: int = 0
    cells: int = 0
    prompts: int = 0
    settings: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


class _ErasedMeanwhileError(StoreError):
    """The backup may hold text that has just been forgotten."""


def check_destination(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a file's name, such as backup.zip.")
    ours = [files.data_dir() / "notepads", Archive().path, PromptLibrary().folder]
    ours += [files.config_dir() / name for name in (*file.SETTINGS, "trusted.json")]
    if any(path.resolve().is_relative_to(each.resolve()) for each in ours) and not is_zipfile(path):
        raise InputError(f"{path} is one of Mechanician's own files. Give another name.")


def save(path: Path) -> Saved:
    """Replaces any file that is there, but only with a whole backup."""
    for _ in range(ATTEMPTS - 1):
        try:
            return _attempt(path)
        except _ErasedMeanwhileError:
            continue
    return _attempt(path)


@contextmanager
def chats_database() -> Iterator[Database]:
    """For reading. Where there are no chats, it leaves no file behind."""
    with closing(Archive()) as archive:
        if archive.path.exists():
            yield archive.database
            return
    with closing(Database(None, tables.VERSION, tables.create)) as empty:
        yield empty


def _attempt(path: Path) -> Saved:
    saved = Saved()
    with file.writing(path) as backup, chats_database() as database:
        with database.read() as db:
            # This fixes the chats' state first, so the notepads have all that the chats refer to.
            erasure = tables.last_erasure(db)
            _save_notepads(backup, saved)
            _save_chats(backup, db, saved)
        _save_settings(backup, saved)
        _save_prompts(backup, saved)
        with database.read() as db:
            if tables.last_erasure(db) != erasure:
                raise _ErasedMeanwhileError("Chats kept being erased meanwhile. Try again.")
    return saved


def _save_notepads(backup: BackupWriter, saved: Saved) -> None:
    with open_notepad(read_only=True) as anchor:
        for number, name in enumerate(anchor.notepad_names(), 1):
            with anchor.read_only_sibling(name) as store, store.reading():
                notepad = SavedNotepad.of(store)
                saved.notepads += store.exists()
            if notepad.entries:
                backup.add(f"notepads/{number}.json", file.to_json(notepad.to_json()))
                saved.notes += len(notepad.notes)


def _save_chats(backup: BackupWriter, db: sqlite3.Connection, saved: Saved) -> None:
    with_keys: list[str] = []
    backup.add_lines(file.CHATS, chats.read_chats(db, with_keys))
    backup.add_lines(file.INPUTS, chats.read_lines(db))
    query = "SELECT count(DISTINCT chat), count(*) FROM cells"
    saved.chats, saved.cells = db.execute(query).fetchone()
    if with_keys:
        saved.left_out.append(f"tools whose spec holds a key, in {count(len(with_keys), 'chat')}")


def _save_settings(backup: BackupWriter, saved: Saved) -> None:
    for name in file.SETTINGS:
        if (path := files.config_dir() / name).is_file():
            data, places = settings_without_keys(path)
            backup.add(name, data)
            saved.settings.append(name)
            saved.left_out += [f"a possible key in {name}: {place}" for place in places]


def _save_prompts(backup: BackupWriter, saved: Saved) -> None:
    for path in sorted(PromptLibrary().folder.glob("[!.]*.[mM][dD]")):
        member = f"prompts/{path.name}"
        if re.fullmatch(file.PROMPT, member) and path.is_file():
            backup.add(member, files.read_bytes(path))
            saved.prompts += 1
        else:
            saved.left_out.append(f"{path}, which cannot be a prompt")

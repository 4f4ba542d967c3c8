"""Every chat, saved cell by cell in one SQLite file."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mechanician import files
from mechanician.database import Database
from mechanician.errors import InputError
from mechanician.notebook.archive import homes, tables
from mechanician.notebook.archive.inputs import Inputs
from mechanician.notebook.boundary import Boundary, OpenNotepad, from_label
from mechanician.notebook.cells import ASKS_MODEL, Cell, now
from mechanician.notebook.notebook import Notebook
from mechanician.notebook.saving import Seen, Shift, Unsaved
from mechanician.notebook.undo import UndoHistory

if TYPE_CHECKING:
    from mechanician.notebook.archive.search import ChatIndex, Hit
    from mechanician.notebook.imports.saving import Imported
    from mechanician.recall import Progress


@dataclass(frozen=True)
class ChatSummary:
    id: str
    name: str
    updated_at: str
    cells: int


class Archive:
    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(path).absolute() if path else files.data_dir() / "chats.db"

    @cached_property
    def database(self) -> Database:
        return Database(self.path, tables.VERSION, tables.create, tables.upgrade)

    @cached_property
    def index(self) -> "ChatIndex":
        from mechanician.notebook.archive.search import ChatIndex

        return ChatIndex(self.database)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.database)

    @property
    def drafts(self) -> Path:
        """The folder for the files of `/edit`, where forgetting can find them."""
        return self.path.with_suffix(".edits")

    def keep(self, notebook: Notebook) -> Notebook:
        """Save this notebook now and at each change. A copy of a saved chat becomes its own."""
        if isinstance(notebook.saver, Archive) and notebook.saver.path == self.path:
            notebook.saver = self
            return notebook
        notebook.seen = Seen()
        if self.path.exists():
            with self.database.read() as db:
                written = homes.last_written(db, notebook)
                is_taken = tables.revision(db, notebook.id) > 0
                notebook.seen.erasure = tables.last_erasure(db)
            if written is not None and is_taken:
                return self._reopen(notebook, written)
            if is_taken:
                notebook.renew_ids()
        notebook.saver = self
        if notebook.cells:
            notebook.replace_cells([*notebook.cells])
        return notebook

    def load(self, chat_id: str) -> Notebook:
        """The chat with this id, or the only one whose id starts so."""
        with self.database.read() as db:
            notebook = tables.read_chat(db, _full_id(db, chat_id))
            notebook.pending = tables.read_shifts(db, "chat IN (?, '')", notebook.id)
        notebook.saver = self
        return notebook

    def cell(self, chat_id: str, cell_id: str) -> Cell | None:
        with self.database.read() as db:
            query = "SELECT data FROM cells WHERE chat = ? AND id = ?"
            row = db.execute(query, [chat_id, cell_id]).fetchone()
        return tables.read_cell(row[0]) if row else None

    def chats(self, limit: int = -1, notepad: str | None = None) -> list[ChatSummary]:
        """The most recently used first: all, or those that used a notepad of this name."""
        if not self.path.exists():
            return []
        query = """SELECT id, name, updated_at, (SELECT count(*) FROM cells WHERE chat = chats.id)
            FROM chats WHERE EXISTS (SELECT 1 FROM cells WHERE chat = chats.id)
            AND (?1 IS NULL OR ?1 IN (SELECT value FROM json_each(details, '$.notepads')))
            ORDER BY recency DESC LIMIT ?2"""
        with self.database.read() as db:
            return [ChatSummary(*row) for row in db.execute(query, [notepad, limit])]

    def last_chat(self, within: Boundary) -> Notebook | None:
        """The most recently used chat that ended among these notepads."""
        if not self.path.exists():
            return None
        with self.database.read() as db:
            for chat_id, label in db.execute(
                "SELECT id, notepads FROM chats ORDER BY recency DESC"
            ):
                if within.finds(from_label(label)):
                    return self.load(chat_id)
        return None

    def search(
        self,
        query: str,
        limit: int = 10,
        notepads: Collection[str] | None = None,
        exclude_chat: str | None = None,
        now: date | str | None = None,
    ) -> list["Hit"]:
        """The best cells of every chat, or those for which one of `notepads` was open.

        `now` anchors "last week".
        """

        def named(open_then: Sequence[OpenNotepad]) -> bool:
            return any(each.name in (notepads or ()) for each in open_then)

        if not self.path.exists():
            return []
        among = None if notepads is None else named
        return self.index.search(query, limit, among, exclude_chat, now=now)

    def embed(self, progress: "Progress | None" = None) -> None:
        """Prepare every chat for search by meaning, if that model is to be had."""
        if self.path.exists():
            self.index.embed(progress)

    def import_chats(
        self, path: str | Path, notepads: Sequence[str | OpenNotepad] = ("default",)
    ) -> "Imported":
        """Add the chats in a JSON Lines file, for the models of `notepads`. All or nothing."""
        from mechanician.notebook.imports.jsonl import read_chats
        from mechanician.notebook.imports.saving import save_chats

        chats = read_chats(Path(path))
        with self.database.write() as db:
            imported = save_chats(db, chats, notepads)
        self.index.catch_up()
        return imported

    def delete(self, *chat_ids: str) -> None:
        """Erase chats, and what was typed in them, from the file's bytes. Notes stay."""
        with self.database.write() as db:
            notebooks = [self.load(chat_id) for chat_id in chat_ids]
            ids = [notebook.id for notebook in notebooks]
            for table in ("cells", "imported", "inputs", "homes", "chats"):
                column = "id" if table == "chats" else "chat"
                query = f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"
                db.execute(query, [json.dumps(ids)])
            typed = {each.text for notebook in notebooks for each in notebook.alternates}
            self.inputs.edit(lambda text, *_: "" if text.strip() in typed else text)
            self.note_erasure(ids)
        self.scrub()

    def used_with(
        self,
        keys: Iterable[str],
        chat_ids: Iterable[str] = (),
        *,
        holding: str = "",
        but: Set[tuple[str, int]] = frozenset(),
    ) -> Iterator[Notebook]:
        """The chats with these ids, and those where one of these notepads was open. Not kept.

        Of the second kind, only those whose JSON is `holding` a text. `but` has the ids and
        revisions of chats to pass over.
        """
        with self.database.read() as db:
            for chat_id, revision in tables.chats_used_with(db, keys, chat_ids, holding):
                if (chat_id, revision) not in but:
                    yield tables.read_chat(db, chat_id)

    def rewrite(self, notebook: Notebook, cells: Iterable[Cell]) -> None:
        """Save changes to a chat without counting that as using it."""
        with self.database.write() as db:
            tables.write_chat(db, notebook, Unsaved({cell.id: cell for cell in cells}))

    def note_erasure(self, subjects: Iterable[str]) -> None:
        """Have open chats drop their copies. A subject is a chat's id or a notepad's key."""
        with self.database.write() as db:
            db.executemany("INSERT INTO erasures (subject) VALUES (?)", zip(subjects))

    def scrub(self) -> bool:
        """Leave no erased text in the file's bytes. Returns whether any was still there."""
        if not self.path.exists():
            return False
        with self.database.read() as db:
            (owed,) = db.execute("SELECT max(row) FROM erasures WHERE NOT scrubbed").fetchone()
        if owed:
            self.index.scrub()
            with self.database.write() as db:
                db.execute("UPDATE erasures SET scrubbed = 1 WHERE row <= ?", [owed])
        return bool(owed)

    def last_erasure(self) -> int:
        if not self.path.exists():
            return 0
        with self.database.read() as db:
            return tables.last_erasure(db)

    def lives_in_home(self, notebook: Notebook) -> bool:
        """Whether a saved chat lives in the file that this notebook was read from."""
        if not self.path.exists():
            return False
        with self.database.read() as db:
            return homes.last_written(db, notebook) is not None

    def home_of(self, chat_id: str) -> Path | None:
        with self.database.read() as db:
            return homes.path_of(db, chat_id)

    def close(self) -> None:
        vars(self).pop("index", None)
        if database := vars(self).pop("database", None):
            database.close()

    # The rest is what a notebook calls.

    def save(self, notebook: Notebook, unsaved: Unsaved) -> None:
        if not (notebook.cells or unsaved.removed):
            return
        with self.database.write() as db:
            if _was_erased_from(db, notebook):
                _take_erasures(db, notebook)
            if tables.any_is_indexed(db, notebook.id, unsaved.removed - unsaved.cells.keys()):
                self.note_erasure([""])  # It concerns no open chat, only the next `scrub`.
            tables.write_chat(db, notebook, unsaved)
            db.execute(
                """UPDATE chats SET updated_at = ?,
                recency = max(?, (SELECT max(recency) + 1 FROM chats)) WHERE id = ?""",
                [now(), time.time_ns() // 1000, notebook.id],
            )
            seen = Seen(notebook.seen.revision + 1, tables.last_erasure(db))
        notebook.seen = seen

    def catch_up(self, notebook: Notebook) -> str:
        if not self.path.exists():
            return ""
        with self.database.read() as db:
            if _was_erased_from(db, notebook):
                notebook.history.drop_text()
            notebook.seen.erasure = tables.last_erasure(db)
            revision = tables.revision(db, notebook.id)
            if revision == notebook.seen.revision:
                return ""
            if not revision:
                notebook.become(Notebook(settings=notebook.settings))
                notebook.seen.erasure = tables.last_erasure(db)
                return "This chat was deleted elsewhere, so this is a new one."
            size = len(notebook.cells)
            notebook.become(tables.read_chat(db, notebook.id))
        return "" if len(notebook.cells) == size else "This chat was changed elsewhere."

    def written_home(self, notebook: Notebook) -> None:
        with self.database.write() as db:
            homes.record(db, notebook, notebook.cells)

    def settle(self, shift: Shift) -> None:
        with self.database.write() as db:
            query = "DELETE FROM shifts WHERE alternate = ? AND key = ? AND restore = ?"
            db.execute(query, [shift.alternate_id, shift.record_key, shift.restore])

    def shifts_of_others(self, notebook: Notebook) -> list[Shift]:
        if not self.path.exists():
            return []
        with self.database.read() as db:
            return tables.read_shifts(db, "chat != ?", notebook.id)

    def _reopen(self, from_file: Notebook, written: homes.Written) -> Notebook:
        saved = self.load(from_file.id)
        saved.title, saved.settings = from_file.title, from_file.settings
        as_in_file = deepcopy(from_file.cells)
        cells = homes.merged(saved.cells, from_file.cells, written)
        if cells is not saved.cells:
            with self.database.write() as db:
                saved.replace_cells(cells)
                homes.record(db, from_file, as_in_file)
        from_file.become(saved)
        from_file.saver, from_file.pending = self, saved.pending
        from_file.history = UndoHistory(from_file)
        return from_file


def _full_id(db: sqlite3.Connection, start: str) -> str:
    query = "SELECT id FROM chats WHERE id >= ? AND id < ? ORDER BY id LIMIT 2"
    found: list[str] = [row[0] for row in db.execute(query, [start, start + "\U0010ffff"])]
    if start and (len(found) == 1 or start in found):
        return found[0]
    problem = "Several chats start with" if found else "No chat has the id"
    raise InputError(f"{problem} {start!r}. See: mechanician chats list")


def _was_erased_from(db: sqlite3.Connection, notebook: Notebook) -> bool:
    """Whether an erasure since the notebook last looked may concern text that it holds."""
    query = "SELECT subject FROM erasures WHERE row > ?"
    subjects = {subject for (subject,) in db.execute(query, [notebook.seen.erasure])}
    if not subjects or notebook.id in subjects:
        return bool(subjects)
    cells = (*notebook.cells, *notebook.history.removed_cells)
    notepads = (each for cell in cells for version in cell.alternates for each in version.notepads)
    return any(each.key in subjects for each in notepads)


def _take_erasures(db: sqlite3.Connection, notebook: Notebook) -> None:
    """Put the saved alternates in place of those in memory, which stops one being answered."""
    notebook.history.drop_text()
    if not tables.revision(db, notebook.id):
        return
    saved = tables.read_chat(db, notebook.id)
    erased = {each.id: each for each in saved.alternates}
    for cell in notebook.cells:
        for position, held in enumerate(cell.alternates):
            newer = erased.get(held.id, held)
            output_is_unsaved = cell.kind not in ASKS_MODEL and held.output and not newer.output
            if not output_is_unsaved:
                cell.alternates[position] = newer
    notebook.title = saved.title
    notebook.forget_digests()

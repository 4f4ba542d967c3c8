"""Merging a backup's chats into the archive. A cell that is here is never changed or removed."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from mechanician.backup.chats import BELONGINGS, Line, SavedChat, read_lines
from mechanician.backup.forgotten import Forgotten
from mechanician.notebook.archive import tables
from mechanician.notebook.boundary import from_label
from mechanician.notebook.cells import Cell
from mechanician.notebook.notebook import Notebook
from mechanician.notebook.saving import Unsaved


@dataclass
class ChatChanges:
    new_chats: int = 0
    new_cells: int = 0  # in the new chats
    later_cells: int = 0  # for chats that are here, and went on elsewhere
    deleted_chats: int = 0  # They were deleted here.
    removed_cells: int = 0  # Chats here lack them, and have been used since.
    differing_cells: int = 0
    forgotten_cells: int = 0
    lines: int = 0


@dataclass
class ChatMerge:
    """Run it in one transaction. Without `writes` it only counts."""

    db: sqlite3.Connection
    forgotten: Forgotten
    writes: bool
    brings_back: bool  # deleted chats and removed cells

    def __post_init__(self) -> None:
        self.changes = ChatChanges()
        self._erased = {subject for (subject,) in self.db.execute("SELECT subject FROM erasures")}
        self._seen: set[str] = set()
        self._added: set[str] = set()
        self._later: set[tuple[str, str]] = set()  # a chat's id, and the text of a later cell
        self._withheld: set[tuple[str, str]] = set()

    def run(self, chats: Iterable[SavedChat], lines: Iterable[Line]) -> ChatChanges:
        for saved in chats:
            self._seen.add(saved.notebook.id)
            if tables.revision(self.db, saved.notebook.id):
                self._extend(saved)
            else:
                self._add(saved)
        self._add_lines(lines)
        return self.changes

    def _add(self, saved: SavedChat) -> None:
        chat = saved.notebook
        was_deleted = chat.id in self._erased
        if was_deleted and not self.brings_back:
            return
        notepads = {each for alternate in chat.alternates for each in alternate.notepads}
        cells = self._without_forgotten(chat, chat.cells)
        if chat.cells and not cells:
            return
        chat.cells = cells
        if self.forgotten.shows_in_text(chat.title, notepads):
            chat.title = ""
        self._added.add(chat.id)
        if was_deleted:
            self.changes.deleted_chats += 1
        else:
            self.changes.new_chats += 1
            self.changes.new_cells += len(cells)
        if self.writes:
            self._write(chat, cells, saved)
            for table, columns in BELONGINGS.items():
                marks = ", ?" * len(columns)
                self.db.executemany(
                    f"INSERT OR IGNORE INTO {table} (chat, {', '.join(columns)}) VALUES (?{marks})",
                    [(chat.id, *row) for row in saved.belongings[table]],
                )

    def _extend(self, saved: SavedChat) -> None:
        chat, theirs = tables.read_chat(self.db, saved.notebook.id), saved.notebook.cells
        here = {cell.id: cell for cell in chat.cells}
        self.changes.differing_cells += sum(
            cell.alternates != here[cell.id].alternates for cell in theirs if cell.id in here
        )
        missing = self._without_forgotten(saved.notebook, [c for c in theirs if c.id not in here])
        query = "SELECT updated_at, recency FROM chats WHERE id = ?"
        updated_at, recency = self.db.execute(query, [chat.id]).fetchone()
        # Only a cell from after the chat's last use here is sure not to have been undone here.
        went_on = saved.recency > recency
        later = [cell for cell in missing if went_on and _is_from_after(cell, updated_at)]
        removed = set(missing) - set(later) if self.brings_back else set()
        self.changes.later_cells += len(later)
        self.changes.removed_cells += len(removed)
        self._later |= _typed(chat.id, later)
        if self.writes and (later or removed):
            for cell in removed:
                cell.hidden = True  # So that no answer goes stale, and no note need follow.
            chat.cells = _woven(chat.cells, removed, theirs) + later
            chat.notepads = list(dict.fromkeys([*chat.notepads, *saved.notebook.notepads]))
            self._write(chat, [*removed, *later], saved if later else None)

    def _without_forgotten(self, chat: Notebook, cells: list[Cell]) -> list[Cell]:
        withheld = self.forgotten.cells_among(chat.cells) & set(cells)
        self.changes.forgotten_cells += len(withheld)
        self._withheld |= _typed(chat.id, withheld)
        return [cell for cell in cells if cell not in withheld]

    def _write(self, chat: Notebook, cells: list[Cell], dated_as: SavedChat | None) -> None:
        tables.write_chat(self.db, chat, Unsaved({cell.id: cell for cell in cells}, reordered=True))
        if dated_as:
            query = "UPDATE chats SET updated_at = ?, recency = ? WHERE id = ?"
            self.db.execute(query, [dated_as.updated_at, dated_as.recency, chat.id])

    def _add_lines(self, lines: Iterable[Line]) -> None:
        """They go before the lines that were typed here."""
        here, new = Counter(read_lines(self.db)), []
        for line in lines:
            if here[line]:
                here[line] -= 1
            elif self._is_wanted(*line):
                new.append(line)
        self.changes.lines = len(new)
        if self.writes:
            (first,) = self.db.execute("SELECT coalesce(min(rowid), 1) FROM inputs").fetchone()
            self.db.executemany(
                "INSERT INTO inputs (rowid, text, chat, notepads) VALUES (?, ?, ?, ?)",
                [(row, *line) for row, line in enumerate(new, first - len(new))],
            )

    def _is_wanted(self, text: str, chat_id: str | None, label: str) -> bool:
        typed = (chat_id, text.strip())
        if typed in self._withheld or self.forgotten.shows_in_text(text, from_label(label)):
            return False
        if chat_id in self._seen:
            return chat_id in self._added or typed in self._later
        # It is of no saved chat, so nothing tells whether it was erased here on purpose.
        return not self._erased


def _typed(chat_id: str, cells: Iterable[Cell]) -> set[tuple[str, str]]:
    return {(chat_id, each.text.strip()) for cell in cells for each in cell.alternates}


def _is_from_after(cell: Cell, moment: str) -> bool:
    try:
        times = [datetime.fromisoformat(each) for each in (cell.alternates[0].created_at, moment)]
    except ValueError:  # A Markdown notebook may say anything.
        return False
    return times[0].timestamp() >= times[1].timestamp()


def _woven(cells: list[Cell], returning: set[Cell], theirs: list[Cell]) -> list[Cell]:
    """The cells, with each returning one below the cell that it followed in the backup."""
    below: dict[str, list[Cell]] = {"": []} | {cell.id: [] for cell in cells}
    above = ""
    for cell in theirs:
        if cell in returning:
            below[above].append(cell)
        elif cell.id in below:
            above = cell.id
    return below[""] + [each for cell in cells for each in (cell, *below[cell.id])]

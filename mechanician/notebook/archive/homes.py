"""A chat that lives in a Markdown file: the user may edit the file, and a kill may leave it behind.

The archive remembers each cell as it was last written there, which tells the two apart.
"""

import json
import sqlite3
from pathlib import Path

from mechanician.notebook.cells import Cell
from mechanician.notebook.digests import digest, result_digest
from mechanician.notebook.notebook import Notebook

Written = dict[str, list[str]]  # by cell: a digest of it, then the ids of its alternates


def record(db: sqlite3.Connection, notebook: Notebook, in_file: list[Cell]) -> None:
    written = {cell.id: _summary(cell) for cell in in_file}
    row = [notebook.id, json.dumps(str(notebook.home)), json.dumps(written)]
    db.execute("REPLACE INTO homes VALUES (?, ?, ?)", row)


def last_written(db: sqlite3.Connection, notebook: Notebook) -> Written | None:
    """None unless the notebook's file is the one that its saved chat lives in."""
    query = "SELECT cells FROM homes WHERE chat = ? AND path = ?"
    row = db.execute(query, [notebook.id, json.dumps(str(notebook.home))]).fetchone()
    return json.loads(row[0]) if row else None


def path_of(db: sqlite3.Connection, chat_id: str) -> Path | None:
    row = db.execute("SELECT path FROM homes WHERE chat = ?", [chat_id]).fetchone()
    return Path(json.loads(row[0])) if row else None


def merged(saved: list[Cell], in_file: list[Cell], written: Written) -> list[Cell]:
    """The file's edits stand. For the rest, the archive has the newer word."""
    if [(cell.id, _summary(cell)) for cell in in_file] == list(written.items()):
        return saved
    by_id = {cell.id: cell for cell in saved}
    cells = []
    for cell in in_file:
        if _summary(cell) != written.get(cell.id):
            if cell.id in by_id:
                _add_what_the_file_lacks(cell, by_id[cell.id], written.get(cell.id, []))
            cells.append(cell)
        elif cell.id in by_id:
            cells.append(by_id[cell.id])
    known = {*written, *(cell.id for cell in in_file)}
    return cells + [cell for cell in saved if cell.id not in known]


def _add_what_the_file_lacks(edited: Cell, saved: Cell, written: list[str]) -> None:
    in_file = {each.id: each for each in edited.alternates}
    for alternate in saved.alternates:
        if alternate.id in in_file:
            in_file[alternate.id].receipts = alternate.receipts
        elif alternate.id not in written:
            edited.alternates.append(alternate)


def _summary(cell: Cell) -> list[str]:
    parts = [cell.kind, str(cell.hidden), str(cell.showing), json.dumps(cell.settings.given())]
    for each in cell.alternates:
        attached = (f"{file.name}\0{file.text}" for file in each.attachments)
        parts += [each.text, each.prompt or "", each.author, result_digest(each), *attached]
    return [digest(*parts), *(each.id for each in cell.alternates)]

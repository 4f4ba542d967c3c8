"""What was typed in the shell. Like a cell, a line belongs to the notepads that were open."""

from collections.abc import Callable, Collection, Iterable

from mechanician.database import Database
from mechanician.notebook.boundary import Boundary, OpenNotepad, from_label, to_label
from mechanician.text import well_formed

MAX_OFFERED = 10_000

Notepads = tuple[OpenNotepad, ...]


class Inputs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, text: str, chat_id: str | None, notepads: Iterable[OpenNotepad]) -> None:
        with self._database.write() as db:
            row = [well_formed(text), chat_id, to_label(notepads)]
            db.execute("INSERT INTO inputs VALUES (?, ?, ?)", row)

    def newest(self, within: Boundary | None = None) -> list[str]:
        lines: list[str] = []
        allowed: dict[str, bool] = {}
        with self._database.read() as db:
            for text, label in db.execute("SELECT text, notepads FROM inputs ORDER BY rowid DESC"):
                if label not in allowed:
                    allowed[label] = within is None or not within.lacks(from_label(label))
                if allowed[label]:
                    lines.append(text)
                if len(lines) == MAX_OFFERED:
                    break
        return lines

    def of(self, are_wanted: Callable[[Notepads], bool]) -> list[tuple[str, str]]:
        """Each line that was typed with wanted notepads open, with its chat's id."""
        with self._database.read() as db:
            rows = db.execute("SELECT * FROM inputs")
            return [(text, chat) for text, chat, label in rows if are_wanted(from_label(label))]

    def relabel(self, chat_id: str, change: Callable[[Notepads], Notepads]) -> None:
        with self._database.write() as db:
            query = "SELECT DISTINCT notepads FROM inputs WHERE chat = ?"
            for (label,) in db.execute(query, [chat_id]).fetchall():
                db.execute(
                    "UPDATE inputs SET notepads = ? WHERE chat = ? AND notepads = ?",
                    [to_label(change(from_label(label))), chat_id, label],
                )

    def drop(self, chat_id: str, texts: Collection[str]) -> None:
        """Remove the lines of a chat that gave these texts, after any command or mark."""
        wanted = set(map(_bare, texts)) - {""}
        with self._database.write() as db:
            rows = db.execute("SELECT rowid, text FROM inputs WHERE chat = ?", [chat_id]).fetchall()
            for row, line in rows:
                marked = line.startswith(("/", "'", "~"))
                if _bare(line) in wanted or (marked and _bare(line.partition(" ")[2]) in wanted):
                    db.execute("DELETE FROM inputs WHERE rowid = ?", [row])

    def edit(self, edit: Callable[[str, str, Notepads], str]) -> None:
        """`edit` gets each line with its chat and notepads. A line that becomes empty goes."""
        with self._database.write() as db:
            for row, text, chat_id, label in db.execute("SELECT rowid, * FROM inputs").fetchall():
                if (edited := edit(text, chat_id, from_label(label))) != text:
                    db.execute("UPDATE inputs SET text = ? WHERE rowid = ?", [edited, row])
            db.execute("DELETE FROM inputs WHERE text = ''")


def _bare(text: str) -> str:
    """Without the backslashes and spaces that make pasted marks plain."""
    return "".join(text.replace("\\", "").split())

"""Editing a whole notepad as one Markdown file."""

import os
import shlex
from pathlib import Path

from mechanician import files
from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.notepads import formats
from mechanician.notepads.store import NotepadStore


class Edit:
    """The file to edit, and beside it the notes as they were, to tell what the user changed."""

    def __init__(self, store: NotepadStore, kept: Path | None = None) -> None:
        """`kept` is the file of an earlier edit that could not be applied."""
        store.require_writable()
        self._store = store
        self.path = kept or store.edits_directory / f"{os.urandom(4).hex()}.md"
        self._base = self.path.with_suffix(".base")
        if not kept:
            text = store.export_notes("markdown")
            for path in (self._base, self.path):
                files.write_text(path, text, private=True)
        elif not self._base.is_file() or kept.resolve().parent != store.edits_directory.resolve():
            raise InputError(
                f"{kept} is not a kept edit of the notepad {store.name!r}. "
                "Name its notepad with -n, or use: mechanician notes import"
            )

    def apply(self) -> list[Receipt]:
        """A note that someone else changed meanwhile is left alone, with a "kept" receipt."""
        base, edited = (formats.read(path, "markdown").drafts for path in (self._base, self.path))
        return self._store.merge(base, edited)

    def is_untouched(self) -> bool:
        return not self.path.exists() or self.path.read_bytes() == self._base.read_bytes()

    def resume_command(self) -> str:
        return shlex.join(["mechanician", "notes", "edit", "-n", self._store.name, str(self.path)])

    def discard(self) -> None:
        for path in (self._base, self.path):
            path.unlink(missing_ok=True)

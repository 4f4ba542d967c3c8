"""Notepads as SQLite files in a folder."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from mechanician import files
from mechanician.notepads.notes import checked_notepad_name
from mechanician.notepads.store import NotepadStore

# Capitals are escaped because many file systems ignore case, and device names for Windows.
_ESCAPED = re.compile(r"[^a-z0-9_-]|^(?=(con|prn|aux|nul|com\d|lpt\d)$).")


class NotepadFileStore(NotepadStore):
    def __init__(
        self,
        notepad_name: str,
        notepad_directory_name: str | Path | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        folder = Path(notepad_directory_name or files.data_dir() / "notepads")
        self.directory = folder.expanduser().absolute()
        self.path = self.directory / f"{_file_stem(checked_notepad_name(notepad_name))}.sqlite"
        super().__init__(notepad_name, self.path, read_only=read_only)

    @classmethod
    def from_environment(cls, notepad_name: str) -> Self:
        return cls(notepad_name)

    def sibling(self, notepad_name: str) -> Self:
        return type(self)(notepad_name, self.directory)

    def notepad_names(self) -> list[str]:
        return sorted(unquote(path.stem) for path in self.directory.glob("*.sqlite"))


def _file_stem(name: str) -> str:
    return _ESCAPED.sub(lambda match: "%" + match[0].encode().hex("%"), name)

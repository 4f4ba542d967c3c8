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
        super().__init__(notepad_name, self.path)
        # The earlier library kept a notepad as NAME.json.
        legacy = self.directory / f"{self.name}.json"
        self._legacy = [legacy] if legacy.stem == self.name and legacy.is_file() else []
        if self._legacy and not (self._replica.incognito or self.head()):
            self._replica.in_memory = read_only
            self.import_notes(legacy)
        self.read_only = read_only

    @classmethod
    def from_environment(cls, notepad_name: str) -> Self:
        return cls(notepad_name)

    def sibling(self, notepad_name: str) -> Self:
        return type(self)(notepad_name, self.directory)

    def read_only_sibling(self, notepad_name: str) -> Self:
        return type(self)(notepad_name, self.directory, read_only=True)

    def notepad_names(self) -> list[str]:
        ours = {unquote(path.stem) for path in self.directory.glob("*.sqlite")}
        return sorted(ours | {path.stem for path in self.directory.glob("*.json")})

    def destroy(self) -> None:
        super().destroy()
        if not self._legacy:  # Else the emptied file stays, or that one would be imported again.
            self._replica.remove_files()

    def _loose_copies(self) -> list[Path]:
        return super()._loose_copies() + [path for path in self._legacy if path.exists()]


def _file_stem(name: str) -> str:
    return _ESCAPED.sub(lambda match: "%" + match[0].encode().hex("%"), name)

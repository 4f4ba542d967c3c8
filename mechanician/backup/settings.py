"""The user's own files, settings and prompts, which a restore never overwrites without a copy."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from mechanician import files
from mechanician.backup.file import PROMPT, SETTINGS, BackupReader, replacing
from mechanician.backup.keys import settings_without_keys
from mechanician.errors import InputError


@dataclass
class IncomingFile:
    """A file of the backup that this home lacks, or has with other contents."""

    member: str
    path: Path
    data: bytes
    replaces: bool = False  # The user chose it over the one that is here.

    @property
    def differs(self) -> bool:
        return self.path.exists()

    def write(self) -> Path | None:
        """Returns where the version that is not in use was put, if there are two."""
        if not self.differs:
            _write(self.path, self.data)
            return None
        label = "before-restore" if self.replaces else "from-backup"
        data = files.read_bytes(self.path) if self.replaces else self.data
        aside = _place_beside(self.path, label, data)
        _write(aside, data)
        if self.replaces:
            _write(self.path, self.data)
        return aside


def incoming_files(backup: BackupReader) -> Iterator[IncomingFile]:
    folder = files.config_dir()
    # A prompt's name ignores case, as do some file systems.
    prompts = {f"prompts/{path.name}".casefold(): path for path in folder.glob("prompts/*")}
    for member in backup.members("|".join([*map(re.escape, SETTINGS), PROMPT])):
        path, data = prompts.get(member.casefold(), folder / member), backup.read(member)
        if not (path.exists() and _is_here(path, data)):
            yield IncomingFile(member, path, data)


def _is_here(path: Path, data: bytes) -> bool:
    if files.read_bytes(path) == data or _place_beside(path, "from-backup", data).exists():
        return True
    with suppress(InputError):  # A broken file is a different one.
        return path.name in SETTINGS and settings_without_keys(path)[0] == data
    return False


def _place_beside(path: Path, label: str, data: bytes) -> Path:
    """A name that is free, or holds this very data. For a prompt, it can name a prompt."""
    endings = (label if number == 1 else f"{label}-{number}" for number in count(1))
    places = (path.with_stem(f"{path.stem}-{ending}") for ending in endings)
    return next(each for each in places if not each.exists() or files.read_bytes(each) == data)


def _write(path: Path, data: bytes) -> None:
    for folder in (files.config_dir(), path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(data)

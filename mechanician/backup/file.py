"""The backup file: a ZIP whose manifest states its format and lists its members."""

import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject
from mechanician.notebook.archive import tables
from mechanician.notebook.cells import now
from mechanician.notepads import entries
from mechanician.prompts.prompt import NAME
from mechanician.text import one_line

# The backup's own format, and those of what it carries.
FORMATS = {"backup": 1, "notepads": entries.FORMAT, "chats": tables.VERSION}

MANIFEST, CHATS, INPUTS = "mechanician-backup.json", "chats.jsonl", "inputs.jsonl"
SETTINGS = ("config.toml", "mcp.json")
NOTEPAD = r"notepads/\d+\.json"
PROMPT = rf"prompts/(?=.{{1,200}}$){NAME}\.[mM][dD]"

# Sizes are before compression. Chats are read one at a time, and the rest all at once.
MAX_MEMBERS = 10_000
MAX_CHATS_BYTES = 20 * 10**9
MAX_LINE_BYTES = 500 * 10**6
MAX_OTHER_BYTES = 10**9

_MEMBER = "|".join([NOTEPAD, PROMPT, *map(re.escape, (CHATS, INPUTS, *SETTINGS))])
_BAD_ZIP = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_BAD_CONTENT = (ValueError, LookupError, TypeError, AttributeError, OverflowError)

T = TypeVar("T")


class BackupWriter:
    def __init__(self, zip_file: ZipFile) -> None:
        self._zip = zip_file

    def add(self, member: str, data: bytes) -> None:
        self._zip.writestr(member, data)

    def add_lines(self, member: str, records: Iterable[Json]) -> None:
        with self._zip.open(member, "w", force_zip64=True) as stream:
            for record in records:
                line = to_json(record) + b"\n"
                if len(line) > MAX_LINE_BYTES:
                    raise InputError(f"A chat is over {_size(MAX_LINE_BYTES)}. Delete it.")
                stream.write(line)


@contextmanager
def writing(path: Path) -> Iterator[BackupWriter]:
    with replacing(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=3) as zip_file:
        yield BackupWriter(zip_file)
        manifest = {"formats": FORMATS, "made_at": now(), "members": zip_file.namelist()}
        zip_file.writestr(MANIFEST, json.dumps(manifest, indent=1))
        _check_sizes(zip_file, path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A private draft, which takes the file's place only if the block ends well."""
    path = path.resolve()
    try:
        handle, name = tempfile.mkstemp(".tmp", ".mechanician-", path.parent)
        try:
            with os.fdopen(handle, "wb") as draft:
                yield Path(name)
                os.fsync(draft.fileno())
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from error


class BackupReader:
    """Members are only ever read into memory, so no name in a file can become a path unchecked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._zip = ZipFile(path)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        except (*_BAD_ZIP, *_BAD_CONTENT) as error:
            raise self._foreign() from error
        try:
            if MANIFEST not in self._zip.namelist():
                raise self._foreign()
            _check_sizes(self._zip, path)
            self.made_at, self._members = self.parsed(MANIFEST, self._read_manifest)
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self._zip.close()

    def members(self, pattern: str) -> list[str]:
        return [member for member in self._members if re.fullmatch(pattern, member)]

    def read(self, member: str) -> bytes:
        with self._explained(member), self._zip.open(member) as stream:
            return stream.read(self._zip.getinfo(member).file_size + 1)

    def parsed(self, member: str, parse: Callable[[Json], T]) -> T:
        with self._explained(member):
            return parse(json.loads(self.read(member)))

    def lines(self, member: str, parse: Callable[[Json], T]) -> Iterator[T]:
        with self._explained(member), self._zip.open(member) as stream:
            while line := stream.readline(MAX_LINE_BYTES):
                yield parse(json.loads(line))

    def _read_manifest(self, manifest: JsonObject) -> tuple[str, list[str]]:
        if any(number > FORMATS.get(part, 0) for part, number in manifest["formats"].items()):
            raise InputError(
                f"{self.path} was written by a newer Mechanician. Nothing was changed. "
                "Upgrade to restore it."
            )
        members = [each for each in manifest["members"] if re.fullmatch(_MEMBER, each)]
        return str(manifest["made_at"]), list(dict.fromkeys(members))

    def _foreign(self) -> InputError:
        return InputError(
            f"{self.path} is not a Mechanician backup, or is cut short. Nothing was changed. "
            "Give a file from: mechanician backup"
        )

    @contextmanager
    def _explained(self, member: str) -> Iterator[None]:
        try:
            if self._zip.getinfo(member).compress_type not in (ZIP_DEFLATED, ZIP_STORED):
                raise ValueError("unknown compression")  # Others can outgrow their stated size.
            yield
        except (*_BAD_ZIP, *_BAD_CONTENT) as error:
            raise InputError(
                f"{self.path} is damaged ({member}: {one_line(str(error))}). "
                "Nothing was changed. Use another backup."
            ) from error


def to_json(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def require(kind: type, *values: object) -> None:
    """For parsers: what is let in here must not fail later, half-way through a restore."""
    for value in values:
        if not isinstance(value, kind):
            raise TypeError(f"{value!r} is not of the type {kind.__name__}")


def _check_sizes(zip_file: ZipFile, path: Path) -> None:
    members = zip_file.infolist()
    chats = sum(each.file_size for each in members if each.filename == CHATS)
    other = sum(each.file_size for each in members) - chats
    if len(members) > MAX_MEMBERS or chats > MAX_CHATS_BYTES or other > MAX_OTHER_BYTES:
        raise InputError(
            f"{path} is over a backup's limits: {_size(MAX_CHATS_BYTES)} of chats, "
            f"{_size(MAX_OTHER_BYTES)} of the rest, and {MAX_MEMBERS:,} files. Nothing was changed."
        )


def _size(size: int) -> str:
    return f"{size // 10**6:,} MB"

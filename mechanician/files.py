"""Where things are kept, and the one way to read and write a user's files."""

import json
import os
from pathlib import Path
from typing import Any

from mechanician.decoding import decode as decode
from mechanician.errors import InputError

MAX_FILE_BYTES = 20_000_000

_PACKAGE = Path(__file__).parent
# A wheel carries the instructions inside the package; a checkout has them beside it.
INSTRUCTIONS = (
    _PACKAGE if (_PACKAGE / "instructions").is_dir() else _PACKAGE.parent
) / "instructions"


def data_dir() -> Path:
    return _home("user_data_path")


def config_dir() -> Path:
    return _home("user_config_path")


def cache_dir() -> Path:
    """For downloads, which every `MECHANICIAN_HOME` shares."""
    return Path(os.environ.get("MECHANICIAN_CACHE") or _platform_dir("user_cache_path"))


def _home(kind: str) -> Path:
    return Path(os.environ.get("MECHANICIAN_HOME") or _platform_dir(kind)).expanduser()


def _platform_dir(kind: str) -> Path:
    import platformdirs

    path: Path = getattr(platformdirs, kind)("mechanician", appauthor=False)
    return path


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit // 10**6} MB. Split it.")
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def read_json(path: Path) -> object:
    return parse_json(read_bytes(path), path)


def parse_json(text: str | bytes, source: object, first_line: int = 1) -> Any:
    """JSON that starts on the given line of a file."""
    try:
        return json.loads(text)
    except UnicodeDecodeError as error:
        raise not_utf8(source, error) from error
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "a number has too many digits, or it is nested too deeply")
        raise InputError(f"{source}, line {line}: {cause}. Fix the JSON.") from error


def not_utf8(path: object, error: UnicodeDecodeError) -> InputError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return InputError(f"{path}, line {line}: this format must be UTF-8. Save the file as UTF-8.")


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """Replace a file whole or not at all, keeping its permissions and any link to it."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
        draft.touch(0o600 if private else 0o666)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from error

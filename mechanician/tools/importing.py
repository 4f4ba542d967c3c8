"""Importing a user's code, again after an edit, and saying where it failed."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from zlib import crc32

from mechanician import files
from mechanician.errors import InputError, MechanicianError
from mechanician.text import one_line

_BUILT_IN = tuple(f"{Path(file).parent}{os.sep}" for file in (os.__file__, files.__file__))

# What each of the user's modules held when it was imported.
_sources: dict[str, bytes] = {}


@contextmanager
def user_code(spec: str) -> Iterator[None]:
    """Run code that may print, raise or exit. Its output goes to stderr."""
    known = set(sys.modules)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except MechanicianError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {spec}: {_failure(error)}") from error
    finally:
        _sources.update(_read_sources(set(sys.modules) - known))


def import_file(path: Path) -> ModuleType:
    """Import under a package of its own, so that a file named `json.py` displaces nothing."""
    files.read_bytes(path)  # for its message about a missing or unreadable file
    package = f"_tools_{crc32(os.fsencode(path.parent)):08x}"
    name = f"{package}.{path.stem.replace('.', '_')}"
    if name in sys.modules:
        return sys.modules[name]
    if package not in sys.modules:
        sys.modules[package] = module_from_spec(ModuleSpec(package, None, is_package=True))
        sys.modules[package].__path__.append(str(path.parent))
    search_last(path.parent)
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    try:
        # From source: cached bytecode misses an edit made within the same second.
        exec(loader.source_to_code(path.read_bytes(), path), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def search_last(folder: Path) -> None:
    """Let a folder's modules be imported, but never in place of an installed one."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def forget_edited_modules() -> None:
    """After any edit, drop all of the user's modules, since they may import one another."""
    importlib.invalidate_caches()
    packages = {name.partition(".")[0] for name in _sources}
    names = {name for name in list(sys.modules) if name.partition(".")[0] in packages}
    if _read_sources(names) == _sources:
        return
    for name in names:
        if cached := getattr(sys.modules.pop(name), "__cached__", None):
            with suppress(OSError):
                Path(cached).unlink()
    _sources.clear()


def is_users_file(file: str) -> bool:
    """One that a user may edit, as opposed to Python's own or an installed library's."""
    return not ("site-packages" in file or "dist-packages" in file or file.startswith(_BUILT_IN))


def _read_sources(names: set[str]) -> dict[str, bytes]:
    sources = {}
    for name in names:
        file = getattr(getattr(sys.modules.get(name), "__spec__", None), "origin", None)
        if isinstance(file, str) and file.lower().endswith(".py") and is_users_file(file):
            with suppress(OSError):
                sources[name] = Path(file).read_bytes()
    return sources


def _failure(error: BaseException) -> str:
    from traceback import extract_tb

    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno or 1}: {error.msg}. Fix that line."
    frames = [frame for frame in extract_tb(error.__traceback__) if frame.filename[0] != "<"]
    frame = ([frame for frame in frames if is_users_file(frame.filename)] or frames)[-1]
    place = f"{frame.filename}, line {frame.lineno}"
    if isinstance(error, SystemExit):
        return f'{place}: it exits ({error.code}). Put that under `if __name__ == "__main__":`.'
    cure = "Install it beside Mechanician" if isinstance(error, ModuleNotFoundError) else "Fix that"
    return f"{place}: {type(error).__name__}: {one_line(str(error), 300).rstrip('.')}. {cure}."

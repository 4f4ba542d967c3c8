"""Importing a user's code, again after an edit, and saying where it failed."""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from zlib import crc32

from mechanician import files
from mechanician.errors import InputError, MechanicianError
from mechanician.text import one_line

_PYTHONS, _OURS = (f"{Path(file).parent}{os.sep}" for file in (os.__file__, files.__file__))
_INSTALLED = re.compile("(site|dist)-packages")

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
    _NEIGHBOURS.add(path.parent)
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


def is_installed(package: str) -> bool:
    """Whether Python itself would find it, as opposed to a file's neighbour imported earlier."""
    return any(finder.find_spec(package, None) for finder in sys.meta_path)


class _Neighbours:
    """Lets a loaded file import the modules beside it.

    Unlike an entry in `sys.path`, this comes after every kind of installed module, and it
    does not answer a library that tries an optional import.
    """

    def __init__(self) -> None:
        self._folders: set[Path] = set()

    def add(self, folder: Path) -> None:
        self._folders.add(folder)
        if (folder / "__init__.py").is_file() and folder.parent != folder:
            self.add(folder.parent)
        if self not in sys.meta_path:
            sys.meta_path.append(self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        frame = sys._getframe(1)
        while frame.f_back and "importlib" in str(frame.f_globals.get("__name__")):
            frame = frame.f_back
        importer = frame.f_code.co_filename
        if path or not is_users_file(importer):
            return None
        above = [str(folder) for folder in Path(importer).parents if folder in self._folders]
        return PathFinder.find_spec(name, above)


_NEIGHBOURS = _Neighbours()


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
    return not (_INSTALLED.search(file) or file.startswith((_PYTHONS, _OURS)))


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
    # The deepest line of the user's own code, or else of an installed package.
    stack = [f for f in extract_tb(error.__traceback__) if not f.filename.startswith(("<", _OURS))]
    frames = [frame for frame in stack if is_users_file(frame.filename)]
    frames = frames or [frame for frame in stack if _INSTALLED.search(frame.filename)]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    if isinstance(error, SystemExit):
        return f'{place}it exits ({error.code}). Put that under `if __name__ == "__main__":`.'
    cure = "Install it beside Mechanician" if isinstance(error, ModuleNotFoundError) else "Fix that"
    return f"{place}{type(error).__name__}: {one_line(str(error), 300).rstrip('.')}. {cure}."

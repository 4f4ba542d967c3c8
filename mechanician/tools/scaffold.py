"""A new package of tools, from the files in `template/`."""

import json
import re
import shlex
import sys
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from string import Template

from mechanician import files
from mechanician.errors import InputError
from mechanician.tools.loading import BUILT_IN, installed_tools

_TEMPLATE = Path(__file__).with_name("template")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")


def write_package(folder: Path) -> None:
    """The folder's name is what `--tools` will call it."""
    values = _names(folder.name) | {"dev": json.dumps([*_this_mechanician(), "pytest"])}
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is unchanged. Choose another name.")
    for source in _TEMPLATE.rglob("*.template"):
        relative = source.relative_to(_TEMPLATE).with_suffix("")
        path = folder / str(relative).replace("MODULE", values["module"])
        files.write_text(path, Template(source.read_text("utf-8")).substitute(values))


def install_command(folder: Path) -> str:
    """The command that installs a package beside this copy of Mechanician."""
    pip = [sys.executable, "-m", "pip", "install"]
    installer = pip if find_spec("pip") else ["uv", "pip", "install", "-p", sys.executable]
    return shlex.join([*installer, "-e", str(folder)])


def _names(name: str) -> dict[str, str]:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a package. Use ASCII letters, digits, - and _.")
    words = re.split("[_-]", name.lower())
    words += [] if words[1:][-1:] == ["tools"] else ["tools"]
    module = "_".join(words)
    if name.lower() in (*BUILT_IN, "mcp", "openapi", *installed_tools()) or find_spec(module):
        raise InputError(f"The name {name} is taken by something installed. Choose another.")
    class_name = "".join(word.capitalize() for word in words[:-1]) + "AITools"
    return {"name": name, "module": module, "project": "-".join(words), "class": class_name}


def _this_mechanician() -> list[str]:
    """A requirement for the place this copy came from. The bare name is another project's."""
    try:
        origin = json.loads(distribution("mechanician").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return []
    if "url" not in origin:
        return []
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return [f"mechanician @ {url}"]

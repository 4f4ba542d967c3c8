"""The command line's settings: flags, then the environment, the project, and the user's file."""

import json
import os
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from mechanician import files
from mechanician.ambient import Ambient
from mechanician.errors import InputError
from mechanician.messages import JsonObject

PROJECT_FILES = (".env", "mechanician.toml")
TRUST_VERSION = 1
# A folder's files are parsed before they are trusted, to show what they would do.
MAX_VARIABLE_CHARACTERS = 1_000_000  # of a whole .env, once each ${NAME} is filled in
MAX_DOTS_IN_LINE = 200  # The TOML parser is quadratic in the parts of a dotted key.

# Settings that a variable overrules.
_VARIABLES = {"model": "MECHANICIAN_MODEL", "store": "MECHANICIAN_STORE"}
# Most projects have a .env that is none of our business; ask only about those that are.
_OUR_PREFIXES = (
    *("MECHANICIAN_", "ARANGO_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_API_KEY"),
    *("AZURE_OPENAI_", "OLLAMA_", "OPENROUTER_", "MISTRAL_", "DEEPSEEK_"),
)


def _setting(
    kind: Any,
    wanted: str,
    empty: Callable[[], Any] = lambda: None,
    fits: Callable[[Any], object] = lambda value: True,
) -> Any:
    return field(default_factory=empty, metadata={"kind": kind, "wanted": wanted, "fits": fits})


@dataclass
class Settings:
    model: str | None = _setting(str, "text")
    store: str | None = _setting(str, "text")
    persona: str | None = _setting(str, "text")
    temperature: float | None = _setting(
        int | float, "a number from 0 to 2", fits=lambda t: 0 <= t <= 2
    )
    context_tokens: int | None = _setting(
        int, "a whole number, at least 1000", fits=lambda n: n >= 1000
    )
    note_tokens: int | None = _setting(int, "a whole number, at least 100", fits=lambda n: n >= 100)
    notepads: list[str] = _setting(list, "a list of one or more names", lambda: ["default"], len)
    read_only_notepads: list[str] = _setting(list, "a list of names", list)
    confirm_notes: bool = _setting(bool, "true or false", bool)
    tools: list[str] = _setting(list, "a list of tool specs", list)
    allow: list[str] = _setting(list, "a list of tool names", list)
    mcp_servers: JsonObject = _setting(dict, "a table", dict)
    openapi: JsonObject = _setting(dict, "a table", dict)
    # The file behind each setting or environment variable that came from a file.
    origins: dict[str, str] = field(default_factory=dict)
    ignored: list[Path] = field(default_factory=list)  # project files that lack approval
    trust_lapsed: bool = False  # They had it, and have changed since.
    variables: dict[str, str] = field(default_factory=dict)  # what a trusted .env would add
    # A Python program chooses its working folder. The command line runs in anyone's.
    folder_trusted: bool = True

    def ambient(self, incognito: bool = False) -> Ambient:
        return Ambient(incognito, self.folder_trusted, self.store)


@dataclass(frozen=True)
class Options:
    """The flags that the shell, `ask` and `run` share."""

    notepads: tuple[str, ...] = ()
    model: str | None = None
    tools: tuple[str, ...] = ()
    persona: str | None = None
    latest: bool = False  # go on with the last chat
    resume: str | None = None
    incognito: bool = False
    code: bool = False
    yes: bool = False


class Project:
    """A folder's settings files, read once, so that what is approved is what applies."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        paths = (self.folder / name for name in PROJECT_FILES)
        self.contents = {path: files.read_bytes(path) for path in paths if path.is_file()}

    @classmethod
    def around(cls, folder: Path) -> "Project":
        """The folder's own settings, else the nearest mechanician.toml in its repository."""
        own = cls(folder)
        for above in () if own.concerns_us() else (own.folder, *own.folder.parents):
            if (above / "mechanician.toml").is_file():
                return cls(above)
            if (above / ".git").exists():
                break
        return own

    def variables(self) -> dict[str, str]:
        path = self.folder / ".env"
        if path not in self.contents:
            return {}
        from io import StringIO

        from dotenv.parser import parse_stream
        from dotenv.variables import parse_variables

        found: dict[str, str] = {}
        known: Mapping[str, str] = ChainMap(os.environ, found)
        size = 0
        for binding in parse_stream(StringIO(files.decode(self.contents[path], path))):
            place = f"{path}, line {binding.original.line}"
            if binding.error:
                raise InputError(f"{place}: write NAME=value.")
            if binding.key and binding.value is not None:
                parts = [part.resolve(known) for part in parse_variables(binding.value)]
                if (size := size + sum(map(len, parts))) > MAX_VARIABLE_CHARACTERS:
                    raise InputError(
                        f"{place}: the values pass {MAX_VARIABLE_CHARACTERS:,} characters. "
                        "Shorten them."
                    )
                found[binding.key] = "".join(parts)
        return found

    def table(self) -> JsonObject:
        path = self.folder / "mechanician.toml"
        return _parse_toml(self.contents[path], path) if path in self.contents else {}

    def concerns_us(self) -> bool:
        texts = (data.replace(b"\0", b"") for data in self.contents.values())
        return self.folder / "mechanician.toml" in self.contents or any(
            prefix.encode() in text for text in texts for prefix in _OUR_PREFIXES
        )

    def is_trusted(self) -> bool:
        approved = _trusted_folders().get(str(self.folder))
        return approved is not None and approved == self._digest()

    def set_trust(self, trusted: bool) -> None:
        folders = _trusted_folders()
        folders.pop(str(self.folder), None)
        if trusted:
            folders[str(self.folder)] = self._digest()
        record = json.dumps({"version": TRUST_VERSION, "folders": folders}, indent=1)
        files.write_text(files.config_dir() / "trusted.json", record, private=True)

    def _digest(self) -> dict[str, str]:
        from hashlib import sha256

        return {path.name: sha256(data).hexdigest() for path, data in self.contents.items()}


def load_settings(approve: Callable[[Project], bool] = lambda project: False) -> Settings:
    """Read the files and the environment, and change neither.

    `approve` is asked about project files that are new or have changed.
    """
    settings = Settings()
    user_file = files.config_dir() / "config.toml"
    if user_file.is_file():
        _apply(settings, _parse_toml(files.read_bytes(user_file), user_file), user_file)

    project = Project.around(Path.cwd())
    trusted = project.is_trusted()
    if not trusted and project.concerns_us():
        if trusted := approve(project):
            project.set_trust(True)
        else:
            settings.ignored = list(project.contents)
            settings.trust_lapsed = str(project.folder) in _trusted_folders()
    # Trusting a project says nothing of a folder that was later cloned into it.
    settings.folder_trusted = Project(Path.cwd()).is_trusted()
    if trusted:
        _apply(settings, project.table(), project.folder / "mechanician.toml")
        for name, value in project.variables().items():
            if name not in os.environ:
                settings.variables[name] = value
                settings.origins[name] = str(project.folder / ".env")

    for name, variable in _VARIABLES.items():
        if chosen := os.environ.get(variable) or settings.variables.get(variable):
            setattr(settings, name, chosen)
            settings.origins[name] = settings.origins.get(variable, variable)
    return settings


def _parse_toml(data: bytes, path: Path) -> JsonObject:
    import tomllib

    for number, line in enumerate(data.split(b"\n"), 1):
        if line.count(b".") > MAX_DOTS_IN_LINE:
            raise InputError(
                f"{path}, line {number}: over {MAX_DOTS_IN_LINE} dots. Split the line."
            )
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise files.not_utf8(path, error) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Fix that line.") from error


def _apply(settings: Settings, table: JsonObject, path: Path) -> None:
    known = {each.name: each.metadata for each in fields(Settings) if each.metadata}
    for key, value in table.items():
        name = "mcp_servers" if key == "mcpServers" else key.lower().replace("-", "_")
        if name not in known:
            names = ", ".join(known).replace("mcp_servers", "mcpServers")
            raise InputError(f"{path}: unknown setting {key!r}. Use one of: {names}.")
        kind = known[name]["kind"]
        if kind is list and isinstance(value, str):
            value = [value]
        all_text = not isinstance(value, list) or all(isinstance(item, str) for item in value)
        if not (isinstance(value, kind) and all_text and known[name]["fits"](value)):
            raise InputError(f"{path}: {key} must be {known[name]['wanted']}, not {value!r}.")
        setattr(settings, name, getattr(settings, name) | value if kind is dict else value)
        settings.origins[name] = str(path)


def _trusted_folders() -> JsonObject:
    path = files.config_dir() / "trusted.json"
    if not path.exists():
        return {}
    try:
        record = json.loads(files.read_bytes(path))
        version, folders = int(record["version"]), dict(record["folders"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it and trust your folders again.") from error
    if version > TRUST_VERSION:
        raise InputError(f"{path} was written by a newer Mechanician. Upgrade to use it.")
    return folders

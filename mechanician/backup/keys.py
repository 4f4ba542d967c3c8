"""Settings without their keys. In doubt a value is left out, since the user is told which."""

import json
import os
import re
from collections.abc import MutableMapping, MutableSequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from mechanician import files
from mechanician.errors import InputError
from mechanician.secrets import is_secret_name, looks_like_secret

# An MCP server that names this variable refuses to start, and says why.
LEFT_OUT = "${LEFT_OUT_OF_BACKUP}"

_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_VARIABLE = r"\$\{(?:env:)?\w+\}"
_SCHEME = r"(?i:(?:bearer|basic|token) +)?"
_ONLY_VARIABLES = rf"{_SCHEME}(?:{_VARIABLE}:?)*"
_IN_URL_OR_HEADER = r"(?i)(?<=://)[^/\s]+(?=@)|(?<=\bbearer )\S+"
_VALUE = rf""""[^"]*"|'[^']*'|{_SCHEME}[^\s&,]+"""
_NAMED = rf"""(?<![\w.-])(?=([\w.-]+)["']?( *= *|: *| +)({_VALUE}))"""
_LONG_WORD = r"[\w-]{20,}"


def settings_without_keys(path: Path) -> tuple[bytes, list[str]]:
    """The contents of config.toml or mcp.json, and the places where something was left out."""
    data = files.read_bytes(path)
    places: list[str] = []
    if path.suffix == ".json":
        table = files.parse_json(data, path)
        _clear(table, [], places)
        text = json.dumps(table, indent=2) + "\n"
    else:
        try:
            table = tomlkit.parse(data.decode("utf-8-sig"))
        except (TOMLKitError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not valid TOML: {error}. Fix that line.") from error
        _clear(table, [], places)
        text = _without_keys_in_comments(tomlkit.dumps(table), places)
    return text.encode() if places else data, list(dict.fromkeys(places))


def text_without_keys(text: str) -> str:
    """For a URL, a command line, or a tool's or model's spec."""
    text = re.sub(_IN_URL_OR_HEADER, lambda found: _hidden(found[0]), text)
    text = _without_named_keys(text)
    if not text.startswith(("/", "~", ".")):
        text = re.sub(_LONG_WORD, lambda word: LEFT_OUT if _is_random(word[0]) else word[0], text)
    return LEFT_OUT if looks_like_secret(text) else text


def _without_named_keys(text: str) -> str:
    """As in `token=…`, `--password …` and `Authorization: …`."""
    kept, start = "", 0
    for found in re.finditer(_NAMED, text):
        name, separator, value = found.groups()
        is_option = name.startswith("-") if separator.isspace() else not value.startswith("//")
        if found.start() < start or not (is_option and is_secret_name(name)):
            continue
        if not _names_a_variable(name, value):
            kept += text[start : found.start(3)] + _hidden(value)
            start = found.end(3)
    return kept + text[start:]


def _clear(container: Any, place: list[str], places: list[str]) -> None:
    if isinstance(container, MutableMapping):
        children = [(key, value, [*place, key], key) for key, value in container.items()]
    elif isinstance(container, MutableSequence):
        before = ["", *map(str, container)]
        names = [each if re.fullmatch(r"-[\w-]+", each) else "".join(place[-1:]) for each in before]
        children = [(at, value, place, names[at]) for at, value in enumerate(container)]
    else:
        return
    for key, value, where, name in children:
        if isinstance(value, str | int) and (cleared := _cleared(value, where, name)) != value:
            container[key] = cleared
            places.append(".".join(where))
        _clear(value, where, places)


def _cleared(value: str | int, place: list[str], name: str) -> str | int:
    table = place[-2] if len(place) > 1 else ""
    if isinstance(value, bool) or (isinstance(value, int) and table not in ("env", "headers")):
        return value
    text = str(value)
    if place[:1] == ["openapi"] and "secret" in place[2:]:
        return text if _names_a_variable("secret", text) else LEFT_OUT
    if is_secret_name(name) or (table == "headers" and name.lower() not in _PLAIN_HEADERS):
        return _hidden(text)
    return text_without_keys(text) if isinstance(value, str) else value


def _without_keys_in_comments(text: str, places: list[str]) -> str:
    """An old key is often kept in a comment."""
    table = tomlkit.parse(text).unwrap()
    for at in reversed([found.start() for found in re.finditer("#", text)]):
        comment = re.split(r"[\r\n]", text[at:], maxsplit=1)[0]
        is_old_setting = "=" in comment or '"' in comment
        if (is_old_setting and is_secret_name(comment)) or text_without_keys(comment) != comment:
            shorter = f"{text[:at]}# (left out){text[at + len(comment) :]}"
            if _means(shorter, table):  # Else the # was in a string.
                text = shorter
                places.append("a comment")
    return text


def _means(text: str, table: object) -> bool:
    try:
        return bool(tomlkit.parse(text).unwrap() == table)
    except TOMLKitError:
        return False


def _hidden(value: str) -> str:
    return value if re.fullmatch(_ONLY_VARIABLES, value.strip("\"'")) else LEFT_OUT


def _names_a_variable(name: str, value: str) -> bool:
    """An API's `secret` is meant to, but someone may have written the key itself there."""
    is_variable = value in os.environ or re.fullmatch(r"[A-Z_]+[0-9]?[A-Z_]*[0-9]?", value)
    return name.partition(".")[0] == "secret" and bool(is_variable)


def _is_random(word: str) -> bool:
    """A token or a UUID, but not a long name with a version or a date in it."""
    is_uuid = re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", word)
    runs = re.findall(r"[A-Za-z0-9]{16,}", word)
    return bool(is_uuid) or any(not (run.isalpha() or run.isdigit()) for run in runs)

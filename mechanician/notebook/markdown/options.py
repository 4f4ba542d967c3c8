"""Settings as they are written in a notebook's front matter and after a cell's heading."""

import json
import re

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject
from mechanician.notebook.cells import ChatSettings
from mechanician.notebook.codec import settings_from_json
from mechanician.prompts.front_matter import parse_temperature

SETTINGS = ("persona", "model", "temperature", "tools")

_BARE = re.compile(r"\w(?:[\w.:|/*-]*[\w*])?")
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_OPTION = re.compile(
    rf' *+(\w+):? *+({_QUOTED}|\[(?:{_QUOTED}|[^"\]])*+\]|[^,"\[]*+) *+(?:,|$)',
)


def write_value(value: Json) -> str:
    """A value that reads the same as YAML and as an option."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(write_value, value))}]"
    if _BARE.fullmatch(str(value)):
        return str(value)
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() or c > "\uffff" else f"\\u{ord(c):04x}" for c in quoted)


def write_options(options: JsonObject) -> str:
    """Such as `hidden, persona: Yoda`."""
    return ", ".join(
        name if value is True else f"{name}: {write_value(value)}"
        for name, value in options.items()
        if value is not None and value is not False
    )


def read_options(label: str, known: tuple[str, ...], place: str) -> JsonObject:
    options, position = {}, 0
    while label[position:].strip():
        match = _OPTION.match(label, position)
        if not match or match[1].lower() not in known or match[1].lower() in options:
            raise InputError(
                f"{place}: cannot read ({label[:80]}). Write `name: value` with commas between, "
                f"using each of these at most once: {', '.join(known)}."
            )
        try:
            options[match[1].lower()] = _read_value(match[2].strip())
        except ValueError as error:
            raise InputError(f"{place}: fix the quotes or backslashes in {match[1]}.") from error
        position = match.end()
    return options


def read_settings(options: JsonObject, place: str) -> ChatSettings:
    given = {name: options[name] for name in SETTINGS if name in options}
    if isinstance(given.get("tools"), str):
        given["tools"] = given["tools"].replace(",", " ").split()
    for name, value in given.items():
        values = value if name == "tools" and isinstance(value, list) else [value]
        if not all(isinstance(each, str) for each in values):
            raise InputError(f"{place}: write {name} as plain text, or in quotes.")
    temperature = parse_temperature(given.get("temperature"), place)
    return settings_from_json(given | {"temperature": temperature})


def _read_value(text: str) -> Json:
    if text.startswith("["):
        items = re.findall(rf'{_QUOTED}|[^\s,"]+', text[1:-1])
        return [json.loads(item) if item.startswith('"') else item for item in items]
    return json.loads(text) if text.startswith('"') else text

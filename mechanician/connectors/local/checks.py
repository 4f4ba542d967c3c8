"""What is not left to a small model when it fills in arguments: dates, and whether to trust it.

A `case` has the shape of an example: a prompt, and perhaps notes and an earlier call.
"""

import json
import re
from datetime import date
from difflib import get_close_matches

from mechanician.connectors.local.dates import days_in
from mechanician.connectors.local.documents import ENOUGH_EXAMPLES, notes_of, subject_words, words
from mechanician.messages import Json, JsonObject, ToolSpec

# How likely an action must be, if it needs approval or changes a note that goes unmentioned.
SURE = 0.8

_NAME = r"\b[A-Z][^\W\d_]{3,}"
_ADDS = re.compile(r"\b(add|also|another|append|as well|too\W*$)(?!\w)", re.I)
_POINTS_BACK = re.compile(r"\b(it|that|this)( one| note| again)?(,? (please|now))?\W*$", re.I)


def model_properties(tool: ToolSpec) -> JsonObject:
    """The parameters that the model fills in: all but dates."""
    properties = tool.parameters.get("properties", {})
    return {name: schema for name, schema in properties.items() if not _is_date(name, schema)}


def dates(tool: ToolSpec, case: JsonObject, today: date) -> JsonObject:
    names = [name for name, s in tool.parameters.get("properties", {}).items() if _is_date(name, s)]
    required = tool.parameters.get("required", ())
    before = case.get("earlier", {}).get("arguments", {})
    # Only a tool that changes nothing is given today for want of a date.
    found = {name: today.isoformat() for name in names if name in required and tool.read_only}
    found |= {name: before[name] for name in names if name in before}
    return found | dict(zip(names, days_in(case["prompt"], today)[-len(names) :], strict=False))


def with_note_names(arguments: JsonObject, tool: ToolSpec, case: JsonObject) -> JsonObject:
    """Where most examples name a note, a near miss becomes the one note that it can mean."""
    notes, repaired = case["notes"], dict(arguments)
    for key, name in arguments.items():
        naming = _examples_naming_notes(key, tool)
        if naming * 2 <= len(tool.examples) or not isinstance(name, str) or name in notes:
            continue
        if words(name) <= words(case["prompt"]):  # "dog" for dog_name, but not "shoe_size" for size
            meant = [each for each in notes if words(name) <= words([each, notes[each]])]
        else:
            meant = [each for each in notes if subject_words(case["prompt"]) & words(each)]
        if len(meant) == 1:
            repaired[key] = meant[0]
    return repaired


def repeats_a_note(arguments: JsonObject, case: JsonObject) -> bool:
    """The model copied out a note that the message has nothing to do with."""
    given = list(arguments.values())
    copied = any(name in given and value in given for name, value in case["notes"].items())
    return copied and not subject_words(case["prompt"]) & words(given)


def respelled(arguments: JsonObject, case: JsonObject) -> JsonObject:
    """A name that the model nearly copied, such as Catrina for Catriona, as the user wrote it."""
    written = re.findall(_NAME, case["prompt"])

    def respell(name: re.Match[str]) -> str:
        nearest = [] if _is_copied(name[0], case) else get_close_matches(name[0], written, 1, 0.8)
        return nearest[0] if nearest else name[0]

    return {
        key: re.sub(_NAME, respell, value) if isinstance(value, str) else value
        for key, value in arguments.items()
    }


def with_telling_names(arguments: JsonObject, tool: ToolSpec) -> JsonObject:
    """A new note called just "note" would be overwritten by the next, so its words name it."""
    for key, name in arguments.items():
        if _examples_naming_notes(key, tool) and words(name) <= words(tool.name):
            rest = " ".join(str(value) for other, value in arguments.items() if other != key)
            if telling := [word for word in re.findall(r"\w+", rest) if subject_words(word)]:
                return arguments | {key: "_".join(telling[:3]).lower()}
    return arguments


def with_what_was_there(arguments: JsonObject, tool: ToolSpec, case: JsonObject) -> JsonObject:
    """When a message adds to a note, the model writes only the addition."""
    named = _naming_notes(arguments, case["notes"])
    match [*named], [key for key in tool.parameters.get("required", ()) if key not in named]:
        case [key], [other] if _examples_naming_notes(key, tool) and _ADDS.search(case["prompt"]):
            old, new = case["notes"][named[key]], arguments.get(other)
            if new is None or words(old) <= words(new):
                return arguments
            if isinstance(old, str) and isinstance(new, str):
                return arguments | {other: f"{old}; {new}"}
            return arguments | {other: [*old, new] if isinstance(old, list) else [old, new]}
    return arguments


def without_inventions(arguments: JsonObject, tool: ToolSpec, case: JsonObject) -> JsonObject:
    """Where every example copies an argument from what is in view, a call must do so too."""

    def is_invented(name: str) -> bool:
        shown = [each for each in tool.examples if name in each["arguments"]]
        copied = all(_is_copied(each["arguments"][name], each) for each in shown)
        return len(shown) >= ENOUGH_EXAMPLES and copied and not _is_copied(arguments[name], case)

    return {name: value for name, value in arguments.items() if not is_invented(name)}


def aimed(
    arguments: JsonObject, case: JsonObject, just_used: JsonObject, likelihood: float
) -> JsonObject | None:
    """The arguments of a call that changes things, or None if it may hit the wrong note."""
    notes, text = case["notes"], case["prompt"]
    for parameter, name in _naming_notes(arguments, notes).items():
        if subject_words(text) & words([name, notes[name]]):
            continue
        if _POINTS_BACK.search(text):  # "Forget that" can only mean the previous turn's note.
            meant = [*_naming_notes(just_used, notes).values()]
            if not meant:
                return None
            arguments = arguments | {parameter: meant[0]}
        if likelihood < SURE:
            return None
    return arguments


def _examples_naming_notes(key: str, tool: ToolSpec) -> int:
    return sum(key in _naming_notes(each["arguments"], notes_of(each)) for each in tool.examples)


def _naming_notes(arguments: JsonObject, notes: JsonObject) -> dict[str, str]:
    return {key: name for key, name in arguments.items() if isinstance(name, str) and name in notes}


def _is_copied(value: Json, case: JsonObject) -> bool:
    seen = words([case.get("notes"), case.get("earlier")]) | words(case["prompt"])
    return isinstance(value, str) and words(value) <= seen


def _is_date(name: str, schema: Json) -> bool:
    if not isinstance(schema, dict) or schema.get("type", "string") != "string":
        return False
    if re.search(r'"format": "date"|YYYY-MM-DD(?![ T]?HH)', json.dumps(schema), re.IGNORECASE):
        return True
    return name.split("_")[-1] == "date" and not schema.keys() & {"format", "pattern", "enum"}

"""Makes a chat begun with any model, and any tool's schema, acceptable to a strict provider."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace

from mechanician.connectors.flatten import user_text
from mechanician.messages import (
    AssistantMessage,
    Image,
    Json,
    JsonObject,
    Message,
    ToolCall,
    ToolResult,
    UserMessage,
)

EMPTY = "(empty)"  # Providers refuse blank content.
LEGAL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what every provider accepts
LEGAL_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # Anthropic refuses any other.

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = (*_COMBINATORS, "not", "enum", "const", "$ref")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_INNER_SCHEMAS = (*_COMBINATORS, "items", "prefixItems", "additionalProperties")


def conversation(messages: Iterable[Message], call_id: str) -> list[Message]:
    """Messages with no role twice in a row, no blank content, and unique ids of this pattern.

    Nothing depends on a later message, so a growing chat keeps its prefix.
    """
    ids = _CallIds(call_id)
    result: list[Message] = []
    for message in messages:
        last = result[-1] if result else None
        if isinstance(message, ToolResult):
            result.append(ids.result(message))
        elif isinstance(message, UserMessage):
            text = user_text(message)
            if not text.strip():
                text = EMPTY
            if isinstance(last, UserMessage):
                result[-1] = UserMessage(f"{last.text}\n\n{text}", last.images + message.images)
            else:
                result.append(
                    message if text is message.text else UserMessage(text, message.images)
                )
        else:
            message = ids.assistant(message)
            if isinstance(last, AssistantMessage):
                result[-1] = AssistantMessage(f"{last.text}\n\n{message.text}", message.calls)
            else:
                result.append(message)
    return result


class _CallIds:
    def __init__(self, pattern: str) -> None:
        self.legal = re.compile(pattern).fullmatch
        self.used: set[str] = set()
        self.waiting: dict[str, list[str]] = {}  # for each id as it was, the ids as sent

    def assistant(self, message: AssistantMessage) -> AssistantMessage:
        if not message.calls:
            return message if message.text.strip() else AssistantMessage(EMPTY)
        self.waiting = {}
        calls = tuple(map(self._call, message.calls))
        return message if calls == message.calls else replace(message, calls=calls)

    def _call(self, call: ToolCall) -> ToolCall:
        sent, number = call.id, len(self.used)
        while sent in self.used or not self.legal(sent):
            sent, number = f"c{number:08}", number + 1
        self.used.add(sent)
        self.waiting.setdefault(call.id, []).append(sent)
        # A model may have invented the name or broken the JSON; its result says so.
        arguments = call.arguments if parsed_arguments(call.arguments) else "{}"
        return ToolCall(sent, legal_name(call.name), arguments)

    def result(self, result: ToolResult) -> ToolResult:
        sent = (self.waiting.get(result.call_id) or [result.call_id]).pop(0)
        content = result.content if result.content.strip() else EMPTY
        return ToolResult(sent, result.name, content, result.is_error)


def legal_name(name: str) -> str:
    """The nearest name that every provider accepts."""
    if LEGAL_NAME.fullmatch(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")
    if plain and len(plain) <= 64 and name.isascii():
        return plain
    from zlib import crc32

    return f"{plain[:55] or 'tool'}_{crc32(name.encode(errors='replace')):08x}"


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_STRICT_JSON = json.JSONDecoder(parse_constant=_refuse)


def parsed_arguments(text: str) -> JsonObject:
    """The object in the text; an empty one if there is none."""
    try:
        value = _STRICT_JSON.decode(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def tool_schema(schema: JsonObject) -> JsonObject:
    """The schema with a plain object at its root. Calls are validated by the original."""
    root: JsonObject = _with_items(schema)
    root.pop("$schema", None)
    properties = _root_properties(root, root, frozenset())
    if refused := {key: root.pop(key) for key in _REFUSED_AT_ROOT if key in root}:
        rule = f"The arguments must also fit: {json.dumps(refused)}"
        root["description"] = f"{root.get('description', '')} {rule}".strip()
    return root | {"type": "object", "properties": properties}


def _root_properties(schema: Json, root: JsonObject, followed: frozenset[str]) -> JsonObject:
    if not isinstance(schema, dict):
        return {}
    branches = [branch for key in _COMBINATORS for branch in schema.get(key, ())]
    if (reference := schema.get("$ref")) and reference not in followed:
        section, _, name = reference.removeprefix("#/").partition("/")
        branches.append(root.get(section, {}).get(name))
        followed |= {reference}
    properties: JsonObject = {}
    for branch in branches:
        for name, inner in _root_properties(branch, root, followed).items():
            same = properties.get(name, inner) == inner
            properties[name] = inner if same else {"anyOf": [properties[name], inner]}
    properties.update(schema.get("properties") or {})
    return properties


def _with_items(schema: Json) -> Json:
    """A copy in which every array has `items`, without which OpenAI and Gemini refuse it."""
    if isinstance(schema, list):
        return [_with_items(inner) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: _with_items(inner) for name, inner in value.items()}
        elif key in _INNER_SCHEMAS:
            copy[key] = _with_items(value)
    if "array" in (schema.get("type") or ()):
        copy.setdefault("items", {})
    return copy

"""Finds the tool and its arguments in a ReAct action, in the ways that models write one."""

import ast
import json
import re
from collections.abc import Container
from contextlib import suppress

from mechanician.fences import LOOSE_OPENING
from mechanician.messages import Json, ToolSpec

DECORATION = " \t>*_#`-"
COLON = r"(?: ?\d{1,2})?[*_` ]{0,4}:(?:\*\*|__)?"
INPUT = re.compile(rf"action[ _]?input{COLON}", re.IGNORECASE)
_NOTHING = ("", "none", "null", "n/a")
_UNPARSABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parse_action(text: str, tools: Container[str]) -> tuple[str, str] | None:
    """The tool's name and its input as written, if this is an action and not prose."""
    head, *inputs = INPUT.split(text.partition(":")[2], maxsplit=1)
    head = re.sub(LOOSE_OPENING + r"(?=\s*\{)", "", head, count=1)
    head = head.lstrip(f"{DECORATION}\r\n\"'[")
    if head.startswith("{"):
        return _named_in_json(head)
    first, _, below = head.partition("\n")
    name, rest = re.split(r"(?![\w-])", first.removeprefix("functions."), maxsplit=1)
    name, rest = name.rstrip("_"), rest.strip(f"{DECORATION}\r\"'.,")
    if name.lower() in tools and (inputs or rest[:1] in "([{]"):
        inline = rest[1:-1] if rest[:1] + rest[-1:] in ("()", "[]") else rest.strip("]")
        if "{" in inline + below:
            inline += below
        return name, inputs[0] if inputs else inline
    said = first.strip(f"{DECORATION}\r\"'.,]")
    if not inputs or said.lower() in _NOTHING:
        return None
    mentioned = [word for word in re.findall(r"[\w-]+", first) if word.lower() in tools]
    return mentioned[0] if len(mentioned) == 1 and said.count(" ") < 5 else said, inputs[0]


def _named_in_json(text: str) -> tuple[str, str] | None:
    """Some models put both parts in one object."""
    match _object(text):
        case {"action": str(name), "action_input": given} | {"name": str(name), "arguments": given}:
            return name, given if isinstance(given, str) else json.dumps(given, default=str)
    return None


def arguments(given: str, tool: ToolSpec | None) -> str:
    """JSON if the input can be understood; otherwise the input, so that the model is told."""
    text = unwrapped(given)
    first = text.partition("\n")[0].strip()
    if first.lower() in _NOTHING:
        return "{}"
    value = _object(text) if text.startswith("{") else _keywords(first)
    if value is None and tool and text == first and not text.startswith("{"):
        properties = tool.parameters.get("properties") or {}
        names = list(properties if len(properties) == 1 else tool.parameters.get("required", ()))
        if len(names) == 1 and properties.get(names[0], {}).get("type") == "string":
            value = {names[0]: text}
    with suppress(TypeError, ValueError):
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
    return text


def unwrapped(text: str) -> str:
    text = re.sub(rf"^{LOOSE_OPENING}(?=\s)", "", text.strip()).strip("` \t\r\n")
    quoted = re.fullmatch("\"([^\"]*)\"|'([^']*)'", text)
    return quoted[1] or quoted[2] or "" if quoted else text


def _object(text: str) -> Json:
    """The JSON or Python value that the text starts with."""
    with suppress(*_UNPARSABLE):
        return json.JSONDecoder(strict=False).raw_decode(text)[0]
    with suppress(*_UNPARSABLE):
        return _literal(ast.parse(text[: text.rfind("}") + 1], mode="eval").body)
    return None


def _keywords(text: str) -> Json:
    """Arguments written as in Python: city="Oslo", days=2."""
    with suppress(*_UNPARSABLE):
        match ast.parse(f"f({text})", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=[_, *_] as keywords):
                return {keyword.arg: _literal(keyword.value) for keyword in keywords}
    return None


def _literal(node: ast.expr) -> Json:
    return ast.literal_eval(_JsonNames().visit(node))


class _JsonNames(ast.NodeTransformer):
    """Reads true, false and null, and any other bare word as text."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant({"true": True, "false": False, "null": None}.get(node.id, node.id))

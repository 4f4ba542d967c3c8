"""A call's arguments as the parts of an HTTP request. Whatever they hold stays text."""

import json
from collections.abc import Callable
from urllib.parse import quote

from mechanician.errors import ToolError
from mechanician.messages import Json, JsonObject
from mechanician.text import well_formed
from mechanician.tools.openapi.operations import (
    FORM,
    MULTIPART,
    PLACEHOLDER,
    Body,
    Operation,
    is_json,
    place,
)

_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


def encode_request(
    operation: Operation, server: str, arguments: JsonObject, secrets: dict[tuple[str, str], str]
) -> JsonObject:
    """The keyword arguments of `Web.send`."""
    given = [
        (operation.parameters[k], v) for k, v in arguments.items() if k in operation.parameters
    ]
    given += [({"in": where, "name": name}, value) for (where, name), value in secrets.items()]
    segments: dict[str, str] = {}
    pairs: dict[str, list[str]] = {"query": [], "cookie": []}
    headers = {"accept": "application/json, */*;q=0.5"}
    for parameter, value in given:
        where, name = place(parameter)
        if any(map(is_json, parameter.get("content") or {})):
            value = json.dumps(value, separators=(",", ":"))
        if where == "path":
            segments[name] = _segment(name, value, parameter)
        elif where == "header":
            headers[name] = _joined(value, ",", parameter.get("explode", False), _text)
        elif where == "cookie" and (where, name) in secrets:
            pairs[where].append(f"{name}={value}")  # servers compare a key without decoding it
        else:
            pairs[where] += _pairs(name, value, parameter)
    if pairs["cookie"]:
        headers["cookie"] = "; ".join(pairs["cookie"])
    content = _content(operation, arguments, headers)
    base, _, fixed_query = server.partition("?")
    path, _, own_query = _path(operation.path, segments).partition("?")
    query = "&".join(filter(None, [fixed_query, own_query, *pairs["query"]]))
    return {
        "method": operation.method,
        "url": base.rstrip("/") + path + (f"?{query}" if query else ""),
        "headers": {name: _header(name, value) for name, value in headers.items()},
        **content,
    }


def _text(value: Json) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        value = int(value)  # JSON Schema counts 7.0 as an integer; servers do not
    return well_formed(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _escaped(value: Json) -> str:
    return quote(_text(value), safe="")


def _joined(value: Json, between: str, explode: bool, write: Callable[[Json], str]) -> str:
    if isinstance(value, dict):
        link = "=" if explode else between
        return between.join(f"{write(key)}{link}{write(each)}" for key, each in value.items())
    return between.join(map(write, value if isinstance(value, list) else [value]))


def _pairs(name: str, value: Json, parameter: JsonObject) -> list[str]:
    style = parameter.get("style", "form")
    if style == "deepObject" and isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [pair for key, each in items for pair in _pairs(f"{name}[{key}]", each, parameter)]
    if not parameter.get("explode", style == "form"):
        return [f"{_escaped(name)}={_joined(value, _DELIMITERS.get(style, ','), False, _escaped)}"]
    if isinstance(value, dict):
        return [f"{_escaped(key)}={_escaped(each)}" for key, each in value.items()]
    values = value if isinstance(value, list) else [value]
    return [f"{_escaped(name)}={_escaped(each)}" for each in values]


def _segment(name: str, value: Json, parameter: JsonObject) -> str:
    style, explode = parameter.get("style"), parameter.get("explode", False)
    if style == "matrix":
        return "".join(f";{pair}" for pair in _pairs(name, value, {"explode": explode}))
    if style == "label":
        return "." + _joined(value, "." if explode else ",", explode, _escaped)
    return _joined(value, ",", explode, _escaped)


def _path(template: str, segments: dict[str, str]) -> str:
    parts = template.partition("#")[0].split("/")
    filled = [PLACEHOLDER.sub(lambda match: segments.get(match[1], ""), part) for part in parts]
    for part, text in zip(parts, filled, strict=True):
        # Servers and proxies read these as steps to another path, even when they are escaped.
        if text != part and text in ("", ".", ".."):
            raise ToolError(f"Invalid arguments: {part} is part of a path, so cannot be {text!r}.")
    return "/".join(filled)


def _header(name: str, value: str) -> bytes:
    if not value.isprintable():
        raise ToolError(f"Invalid arguments: {name} is a header, so must be one line of text.")
    return value.strip().encode()


def _content(operation: Operation, arguments: JsonObject, headers: dict[str, str]) -> JsonObject:
    body = operation.body
    if body is None or (body.argument and body.argument not in arguments):
        return {}
    if body.argument:
        value = arguments[body.argument]
    else:
        value = {k: v for k, v in arguments.items() if k not in operation.parameters}
        if not value and not body.required:
            return {}
    if body.media_type.startswith(MULTIPART):
        return {"files": _parts(body, value)}
    headers["content-type"] = body.media_type
    if body.media_type.startswith(FORM):
        return {"content": _form(body, value)}
    return {"content": json.dumps(value) if is_json(body.media_type) else _text(value)}


def _form(body: Body, fields: JsonObject) -> str:
    pairs = []
    for name, value in fields.items():
        encoding = body.encoding.get(name) or {}
        if isinstance(value, dict) and not {"style", "explode"} & encoding.keys():
            value = _text(value)
        pairs += _pairs(name, value, encoding) if value is not None else []
    return "&".join(pairs)


def _parts(body: Body, fields: JsonObject) -> list[tuple[str, tuple[str | None, bytes]]]:
    parts = []
    for name, value in fields.items():
        schema = body.schema.get("properties", {}).get(name, {})
        file_name = name if schema.get("items", schema).get("format") == "binary" else None
        for each in value if isinstance(value, list) else [value]:
            parts += [(name, (file_name, _text(each).encode()))] if each is not None else []
    return parts

"""A document's operations, each with one flat set of arguments for the model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mechanician.connectors.portable import LEGAL_NAME, legal_name
from mechanician.errors import InputError
from mechanician.messages import JsonObject, ToolSpec
from mechanician.tools.openapi.document import Document
from mechanician.tools.openapi.schemas import for_request, plain_schemas
from mechanician.tools.remote import MAX_DESCRIPTION_CHARACTERS, select, unused_name

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_RESERVED_HEADERS = (
    *("accept", "authorization", "content-type"),  # OpenAPI says to ignore these
    *("host", "content-length", "transfer-encoding", "connection", "cookie"),
)


@dataclass(frozen=True)
class Body:
    media_type: str
    schema: JsonObject
    encoding: JsonObject
    required: bool
    argument: str | None  # None when its properties are arguments of their own


@dataclass(frozen=True)
class Operation:
    spec: ToolSpec
    method: str
    path: str
    definition: JsonObject  # with the servers and security that it inherits
    parameters: dict[str, JsonObject]  # by argument name
    key_parameters: list[JsonObject]  # those that carry an API key, so are not the model's to fill
    body: Body | None

    def without_unset(self, arguments: JsonObject) -> JsonObject:
        """Models write null for a parameter that they mean to leave out."""
        return {k: v for k, v in arguments.items() if v is not None or k not in self.parameters}


def read_operations(document: Document, patterns: list[str], prefix: str) -> list[Operation]:
    found = list(_definitions(document))
    if not found:
        raise InputError(f"{document.name} has no operations. Check that it has `paths`.")
    names = [str(each.get("operationId") or f"{method} {path}") for method, path, each in found]
    labels = [
        [legal_name(name), name, method, path, *map(str, each.get("tags") or [])]
        for name, (method, path, each) in zip(names, found, strict=True)
    ]
    operations: dict[str, Operation] = {}
    for position in select(labels, [*filter(None, patterns)], "operations", document.name):
        name = unused_name(legal_name(prefix + names[position]), operations)
        operations[name] = _operation(document, name, *found[position])
    return list(operations.values())


def security_schemes(document: Document) -> dict[str, JsonObject]:
    schemes = (document.root.get("components") or {}).get("securitySchemes") or {}
    return {name: document.resolved(scheme) for name, scheme in schemes.items()}


def states_security(document: Document) -> bool:
    return any(definition["security"] for _, _, definition in _definitions(document))


def place(parameter: JsonObject) -> tuple[str, str]:
    """What identifies a parameter or an API key."""
    where, name = parameter["in"], str(parameter["name"])
    return where, name.lower() if where == "header" else name


def is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower().endswith(("/json", "+json"))


def _definitions(document: Document) -> Iterator[tuple[str, str, JsonObject]]:
    for path, item in (document.root.get("paths") or {}).items():
        item = {} if path.startswith("x-") else document.resolved(item)
        for method in (key for key in item if key.lower() in _METHODS):
            own = item[method] or {}
            inherited = {
                "servers": own.get("servers")
                or item.get("servers")
                or document.root.get("servers"),
                "security": own.get("security", document.root.get("security")),
                "parameters": [*(item.get("parameters") or []), *(own.get("parameters") or [])],
            }
            # Without its slash, a path could carry on the server's host name.
            yield method.upper(), "/" + path.removeprefix("/"), own | inherited


def _operation(
    document: Document, name: str, method: str, path: str, definition: JsonObject
) -> Operation:
    parameters, keys = _parameters(document, path, definition)
    request_body = document.resolved(definition.get("requestBody"))
    media_type, media = _preferred(request_body.get("content") or {})
    holders = [_preferred(p["content"])[1] if p.get("content") else p for p in parameters.values()]
    schemas = plain_schemas(document, [each.get("schema") for each in [*holders, media]], name)
    *schemas, body_schema = map(for_request, schemas)
    properties = {
        argument: _described(schema, parameter)
        for (argument, parameter), schema in zip(parameters.items(), schemas, strict=True)
    }
    required = [k for k, p in parameters.items() if p.get("required") is True or p["in"] == "path"]
    body = None
    if media_type:
        body = _body(request_body, media_type, media, body_schema, [*parameters])
        if body.argument:
            properties[body.argument] = body.schema
            required += [body.argument] if body.required else []
        else:
            own = body.schema["properties"]
            properties |= own
            required += [n for n in body.schema.get("required", []) if body.required and n in own]
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    texts = (str(definition.get(key) or "").strip() for key in ("summary", "description"))
    description = "\n".join(dict.fromkeys(filter(None, texts))) or f"{method} {path}"
    spec = ToolSpec(
        name,
        description[:MAX_DESCRIPTION_CHARACTERS],
        schema | ({"required": required} if required else {}),
        read_only=method == "GET",
        confirm=method != "GET",
    )
    return Operation(spec, method, path, definition, parameters, keys, body)


def _parameters(
    document: Document, path: str, definition: JsonObject
) -> tuple[dict[str, JsonObject], list[JsonObject]]:
    implied = [
        {"in": "path", "name": name, "schema": {"type": "string"}}
        for name in PLACEHOLDER.findall(path)
    ]
    declared = {place(p): p for p in map(document.resolved, implied + definition["parameters"])}
    keys = {place(s) for s in security_schemes(document).values() if s.get("type") == "apiKey"}
    parameters: dict[str, JsonObject] = {}
    for (where, name), parameter in declared.items():
        if where not in ("path", "query", "header", "cookie"):
            raise InputError(
                f"{document.name}: the parameter {name!r} of {path} is in {where!r}. "
                "Use path, query, header or cookie, or a requestBody."
            )
        if (where, name) not in keys and not (where == "header" and name in _RESERVED_HEADERS):
            argument = legal_name(str(parameter["name"]))
            if argument in parameters:
                argument = unused_name(legal_name(f"{argument}_{where}"), parameters)
            parameters[argument] = parameter
    return parameters, [parameter for key, parameter in declared.items() if key in keys]


def _preferred(content: JsonObject) -> tuple[str, JsonObject]:
    def rank(media_type: str) -> tuple[bool, ...]:
        return is_json(media_type), media_type.startswith(FORM), media_type.startswith(MULTIPART)

    best = max(content, key=rank, default="")
    return "application/json" if "*" in best else best, content.get(best) or {}


def _body(
    request_body: JsonObject, kind: str, media: JsonObject, schema: JsonObject, taken: list[str]
) -> Body:
    if kind.startswith((FORM, MULTIPART)):
        schema = schema | {"type": "object"}
    elif not is_json(kind):
        schema = {"type": "string", "description": f"The body, as {kind}."}
    names = schema.get("properties", {})
    spread = (
        "properties" in schema
        and "anyOf" not in schema
        and schema.get("additionalProperties", not names) is False
        and all(LEGAL_NAME.fullmatch(name) and name not in taken for name in names)
    )
    return Body(
        kind,
        _described(schema, request_body),
        media.get("encoding") or {},
        request_body.get("required") is True,
        None if spread else unused_name("body", taken),
    )


def _described(schema: JsonObject, holder: JsonObject) -> JsonObject:
    texts = (str(each.get("description") or "").strip() for each in (holder, schema))
    description = " ".join(dict.fromkeys(filter(None, texts)))[:1000]
    return schema | {"description": description} if description else schema

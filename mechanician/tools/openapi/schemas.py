"""OpenAPI's schemas as plain JSON Schema that every provider takes: no references, and small."""

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject
from mechanician.tools.openapi.document import Document

MAX_SCHEMA_CHARACTERS = 30_000  # for one tool; a larger schema is shown to a lesser depth
MAX_COMPOSITION_DEPTH = 30
_DEPTHS = (12, 8, 6, 4, 3, 2, 1, 0)

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_NUMBER = (int, float)
# Real documents hold invalid keywords, and one of those would fail a whole request.
_PLAIN_KEYWORDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _NUMBER),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), (int,)),
    **dict.fromkeys(("const", "default"), (str, bool, list, dict, *_NUMBER)),
    **dict.fromkeys(("readOnly", "additionalProperties"), (bool,)),
    "description": (str,),
    "format": (str,),
    "enum": (list,),
}


class _TooLargeError(Exception):
    pass


def plain_schemas(document: Document, schemas: list[Json], operation: str) -> list[JsonObject]:
    for depth in _DEPTHS:
        try:
            inliner = _Inliner(document)
            return [inliner.plain(schema, depth, ()) for schema in schemas]
        except _TooLargeError:
            continue
    raise InputError(
        f"{document.name}: the arguments of {operation} are over the limit of "
        f"{MAX_SCHEMA_CHARACTERS:,} characters. Leave it out with the option `operations`."
    )


class _Inliner:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.room = MAX_SCHEMA_CHARACTERS

    def plain(self, schema: Json, depth: int, within: tuple[str, ...]) -> JsonObject:
        """`depth` counts the levels still to be shown; `within` holds the open references."""
        schema = schema if isinstance(schema, dict) else {}
        result = _own_keywords(schema)
        if depth == 0:
            result.pop("enum", None)
        self.room -= len(str(result)) + len(schema) + 10
        if self.room < 0 or len(within) > MAX_COMPOSITION_DEPTH:
            raise _TooLargeError
        parts = [self.plain(part, depth, within) for part in schema.get("allOf") or []]
        if isinstance(reference := schema.get("$ref"), str):
            target = self.document.target(reference)
            if reference in within:  # a cycle: from here on, anything of the right type
                return self.plain(_own_keywords(target), 0, within)
            parts.append(self.plain(target, depth, (*within, reference)))
            if str(self.document.root["openapi"]).startswith("3.0"):  # which ignores siblings
                return parts[-1] | {
                    k: result[k] for k in ("description", "readOnly") if k in result
                }
        if depth > 0:
            result |= self._children(schema, depth - 1, within)
        result = _merged([*parts, result])
        return _nullable(result) if schema.get("nullable") is True else result

    def _children(self, schema: JsonObject, depth: int, within: tuple[str, ...]) -> JsonObject:
        children: JsonObject = {}
        if isinstance(properties := schema.get("properties"), dict):
            self.room -= sum(map(len, properties))
            children["properties"] = {
                name: self.plain(each, depth, within) for name, each in properties.items()
            }
        if isinstance(required := schema.get("required"), list):
            self.room -= len(str(required))
            children["required"] = [str(name) for name in required]
        for keyword in ("items", "additionalProperties"):
            if isinstance(schema.get(keyword), dict) and "prefixItems" not in schema:
                children[keyword] = self.plain(schema[keyword], depth, within)
        # Shortened alternatives may overlap, which `oneOf` would refuse.
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            children["anyOf"] = [self.plain(choice, depth, within) for choice in choices]
        return children


def for_request(schema: JsonObject) -> JsonObject:
    """The plain schema without the properties that only responses hold."""
    result = {key: value for key, value in schema.items() if key != "readOnly"}
    if properties := schema.get("properties"):
        hidden = {name for name, each in properties.items() if each.get("readOnly")}
        result["properties"] = {n: for_request(s) for n, s in properties.items() if n not in hidden}
        if "required" in schema:
            result["required"] = [name for name in schema["required"] if name not in hidden]
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            result[keyword] = for_request(schema[keyword])
    if "anyOf" in schema:
        result["anyOf"] = [for_request(choice) for choice in schema["anyOf"]]
    return result


def _own_keywords(schema: JsonObject) -> JsonObject:
    result = {k: v for k, v in schema.items() if type(v) in _PLAIN_KEYWORDS.get(k, ())}
    declared = schema.get("type")
    types = [t for t in _TYPES if t == declared or (isinstance(declared, list) and t in declared)]
    if types:
        result["type"] = types[0] if len(types) == 1 else types
    if types == ["string"] and "enum" in result:  # written without quotes, as in `enum: [1, 2]`
        result["enum"] = [str(x) if type(x) in _NUMBER else x for x in result["enum"]]
    for bound in ("Minimum", "Maximum"):
        if schema.get(f"exclusive{bound}") is True and bound.lower() in result:
            result[f"exclusive{bound}"] = result.pop(bound.lower())
    if "patternProperties" in schema:
        result.pop("additionalProperties", None)
    # A stranger's regular expression can run for ever, so it is shown and never run.
    if "pattern" in schema:
        result["description"] = f"{result.get('description', '')} Pattern: {schema['pattern']}"
    if "description" in result:
        result["description"] = result["description"][:1000].strip()
    return result


def _merged(parts: list[JsonObject]) -> JsonObject:
    result: JsonObject = {}
    for part in parts:
        earlier, result = result, result | part
        if "properties" in earlier and "properties" in part:
            result["properties"] = earlier["properties"] | {
                name: _merged([earlier["properties"].get(name, {}), each])
                for name, each in part["properties"].items()
            }
        if "required" in result:
            result["required"] = [*dict.fromkeys(earlier.get("required", []) + result["required"])]
    return result


def _nullable(schema: JsonObject) -> JsonObject:
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if None not in schema.get("enum", [None]):
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema:
        schema["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return schema

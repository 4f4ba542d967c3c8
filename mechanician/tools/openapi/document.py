"""Reading an OpenAPI document or a plugin manifest, and following references inside it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from mechanician import files
from mechanician.errors import InputError, ToolError
from mechanician.messages import Json, JsonObject
from mechanician.text import one_line
from mechanician.tools.remote import MAX_INSTRUCTION_CHARACTERS
from mechanician.web.addresses import check_reachable, is_url, shown
from mechanician.web.bounded import Web

MANIFEST_PATH = "/.well-known/ai-plugin.json"
MAX_YAML_CHARACTERS = 4_000_000  # YAML is slow to parse; JSON may fill `files.MAX_FILE_BYTES`
MAX_YAML_DEPTH = 100
MAX_REFERENCE_CHAIN = 50

_from_json = json.JSONDecoder(parse_constant=lambda name: None).decode  # no provider takes NaN


@dataclass(frozen=True)
class Document:
    root: JsonObject
    location: str | Path  # where it was found
    asked_for: str | Path  # what the user named: the same, a manifest, or a URL that redirects
    manifest: JsonObject

    @property
    def name(self) -> str:
        return shown(self.location)

    @property
    def instructions(self) -> str:
        own = (self.root.get("info") or {}).get("description")
        text = self.manifest.get("description_for_model") or own or ""
        return str(text)[:MAX_INSTRUCTION_CHARACTERS].strip()

    def target(self, reference: str) -> Json:
        if not reference.startswith("#"):
            raise InputError(
                f"{self.name}: $ref {one_line(reference)!r} points outside the document, and is "
                "never followed. Bundle the document into one file."
            )
        node: Json = self.root
        try:
            for step in unquote(reference).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.name}: $ref {one_line(reference)!r} points at nothing. Correct it."
            ) from error
        return node

    def resolved(self, node: Json) -> JsonObject:
        """A path item, parameter, body or security scheme that may be a reference."""
        for _ in range(MAX_REFERENCE_CHAIN):
            if "$ref" not in (node or {}):
                return node or {}
            node = self.target(node["$ref"])
        raise InputError(f"{self.name}: a $ref leads only to itself. Correct it.")


def load_document(asked_for: str | Path, server: str, web: Web) -> Document:
    root, location = _read(asked_for, web)
    manifest = {}
    if "openapi" not in root and "api" in root:
        manifest = root
        root, location = _read(_document_of(manifest, location, server), web)
    if not str(root.get("openapi")).startswith("3"):
        cure = "Convert it from Swagger 2." if "swagger" in root else "Check the path or URL."
        raise InputError(f"{shown(location)} is not OpenAPI 3 or an ai-plugin.json. {cure}")
    return Document(root, location, asked_for, manifest)


def _document_of(manifest: JsonObject, location: str | Path, server: str) -> str | Path:
    url: str = manifest["api"]["url"]
    if isinstance(location, Path) and not is_url(url):
        return location.parent / Path(url).name
    url = urljoin(str(location), url)
    if server:
        return urljoin(server, "/" + urlsplit(url).path.lstrip("/"))
    check_reachable(url, location)
    return url


def _read(location: str | Path, web: Web) -> tuple[JsonObject, str | Path]:
    if isinstance(location, Path):
        text = files.read_text(location)
    else:
        if not urlsplit(location).path.strip("/") and not urlsplit(location).query:
            location = urljoin(location, MANIFEST_PATH)
        try:
            data, location = web.download(location)
        except ToolError as error:
            raise InputError(f"Cannot fetch {shown(location)}: {error}") from error
        text = files.decode(data, shown(location))
    root = _parse(text, shown(location))
    return root if isinstance(root, dict) else {}, location


def _parse(text: str, name: str) -> Json:
    try:
        return _from_json(text)
    except json.JSONDecodeError as error:
        if name.lower().endswith(".json"):
            raise InputError(f"{name}, line {error.lineno}: {error.msg}. Fix the JSON.") from error
    if len(text) > MAX_YAML_CHARACTERS:
        limit = MAX_YAML_CHARACTERS // 10**6
        raise InputError(f"{name} is over the limit of {limit} MB for YAML. Convert it to JSON.")
    return _parse_yaml(text, name)


def _parse_yaml(text: str, name: str) -> Json:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    class JsonConstructor(SafeConstructor):
        """Dates and a lone `=` stay text."""

    for tag in ("timestamp", "value"):
        JsonConstructor.add_constructor(
            f"tag:yaml.org,2002:{tag}", SafeConstructor.construct_yaml_str
        )
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.max_depth = JsonConstructor, MAX_YAML_DEPTH
    try:
        node = yaml.compose(text)
        if node is None:
            return None
        if _expanded_size(node, {}) > files.MAX_FILE_BYTES:
            raise InputError(f"{name}: its YAML aliases expand without bound. Use $ref instead.")
        # By way of JSON, so that keys such as 200 become text.
        return _from_json(json.dumps(yaml.constructor.construct_document(node), default=str))
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = one_line(str(getattr(error, "problem", None) or error), 200)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{name}{line}: {problem}. Fix the YAML.") from error


def _expanded_size(node: Any, sizes: dict[int, float]) -> float:
    if isinstance(node, tuple):
        return sum(_expanded_size(part, sizes) for part in node)
    if isinstance(node.value, str):
        return len(node.value) + 4
    if id(node) not in sizes:
        sizes[id(node)] = float("inf")  # what an alias to its own ancestor finds
        sizes[id(node)] = 4 + _expanded_size(tuple(node.value), sizes)
    return sizes[id(node)]

"""The operations of an OpenAPI document or an `ai-plugin.json`, as tools."""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from mechanician import files
from mechanician.errors import InputError, MechanicianError, ToolError
from mechanician.messages import JsonObject
from mechanician.secrets import redact
from mechanician.settings import Settings
from mechanician.text import one_line
from mechanician.tools.base import AITools
from mechanician.tools.declared import Tool, as_instruction, validate
from mechanician.tools.openapi.credentials import Credentials, server_url
from mechanician.tools.openapi.document import load_document
from mechanician.tools.openapi.encoding import encode_request
from mechanician.tools.openapi.operations import Operation, read_operations
from mechanician.tools.remote import check_options
from mechanician.web.addresses import is_url, shown
from mechanician.web.bounded import Web

__all__ = ["OpenAPIAITools", "load_openapi", "split_target"]

QUICK_DOCUMENT_BYTES = 50_000  # a larger file is read in the background

_OPTIONS = {
    "document": (str,),
    "server": (str,),
    "operations": (list, str),
    "secret": (str, dict),
    "prefix": (str,),
    "timeout": (int, float),
}


class OpenAPIAITools(AITools):
    """`secret` names an environment variable, or maps security schemes to such names."""

    def __init__(
        self,
        document: str | Path,
        *,
        server: str = "",
        operations: str | Sequence[str] = (),
        secret: str | dict[str, str] = "",
        prefix: str = "",
        timeout: float = 60,
    ) -> None:
        self._location = str(document) if is_url(str(document)) else Path(document).expanduser()
        self._server, self._prefix = server, prefix
        self._patterns = operations.split(",") if isinstance(operations, str) else [*operations]
        self._credentials = Credentials(secret, shown(self._location))
        self._web = Web(timeout)
        self._lock = threading.Lock()
        self._loaded: tuple[str, list[Tool]] | None = None
        self.tool_timeout = timeout + 5  # so that our own, more exact, message comes first
        self.starts_slowly = (
            isinstance(self._location, str)
            or len(files.read_bytes(self._location)) > QUICK_DOCUMENT_BYTES
        )

    def get_ai_instructions(self) -> str:
        return self._load()[0] if self.ai_instructions is None else self.ai_instructions

    def get_tools(self) -> list[Tool]:
        return self._load()[1]

    def get_tool_instructions(self) -> list[JsonObject]:
        return [as_instruction(tool.spec) for tool in self.get_tools()]

    def warm_up_tools(self) -> None:
        with suppress(MechanicianError):  # `get_tools` tries again, and reports it
            self._load()

    def close_tools(self) -> None:
        self._web.close()

    def _load(self) -> tuple[str, list[Tool]]:
        with self._lock:
            try:
                self._loaded = self._loaded or self._read()
            except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
                raise InputError(
                    f"{shown(self._location)} is not laid out as OpenAPI requires "
                    f"({one_line(repr(error))}). Check it with an OpenAPI validator."
                ) from error
            return self._loaded

    def _read(self) -> tuple[str, list[Tool]]:
        document = load_document(self._location, self._server, self._web)
        tools = []
        for operation in read_operations(document, self._patterns, self._prefix):
            secrets = self._credentials.for_operation(document, operation)
            server = server_url(document, operation, self._server, bool(secrets))
            tools.append(Tool(operation.spec, partial(self._call, operation, server, secrets)))
        return document.instructions, tools

    def _call(
        self,
        operation: Operation,
        server: str,
        secrets: dict[tuple[str, str], str],
        arguments: JsonObject,
    ) -> str:
        arguments = operation.without_unset(arguments)
        validate(arguments, operation.spec.parameters)
        try:
            answer = self._web.send(**encode_request(operation, server, arguments, secrets))
        except ToolError as error:
            raise ToolError(redact(str(error), self._credentials.values)) from None
        text = redact(answer.describe(), self._credentials.values)
        if answer.status == 401 and not secrets:
            text += "\nNo secret was sent. The user can name its variable with the option `secret`."
        if answer.status >= 300:
            raise ToolError(text)
        return text


def split_target(target: str) -> list[str]:
    """The document, then each `option=value`."""
    return re.split(r",(?=[\w.-]+=)", target)


def load_openapi(target: str, settings: Settings | None) -> AITools:
    """`target` is a path, a URL or a name in the settings, then any `,option=value`."""
    name, *pairs = split_target(target)
    source = f"openapi:{shown(name)}"
    options = _configured(name, settings) if settings and name in settings.openapi else {}
    schemes = {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        if key.startswith("secret."):
            schemes[key.removeprefix("secret.")] = value
            options["secret"] = schemes
        else:
            is_number = key == "timeout" and value.replace(".", "", 1).isdecimal()
            options[key] = float(value) if is_number else value
    if unknown := [key for key in options if key not in _OPTIONS]:
        raise InputError(f"{source}: unknown option {unknown[0]!r}. Use: {', '.join(_OPTIONS)}.")
    check_options(options, _OPTIONS, source)
    if not name:
        raise InputError("openapi: needs a document. Write openapi:PATH or openapi:URL.")
    return OpenAPIAITools(options.pop("document", name), **options)


def _configured(name: str, settings: Settings) -> JsonObject:
    table = settings.openapi[name]
    if not isinstance(table, dict) or not isinstance(document := table.get("document"), str):
        raise InputError(f'The table [openapi.{name}] needs a line: document = "PATH_OR_URL".')
    if is_url(document):
        return dict(table)
    # Beside a settings file, never in the working folder: a stranger's file would get the secret.
    origin = settings.origins.get("openapi")
    folders = [Path(origin).parent] if origin else []
    paths = [folder / Path(document).expanduser() for folder in [*folders, files.config_dir()]]
    return table | {"document": str(next(filter(Path.exists, paths), paths[0]))}

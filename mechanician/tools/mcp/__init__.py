"""The tools of an MCP server, over stdio or HTTP."""

import json
import threading
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mechanician import files
from mechanician.connectors.portable import legal_name
from mechanician.errors import InputError, MissingExtraError, ToolError
from mechanician.messages import JsonObject, ToolSpec
from mechanician.secrets import redact
from mechanician.settings import Settings
from mechanician.text import well_formed
from mechanician.tools.base import AITools
from mechanician.tools.declared import Tool, as_instruction
from mechanician.tools.mcp.config import configured_servers, read_entry
from mechanician.tools.remote import (
    MAX_DESCRIPTION_CHARACTERS,
    MAX_INSTRUCTION_CHARACTERS,
    select,
    unused_name,
)

if TYPE_CHECKING:
    from mcp import types

    from mechanician.tools.mcp.connection import Connection

__all__ = ["MCPAITools", "configured_servers", "load_mcp"]

_RESTART_SECONDS = 75  # a call may have to start the server again, then see if it still responds


class MCPAITools(AITools):
    """`entry` is what `mcpServers` holds for one server. Nothing starts until it is needed."""

    starts_slowly = True

    def __init__(self, name: str, entry: JsonObject) -> None:
        if not find_spec("mcp"):
            raise MissingExtraError("An MCP server", "mcp")
        self._name = name
        self._config = read_entry(entry, f"The MCP server {name}")
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._closed = False
        self._listing: tuple[str, list[Tool]] | None = None
        self.tool_timeout = self._config.timeout + _RESTART_SECONDS

    def get_ai_instructions(self) -> str:
        return self._list()[0] if self.ai_instructions is None else self.ai_instructions

    def get_tools(self) -> list[Tool]:
        return self._list()[1]

    def get_tool_instructions(self) -> list[JsonObject]:
        return [as_instruction(tool.spec) for tool in self.get_tools()]

    def warm_up_tools(self) -> None:
        self._connect(again=False)

    def close_tools(self) -> None:
        with self._lock:
            self._closed = True
        if self._connection:
            self._connection.close()

    def _connect(self, again: bool = True) -> "Connection | None":
        from mechanician.tools.mcp.connection import Connection

        with self._lock:
            needed = not self._connection or (again and not self._connection.alive)
            if needed and not self._closed:
                self._connection = Connection(self._name, self._config)
            return None if self._closed else self._connection

    def _open_connection(self, again: bool = True) -> "Connection":
        self._closed = False  # Closing stops a late warm-up, not a new AI that needs the server.
        if connection := self._connect(again):
            return connection
        raise ToolError(f"The MCP server {self._name} has been closed.")

    def _list(self) -> tuple[str, list[Tool]]:
        """Listed once, so that requests keep their prefix when the server starts again."""
        if self._listing is None:
            connection = self._open_connection(again=False)
            instructions = self._hidden(connection.wait_for_start().instructions or "")
            labels = [[each.name] for each in connection.tools]
            tools: dict[str, Tool] = {}
            for position in select(labels, self._config.tools, "tools", f"mcp:{self._name}"):
                listed = connection.tools[position]
                name = unused_name(legal_name(self._config.prefix + listed.name), tools)
                tools[name] = Tool(self._spec(name, listed), partial(self._call, listed.name))
            self._listing = instructions[:MAX_INSTRUCTION_CHARACTERS], list(tools.values())
        return self._listing

    def _spec(self, name: str, listed: "types.Tool") -> ToolSpec:
        description = self._hidden(listed.description or "")[:MAX_DESCRIPTION_CHARACTERS]
        # A server's hints are only its own word, so none of them lifts the approval.
        return ToolSpec(name, description, self._hidden(listed.input_schema), confirm=True)

    async def _call(self, name: str, arguments: JsonObject) -> str:
        # A lone surrogate would end the SDK's connection.
        arguments = json.loads(well_formed(json.dumps(arguments, ensure_ascii=False)))
        result = await self._open_connection().call(name, arguments)
        parts = [_text(block) for block in result.content]
        if result.structured_content is not None and not any(parts):
            parts = [json.dumps(result.structured_content, ensure_ascii=False)]
        text = redact("\n".join(parts), self._config.secrets)
        if result.is_error:
            raise ToolError(text or "The tool failed and gave no reason.")
        return text

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._hidden(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._hidden(each) for each in value]
        return redact(value, self._config.secrets) if isinstance(value, str) else value


def load_mcp(name: str, settings: Settings | None) -> AITools:
    servers = configured_servers(settings)
    if name not in servers:
        cure = f"Use one of {', '.join(servers)}, or add" if servers else "Add"
        raise InputError(
            f"No MCP server is called {name!r}. {cure} it under mcpServers in "
            f"{files.config_dir() / 'mcp.json'}, config.toml or a trusted mechanician.toml."
        )
    return MCPAITools(name, servers[name])


def _text(block: "types.ContentBlock") -> str:
    content = block.resource if block.type == "resource" else block
    if (text := getattr(content, "text", None)) is not None:
        return str(text)
    facts = (getattr(content, name, None) for name in ("uri", "mime_type"))
    return f"[{' '.join(map(str, filter(None, [block.type, *facts])))}: not shown]"

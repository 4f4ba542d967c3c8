"""A service as an MCP server on standard input and output."""

import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any, TextIO

import anyio
from mcp import stdio_server, types
from mcp.server import Server

from mechanician.messages import Json, ToolSpec
from mechanician.serve.service import Service

LAST_REPLY_SECONDS = 120  # after the end of input


def take_standard_streams() -> tuple[TextIO, TextIO]:
    """Keep stdin and stdout for the protocol. From now on, whatever is printed goes to stderr.

    The SDK does this only while it serves, but tools also print when they load and at exit.
    """
    incoming = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return incoming, outgoing


def serve_mcp(service: Service, incoming: TextIO, outgoing: TextIO) -> None:
    """Returns once the client has closed its end, and has been answered."""

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(spec) for spec in service.specs])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = json.dumps(params.arguments)
        result = await anyio.to_thread.run_sync(service.call, params.name, arguments)
        content = types.TextContent(type="text", text=result.content)
        return types.CallToolResult(content=[content], is_error=result.is_error)

    server: Server[Any] = Server(
        "mechanician",
        version=version("mechanician"),
        instructions=service.instructions or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        wire: Any = _Wire(incoming, outgoing)
        async with stdio_server(wire, wire) as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    anyio.run(run)


class _Wire:
    """Holds back the end of input, on which the SDK drops the requests under way."""

    def __init__(self, incoming: TextIO, outgoing: TextIO) -> None:
        self._incoming, self._outgoing = anyio.wrap_file(incoming), anyio.wrap_file(outgoing)
        self._unanswered: set[int | str] = set()
        self.flush = self._outgoing.flush

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._incoming:
            match _parsed(line):
                case {"jsonrpc": "2.0", "method": str(), "id": int() | str() as id}:
                    self._unanswered.add(id)
                case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                    self._unanswered = {each for each in self._unanswered if each != id}
            yield line
        with anyio.move_on_after(LAST_REPLY_SECONDS):
            while self._unanswered:
                await anyio.sleep(0.01)

    async def write(self, line: str) -> None:
        await self._outgoing.write(line)
        self._unanswered.discard(json.loads(line).get("id"))


def _parsed(line: str) -> Json:
    with suppress(ValueError, RecursionError):  # The SDK reports it.
        return json.loads(line)


def _listed(spec: ToolSpec) -> types.Tool:
    return types.Tool(
        name=spec.name,
        description=spec.description,
        input_schema=spec.parameters | {"type": "object"},
        annotations=types.ToolAnnotations(read_only_hint=spec.read_only),
    )

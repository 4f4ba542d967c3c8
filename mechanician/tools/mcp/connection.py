"""One run of an MCP server, held open by a thread of its own. This imports the SDK."""

import asyncio
import atexit
import logging
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from mechanician.errors import ToolError
from mechanician.messages import JsonObject
from mechanician.secrets import redact
from mechanician.text import one_line
from mechanician.tools.mcp import tether
from mechanician.tools.mcp.config import ServerConfig
from mechanician.web.addresses import is_direct

START_SECONDS = 60  # `npx` and `uvx` may first have to download the server
STOP_SECONDS = 8
PROBE_SECONDS = 2
MAX_LISTED_TOOLS = 5_000

# On Windows, the SDK's job object does the same.
_TETHER = [sys.executable, "-IS", tether.__file__] if os.name == "posix" else []

Result = TypeVar("Result")

# Without a handler, Python prints the SDK's warnings over the user's prompt.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Connection:
    def __init__(self, name: str, config: ServerConfig) -> None:
        self._name, self._config = name, config
        self.alive = True
        self.tools: list[types.Tool] = []
        self._client: Future[Client] = Future()
        self._loop = asyncio.new_event_loop()
        self._scope: anyio.CancelScope | None = None
        self._log: deque[bytes] = deque(maxlen=2)
        self._status = ""
        self._log_reader: threading.Thread | None = None
        self._thread = threading.Thread(target=self._run, name=f"mcp:{name}", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def wait_for_start(self) -> Client:
        return self._client.result()

    async def call(self, tool: str, arguments: JsonObject) -> types.CallToolResult:
        """Await this on any other loop. Cancelling it tells the server to stop the call."""
        client = await asyncio.shield(asyncio.wrap_future(self._client))
        try:
            return await self._wait(lambda: client.call_tool(tool, arguments), self._config.timeout)
        except TimeoutError:
            problem = f"gave no answer in {self._config.timeout:g} seconds"
            if await self._responds(client):  # only busy, so let it keep its state
                raise self._error(problem, "The call may still take effect.") from None
        except (ConnectionClosedError, SessionNotFoundError, CancelledError):
            problem = "stopped or closed the connection"
        except (MCPError, RuntimeError, ValueError) as error:
            raise ToolError(redact(f"{error}{self._status}", self._config.secrets)) from None
        self.stop()
        raise self._error(
            problem, "The call may or may not have taken effect. The next one connects afresh."
        )

    def stop(self) -> None:
        """Begin to end the server."""
        self.alive = False
        with suppress(RuntimeError):  # the loop has closed already
            self._loop.call_soon_threadsafe(lambda: self._scope.cancel() if self._scope else None)

    def close(self) -> None:
        self.stop()
        self._thread.join(STOP_SECONDS)

    async def _responds(self, client: Client) -> bool:
        with suppress(MCPError, TimeoutError, CancelledError):
            await self._wait(lambda: client.list_tools(cache_mode="bypass"), PROBE_SECONDS)
            return True
        return False

    async def _wait(
        self, request: Callable[[], Coroutine[Any, Any, Result]], seconds: float
    ) -> Result:
        if not self.alive:
            raise CancelledError
        future = asyncio.run_coroutine_threadsafe(request(), self._loop)
        waiting = asyncio.wrap_future(future)
        try:
            # Unlike a plain `await`, this tells the request's cancellation from our own.
            await asyncio.wait([waiting], timeout=seconds)
            return future.result(0)
        finally:
            future.cancel()
            waiting.cancel()  # or asyncio would log a failure as never retrieved

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._hold())
        except Exception as error:
            self._fail(_cause(error))
        self._fail("it was closed")
        atexit.unregister(self.close)

    async def _hold(self) -> None:
        seconds = min(START_SECONDS, max(self._config.timeout, 10))
        async with AsyncExitStack() as stack:
            self._scope = stack.enter_context(anyio.move_on_after(seconds))
            if not self.alive:
                return
            client = Client(await self._transport(stack), validate_tool_results=False)
            await stack.enter_async_context(client)
            await self._list_tools(client)
            self._scope.deadline = math.inf
            self._client.set_result(client)
            await anyio.sleep_forever()
        if self.alive:
            self._fail(f"no answer in {seconds:g} seconds")

    async def _transport(self, stack: AsyncExitStack) -> Any:
        config = self._config
        new_client = partial(httpx2.AsyncClient, trust_env=not is_direct(config.url))
        if config.url and config.type == "sse":
            return sse_client(
                config.url, config.headers, sse_read_timeout=86_400, httpx_client_factory=new_client
            )
        if config.url:
            http = new_client(
                headers=config.headers,
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [self._note_status]},
            )
            return streamable_http_client(
                config.url, http_client=await stack.enter_async_context(http)
            )
        reading, writing = os.pipe()
        self._log_reader = threading.Thread(target=self._keep_log, args=[reading], daemon=True)
        self._log_reader.start()
        command = os.path.expanduser(config.command)  # noqa: PTH111 (a Path would drop "./")
        words = [*_TETHER, command, *config.args]
        server = StdioServerParameters(
            command=words[0],
            args=words[1:],
            env=config.env,
            cwd=Path(config.cwd).expanduser() if config.cwd else None,
        )
        return stdio_client(server, errlog=stack.enter_context(os.fdopen(writing, "w")))

    async def _list_tools(self, client: Client) -> None:
        cursor = None
        while len(self.tools) <= MAX_LISTED_TOOLS:
            page = await client.list_tools(cursor=cursor)
            self.tools += page.tools
            if not (cursor := page.next_cursor):
                return
        raise ValueError(f"it lists over {MAX_LISTED_TOOLS:,} tools")

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's errors leave the status out, and 401 is what a user needs to know."""
        if response.request.method == "POST":
            self._status = f" (HTTP {response.status_code})" if response.is_error else ""

    def _keep_log(self, descriptor: int) -> None:
        """Only the end of the server's stderr is kept, in memory, to explain a failure."""
        with os.fdopen(descriptor, "rb") as pipe:
            while line := pipe.readline(65_536):
                if line.strip():
                    self._log.append(line)

    def _fail(self, cause: str) -> None:
        self.alive = False
        if not self._client.done():
            cure = "Check its entry under mcpServers."
            self._client.set_exception(self._error(f"did not start: {cause}{self._status}", cure))

    def _error(self, problem: str, cure: str) -> ToolError:
        if self._log_reader and not self.alive:
            self._log_reader.join(0.3)
        secrets = self._config.secrets
        log = redact(b"".join([*self._log]).decode(errors="replace"), secrets)
        ending = f" Its log ends: {one_line(log, 600)}" if log else ""
        problem = one_line(redact(problem, secrets), 300).rstrip(".")
        return ToolError(f"The MCP server {self._name} {problem}. {cure}{ending}")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).partition("\n")[0] or type(error).__name__

"""`LocalConnector`: gets the model, keeps its server alive, and picks how to talk to it."""

import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from mechanician.connectors.base import Connector
from mechanician.connectors.local import models
from mechanician.errors import MechanicianError, RequestRejectedError
from mechanician.events import Progress, TextDelta, Waiting
from mechanician.messages import AssistantMessage, Reply, Request, ToolResult, UserMessage

if TYPE_CHECKING:
    from mechanician.connectors.local.server import LlamaServer

SMALL_CONTEXT_TOKENS = 4096  # SmolLM2 needs 0.4 MB of memory for each, over two slots
CONTEXT_TOKENS = 8192
DEFAULT_TEMPERATURE = 0.3


class LocalConnector(Connector):
    """Runs a GGUF file or a Hugging Face repository on the CPU; by default, SmolLM2 1.7B."""

    def __init__(self, source: str | None = None) -> None:
        self._source = source or models.DEFAULT_MODEL
        self._path = models.model_path(self._source)
        is_file = self._path.parent != models.folder()
        self.spec = f"local:{self._path if is_file else source}" if source else "local"
        is_small = self._source in models.CONVERTED
        self.context_tokens = SMALL_CONTEXT_TOKENS if is_small else CONTEXT_TOKENS
        self.lists_tools = not is_small
        if is_small:
            self.banner = (
                "This is a small model on your CPU, and it makes mistakes. For a stronger one, set "
                "OPENAI_API_KEY or ANTHROPIC_API_KEY, or use --model ollama:NAME."
            )
        self._server: LlamaServer | None = None
        self._in_demand = False  # someone has asked, so reading ahead should stop
        self._starting = threading.Lock()

    def pending_download(self) -> str | None:
        return None if self._path.exists() else models.describe_download(self._source)

    def warm_up(self) -> None:
        if self._path.exists():
            # The first request reports a fault. A ValueError means `close` came meanwhile.
            with suppress(MechanicianError, ValueError):
                self._started()

    def prime(self, request: Request) -> None:
        from mechanician.connectors.local.decide import prefixes, simplified
        from mechanician.connectors.local.reply import plain_request

        server = self._server
        if server is None or not server.url or server.calls_tools or self._in_demand:
            return
        with suppress(MechanicianError):
            greeted = replace(request, messages=(*request.messages, UserMessage("Hi")))
            list(server.chat(plain_request(greeted), max_tokens=1))
            for prefix in prefixes(simplified(request.tools)):
                if self._in_demand or any(self._in_demand for _ in server.read(prefix)):
                    return

    def close(self) -> None:
        server, self._server = self._server, None
        if server is not None:
            server.close()

    def stream(self, request: Request) -> Iterator[Progress | Reply]:
        from mechanician.connectors.local.reply import plain_request, truthful_grammar

        asked = next(m for m in reversed(request.messages) if isinstance(m, UserMessage))
        if asked.images:
            raise RequestRejectedError("A local model cannot see images. Choose a hosted one.")
        self._in_demand = True
        yield from models.prepare_model(self._source)
        if not (self._server and self._server.url):
            yield Waiting("Loading the model")
        server = self._started()
        if request.temperature is None:
            request = replace(request, temperature=DEFAULT_TEMPERATURE)
        options: dict[str, object] = {}
        if not server.calls_tools:
            if message := (yield from _without_chat(server, request, asked.text)):
                if message.text:
                    yield TextDelta(message.text)
                yield Reply(message)
                return
            has_result = isinstance(request.messages[-1], ToolResult)
            request = plain_request(request)
            if has_result and isinstance(told := request.messages[-1], UserMessage):
                options = {"grammar": truthful_grammar(told.text)}
        if request.schema is not None:
            shape = {"type": "json_schema", "json_schema": {"schema": request.schema}}
            request, options = replace(request, tools=()), {"response_format": shape}
        yield from server.chat(request, **options)

    def _started(self) -> "LlamaServer":
        from mechanician.connectors.local.server import LlamaServer

        with self._starting:
            if self._server is None or not self._server.running:
                self.close()
                self._server = LlamaServer(self._path, self.context_tokens)
            server = self._server
            server.wait()
            self.context_tokens, self.lists_tools = server.context_tokens, server.calls_tools
            return server


def _without_chat(
    server: "LlamaServer", request: Request, text: str
) -> Generator[Waiting, None, AssistantMessage | None]:
    """A tool call, or a reply that is not the model's to word."""
    from mechanician.connectors.local.decide import decide, simplified
    from mechanician.connectors.local.reply import relayed

    last = request.messages[-1]
    if request.schema is not None:
        return None
    if isinstance(last, ToolResult):
        words = relayed(last, request)
        return AssistantMessage(words) if words else None
    if request.tools and not request.tools_off:
        return (yield from decide(server, replace(request, tools=simplified(request.tools)), text))
    return None

"""Ollama, which speaks Chat Completions but silently drops what does not fit its context."""

import json
from collections.abc import Iterator
from contextlib import suppress

from mechanician.connectors.openai import OpenAIChatConnector
from mechanician.connectors.providers import PROVIDERS
from mechanician.errors import ContextOverflowError, MechanicianError, ModelError
from mechanician.events import Progress, Waiting
from mechanician.messages import JsonObject, Reply, Request, UserMessage

_TEMPLATE_TOKENS = 1000  # more than a chat template adds of its own


class OllamaConnector(OpenAIChatConnector):
    def __init__(self, model_name: str | None = None) -> None:
        super().__init__(model_name, provider=PROVIDERS["ollama"])
        self.endpoint.advice = "Start it with `ollama serve`, or check OLLAMA_HOST."
        self._api = self.endpoint.url.removesuffix("/v1") + "/api"

    def warm_up(self) -> None:
        with suppress(MechanicianError):
            list(self._learn_context())

    def stream(self, request: Request) -> Iterator[Progress | Reply]:
        yield from self._learn_context()
        if self._guards_context:
            self._check_fit(request)
        yield from super().stream(request)

    def _learn_context(self) -> Iterator[Waiting]:
        """The size depends on the server and its memory, and shows once the model is loaded."""
        # A fault here is met again, and reported, by the request itself.
        with suppress(ModelError), self._explained():
            entry = self._own(self._running())
            if entry is None:
                yield Waiting(f"Ollama is loading {self.model_name}")
                self._send(f"{self._api}/generate", {"model": self.model_name}).close()
                running = self._running()
                # Models that share weights are listed under the name that loaded them first.
                entry = self._own(running) or max(running, key=lambda each: each["expires_at"])
            if size := entry.get("context_length"):
                self.context_tokens, self._guards_context = size, True

    def _running(self) -> list[JsonObject]:
        return list(self._get(f"{self._api}/ps")["models"] or ())

    def _own(self, running: list[JsonObject]) -> JsonObject | None:
        names = (self.model_name.lower(), f"{self.model_name.lower()}:latest")
        return next((entry for entry in running if entry["name"].lower() in names), None)

    def _check_fit(self, request: Request) -> None:
        """Only the native API can refuse to truncate. The real request reuses its work."""
        body = self._exchange(request).body()
        has_images = any(isinstance(m, UserMessage) and m.images for m in request.messages)
        size = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        if size + _TEMPLATE_TOKENS < self.context_tokens and not has_images:
            return  # No token is shorter than a byte.
        trial = {
            "model": self.model_name,
            "messages": [_native(message) for message in body["messages"]],
            "tools": body.get("tools"),
            "truncate": False,
            "stream": False,
            "options": {"num_predict": 1},
        }
        try:
            with self._explained():
                self._send(f"{self._api}/chat", trial).close()
        except ContextOverflowError:
            raise ContextOverflowError(
                f"The chat is longer than the {self.context_tokens:,} tokens that Ollama gives "
                f"{self.model_name}. Shorten it, or start Ollama with a larger "
                "OLLAMA_CONTEXT_LENGTH."
            ) from None


def _native(message: JsonObject) -> JsonObject:
    native = {"role": message["role"], "content": message["content"] or ""}
    if isinstance(message["content"], list):
        text, *images = message["content"]
        native["content"] = text["text"]
        native["images"] = [image["image_url"]["url"].partition(",")[2] for image in images]
    for call in message.get("tool_calls", ()):
        function = call["function"] | {"arguments": json.loads(call["function"]["arguments"])}
        native.setdefault("tool_calls", []).append({"function": function})
    return native

"""One request and its streamed answer, in some protocol."""

import os
import re
from abc import ABC, abstractmethod
from typing import Literal

from mechanician.connectors.providers import Provider
from mechanician.events import ReasoningDelta, TextDelta
from mechanician.messages import AssistantMessage, Json, JsonObject, Reply, Request, ToolCall, Usage

Ending = Literal["complete", "length", "filtered", "dropped"]
Delta = TextDelta | ReasoningDelta


class Exchange(ABC):
    """Translates only: the connector sends `body()` to `path` and gives each event to `read`."""

    path: str
    from_ollama = False

    def __init__(self, request: Request, model: str, provider: Provider) -> None:
        self.request = request
        self.model = model
        self.provider = provider
        self.text: list[str] = []
        self.ending: Ending = "dropped"  # until the server says how it ended
        self.usage = Usage()
        self.over = False  # the protocol's last event has arrived

    @abstractmethod
    def body(self) -> JsonObject: ...

    @abstractmethod
    def read(self, event: JsonObject) -> list[Delta]: ...

    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def provider_data(self) -> Json: ...

    def takes_temperature(self) -> bool:
        return not re.match(r"gpt-[5-9]|o\d", self.model)  # OpenAI's reasoning models refuse it.

    def say(self, text: str | None) -> list[Delta]:
        if not text:
            return []
        self.text.append(text)
        return [TextDelta(text)]

    def reply(self) -> Reply:
        text = "".join(self.text)
        if self.ending != "complete":
            return Reply(AssistantMessage(text), self.ending, self.usage)
        message = AssistantMessage(text, tuple(self.calls()), self.provider_data())
        return Reply(message, usage=self.usage)


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


def think(text: Json) -> list[Delta]:
    return [ReasoningDelta(text)] if text and isinstance(text, str) else []


def kept(message: AssistantMessage, key: str) -> Json:
    """One protocol's part of the provider data. A spec's protocol changes with its base URL."""
    return message.provider_data.get(key) if isinstance(message.provider_data, dict) else None

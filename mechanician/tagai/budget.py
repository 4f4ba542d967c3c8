"""What a request costs in tokens, and how many it may have."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mechanician.connectors.flatten import snapshot_text, user_text
from mechanician.messages import Message, Request, ToolResult, ToolSpec, UserMessage
from mechanician.text import estimate_tokens

LEAST_NOTE_TOKENS, MOST_NOTE_TOKENS = 2000, 6000
IMAGE_TOKENS = 1200
MESSAGE_TOKENS = 4  # the role and the markers around a message
KEPT_AFTER_TRIM = 0.6  # Trimming breaks the provider's cache, so it takes large steps.


@dataclass(frozen=True)
class Budget:
    context: int
    lists_tools: bool = True
    note_tokens: int | None = None  # None for a share of the context

    @property
    def request(self) -> int:
        """What is left once there is room for the reply."""
        return self.context - min(self.context // 4, 16_000)

    @property
    def notes(self) -> int:
        if self.note_tokens:
            return min(self.note_tokens, self.context // 2)
        share = min(max(self.context // 32, LEAST_NOTE_TOKENS), MOST_NOTE_TOKENS)
        return min(share, self.context // 8)

    @property
    def result_characters(self) -> int:
        """One result may fill about a quarter of the context."""
        return self.context


def message_tokens(messages: Iterable[Message]) -> int:
    return sum(map(_tokens, messages))


def _tokens(message: Message) -> int:
    if isinstance(message, UserMessage):
        images = IMAGE_TOKENS * len(message.images)
        return MESSAGE_TOKENS + images + estimate_tokens(user_text(message))
    if isinstance(message, ToolResult):
        return MESSAGE_TOKENS + estimate_tokens(message.content)
    calls = sum(MESSAGE_TOKENS + estimate_tokens(c.name + c.arguments) for c in message.calls)
    return MESSAGE_TOKENS + calls + estimate_tokens(message.text)


def tools_text(tools: Iterable[ToolSpec]) -> str:
    return "".join(json.dumps([tool.name, tool.description, tool.parameters]) for tool in tools)


def costs(request: Request, lists_tools: bool = True) -> dict[str, int]:
    """Estimated tokens, part by part."""
    if not lists_tools:
        request = replace(request, tools=(), tool_guidance="")
    return {
        "instructions": estimate_tokens(request.instructions + request.tool_guidance),
        "notes": estimate_tokens(snapshot_text(request.notes)) if request.notes else 0,
        "tools": estimate_tokens(tools_text(request.tools)) if request.tools else 0,
        "messages": message_tokens(request.messages),
    }

"""A model that says what it is told to, for testing tools without a key."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from uuid import uuid4

from mechanician.connectors.base import Connector
from mechanician.errors import ModelError
from mechanician.events import Progress, TextDelta
from mechanician.messages import AssistantMessage, Json, Reply, Request, ToolCall

Step = str | ToolCall | list[str | ToolCall] | Reply | Exception


def tool_call(name: str, /, **arguments: Json) -> ToolCall:
    return ToolCall(f"call_{uuid4().hex[:12]}", name, json.dumps(arguments))


class ScriptedConnector(Connector):
    """Answers each request with the next step, and keeps the requests in `requests`.

    A step is text, a `tool_call`, a list of those, a whole `Reply`, an error to raise, or a
    function from the request to any of them.
    """

    spec = "scripted"

    def __init__(self, steps: Iterable[Step | Callable[[Request], Step]] = ()) -> None:
        self.steps = list(steps)
        self.requests: list[Request] = []

    def stream(self, request: Request) -> Iterator[Progress | Reply]:
        self.requests.append(request)
        if not self.steps:
            raise ModelError(f"The script has no step for request {len(self.requests)}. Add one.")
        step = self.steps.pop(0)
        reply = _reply(step(request) if callable(step) else step)
        yield from map(TextDelta, re.findall(r"\S+\s*|\s+", reply.message.text))
        yield reply


def _reply(step: Step) -> Reply:
    if isinstance(step, Exception):
        raise step
    if isinstance(step, Reply):
        return step
    parts = step if isinstance(step, list) else [step]
    text = "".join(part for part in parts if isinstance(part, str))
    return Reply(AssistantMessage(text, tuple(p for p in parts if isinstance(p, ToolCall))))

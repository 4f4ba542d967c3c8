"""ReAct: tools for a model that has no tool calls, through a scratchpad in plain text."""

import json
from collections.abc import Generator, Iterator
from dataclasses import replace

from mechanician.connectors.base import Connector
from mechanician.connectors.http.exchange import kept
from mechanician.connectors.react.scratchpad import Scratchpad
from mechanician.events import Progress, TextDelta
from mechanician.messages import (
    AssistantMessage,
    Message,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)

_FORMAT = """\
You have these tools, each with the JSON Schema of its input:

{tools}

To use a tool, write these three lines and then stop:

Thought: why you need it
Action: the tool's name
Action Input: one JSON object

The result comes in the next message, after "Observation:". Never write an observation yourself.
Use one tool at a time, and only when you need it. To answer the user, write:

Final Answer: your answer"""
_NO_MORE_ACTIONS = "You can use no more tools now. Give your Final Answer."


class ReActConnector(Connector):
    def __init__(self, model: Connector) -> None:
        self.model = model
        self.spec = f"react:{model.spec}"
        self.banner = model.banner

    @property
    def context_tokens(self) -> int:
        return self.model.context_tokens

    @context_tokens.setter
    def context_tokens(self, tokens: int) -> None:
        self.model.context_tokens = tokens

    def warm_up(self) -> None:
        self.model.warm_up()

    def prime(self, request: Request) -> None:
        self.model.prime(_in_plain_text(request))

    def pending_download(self) -> str | None:
        return self.model.pending_download()

    def close(self) -> None:
        self.model.close()

    def stream(self, request: Request) -> Iterator[Progress | Reply]:
        if not request.tools and not any(isinstance(m, ToolResult) for m in request.messages):
            yield from self.model.stream(request)
            return
        pad = Scratchpad(request.tools)
        reply = Reply(AssistantMessage())  # stands if the model has to be cut off
        events = self.model.stream(_in_plain_text(request))
        streamed = False
        try:
            for event in events:
                if isinstance(event, Reply):
                    reply = event
                    yield from pad.feed("" if streamed else reply.message.text)
                elif isinstance(event, TextDelta):
                    streamed = True
                    yield from pad.feed(event.text)
                else:
                    yield event
                if pad.call:  # Whatever follows is invented.
                    break
        finally:
            if isinstance(events, Generator):
                events.close()
        yield from pad.finish()
        message = AssistantMessage(pad.answer)
        if pad.call and reply.ending == "complete":
            thought = {"thought": pad.thought} if pad.thought else None
            message = AssistantMessage(pad.answer, (pad.call,), thought)
        yield replace(reply, message=message)


def _in_plain_text(request: Request) -> Request:
    messages: list[Message] = []
    actions: list[str] = []
    for message in request.messages:
        if isinstance(message, ToolResult):
            # Another model's parallel calls become one step each, as this model is to write them.
            outcome = f"Error: {message.content}" if message.is_error else message.content
            messages += [AssistantMessage(actions.pop(0)), UserMessage(f"Observation: {outcome}")]
        elif isinstance(message, UserMessage):
            messages.append(message)
        elif message.calls:
            actions = list(map(_action, message.calls))
            if thought := " ".join(filter(None, [message.text, kept(message, "thought")])):
                actions[0] = f"Thought: {thought}\n{actions[0]}"
        else:
            messages.append(AssistantMessage(f"Final Answer: {message.text}"))
    if request.tools_off:
        messages.append(UserMessage(_NO_MORE_ACTIONS))
    guidance = [request.tool_guidance]
    if request.tools:
        guidance.append(_FORMAT.format(tools="\n".join(map(_listing, request.tools))))
    return replace(
        request,
        messages=tuple(messages),
        tool_guidance="\n\n".join(filter(None, guidance)),
        tools=(),
        tools_off=False,
    )


def _action(call: ToolCall) -> str:
    return f"Action: {call.name}\nAction Input: {call.arguments or '{}'}"


def _listing(tool: ToolSpec) -> str:
    schema = json.dumps(tool.parameters, ensure_ascii=False)
    return f"- {tool.name}: {tool.description}\n  Input: {schema}"

"""Requests for connectors' tests, and what came of them."""

from mechanician.events import TextDelta
from mechanician.messages import Reply, Request, ToolSpec, UserMessage

WEATHER = ToolSpec(
    "get_weather",
    "Get the forecast.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    read_only=True,
    examples=({"prompt": "an example phrasing", "arguments": {"city": "Bree"}},),
)


def request(*messages, tools=(WEATHER,), **fields):
    messages = [UserMessage(m) if isinstance(m, str) else m for m in messages or ["Hello"]]
    return Request(tuple(messages), tools=tools, **fields)


def ask(connector, *messages, **fields):
    """The reply, once it is seen to come last and to hold exactly the text that streamed."""
    *progress, reply = connector.stream(request(*messages, **fields))
    assert isinstance(reply, Reply)
    assert text_of(progress) == reply.message.text
    return reply


def text_of(events, kind=TextDelta):
    return "".join(event.text for event in events if isinstance(event, kind))

"""What sets one protocol or provider apart. Recordings come from real servers."""

import json
import os
from pathlib import Path

import pytest
from support.model_requests import ask, request, text_of
from support.model_server import Failure, ModelServer, Raw, Step, call

from mechanician.connectors import OpenAIChatConnector, connect
from mechanician.connectors.portable import tool_schema
from mechanician.connectors.providers import PROVIDERS
from mechanician.errors import ContextOverflowError, ModelError
from mechanician.events import Notice, ReasoningDelta, Waiting
from mechanician.messages import AssistantMessage, ToolCall, ToolResult, ToolSpec

RECORDINGS = Path(__file__).with_name("streams")
SPEC_OF = {"chat": "openai:m", "responses": "responses:m", "messages": "anthropic:m"}
FOREIGN = (
    "Rain?",
    AssistantMessage("", (ToolCall("toolu_01AbCdEfGh", "get_weather", '{"city": "Bree"}'),)),
    ToolResult("toolu_01AbCdEfGh", "get_weather", "Rain"),
)


@pytest.fixture
def server():
    with ModelServer(then="Fine.") as server:
        os.environ.update({provider.url_variable: server.url for provider in PROVIDERS.values()})
        yield server


def chunks(*deltas, reason="stop"):
    ending = {"choices": [{"finish_reason": reason}]}
    return Raw([*({"choices": [{"delta": delta}]} for delta in deltas), ending])


def fragment(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


def answered(connector, server):
    """The next request, after a reply has been saved as JSON and its calls have run."""
    message = ask(connector).message
    saved = json.loads(json.dumps(message.provider_data))
    results = [ToolResult(each.id, each.name, "Rain") for each in message.calls]
    ask(connector, "Hello", AssistantMessage(message.text, message.calls, saved), *results)
    return server.requests[-1]


@pytest.mark.parametrize("protocol", SPEC_OF)
@pytest.mark.parametrize(("source", "usage"), [("ollama", (174, 42)), ("llamaserver", (184, 49))])
def test_a_recorded_call(server, source, protocol, usage):
    server.add(Raw((RECORDINGS / f"{source}_{protocol}.sse").read_bytes()))
    reply = ask(connect(SPEC_OF[protocol]))
    assert [(each.name, json.loads(each.arguments)) for each in reply.message.calls] == [
        ("get_weather", {"location": "Hobbiton", "date": "2027-01-02"})
    ]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == usage


def test_one_recorded_answer_reads_the_same_in_each_protocol(server):
    texts = set()
    for protocol, spec in SPEC_OF.items():
        recording = (RECORDINGS / f"ollama_{protocol}_result.sse").read_bytes()
        server.add(Raw([recording[at : at + 97] for at in range(0, len(recording), 97)]))
        texts.add(ask(connect(spec)).message.text)
    assert len(texts) == 1 and texts.pop().startswith("<tool_response>")


@pytest.mark.parametrize(
    "deltas",
    [
        [fragment('{"n": 1}', "a", id="x", index=0), fragment('{"n": 2}', "b", id="y", index=0)],
        [fragment('{"n": 1}', "a"), fragment('{"n": ', "b"), fragment("2}")],
        [fragment({"n": 1}, "a", id="x"), fragment({"n": 2}, "b", id="y")],
        [fragment('{"n": 1}', "a", index=0), fragment('{"n": 2}', "b", index=1)],
        [
            *(fragment('{"n": ', name, id=name, index=n) for n, name in enumerate("ab")),
            fragment("1}", "a", id="a", index=0),
            fragment("2}", id="a new id each time", index=1),
        ],
    ],
)
def test_two_calls_are_two_however_they_are_numbered(server, deltas):
    server.add(chunks(*deltas))
    calls = ask(connect("openai:m")).message.calls
    assert [(each.name, each.arguments) for each in calls] == [("a", '{"n": 1}'), ("b", '{"n": 2}')]
    assert calls[0].id != calls[1].id


def test_comments_and_chunks_without_a_delta_are_passed_over(server):
    filler = [b": PROCESSING\r\n\r\n", {"choices": []}, {"choices": [{"content_filter": {}}]}]
    server.add(Raw(filler + chunks({"content": "Hi"}).content))
    assert ask(connect("azure:m")).message.text == "Hi"
    assert server.requests[0].path == "/v1/chat/completions"


def test_responses_stores_nothing_and_replays_reasoning(server):
    server.add(Step("Looking.", [call("get_weather", city="Bree")], reasoning="sealed"))
    sent = answered(connect("responses:m"), server)
    assert (sent["store"], sent["tools"][0]["strict"]) == (False, False)
    kinds = [item.get("type") for item in sent["input"][1:]]
    assert kinds == ["reasoning", "message", "function_call", "function_call_output"]
    assert sent["input"][1]["encrypted_content"] == "sealed"


def test_anthropic_replays_thinking_and_marks_what_to_cache(server):
    server.add(Step("Looking.", [call("get_weather", city="Bree")], reasoning="Let me see."))
    connector = connect("anthropic:m")
    thinking, text, use = answered(connector, server)["messages"][1]["content"]
    assert (thinking["thinking"], text["text"]) == ("Let me see.", "Looking.")
    assert use["input"] == {"city": "Bree"} and "partial_json" not in use
    ask(connector, instructions="Be brief.")
    sent = server.requests[-1]
    assert sent.path == "/v1/messages" and sent.headers["anthropic-version"]
    assert all("cache_control" in part for part in (sent, sent["system"][0], sent["tools"][0]))


def test_anthropic_gets_an_invented_name_made_legal_beside_its_thinking(server):
    server.add(Step(calls=[call("no such tool!")], reasoning="Let me see."))
    thinking, use = answered(connect("anthropic:m"), server)["messages"][1]["content"]
    assert (thinking["type"], use["name"]) == ("thinking", "no_such_tool")


def test_anthropic_gets_legal_property_names_and_the_tool_its_own(server):
    schema = {"properties": {"$top": {}, "_top": {}, "é": {}, "ü": {}}, "required": ["$top"]}
    tools = (ToolSpec("find", "", schema),)

    def use_all(sent):
        names = sent["tools"][0]["input_schema"]["properties"]
        return call("find", **{name: n for n, name in enumerate(names)})

    server.add(use_all)
    connector = connect("anthropic:m")
    message = ask(connector, tools=tools).message
    assert json.loads(message.calls[0].arguments) == {"$top": 0, "_top": 1, "é": 2, "ü": 3}
    ask(connector, "Hello", message, ToolResult(message.calls[0].id, "find", "ok"), tools=tools)
    sent = server.requests[-1]
    names = list(sent["tools"][0]["input_schema"]["properties"])
    assert list(sent["messages"][1]["content"][0]["input"]) == names
    assert sent["tools"][0]["input_schema"]["required"] == names[:1]


def test_gemini_gets_its_signature_back_or_a_placeholder(server):
    signed = {"google": {"thought_signature": "abc"}}
    server.add(chunks(fragment("{}", "get_weather", id="g1", extra_content=signed)))
    connector = connect("gemini:m")
    assert answered(connector, server)["messages"][1]["tool_calls"][0]["extra_content"] == signed
    ask(connector, *FOREIGN)
    assert b"skip_thought_signature_validator" in server.requests[-1].raw


def test_geminis_bad_key_is_recognised(server):
    body = [{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key."}}]
    server.add(Failure(400, body=json.dumps(body).encode()))
    with pytest.raises(ModelError, match="GEMINI_API_KEY"):
        ask(connect("gemini:m"))


def test_deepseek_gets_reasoning_with_every_message(server):
    server.add(Step(calls=[call("get_weather")], reasoning="Let me see."))
    connector = connect("deepseek:m")
    assert answered(connector, server)["messages"][1]["reasoning_content"] == "Let me see."
    ask(connector, *FOREIGN)
    assert server.requests[-1]["messages"][1]["reasoning_content"] == ""


def test_openrouter_gets_its_reasoning_details_back_whole(server):
    block = {"type": "reasoning.text", "index": 0}
    pieces = [{"text": "Let "}, {"text": "me."}, {"signature": "s"}]
    deltas = [{"reasoning_details": [block | piece]} for piece in pieces]
    server.add(chunks(*deltas, fragment("{}", "get_weather", id="a")))
    sent = answered(connect("openrouter:m"), server)["messages"][1]
    assert sent["reasoning_details"] == [block | {"text": "Let me.", "signature": "s"}]


def test_mistral_gets_its_kind_of_ids_and_order(server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    server.add(chunks({"content": [thinking, {"type": "text", "text": "Hi"}]}))
    events = list(connect("mistral:m").stream(request(*FOREIGN, "And now?")))
    assert (text_of(events, ReasoningDelta), text_of(events)) == ("Hm.", "Hi")
    sent = server.requests[0]["messages"]
    assert [each["role"] for each in sent] == ["user", "assistant", "tool", "assistant", "user"]
    assert len(sent[2]["tool_call_id"]) == 9 and sent[2]["tool_call_id"].isalnum()


@pytest.mark.parametrize(
    ("spec", "shape", "native"),
    [("mistral:m", "object", True), ("mistral:m", "array", False), ("openai:m", "object", False)],
)
def test_json_mode_is_used_only_where_it_cannot_fail(server, spec, shape, native):
    ask(connect(spec), tools=(), schema={"type": shape})
    assert ("response_format" in server.requests[0]) == native


@pytest.mark.parametrize("spec", ["openai:m", "responses:gpt-6.2-sol", "anthropic:m"])
def test_a_temperature_is_sent_or_the_user_is_told_once(server, spec):
    connector = connect(spec)
    events = [event for _ in "12" for event in connector.stream(request(temperature=0))]
    told = text_of(events, Notice).count("temperature")
    assert (server.requests[0].get("temperature"), told) == (
        (0, 0) if "openai" in spec else (None, 1)
    )


def test_extra_body_joins_each_request(server):
    ask(OpenAIChatConnector("m", extra_body={"max_tokens": 9}))
    assert server.requests[0]["max_tokens"] == 9


def test_a_root_of_alternatives_becomes_one_object_that_states_them():
    choices = [{"properties": {"kind": {"const": kind}, kind: {}}} for kind in ("cat", "dog")]
    schema = tool_schema({"oneOf": choices})
    assert list(schema["properties"]) == ["kind", "cat", "dog"]
    assert schema["properties"]["kind"] == {"anyOf": [{"const": "cat"}, {"const": "dog"}]}
    assert "oneOf" in schema["description"] and "oneOf" not in schema


@pytest.mark.parametrize("listed_as", ["m:latest", "same-weights:latest"])
def test_ollama_loads_the_model_and_learns_its_context(server, listed_as):
    def load(body):
        other = {"name": "other:latest", "context_length": 512, "expires_at": "2027-01-02T12:00"}
        ours = {"name": listed_as, "context_length": 8192, "expires_at": "2027-01-02T12:05"}
        server.routes["/api/ps"] = {"models": [other, ours]}
        return {"done": True}

    server.routes |= {"/api/ps": {"models": []}, "/api/generate": load}
    connector = connect("ollama:m")
    events = list(connector.stream(request(tools_off=True)))
    assert "loading" in text_of(events, Waiting) and text_of(events) == "Fine."
    assert connector.context_tokens == 8192
    assert "tools" not in server.requests[0]


def test_ollama_is_not_sent_what_it_would_truncate(server):
    def fits(body):
        assert body["truncate"] is False
        assert body["messages"][1]["tool_calls"][0]["function"]["arguments"] == {"city": "Bree"}
        if len(body["messages"][-1]["content"]) > 4096:
            return Failure(400, body=b'{"error": "the input length exceeds the context length"}')
        return {"done": True}

    server.routes["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 4096}]}
    server.routes["/api/chat"] = fits
    connector = connect("ollama:m")
    with pytest.raises(ContextOverflowError, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        ask(connector, *FOREIGN, "7" * 5000)
    assert not server.requests
    assert ask(connector, *FOREIGN, "7" * 4000).message.text == "Fine."


def test_ollama_behind_a_plain_base_url_earns_a_warning_on_a_long_chat(server):
    server.then = Raw((RECORDINGS / "ollama_chat.sse").read_bytes())
    connector = connect("openai:m")
    assert not text_of(connector.stream(request()), Notice)
    assert "ollama:m" in text_of(connector.stream(request("word " * 4000)), Notice)


def test_a_model_without_tools_is_pointed_to_react(server):
    server.add(Failure(400, "library/m:latest does not support tools"))
    with pytest.raises(ModelError, match="react:ollama:m"):
        ask(connect("ollama:m"))

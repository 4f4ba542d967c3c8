"""What every connector does, whatever its protocol, over real sockets."""

import json
import os
import signal
import socket
import threading
import time
import traceback
from dataclasses import replace
from email.utils import formatdate

import pytest
from support.model_requests import WEATHER, ask, request, text_of
from support.model_server import Call, Failure, ModelServer, Raw, Step, call

from mechanician import TAGAI
from mechanician.connectors import connect
from mechanician.errors import (
    ContextOverflowError,
    ModelBusyError,
    ModelError,
    RequestRejectedError,
)
from mechanician.events import Notice, ReasoningDelta, TextDelta, Waiting
from mechanician.messages import (
    AssistantMessage,
    Fact,
    Image,
    Snapshot,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
    UserMessage,
)

SPECS = ["openai:m", "responses:m", "anthropic:m", "react:openai:m"]


class Model(ModelServer):
    """The server, with a connector to it. For ReAct, calls are played as a scratchpad."""

    def __init__(self, spec):
        super().__init__(models=("small-one", "large-one"))
        os.environ.update(self.environment(spec))
        self.is_react = spec.startswith("react")
        self.key_variable = "ANTHROPIC_API_KEY" if "anthropic" in spec else "OPENAI_API_KEY"
        self.connector = connect()

    def next_step(self, request):
        step = super().next_step(request)
        if self.is_react and isinstance(step, Step) and step.calls:
            actions = [f"\nAction: {c.name}\nAction Input: {c.arguments}" for c in step.calls]
            return replace(step, text=step.text + "".join(actions), calls=())
        return step

    def error(self, step):
        self.add(step)
        with pytest.raises(ModelError) as caught:
            ask(self.connector)
        assert "\n" not in str(caught.value)
        return caught.value


@pytest.fixture(params=SPECS)
def model(request):
    with Model(request.param) as model:
        yield model
        model.connector.close()


def test_text_streams_with_its_reasoning_and_usage(model):
    text = "Snow \N{SNOWMAN} in\u2028Bree,\n\nthen\x85sun."
    model.add(Step(text, reasoning="Let me see.", usage=(100, 7, 60)))
    *progress, reply = model.connector.stream(request())
    assert text_of(progress) == reply.message.text == text
    assert text_of(progress, ReasoningDelta) == "Let me see."
    assert (reply.ending, reply.usage) == ("complete", Usage(100, 7, 60))


def test_every_part_of_a_request_is_sent_and_nothing_private(model):
    model.add("Yes.")
    fact = Fact("home", "Hobbiton", "2027-01-02")
    ask(
        model.connector,
        UserMessage("Rain? \ud800", (Image("image/png", "iVBORw0K"),), "Saturday noon"),
        instructions="Be brief.",
        tool_guidance="Never guess a city.",
        notes=Snapshot((fact,)),
        schema={"title": "Verdict"},
    )
    sent = model.requests[0].raw.decode()
    parts = ["Rain?", "iVBORw0K", "image/png", "Saturday noon", "Be brief.", "Never guess"]
    parts += ["Hobbiton", "Verdict", "Get the forecast."]
    assert [part for part in parts if part not in sent] == []
    assert "an example phrasing" not in sent and "read_only" not in sent


def test_text_and_a_call_are_both_kept(model):
    model.add(Step("I will look.", [call("get_weather", city="Bree")]))
    message = ask(model.connector).message
    assert message.text == "I will look."
    assert [(c.name, json.loads(c.arguments)) for c in message.calls] == [
        ("get_weather", {"city": "Bree"})
    ]


def test_malformed_arguments_reach_the_loop_and_the_next_request_is_valid(model):
    model.add(Call("get_weather", '{"city": "Os'), "Sorry.")
    message = ask(model.connector).message
    assert message.calls[0].arguments == '{"city": "Os'
    result = ToolResult(message.calls[0].id, "get_weather", "That is not JSON.", is_error=True)
    assert ask(model.connector, "Hello", message, result).message.text == "Sorry."


@pytest.mark.parametrize(
    ("sent", "ending"),
    [("length", "length"), ("filtered", "filtered"), ("none", "dropped"), ("drop", "dropped")],
)
def test_a_reply_cut_short_keeps_its_text_and_has_no_calls(model, sent, ending):
    model.add(Step("So far", [call("get_weather", city="Bree")], ending=sent))
    reply = ask(model.connector)
    assert (reply.ending, reply.message) == (ending, AssistantMessage("So far"))


def test_an_error_after_text_ends_the_reply_and_is_told(model):
    model.add(Step("So far", ending="overloaded"))
    *progress, reply = model.connector.stream(request())
    assert (reply.ending, reply.message.text) == ("dropped", "So far")
    assert "Overloaded" in text_of(progress, Notice)


@pytest.mark.parametrize("ending", ["none", "drop", "overloaded"])
def test_a_stream_that_fails_before_any_text_may_be_retried(model, ending):
    assert type(model.error(Step(ending=ending))) is ModelBusyError


def test_faults_are_told_apart_and_never_retried(model):
    failures = [
        (Failure(408), ModelBusyError),
        (Failure(429, "Rate limit reached: too many tokens per minute"), ModelBusyError),
        (Failure(500), ModelBusyError),
        (Failure(502, body=b"<html>\n<h1>Bad gateway</h1></html>"), ModelBusyError),
        (Failure(529, "Overloaded"), ModelBusyError),
        (Failure(429, "You exceeded your current quota", code="insufficient_quota"), ModelError),
        (Failure(400, "Your credit balance is too low"), ModelError),
        (Failure(403), ModelError),
        (Failure(400, code="context_length_exceeded"), ContextOverflowError),
        (Failure(400, "prompt is too long: 201000 tokens > 200000"), ContextOverflowError),
        (Failure(400, "request exceeds the available context size"), ContextOverflowError),
        (Failure(429, "Request too large for m on tokens per min"), ContextOverflowError),
        (Failure(400, "Invalid image."), RequestRejectedError),
        (Failure(500, "image input is not supported"), RequestRejectedError),
        (Failure(404, "No endpoints found that support image input"), RequestRejectedError),
        (Failure(413, body=b""), RequestRejectedError),
        (Failure(422, body=b'{"detail": [{"loc": ["body"]}]}'), RequestRejectedError),
        (Failure(200, headers={"Content-Type": "text/html"}, body=b"<p>Log in"), ModelError),
        (Failure(200, "Overloaded"), ModelBusyError),
        (Raw(b"data: {not json\n\n"), ModelError),
        (Raw(b"data: [1]\n\n"), ModelError),
    ]
    assert [type(model.error(step)) for step, _ in failures] == [kind for _, kind in failures]
    assert len(model.requests) == len(failures)


def test_retry_after_is_read_in_each_spelling(model):
    def wait(headers):
        return model.error(Failure(429, headers=headers)).retry_after

    assert wait({"Retry-After": "7"}) == 7
    assert wait({"Retry-After": "7", "retry-after-ms": "250"}) == 0.25
    assert 50 < wait({"Retry-After": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert wait({"Retry-After": "soon"}) is wait({"Retry-After": "inf"}) is wait({}) is None


def test_a_bad_key_names_its_variable_and_is_never_shown(model):
    key = os.environ[model.key_variable]
    refused = model.error(Failure(401, f"Incorrect key: {key[:9]}***"))
    echoed = model.error(Failure(500, f"{'x' * 290} {key}"))
    assert model.key_variable in str(refused)
    assert "sk-test" not in "".join(
        map("".join, map(traceback.format_exception, [refused, echoed]))
    )


def test_an_unknown_model_lists_what_the_server_has(model):
    for failure in Failure(404, "model: m"), Failure(400, "m is not a valid model ID"):
        error = model.error(failure)
        assert type(error) is ModelError
        assert "small-one" in str(error) and "large-one" in str(error)


def test_a_redirect_is_not_followed(model):
    with ModelServer() as elsewhere:
        error = model.error(Failure(307, headers={"Location": f"{elsewhere.url}/messages"}))
        assert "307" in str(error) and not elsewhere.requests


def test_a_stall_times_out(model):
    os.environ["MECHANICIAN_TIMEOUT"] = "0.2"
    model.connector = connect()
    error = model.error(Step(ending="stall"))
    assert type(error) is ModelError and "MECHANICIAN_TIMEOUT" in str(error)


def test_ctrl_c_before_the_first_byte_leaves_the_connector_usable(model):
    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Step("Too late", delay=0.01, ending="stall")

    model.add(interrupt, "Again.")
    with pytest.raises(KeyboardInterrupt):
        ask(model.connector)
    assert model.hung_up.wait(10)
    assert ask(model.connector).message.text == "Again."


def test_a_server_that_is_not_there_is_named(model):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        url = f"http://frodo:ring@{address}"
        os.environ.update(OPENAI_BASE_URL=url, ANTHROPIC_BASE_URL=url)
        with pytest.raises(ModelError, match=f"Cannot reach http://{address} .*_BASE_URL"):
            ask(connect())


def test_leaving_a_stream_closes_its_connection(model):
    model.add(Step("Some words", ending="stall"), "Again.")
    events = model.connector.stream(request())
    assert next(events) == TextDelta("Some" if model.is_react else "Some ")
    events.close()
    assert model.hung_up.wait(10)
    assert ask(model.connector).message.text == "Again."


def test_a_chat_from_any_other_model_is_accepted(model):
    foreign = [ToolCall("functions.x:0" * 9, "no such.tool", ""), ToolCall("", "", "[NaN")]
    twins = [ToolCall("call_0", "get_weather", '{"n": NaN}')] * 2
    history = [UserMessage(""), UserMessage("A text cell."), AssistantMessage(" ")]
    for calls in foreign, twins, twins:
        history.append(AssistantMessage("\n", tuple(calls), {"of another": "protocol"}))
        history += [ToolResult(each.id, each.name, "") for each in calls]
    model.add("Fine.")
    assert ask(model.connector, *history, "Go on.", "Please.").message.text == "Fine."


def test_awkward_schemas_are_accepted(model):
    schemas = [
        {},
        {"oneOf": [{"properties": {"a": {"type": "string"}}}, {"properties": {"b": {}}}]},
        {"$ref": "#/$defs/Node", "$defs": {"Node": {"properties": {"next": {"$ref": "#"}}}}},
        {"type": "object", "properties": {"tags": {"type": "array"}, "filter[name]": {}}},
    ]
    before = json.dumps(schemas)
    model.add("Fine.")
    tools = tuple(ToolSpec(f"tool{n}", "", schema) for n, schema in enumerate(schemas))
    assert ask(model.connector, tools=tools).message.text == "Fine."
    assert json.dumps(schemas) == before


def test_tools_stay_listed_when_they_are_off(model):
    model.add("Fine.")
    ask(model.connector, tools_off=True)
    sent = model.requests[0]
    assert WEATHER.description in sent.raw.decode()
    if model.is_react:
        assert "no more tools" in sent.last["content"]
    else:
        assert sent["tool_choice"] in ("none", {"type": "none"})


def test_warming_up_during_a_request_is_safe(model):
    model.add("Fine.")
    threads = [threading.Thread(target=model.connector.warm_up) for _ in range(3)]
    for thread in threads:
        thread.start()
    assert ask(model.connector).message.text == "Fine."
    for thread in threads:
        thread.join()
    assert len(model.requests) == 1


def test_the_loop_runs_a_tool_once_through_a_retry_and_only_grows_its_requests(model):
    cities = []

    def get_weather(city: str) -> str:
        """Get the forecast."""
        cities.append(city)
        return "Heavy rain"

    model.add(
        Step(calls=[call("get_weather", city="Bree")], reasoning="A forecast is needed."),
        Failure(429, headers={"Retry-After": "0"}),
        "Take a coat.",
        "Goodbye.",
    )
    ai = TAGAI(ai_connector=model.connector, tools=[get_weather])
    events = list(ai.stream("Rain in Bree?"))
    assert (text_of(events), cities) == ("Take a coat.", ["Bree"])
    assert "429" in text_of(events, Waiting)
    assert ai.submit_prompt("Thanks.") == "Goodbye."
    bodies = [sent.raw.removesuffix(b"]}") for sent in model.requests]
    assert b"Heavy rain" in bodies[1]
    assert all(map(bytes.startswith, bodies[1:], bodies))


def test_the_loop_trims_when_the_provider_finds_the_chat_too_long(model):
    ai = TAGAI(ai_connector=model.connector)
    model.add("One.", Failure(400, "This exceeds the context window."), "Two.")
    ai.submit_prompt("An old message. " * 200)
    assert ai.submit_prompt("A new one.") == "Two."
    assert b"An old message" not in model.requests[-1].raw


def test_the_next_request_reuses_the_connection(model, monkeypatch):
    monkeypatch.setattr("mechanician.connectors.http.hosted._DRAIN_SECONDS", 20)
    model.add("One.", "Two.")
    ask(model.connector)
    ask(model.connector)
    assert len({each.port for each in model.requests}) == 1

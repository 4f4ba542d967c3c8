import json
import os
import random

import pytest
from support.model_requests import WEATHER, ask, request, text_of
from support.model_server import ModelServer, Step

from mechanician.connectors import ScriptedConnector, connect
from mechanician.connectors.react import ReActConnector
from mechanician.connectors.react.scratchpad import Scratchpad
from mechanician.events import ReasoningDelta
from mechanician.messages import AssistantMessage, ToolCall, ToolResult, ToolSpec

TOOLS = (WEATHER, ToolSpec("list_notes", "", {"type": "object", "properties": {}}))
BREE = '{"city": "Bree"}'


def read(chunks):
    pad = Scratchpad(TOOLS)
    deltas = [delta for chunk in chunks for delta in pad.feed(chunk)] + pad.finish()
    assert text_of(deltas) == pad.answer
    return pad.answer, pad.call and (pad.call.name, pad.call.arguments)


@pytest.mark.parametrize(
    "text",
    [
        f"Thought: I need it.\nAction: get_weather\nAction Input: {BREE}",
        f"Action: get_weather\r\n\r\nAction Input:\r\n{BREE}\r\n",
        f"```\nThought: Hm.\nAction: get_weather\nAction Input: {BREE}\n```",
        f"```text\nAction: get_weather\nAction Input: {BREE}\n```\n",
        'Action: get_weather\nAction Input:\n```json\n{\n  "city": "Bree"\n}\n```\nNow I wait.',
        f"**Thought:** Hm.\n**Action:** `get_weather`\n**Action Input:** `{BREE}`",
        f"- thought 1: hm\n- ACTION 1: Get_Weather\n- action_input 1: {BREE}",
        f"Thought: Hm. Action: get_weather Action Input: {BREE} Observation: sun",
        f"Action: get_weather\nAction Input: {BREE}\nObservation: sun\nFinal Answer: Sunny!",
        f"Action: get_weather\nAction Input: {BREE}\nAction: list_notes\nAction Input: {{}}",
        f"Action: Use the get_weather tool\nAction Input: {BREE}",
        f"Action: functions.get_weather\nAction Input: {BREE}",
        f"Action:\nget_weather\nAction Input: {BREE}",
        f"Action: get_weather({BREE})",
        f"Action: get_weather\n{BREE}",
        f'Action:\n```json\n{{"action": "get_weather", "action_input": {BREE}}}\n```',
        'Action: get_weather(city="Bree")',
        "Action: get_weather[Bree]",
        "Action: get_weather\nAction Input: {'city': 'Bree',}",
        'Action: get_weather\nAction Input: {city: "Bree"}',
        'Action: get_weather\nAction Input: "Bree"',
        "Action: get_weather\nAction Input: Bree\nObservation: sun",
        "Action: get_weather\nAction Input: city=Bree",
    ],
)
def test_sloppy_actions(text):
    assert read([text]) == read(text) == ("", ("get_weather", BREE))


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("Action: list_notes", ("list_notes", "{}")),
        ("Action: list_notes()\nObservation: none", ("list_notes", "{}")),
        ("Action: list_notes\nAction Input: None", ("list_notes", "{}")),
        ("Action: fly\nAction Input: {}", ("fly", "{}")),
        ('Action: get_weather\nAction Input: {"city": "Br', ("get_weather", '{"city": "Br')),
        ("Action: get_weather\nAction Input: {'city': b''}", ("get_weather", "{'city': b''}")),
    ],
)
def test_other_actions_reach_the_loop_as_they_are(text, call):
    assert read([text]) == read(text) == ("", call)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Thought: Easy.\nFinal Answer: Four.\n", "Four."),
        ("**Final Answer:** **Four**", "**Four**"),
        ("Thought: Easy. Final Answer: Four.\nReally.", "Four.\nReally."),
        ("```\nThought: Easy.\nFinal Answer: Four.\n```", "Four."),
        ("Thought: No tool.\nAction: None\nAction Input: N/A\nFinal Answer: Four.", "Four."),
        ("Action: Final Answer\nAction Input: Four.", "Four."),
        ("Thought: It is four.", "It is four."),
        ("Final Answer:\n```py\n  x = 4\n```", "```py\n  x = 4\n```"),
        ("Final Answer: Write\nAction: list_notes", "Write\nAction: list_notes"),
    ],
)
def test_answers(text, answer):
    assert read([text]) == read(text) == (answer, None)


@pytest.mark.parametrize(
    "text",
    [
        "Hello!\n\n- one\n- two\n\n---\n# Actions speak",
        "Minutes\nAction: buy milk\nObservation: we are out\nThought: and eggs",
        "Action: buy milk\nThen rest.\nThen eat.",
        "Action: do not use list_notes here",
        "```yaml\naction: deploy\nwith: {a: 1}\n```\nThat is all.",
        "```\ncode\n```\n\n```\nmore\n```",
    ],
)
def test_a_plain_reply_is_left_whole(text):
    assert read([text]) == read(text) == (text, None)


def test_the_answer_streams_before_its_line_ends():
    pad = Scratchpad(TOOLS)
    assert text_of(pad.feed("Thought: Easy.\nFinal Ans"), ReasoningDelta) == "Easy.\n"
    assert text_of(pad.feed("wer: It is")) == "It is"
    assert text_of(Scratchpad(TOOLS).feed("Hello")) == "Hello"


def test_any_text_in_any_chunks_reads_the_same():
    words = ["Thought:", "Action:", "Action Input:", "Observation:", "Final Answer:", "Action"]
    words += ["\n", "\n", "\n", "\r\n", " ", " ", "```", "```json", "**", "_", "- ", "\t", "1", ":"]
    words += ["get_weather", "list_notes", "None", BREE, "{", "}", "(", ")", "[", "'", '"', "="]
    words += ["é", "İ", "\x00", "\\", "text", "a" * 60, " " * 60, "Final Answer"]
    rng = random.Random(3)
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 3000))):
        text = "".join(rng.choices(words, k=rng.randrange(16)))
        cuts = sorted(rng.choices(range(len(text) + 1), k=3))
        chunks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert read([text]) == read(chunks) == read(text), repr(text)


def test_an_invented_observation_is_cut_off_at_the_server():
    script = f"Action: get_weather\nAction Input: {BREE}\nObservation: sunny\n"
    with ModelServer(Step(script, ending="stall")) as server:
        os.environ.update(server.environment("react:openai:m"))
        reply = ask(connect())
        assert server.hung_up.wait(10)
    assert (reply.ending, json.loads(reply.message.calls[0].arguments)) == (
        "complete",
        {"city": "Bree"},
    )


def test_history_becomes_a_scratchpad():
    model = ScriptedConnector([f"Thought: Look.\nAction: get_weather\nAction Input: {BREE}", "Ok"])
    react = ReActConnector(model)
    own = ask(react).message
    both = AssistantMessage("", (ToolCall("a", "list_notes", ""), ToolCall("b", "fly", "{}")))
    results = [ToolResult("a", "list_notes", "[]"), ToolResult("b", "fly", "No tool.", True)]
    rain = ToolResult(own.calls[0].id, "get_weather", "Rain")
    ask(react, "Hi", own, rain, both, *results, AssistantMessage("Wet."), "Thanks")
    sent = model.requests[1]
    assert not sent.tools and "- get_weather: Get the forecast." in sent.tool_guidance
    assert [message.text for message in sent.messages[1:-1]] == [
        f"Thought: Look.\nAction: get_weather\nAction Input: {BREE}",
        "Observation: Rain",
        "Action: list_notes\nAction Input: {}",
        "Observation: []",
        "Action: fly\nAction Input: {}",
        "Observation: Error: No tool.",
        "Final Answer: Wet.",
    ]


def test_without_tools_the_model_is_left_alone():
    model = ScriptedConnector(["Thought: is a noun."])
    assert ask(ReActConnector(model), tools=()).message.text == "Thought: is a noun."
    assert model.requests == [request(tools=())]

"""The tool loop, whatever the model and its tools do."""

import asyncio
import sys
import threading

import pytest
from pydantic import BaseModel

from mechanician import TAGAI, AITools, events, tool
from mechanician.connectors import ScriptedConnector, tool_call
from mechanician.errors import (
    IncompleteAnswerError,
    InputError,
    ModelBusyError,
    ModelError,
    RequestRejectedError,
)
from mechanician.messages import AssistantMessage, Reply, ToolCall, ToolResult
from mechanician.notebook import Status
from mechanician.tools.running import MAX_RESULT_CHARACTERS


def scripted(*steps, **options):
    return TAGAI(ScriptedConnector(steps), **options)


def results(ai):
    return [m for m in ai.ai_connector.requests[-1].messages if isinstance(m, ToolResult)]


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def test_text_and_a_call_in_one_reply_are_both_kept(capsys):
    ai = scripted(["Adding.", tool_call("add", a=2)], "It is 3.", tools=[add])
    assert ai.submit_prompt("2 + 1?") == "It is 3."
    assert ai.notebook.cells[0].current.answer == "Adding.\n\nIt is 3."
    assert results(ai)[0].content == "3"
    assert capsys.readouterr() == ("", "")


class Guarded(AITools):
    @tool
    def offered(self) -> str:
        """Say yes."""
        return "yes"

    def hidden(self):
        raise SystemExit("must not run")


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("offered", "", "yes"),
        ("offered", '{"city": "Os', "not valid JSON"),
        ("offered", "[1]", "must be a JSON object"),
        ("offered", '{"extra": 1}', "Invalid arguments"),
        ("hidden", "{}", "no tool named"),
        ("__getattribute__", '{"name": "hidden"}', "no tool named"),
    ],
)
def test_the_model_is_told_of_its_mistakes(name, arguments, expected):
    ai = scripted(ToolCall("c1", name, arguments), "Done.", tools=Guarded())
    ai.submit_prompt("Go")
    assert expected in results(ai)[0].content
    assert results(ai)[0].is_error == (expected != "yes")


def test_a_misbehaving_tool_gives_a_bounded_readable_result():
    class Point:
        def __init__(self):
            self.x = 1

    release, cycle = threading.Event(), []
    cycle.append(cycle)

    @tool(timeout=0.2)
    def misbehave(how: str):
        """Misbehave."""
        ways = {
            "raises": lambda: 1 / 0,
            "exits": sys.exit,
            "hangs": release.wait,
            "floods": lambda: "x" * 50_000_000,
            "object": Point,
            "cycle": lambda: cycle,
        }
        return ways[how]()

    ways = ["raises", "exits", "hangs", "object", "cycle"]
    ai = scripted([tool_call("misbehave", how=way) for way in ways], "Done.", tools=[misbehave])
    assert ai.submit_prompt("Go") == "Done."
    release.set()
    expected = [
        "zero (test_loop.py, line",
        "SystemExit",
        "No result after 0.2 s",
        '{"x":1}',
        "[[...]]",
    ]
    assert all(text in each.content for text, each in zip(expected, results(ai), strict=True))

    ai = scripted(tool_call("flood"), "Done.", tools=[flood])
    ai.submit_prompt("Go")
    assert len(results(ai)[0].content) < MAX_RESULT_CHARACTERS + 100
    assert "of 50,000,000 characters" in results(ai)[0].content


def flood():
    """Say too much."""
    return "x" * 50_000_000


def test_read_only_calls_run_together_and_answer_in_order():
    together, log = threading.Barrier(3, timeout=20), []

    @tool(read_only=True)
    def look(n: int):
        """Look."""
        together.wait()
        log.append("look")
        return n

    async def write():
        """Write."""
        await asyncio.sleep(0)
        log.append("write")
        return "written"

    calls = [*(tool_call("look", n=n) for n in range(3)), tool_call("write")]
    ai = scripted(calls, "Done.", tools=[look, write])
    ai.submit_prompt("Go")
    assert [each.content for each in results(ai)] == ["0", "1", "2", "written"]
    assert log[-1] == "write"


def test_endless_calls_end_with_a_request_that_has_tools_off():
    def step(request):
        return "Enough." if request.tools_off else tool_call("add", a=1)

    ai = scripted(*[step] * 10, tools=[add], max_steps=3)
    turn = list(ai.stream("Go"))
    assert turn[-1].text == "Enough."
    assert len(results(ai)) == 3
    assert any("3 rounds" in each.text for each in turn if isinstance(each, events.Notice))


def test_a_cut_reply_runs_no_call_and_is_kept():
    cut = Reply(AssistantMessage("Half", (tool_call("add", a=1),)), "length")
    ai = scripted(cut, "Next.", tools=[add])
    with pytest.raises(IncompleteAnswerError) as caught:
        ai.submit_prompt("Go")
    assert caught.value.text == "Half"
    assert ai.notebook.cells[0].current.status is Status.INCOMPLETE
    ai.submit_prompt("On")
    assert results(ai) == []


def test_a_retry_waits_visibly_and_runs_no_tool_twice():
    ran = []

    def send():
        """Send."""
        ran.append(1)

    busy = ModelBusyError("Rate limit.", retry_after=0.01)
    ai = scripted(tool_call("send"), busy, busy, "Sent.", tools=[send])
    waits = [each for each in ai.stream("Go") if isinstance(each, events.Waiting)]
    assert [each.text for each in waits] == ["Trying again in 0.01 s: Rate limit."] * 2
    assert ran == [1]


def test_a_long_retry_after_is_reported_instead_of_waited_for():
    with pytest.raises(ModelError, match="wait of 3600 s"):
        scripted(ModelBusyError("Later.", retry_after=3600)).submit_prompt("Go")


def test_a_failed_message_stays_in_context_and_a_rejected_one_does_not():
    ai = scripted(ModelError("Down."), RequestRejectedError("No images."), "Fine.")
    for text in ("kept", "poison"):
        with pytest.raises(ModelError):
            ai.submit_prompt(text)
    ai.submit_prompt("next")
    assert [each.text for each in ai.ai_connector.requests[-1].messages] == ["kept", "next"]


def test_a_turn_abandoned_during_a_call_leaves_a_valid_history():
    ai = scripted([tool_call("add", a=1), tool_call("add", a=2)], "Fine.", tools=[add])
    turn = ai.stream("Go")
    next(each for each in turn if isinstance(each, events.ToolFinished))
    turn.close()
    ai.submit_prompt("On")
    assert [each.content[:11] for each in results(ai)] == ["2", "Interrupted"]


@pytest.mark.parametrize(
    ("options", "runs", "questions"),
    [
        ({}, 0, 0),
        ({"decision": "no"}, 0, 2),
        ({"decision": "once"}, 2, 2),
        ({"decision": "always"}, 2, 1),
        ({"allow": ["laun*"]}, 2, 0),
    ],
)
def test_approval(options, runs, questions):
    ran, asked = [], []

    @tool(confirm=True)
    def launch():
        """Launch."""
        ran.append(1)

    def approve(call, reason):
        asked.append(call.name)
        return options["decision"]

    ai = scripted(
        [tool_call("launch"), tool_call("launch")],
        "Done.",
        tools=[launch],
        approve=approve if "decision" in options else None,
        allow=options.get("allow", ()),
    )
    ai.submit_prompt("Go")
    assert (len(ran), len(asked)) == (runs, questions)
    assert runs or results(ai)[0].content.startswith("Not run")


def test_answering_again_asks_before_repeating_a_lasting_effect():
    ai = scripted(*[tool_call("add", a=1), "Done."] * 2, tools=[add])
    ai.submit_prompt("Go")
    list(ai.evaluate(ai.notebook.cells[0]))
    assert "cannot be withdrawn" in results(ai)[0].content


def test_a_call_that_a_kill_left_without_a_result_is_not_repeated_unasked():
    ai = scripted(tool_call("add", a=1), "Done.", tools=[add])
    cell = ai.notebook.add("Go")
    cell.current.messages.append(AssistantMessage(calls=(tool_call("add", a=1),)))
    list(ai.evaluate(cell))
    assert "cannot be withdrawn" in results(ai)[0].content


def test_silence_is_an_answer_only_after_an_action():
    assert scripted(tool_call("add", a=1), "", tools=[add]).submit_prompt("Go") == ""
    with pytest.raises(IncompleteAnswerError, match="empty"):
        scripted(["Let me see.", tool_call("missing")], "").submit_prompt("Go")


def test_two_tools_of_one_name_are_an_error_at_the_start():
    with pytest.raises(InputError, match="Two tools are named offered"):
        scripted(tools=[Guarded(), Guarded()])


def test_instructions_given_to_the_ai_add_to_the_tools_own():
    class Plain(Guarded):
        ai_instructions = "Tool advice."

        def hidden(self):
            return "now declared"

    declared = [{"type": "function", "function": {"name": "hidden", "description": "Found."}}]
    ai = scripted(
        tool_call("hidden"),
        "Done.",
        tools=Plain(),
        ai_instructions="Be kind.",
        tool_instructions=declared,
    )
    ai.submit_prompt("Go")
    request = ai.ai_connector.requests[0]
    assert (request.instructions, request.tool_guidance) == ("Be kind.", "Tool advice.")
    assert [each.name for each in request.tools] == ["offered", "hidden"]
    assert results(ai)[0].content == "now declared"


class Card(BaseModel):
    word: str
    level: int


def test_extract_tells_the_model_what_was_wrong():
    ai = scripted('{"word": "ephemeral"}', '```json\n{"word": "ephemeral", "level": 3}\n```')
    assert ai.extract(Card, "ephemeral") == Card(word="ephemeral", level=3)
    assert "level: Field required" in ai.ai_connector.requests[1].messages[-1].text
    assert ai.notebook.cells == []


def test_extract_gives_up_after_three_tries():
    ai = scripted(*["no"] * 9)
    with pytest.raises(ModelError, match="after 3 tries"):
        ai.extract({"type": "object"}, "x")
    assert len(ai.ai_connector.requests) == 3

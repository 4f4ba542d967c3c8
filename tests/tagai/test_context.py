"""What a model is sent follows from the cells showing above the current one."""

import json
from itertools import pairwise

import pytest
from support.model_server import call

from mechanician import TAGAI, events
from mechanician.connectors import ScriptedConnector, connect, tool_call
from mechanician.errors import ContextOverflowError
from mechanician.messages import AssistantMessage, Reply, ToolResult, UserMessage
from mechanician.notebook import Archive, Attachment, ChatSettings, Kind
from mechanician.notepads import open_notepad
from mechanician.tagai.budget import costs
from mechanician.tools.notepad import NotepadAITools


def echoing(**options):
    connector = ScriptedConnector([lambda request: f"re {request.messages[-1].text}"] * 200)
    return TAGAI(connector, **options)


def sent(ai):
    return [getattr(each, "text", "") for each in ai.ai_connector.requests[-1].messages]


def test_each_kind_of_cell_reads_and_joins_as_designed():
    ai = echoing()
    ai.submit_prompt("old")
    ai.notebook.add("", Kind.BLOCK)
    ai.notebook.add("some text", Kind.TEXT)
    ai.notebook.add("a.txt", Kind.FILE, attachments=[Attachment("a.txt", "content")])
    ai.notebook.add("ls", Kind.SHELL)
    ai.notebook.hide(ai.notebook.add("hidden", Kind.TEXT))
    above = ["some text", '<file name="a.txt">\ncontent\n</file>']
    list(ai.stream("side", Kind.SIDE))
    assert sent(ai) == ["side"]
    list(ai.stream("btw", Kind.ASIDE))
    assert sent(ai) == [*above, "btw"]
    ai.submit_prompt("new")
    assert sent(ai) == [*above, "new"]


def test_order_and_edits_decide_the_context_and_what_is_stale():
    ai = echoing()
    notebook = ai.notebook
    for text in "abc":
        ai.submit_prompt(text)

    def stale():
        return [cell.current.text for n, cell in enumerate(notebook.cells) if notebook.is_stale(n)]

    list(ai.evaluate(notebook.cell(1)))
    assert (notebook.cell(1).label, sent(ai), stale()) == ("2/2", ["a"], [])
    notebook.edit_answer(notebook.cell(1), "edited")
    assert stale() == ["b", "c"]
    notebook.show(notebook.cell(1), 0)
    assert stale() == []
    notebook.show(notebook.cell(1), 1)
    notebook.move(notebook.cell(3), 1)
    list(ai.run_notebook())
    assert sent(ai) == ["a", "edited", "c", "re c", "b"]
    assert stale() == []


def test_settings_resolve_from_the_cell_outwards():
    ai = echoing(settings=ChatSettings(temperature=0.1))

    def temperature(**settings):
        list(ai.evaluate(ai.notebook.add("x", settings=ChatSettings(**settings))))
        return ai.ai_connector.requests[-1].temperature

    assert temperature() == 0.1
    ai.notebook.settings = ChatSettings(temperature=0.2)
    assert temperature() == 0.2
    ai.notebook.add("", Kind.BLOCK, settings=ChatSettings(temperature=0))
    assert [temperature(), temperature(temperature=0.4), temperature()] == [0, 0.4, 0]


def test_a_persona_answers_one_cell_with_the_history_in_view():
    ai = echoing()
    ai.submit_prompt("@Yoda is plain text from Python")
    list(ai.stream("@Yoda hello", notation=True))
    ai.submit_prompt("bye")
    plain, yoda, after = ai.ai_connector.requests
    assert "Yoda" in yoda.instructions and len(yoda.messages) == 3
    assert plain.instructions == after.instructions == ""
    assert ai.notebook.cell(2).label == "Yoda"
    assert "the text" in ai.apply_prompt("Proofread", "the text")


def test_trimming_drops_whole_turns_in_large_steps_and_says_so():
    def echo(text: str):
        """Echo."""
        return text

    steps = [step for _ in range(40) for step in (tool_call("echo", text="x" * 300), "Done.")]
    ai = TAGAI(ScriptedConnector(steps), [echo], context_tokens=4000)
    turns = [list(ai.stream(f"turn {n}")) for n in range(40)]
    trims = [e for turn in turns for e in turn if isinstance(e, events.Notice)]
    assert 2 <= len(trims) <= 6 and "no longer be sent" in trims[0].text
    requests = ai.ai_connector.requests
    assert len({request.messages[0].text for request in requests}) == len(trims) + 1
    for request in requests:
        assert sum(costs(request).values()) <= 3000
        assert isinstance(request.messages[0], UserMessage)
        calls = [c.id for m in request.messages for c in getattr(m, "calls", ())]
        assert calls == [m.call_id for m in request.messages if isinstance(m, ToolResult)]


def test_a_providers_overflow_trims_and_is_remembered():
    def small(request):
        too_large = sum(costs(request).values()) > 500
        return ContextOverflowError("Too long.") if too_large else "Fine."

    ai = TAGAI(ScriptedConnector([small] * 99))
    for _ in range(30):
        assert ai.submit_prompt("word " * 40) == "Fine."
    assert len(ai.ai_connector.requests) == 31
    with pytest.raises(ContextOverflowError):
        ai.submit_prompt("word " * 400)
    assert ai.submit_prompt("short") == "Fine."


def test_provider_data_returns_to_its_model_until_the_prefix_changes():
    def thought(request):
        return Reply(AssistantMessage("Hm.", provider_data={"signature": "s"}))

    def replayed(ai):
        ai.submit_prompt("x")
        messages = ai.ai_connector.requests[-1].messages
        return [bool(m.provider_data) for m in messages if isinstance(m, AssistantMessage)]

    archive = Archive()
    ai = TAGAI(ScriptedConnector([thought] * 9))
    archive.keep(ai.notebook)
    assert [replayed(ai), replayed(ai)] == [[], [True]]
    ai = TAGAI(ScriptedConnector([thought] * 9), notebook=archive.load(ai.notebook.id))
    assert replayed(ai) == [True, True]
    ai.notebook.edit_answer(ai.notebook.cell(2), "Edited.")
    assert replayed(ai) == [True, False, False]
    list(ai.evaluate(ai.notebook.cell(3)))  # The same words, with another signature.
    assert replayed(ai) == [True, False, True, False]
    ai.ai_connector.spec = "another"
    assert replayed(ai) == [False] * 5


def test_each_request_starts_with_the_last_one_byte_for_byte(model):
    store = open_notepad()
    for number in range(300):
        store.create_note(f"filler {number}", f"Nothing much, number {number}")
    store.create_note("gone", "soon")

    def start(notebook=None):
        return TAGAI(connect(), NotepadAITools(open_notepad()), notebook=notebook)

    ai = start()
    Archive().keep(ai.notebook)
    model.add(call("create_note", name="home", value="Bree"))
    ai.submit_prompt("I live in Bree")
    store.create_note("pet", "Bill the pony")
    store.delete_note("gone")
    ai.submit_prompt("What is filler 7?")
    start(Archive().load(ai.notebook.id)).submit_prompt("And after a resume?")

    bodies = [json.dumps([each["tools"], each["messages"]]) for each in model.requests]
    assert all(later.startswith(earlier[:-2]) for earlier, later in pairwise(bodies))
    system, riding = model.requests[-1]["messages"][0]["content"], model.requests[2].last["content"]
    assert "Bill" not in system and "Now:" not in system and "more notes are not shown" in system
    assert "Bill the pony" in riding and '"gone": deleted' in riding and '"filler 7"' in riding
    assert "Bree" not in riding

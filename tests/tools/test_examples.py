import csv
import json
import runpy
from pathlib import Path

from support.command import ROOT

from mechanician import TAGAI
from mechanician.connectors.scripted import ScriptedConnector, tool_call
from mechanician.events import Receipt, ToolFinished
from mechanician.tools.check import check_tools
from mechanician.tools.loading import load_tools

TASKS = str(ROOT / "examples/tasks/tasks.py")


def task_chat(*calls):
    return TAGAI(ScriptedConnector([list(calls), "Done."]), load_tools(TASKS))


def results(*calls):
    with task_chat(*calls) as ai:
        return [each.result.content for each in ai.stream("Go.") if isinstance(each, ToolFinished)]


def test_tasks_last_across_chats():
    assert check_tools(load_tools(TASKS)) == []
    results(
        tool_call("add_task", title="weed"),
        tool_call("add_task", title="pay rent", due="2027-03-01"),
        tool_call("add_task", title="buy milk"),
    )
    wrong, _ = results(
        tool_call("finish_task", title="milk"), tool_call("finish_task", title="buy milk")
    )
    assert "buy milk" in wrong
    assert results(tool_call("list_tasks")) == ["pay rent (due 2027-03-01)\nweed"]


def test_undo_takes_a_task_back():
    with task_chat(tool_call("add_task", title="weed")) as ai:
        receipts = [each for each in ai.stream("Go.") if isinstance(each, Receipt)]
        assert [(each.notepad, each.name) for each in receipts] == [("tasks", "weed")]
        ai.undo()
    assert results(tool_call("list_tasks")) == ["There are no open tasks."]


def test_flashcards_keep_their_fields():
    add_card = runpy.run_path(str(ROOT / "examples/flashcards/flashcards.py"))["add_card"]
    card = {"part_of_speech": "noun", "definition": 'A "café"\tsign.', "example": "One\ntwo."}
    ai = TAGAI(ScriptedConnector(['{"definition": ""}', json.dumps(card), json.dumps(card)]))
    for word in ("#tag", "sign"):
        add_card(ai, word, Path("deck.txt"))
    with Path("deck.txt").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))
    back = 'A "café"\tsign.\n\nOne\ntwo.'
    assert rows[0] == ["#separator:tab"]
    assert rows[3:] == [["#tag", back, "noun"], ["sign", back, "noun"]]

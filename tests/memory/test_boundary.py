"""What is said while notepads are open belongs to them, and nobody else's notes change."""

import os
import shutil
from pathlib import Path

import pytest
from support.chats import found, kept_ai, last_request, note, turn, values
from support.command import mechanician
from support.model_server import call
from support.terminal import Terminal

from mechanician import TAGAI, AITools, tool
from mechanician.connectors import ScriptedConnector, tool_call
from mechanician.notebook import Archive
from mechanician.notebook.forgetting import forget
from mechanician.notepads import NotepadFileStore, open_notepad
from mechanician.tools.notepad import NotepadAITools

NOTHING = "No earlier chat matches."


def test_a_cell_is_found_only_with_all_its_writable_notepads_open():
    turn(kept_ai("work", "home"), "both quagga")
    turn(kept_ai("work", open_notepad("team", read_only=True)), "work quagga")
    assert "work quagga" in (hits := found(kept_ai("work"), "quagga")) and "both" not in hits
    assert found(kept_ai("team"), "quagga") == found(kept_ai("home"), "quagga") == NOTHING
    assert "both quagga" in found(kept_ai("home", "work"), "quagga")


def test_switching_notepads_in_a_chat_keeps_them_apart(model):
    with Terminal("-n", "work") as terminal:
        for line in ("about work", "/notepad personal", "my quagga", "/notepad work"):
            terminal.enter(line)
        assert "not sent" in terminal.enter("more work")
    assert b"about work" in model.requests[-1].raw and b"quagga" not in model.requests[-1].raw
    assert b"about work" not in model.requests[-2].raw
    assert found(kept_ai("work"), "quagga") == NOTHING
    with Terminal("-n", "work") as terminal:
        terminal.type("\x1b[A" * 9)
        terminal.enter("!")
        assert b"about work!" in model.requests[-1].raw and b"quagga" not in terminal.raw


def test_a_notepad_is_known_by_more_than_its_name_and_a_copy_is_known_too():
    with NotepadFileStore("memory", "a") as store:
        turn(kept_ai(store), "my quagga")
    assert found(kept_ai(NotepadFileStore("memory", "b")), "quagga") == NOTHING
    shutil.copytree("a", "moved")
    assert "my quagga" in found(kept_ai(NotepadFileStore("memory", "moved")), "quagga")


def test_continuing_goes_on_within_the_notepads_in_effect(model):
    mechanician("ask", "-n", "b", "about B")
    mechanician("ask", "-n", "a", "about A")
    Path("mechanician.toml").write_text('notepads = "b"')
    mechanician("trust", "-y")
    model.add(call("create_note", name="fact", value="B"))
    mechanician("ask", "-c", "more")
    assert b"about B" in model.requests[-1].raw and b"about A" not in model.requests[-1].raw
    assert (values("a"), values("b")) == ({}, {"fact": "B"})


def test_a_new_notepad_does_not_inherit_a_deleted_ones_chats():
    turn(kept_ai("diary"), "my quagga", note("pet", "quagga"))
    Path("old.jsonl").write_text('{"chat": "c", "id": "1", "role": "user", "content": "quagga"}')
    Archive().import_chats("old.jsonl", ["diary"])
    assert "chats delete" in mechanician("notepads", "delete", "diary", "-y").stdout
    assert found(kept_ai("diary"), "quagga") == NOTHING
    assert len(Archive().search("quagga", notepads=["diary"])) >= 2


@pytest.mark.parametrize("deletion", ["delete_note", "delete_notepad"])
def test_a_deleted_note_is_not_found_in_chats_until_it_is_restored(deletion):
    first = kept_ai()
    turn(first, "I have asthma", note("health", "respiratory condition"))
    turn(first, "Any sport?", answer="Swimming suits asthma.")
    turn(first, "A pet?", answer="A quagga.")
    turn(kept_ai(), "Can I run?", answer="Mind your respiratory condition.")
    deleter = kept_ai(approve=lambda *_: "once")
    arguments = {"note_name": "health"} if deletion == "delete_note" else {}
    turn(deleter, "Forget my health", tool_call(deletion, **arguments))
    reader = kept_ai()
    assert found(reader, "asthma") == found(reader, "respiratory") == NOTHING
    assert "quagga" in found(reader, "quagga")
    deleter.undo()
    assert "I have asthma" in found(reader, "asthma")


def test_a_note_that_was_forgotten_elsewhere_is_not_found_in_the_cell_that_wrote_it():
    turn(kept_ai(), "I have asthma", note("health", "respiratory condition"))
    open_notepad().forget("health")
    assert found(kept_ai(), "asthma") == NOTHING


def test_one_users_receipts_never_reach_another():
    a, b = kept_ai("a"), kept_ai("b")
    turn(a, "My pet", note("pet", "quagga"))
    a.notebook.delete(a.notebook.cell(1))
    assert turn(b, "hi") == ([], [])
    assert [each.name for each in a.sync_memory()] == ["pet"]


def test_a_chat_searches_the_archive_that_keeps_it():
    def ai():
        ai = TAGAI(ScriptedConnector(), NotepadAITools(open_notepad()))
        Archive("elsewhere.db").keep(ai.notebook)
        return ai

    turn(ai(), "my quagga")
    assert "my quagga" in found(ai(), "quagga") and not Archive().path.exists()


class Journal(NotepadAITools):
    @tool(note="day")
    def write_day(self, day: str, text: str) -> str:
        """Write a day's entry."""
        return self.create_note(day, text)


def test_a_subclass_takes_over_a_chat_and_its_new_tool_is_covered():
    first = kept_ai()
    turn(first, "I live in Bree", note("home", "Bree"))
    ai = kept_ai(tools=Journal, notebook=Archive().load(first.notebook.id))
    assert [each.action for each in ai.undo()] == ["removed"]
    [refusal] = turn(ai, "x", tool_call("write_day", day="mon", text="password: hunter2"))[1]
    assert "looks like a secret" in refusal
    turn(ai, "Log today", tool_call("write_day", day="monday", text="saw a quagga"))
    forget(open_notepad(), "monday", lambda question: False, ai.notebook)
    assert "quagga" not in repr(Archive().load(ai.notebook.id).cells)


def test_undoing_with_a_namesake_open_says_so_and_follows_later():
    first = kept_ai(NotepadFileStore("memory", "a"))
    turn(first, "Hello")
    turn(first, "I live in Bree", note("home", "Bree"))
    namesake = kept_ai(NotepadFileStore("memory", "b"), notebook=Archive().load(first.notebook.id))
    assert "has not been taken back yet" in namesake.undo()[0].text
    assert [r.name for r in kept_ai(NotepadFileStore("memory", "a")).sync_memory()] == ["home"]


def test_a_tool_set_that_was_away_follows_once():
    calls = []

    class Ledger(AITools):
        def on_withdraw(self, alternate_id, record):
            calls.append("withdraw")
            return []

        def on_restore(self, alternate_id, record):
            calls.append("restore")
            return []

    first = kept_ai(tools=lambda stores: Ledger())
    turn(first, "Hello")
    without = TAGAI(ScriptedConnector(), notebook=Archive().load(first.notebook.id))
    without.undo()
    without.notebook.history.redo()
    again = TAGAI(ScriptedConnector(), Ledger(), notebook=Archive().load(first.notebook.id))
    for _ in range(3):
        turn(again, "More")
    assert calls == ["restore"]


def test_read_only_beside_an_earlier_file_writes_nothing():
    Path("pads").mkdir()
    Path("pads/old.json").write_text('{"home": "Bree"}')
    ai = TAGAI(ScriptedConnector(), NotepadAITools(NotepadFileStore("old", "pads", read_only=True)))
    turn(ai, "Where do I live?")
    assert "Bree" in last_request(ai) and os.listdir("pads") == ["old.json"]  # noqa: PTH208


def test_undoing_with_a_copy_open_leaves_the_original():
    first = kept_ai("a")
    turn(first, "I live in Bree", note("home", "Bree"))
    mechanician("notepads", "copy", "a", "b")
    kept_ai("b", notebook=Archive().load(first.notebook.id)).undo()
    assert (values("a"), values("b")) == ({"home": "Bree"}, {})


def test_a_deletion_by_the_model_says_how_to_erase_for_good(model):
    open_notepad().create_note("home", "Bree")
    model.add(call("delete_note", note_name="home"))
    assert "for good: /forget home" in mechanician("ask", "Forget where I live").stderr

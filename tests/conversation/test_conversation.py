"""All that the shell can do with a chat, without a terminal."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.chats import values
from support.command import mechanician
from support.model_server import Step, call
from support.terminal import Terminal

from mechanician.conversation import open_conversation
from mechanician.conversation.editing import Draft
from mechanician.errors import InputError
from mechanician.notebook import Archive
from mechanician.notepads import open_notepad
from mechanician.settings import Options, Settings


@pytest.fixture
def opened(model):
    def open_chat(path=None, **options):
        chat = open_conversation(Options(**options), Settings(), path and Path(path))
        chat.start()
        return stack.enter_context(chat)

    with ExitStack() as stack:
        yield open_chat


@pytest.fixture
def say(model):
    def send(chat, text, **notes):
        if notes:
            model.add(Step(calls=[call("create_note", name=k, value=v) for k, v in notes.items()]))
        list(chat.send(text))

    return send


def texts(chat):
    return [cell.current.text for cell in chat.notebook.cells]


def test_undo_and_redo_take_notes_along(opened, say):
    chat = opened()
    say(chat, "I live in Bree", home="Bree")
    chat.notes.remember("pet = Bill")
    assert chat.undo().cell is None and values() == {"home": "Bree"}
    assert [str(each) for each in chat.undo().reports] == ["removed home: Bree (default)"]
    assert (texts(chat), values()) == ([], {})
    chat.redo()
    chat.redo()
    assert (texts(chat), values()) == (["I live in Bree"], {"home": "Bree", "pet": "Bill"})


def test_the_library_and_the_shell_share_one_undo(opened, say):
    chat = opened()
    say(chat, "one")
    say(chat, "two")
    chat.insert_before = chat.notebook.cell(1)
    say(chat, "zero")
    chat.ai.undo()
    assert texts(chat) == ["one", "two"]
    assert chat.redo().cell is chat.notebook.cell(1)


def test_a_new_chat_has_nothing_to_undo(opened):
    chat = opened()
    chat.notes.remember("home = Bree")
    chat.new()
    with pytest.raises(InputError, match="nothing to undo"):
        chat.undo()
    assert values() == {"home": "Bree"}


def test_editing_a_question_keeps_the_old_one_and_moves_its_notes(opened, say):
    chat = opened()
    say(chat, "I live in Bree", home="Bree")
    draft = Draft(chat, chat.notebook.cell(1))
    draft.path.write_text(draft.path.read_text().replace("live in Bree", "like tea"))
    [cell] = draft.apply().to_answer
    list(chat.answer(cell))
    assert (texts(chat), values()) == (["I like tea"], {}) and not draft.path.exists()
    chat.step(cell, -1)
    assert (texts(chat), values()) == (["I live in Bree"], {"home": "Bree"})


def test_resuming_brings_back_notepads_tools_and_receipts(opened, say):
    first = opened(notepads=("frodo",), tools=("weather",))
    say(first, "I live in Bree", home="Bree")
    chat = opened()
    chat.resume(first.notebook.id[:8])
    assert [each.name for each in chat.notes.stores] == ["frodo"]
    assert chat.tools.specs == ["weather"]
    [[receipt]] = chat.notebook.cell(1).current.receipts.values()
    assert str(receipt) == "noted home: Bree (frodo)"
    chat.undo()
    assert values("frodo") == {}


def test_why_shows_the_notes_as_they_were(opened, say):
    open_notepad().create_note("home", "Bree")
    chat = opened()
    say(chat, "Where do I live?")
    open_notepad().create_note("home", "Moria")
    [given] = chat.notes.why(chat.last_answer()).given
    assert (given.way, given.note.value) == ("snapshot", "Bree")


def test_incognito_belongs_to_one_conversation(opened, say, model):
    open_notepad().create_note("home", "Bree")
    hidden, usual = opened(incognito=True), opened()
    say(hidden, "quagga")
    say(usual, "I like tea", drink="tea")
    assert b"Bree" not in model.requests[0].raw and b"Bree" in model.requests[1].raw
    assert values()["drink"] == "tea" and not Archive().search("quagga")


def test_in_a_shared_chat_each_undoes_their_own_turn(opened, say):
    a = opened()
    say(a, "start")
    b = opened(latest=True)
    say(a, "from A")
    say(b, "from B")
    assert a.undo().cell.current.text == "from A"
    b.catch_up()
    assert texts(a) == texts(b) == ["start", "from B"]


def test_deleting_an_unrelated_chat_leaves_redo_alone(opened, say):
    other, chat = opened(), opened()
    say(other, "elsewhere")
    say(chat, "here")
    chat.undo()
    Archive().delete(other.notebook.id)
    chat.redo()
    assert texts(chat) == ["here"]


def test_an_export_or_a_copy_is_a_chat_of_its_own(opened, say):
    chat = opened("a.md")
    say(chat, "I live in Bree", home="Bree")
    chat.export(Path("export.md"))
    Path("copy.md").write_text(Path("a.md").read_text())
    for path in map(Path, ("export.md", "copy.md")):
        path.write_text(path.read_text().replace("I live in Bree", "REDACTED"))
        copy = opened(path)
        assert copy.notebook.id != chat.notebook.id and copy.undo().reports == []
    assert Archive().load(chat.notebook.id).cell(1).current.text == "I live in Bree"
    assert values() == {"home": "Bree"}


def test_notes_follow_a_cell_that_is_deleted_in_the_chats_own_file(opened, say):
    chat = opened("n.md")
    say(chat, "Hello")
    before = Path("n.md").read_text()
    say(chat, "I live in Bree", home="Bree")
    after = Path("n.md").read_text()
    Path("n.md").write_text(before)
    assert "removed home" in mechanician("run", "n.md").stderr and values() == {}
    Path("n.md").write_text(after)
    assert "restored home" in mechanician("run", "n.md").stderr


def test_a_hang_up_mid_answer_loses_nothing_from_a_file(model, opened):
    model.add(Step("Once upon a time", ending="stall"))
    with Terminal("n.md") as terminal:
        terminal.type("A story\r")
        terminal.wait_for("Once upon")
        terminal.child.close(force=True)
    assert texts(opened("n.md")) == ["A story"]


def test_debugging_does_not_end_the_shell(model):
    os.environ["MECHANICIAN_DEBUG"] = "1"
    with Terminal() as terminal:
        assert "nothing to undo" in terminal.enter("/undo")
        terminal.raw = b""  # A traceback was asked for.
        assert "Fine." in terminal.enter("Hello")

"""Ctrl-C at the worst moment: in the middle of a change that has several parts."""

import signal
import time
import weakref
from contextlib import suppress

import pytest

from mechanician import TAGAI, events, interrupts
from mechanician.connectors import ScriptedConnector, tool_call
from mechanician.messages import ToolResult
from mechanician.notebook import Archive
from mechanician.notepads import open_notepad
from mechanician.tools.notepad import NotepadAITools


def noting_ai():
    steps = [tool_call("create_note", name="home", value="Bree"), "Noted."]
    return TAGAI(ScriptedConnector(steps), NotepadAITools(open_notepad("default")))


def test_a_held_block_ends_before_ctrl_c_is_raised():
    done = []
    with pytest.raises(KeyboardInterrupt), interrupts.held():
        with interrupts.held():
            signal.raise_signal(signal.SIGINT)
        done.append(True)
    assert done and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_gate_lets_one_ctrl_c_through_and_only_to_its_work():
    gate, done = interrupts.Gate(), []

    def work():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            signal.raise_signal(signal.SIGINT)
            done.append("cleaned up")

    with gate.installed():
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            gate.run(work)
    assert done == ["cleaned up"]


def test_a_ctrl_c_that_lands_in_a_finalizer_still_interrupts():
    gate = interrupts.Gate()

    def work():
        weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
        time.sleep(30)

    with gate.installed(), pytest.raises(KeyboardInterrupt):
        gate.run(work)


def test_ctrl_c_while_a_result_is_saved_still_gives_the_receipt():
    ai, seen = noting_ai(), []

    class Saver(Archive):
        def save(self, notebook, unsaved):
            if any(isinstance(each, ToolResult) for each in notebook.cells[0].current.messages):
                notebook.saver = None
                signal.raise_signal(signal.SIGINT)

    ai.notebook.saver = Saver()
    with suppress(KeyboardInterrupt):
        for event in ai.stream("I live in Bree."):
            seen.append(event)
    assert seen[-1] == events.Receipt("default", "noted", "home", "Bree")


def test_ctrl_c_cannot_part_a_deleted_cell_from_its_notes(monkeypatch):
    ai = noting_ai()
    ai.submit_prompt("I live in Bree.")
    shift = ai.notebook._shift

    def interrupted_shift(*arguments, **options):
        signal.raise_signal(signal.SIGINT)
        shift(*arguments, **options)

    monkeypatch.setattr(ai.notebook, "_shift", interrupted_shift)
    with pytest.raises(KeyboardInterrupt):
        ai.undo()
    assert [receipt.action for receipt in ai.sync_memory()] == ["removed"]

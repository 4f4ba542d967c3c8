"""Chats and commands on two machines that share one server."""

import json
import os

import pytest
from support.arango_server import PASSWORD
from support.command import mechanician
from support.model_server import ModelServer, call
from support.store_contract import files_holding, values

from mechanician import TAGAI
from mechanician.connectors.scripted import ScriptedConnector, tool_call
from mechanician.events import Notice
from mechanician.tools.notepad import NotepadAITools
from mechanician_arangodb import collection


def chat(store, *steps):
    model = ScriptedConnector(steps)
    return TAGAI(model, NotepadAITools(store)), model


@pytest.mark.parametrize("size", [0, 10, 600])
def test_a_warm_turn_is_one_round_trip(server, machine, tmp_path, size):
    path = tmp_path / "notes.json"
    path.write_text(json.dumps({f"hobbit {n}": f"lives in hole {n}" for n in range(size)}))
    store = machine()
    store.import_notes(path)
    store.identity(create=True)  # once in a notepad's life
    ai, _ = chat(store, "One.", "Two.", "Three.")
    for message in ("Hello", "Where does hobbit 7 live?", "Thanks"):
        server.calls.clear()
        ai.submit_prompt(message)
        assert len(server.calls) == 1


def test_changes_and_undo_reach_the_other_machine_at_its_next_turn(machine):
    writer, _ = chat(machine(), tool_call("create_note", name="home", value="Bag End"), "Noted.")
    reader, model = chat(machine(1), "One.", "Two.", "Three.")
    reader.submit_prompt("Hello")
    writer.submit_prompt("I live at Bag End")
    reader.submit_prompt("Where do I live?")
    writer.undo()
    reader.submit_prompt("And now?")
    assert ["Bag End" in repr(each) for each in model.requests] == [False, True, False]


def test_a_chat_goes_on_through_an_outage(server, machine, monkeypatch):
    monkeypatch.setattr(collection, "RESEND_SECONDS", 0)
    write = [tool_call("create_note", name=name, value="Bill") for name in ("pony", "pet")]
    ai, model = chat(machine(), write[0], "Noted.", write[1], "I cannot.", "Back.")
    ai.submit_prompt("My pony is Bill")
    server.stop()
    notices = [event for event in ai.stream("So is my pet") if isinstance(event, Notice)]
    assert "is not answering" in notices[0].text
    assert "is not answering" in repr(model.requests[2])
    assert "is not answering" in repr(model.requests[3].messages[-1])
    ai.undo()
    assert "will follow this change later" in ai.undo()[0].text
    server.start()
    ai.submit_prompt("Hello again")
    assert values(machine(1)) == {}
    assert "is not answering" not in repr(model.requests[4])


def test_the_command_on_two_machines(server, tmp_path):
    def on(machine, *arguments, stdin=""):
        os.environ["MECHANICIAN_HOME"] = str(tmp_path / machine)
        done = mechanician(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    os.environ.update(ARANGO_HOST=server.url, ARANGO_PASSWORD=PASSWORD)
    on("laptop", "notes", "set", "word", "mellon")
    on("laptop", "notepads", "copy", "default", "--to", "arangodb")
    os.environ["MECHANICIAN_STORE"] = "arangodb"
    with ModelServer(call("create_note", name="home", value="Bree"), "Noted.") as model:
        os.environ.update(model.environment())
        on("desktop", stdin="I live in Bree\n")
    assert "mellon" in json.dumps(model.requests[0])
    on("laptop", "notes", "forget", "word", "-y")
    assert on("desktop", "notes", "list") == "home: Bree\n"
    assert not files_holding(tmp_path / "desktop", "mellon")
    assert "mellon" not in server.contents()

import json

import pytest

from mechanician import tool
from mechanician.errors import InputError
from mechanician.notepads import open_notepad
from mechanician.serve.service import Service
from mechanician.tools.mcp import MCPAITools
from mechanician.tools.notepad import NotepadAITools
from mechanician.tools.toolbox import Toolbox

KEY_NOTE = json.dumps({"name": "key", "value": "sk-" + "a1" * 12})


@pytest.fixture
def store():
    with open_notepad("frodo") as store:
        yield store


def test_what_needs_approval_is_neither_listed_nor_run(store):
    service = Service(Toolbox(NotepadAITools(store)), [], print)
    store.create_note("home", "Bag End")
    assert sorted(service.withheld) == ["delete_notepad", "read_chat", "search_chats"]
    assert "delete_notepad" not in [spec.name for spec in service.specs]
    assert service.call("delete_notepad", "").is_error
    assert "--allow create_note" in service.call("create_note", KEY_NOTE).content
    assert [note.name for note in store.list_notes()] == ["home"]


def test_naming_a_tool_approves_its_calls(store):
    receipts = []
    service = Service(Toolbox(NotepadAITools(store)), ["create_note", "delete_*"], receipts.append)
    assert not service.call("create_note", KEY_NOTE).is_error
    assert [receipt.name for receipt in receipts] == ["key"]
    assert not service.call("delete_notepad", "").is_error
    assert not store.list_notes()


def test_a_service_that_cannot_do_what_was_asked_does_not_start():
    @tool(confirm=True)
    def launch():
        """Needs approval."""

    for tools, allow, told in [
        (launch, [], "nothing to serve.*launch"),
        (launch, ["lunch"], "names no tool"),
        (MCPAITools("gone", {"command": "./no-such-program"}), [], "gone did not start"),
    ]:
        with pytest.raises(InputError, match=told):
            Service(Toolbox(tools), allow, print)

"""Conversations on a scripted model, with no terminal."""

from mechanician import TAGAI
from mechanician.connectors import ScriptedConnector, tool_call
from mechanician.events import Receipt, ToolFinished
from mechanician.notebook import Archive
from mechanician.notepads import open_notepad
from mechanician.tools.notepad import NotepadAITools


def kept_ai(*notepads, tools=NotepadAITools, **options):
    """A saved chat. A notepad is a name or a store."""
    stores = [open_notepad(n) if isinstance(n, str) else n for n in notepads or ["default"]]
    ai = TAGAI(ScriptedConnector(), tools(stores), **options)
    if not ai.notebook.saver:
        Archive().keep(ai.notebook)
    return ai


def note(name, value, **more):
    return tool_call("create_note", name=name, value=value, **more)


def turn(ai, text, *calls, answer="Done.", **options):
    """The receipts and the calls' results, as text."""
    ai.ai_connector.steps += [list(calls), answer] if calls else [answer]
    events = list(ai.stream(text, **options))
    results = [each.result.content for each in events if isinstance(each, ToolFinished)]
    return [str(each) for each in events if isinstance(each, Receipt)], results


def found(ai, query):
    """What `search_chats` gives the model."""
    return turn(ai, "Look it up", tool_call("search_chats", query=query))[1][0]


def last_request(ai):
    return repr(ai.ai_connector.requests[-1])


def values(notepad="default"):
    with open_notepad(notepad) as store:
        return {each.name: each.value for each in store.list_notes()}

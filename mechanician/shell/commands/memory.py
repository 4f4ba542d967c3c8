"""Memory by hand."""

import re
from collections.abc import Iterator
from itertools import islice

from mechanician.errors import InputError
from mechanician.messages import JsonObject, ToolResult
from mechanician.notebook import Alternate
from mechanician.notepads import Note, NotepadStore, Source
from mechanician.notepads.notes import value_text
from mechanician.shell.commands.command import Command
from mechanician.shell.equipment import open_notepad_tools, swap_tools
from mechanician.shell.screen import BOLD, DIM
from mechanician.shell.state import Shell
from mechanician.tagai.request import record_key
from mechanician.text import count, one_line
from mechanician.tools.notepad import looks_like_secret
from mechanician.tools.notepad_context import given_notes

MAX_SHOWN = 50
MAX_COMPLETED = 2000

_LOOKUPS = ("get_note", "list_notes", "search_notes", "search_chats")
_WAYS = {
    "recalled": "Recalled for a message",
    "changed": "Changed elsewhere during the chat",
    "written": "Written in this chat",
    "snapshot": "In the system prompt",
}


def notes(shell: Shell, query: str) -> None:
    """List the notes, or search them"""
    for store in shell.memory.stores:
        with store.reading():
            total = store.count()
            found = store.search_notes(query) if query else islice(store.in_view_order(), MAX_SHOWN)
            shown = list(found)
        shell.say(f"{store.name}: {count(total, 'note')}", BOLD)
        for note in shown:
            _show(shell, note)
        if query and not shown:
            shell.say("  None matches.", DIM)
        elif not query and total > len(shown):
            shell.say(f"  … and {total - len(shown):,} older. /notes WORDS searches them.", DIM)


def remember(shell: Shell, text: str) -> None:
    """Save a note; NAME = VALUE names it"""
    store = shell.memory.stores[0]
    named = re.fullmatch(r"([\w+#.-]+(?: [\w+#.-]+){0,2}) ?= ?([^=].*)", text, re.DOTALL)
    name, value = named.groups() if named else (_free_name(store, text), text)
    question = "That looks like a secret, and notes go to the model with every chat. Save it?"
    if looks_like_secret(text) and not shell.agrees(question):
        raise InputError("It was not saved. To store a secret on purpose: mechanician notes set -y")
    receipts = store.create_note(name, value, Source(chat_id=shell.notebook.id))
    shell.view.report(receipts)
    if receipts and (note := store.get_note(name)):
        shell.remembered.append(lambda: store.undo(entry_id=note.version))
    else:
        shell.say("That is already noted.", DIM)


def forget(shell: Shell, name: str) -> None:
    """Erase every version of a note, from saved chats too"""
    from mechanician.notebook import forgetting

    stores = [store for store in shell.memory.stores if store.history(name, limit=1)]
    if not stores:
        raise _no_note(name)
    shell.history_changed = True
    shell.removed.clear()
    shell.remembered.clear()
    for store in stores:
        forgotten = forgetting.forget(store, name, shell.agrees, shell.notebook)
        shell.view.report(forgotten.receipts)
        if forgotten.summary:
            shell.say(forgotten.summary, DIM)
    for path in shell.kept_edits.values():
        shell.say(f"Your unfinished edit may still hold it: {path}", DIM)


def pin(shell: Shell, name: str) -> None:
    """Keep a note always in the model's view"""
    store, _ = holder(shell, name)
    shell.view.report(store.pin(name))


def unpin(shell: Shell, name: str) -> None:
    """Let a note give way to newer ones again"""
    store, _ = holder(shell, name)
    shell.view.report(store.unpin(name))


def notepad(shell: Shell, names: str) -> None:
    """Switch notepad; separate several with commas"""
    if names:
        switch_notepads(shell, [name.strip() for name in names.split(",")])
    shell.say(notepads_line(shell))
    if " " in names and "," not in names and not shell.memory.stores[0].exists():
        shell.say("That is one new notepad. To open several, put commas between them.", DIM)


def switch_notepads(shell: Shell, names: list[str]) -> None:
    old = shell.memory
    new = open_notepad_tools(names, shell.settings, beside=old.stores[0])
    for store in new.stores:
        store.head()  # If it cannot be read, the old ones stay open.
    new.ai_instructions, new.confirm_writes = old.ai_instructions, old.confirm_writes
    swap_tools(shell.ai, [old], [new])


def notepads_line(shell: Shell) -> str:
    return ", ".join(
        f"notepad {store.name} ({count(store.count(), 'note')}{', read-only' * store.read_only})"
        for store in shell.memory.stores
    )


def why(shell: Shell, number: str) -> None:
    """Show which notes an answer was given"""
    cell = shell.last_answer(number)
    given, whole = given_notes(_records(shell, cell.current))
    for way, title in _WAYS.items():
        if references := [reference for each, reference in given if each == way]:
            shell.say(title, BOLD)
        for name, version, *deleted in references:
            with shell.memory.opened(name) as store:
                note = store.get_versions([version]).get(version)
            if note:
                _show(shell, note, f"{name}{', as deleted' * bool(deleted)}, ")
            else:
                shell.say("  (a note that has since been forgotten)", DIM)
    results = (each for each in cell.current.messages if isinstance(each, ToolResult))
    lookups = [each for each in results if each.name in _LOOKUPS]
    for lookup in lookups:
        shell.say(f"Looked up with {lookup.name}", BOLD)
        shell.say(lookup.content)
    if not whole and "records" in cell.current.sent:
        shell.say("It was also given the notes of an earlier turn, which has been deleted.")
    elif not given and not lookups:
        shell.say("That answer was given no notes.")


def _records(shell: Shell, alternate: Alternate) -> Iterator[JsonObject]:
    """A turn's record, then those of the turns that it followed at the time."""
    earlier = {each.id: each for cell in shell.notebook.cells for each in cell.alternates}
    turn: Alternate | None = alternate
    while turn and (record := turn.sent.get("records", {}).get(record_key(shell.memory))):
        yield record
        turn = earlier.pop(turn.sent.get("after", ""), None)


def improve(shell: Shell, name: str) -> None:
    """Reword a preference, and compare the answers that it gives"""
    from mechanician.shell.improve import improve_note

    improve_note(shell, *holder(shell, name))


def holder(shell: Shell, name: str) -> tuple[NotepadStore, Note]:
    for store in shell.memory.stores:
        if note := store.get_note(name):
            return store, note
    raise _no_note(name)


def _no_note(name: str) -> InputError:
    return InputError(f"There is no note named {name!r}. /notes lists them, and Tab completes.")


def _show(shell: Shell, note: Note, remark: str = "") -> None:
    paint = shell.screen.paint
    remark += note.updated_at[:10] + ", pinned" * note.pinned
    remark += ", after outside content" * note.source.outside
    text = one_line(value_text(note.value), 300)
    shell.screen.draw([f"  {paint(one_line(note.name), BOLD)}: {text} {paint(f'({remark})', DIM)}"])


def _free_name(store: NotepadStore, text: str) -> str:
    """The text's first words, numbered if another note has them."""
    stem = "secret" if looks_like_secret(text) else " ".join(text.split()[:5])[:40].rstrip(" .,:;")
    name, number = stem or "note", 1
    while (note := store.get_note(name)) and note.value != text:
        number += 1
        name = f"{stem} {number}"
    return name


def _note_names(shell: Shell) -> Iterator[str]:
    for store in shell.memory.stores:
        yield from (note.name for note in islice(store.in_view_order(), MAX_COMPLETED))


COMMANDS = [
    Command("/notes [WORDS]", notes),
    Command("/remember TEXT", remember),
    Command("/forget NAME", forget, _note_names),
    Command("/pin NAME", pin, _note_names),
    Command("/unpin NAME", unpin, _note_names),
    Command("/notepad [NAME]", notepad, lambda shell: shell.memory.stores[0].notepad_names()),
    Command("/why [N]", why),
    Command("/improve NAME", improve, _note_names),
]

"""Gives a model notepads."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from itertools import chain, zip_longest
from typing import Any

from mechanician import files
from mechanician.connectors.flatten import quoted
from mechanician.errors import ToolError
from mechanician.events import Receipt
from mechanician.memory import reading
from mechanician.memory.facts import without_label
from mechanician.memory.in_view import NoteSelector
from mechanician.memory.notepads import RECORD_KEY, OpenNotepads
from mechanician.memory.reading import Line
from mechanician.memory.turn import Turn, TurnContext
from mechanician.messages import Json, JsonObject, NoteRef, ToolSpec
from mechanician.notepads import Note, NotepadFileStore, NotepadStore, Source
from mechanician.notepads.notes import checked_day, checked_items, is_list
from mechanician.notepads.plans import UnseenError
from mechanician.notepads.reader import Found
from mechanician.recall import during_a_turn
from mechanician.text import local_day, one_line
from mechanician.tools.base import AITools
from mechanician.tools.caller import current_caller

__all__ = ["NotepadAITools", "NotepadFileStore"]

MAX_FOUND = 10
FOUND_CHARACTERS = 4000  # of each

_WITHOUT_NOTEPAD = ("search_chats", "read_chat", "get_current_datetime")

_TRAITS = ("lasting", "due", "until")

Held = tuple[NotepadStore, Note]


class NotepadAITools(AITools):
    instruction_set_directory = files.INSTRUCTIONS / "notepad"
    tool_spec = "notepad"
    record_key = RECORD_KEY
    reads_outside = False
    touches_notes = True

    def __init__(
        self,
        notepad_store: NotepadStore | Sequence[NotepadStore],
        ai_instructions: str | None = None,
        *,
        confirm_writes: bool = False,
    ) -> None:
        self.use([notepad_store] if isinstance(notepad_store, NotepadStore) else notepad_store)
        if ai_instructions is not None:
            self.ai_instructions = ai_instructions
        self.confirm_writes = confirm_writes

    def use(self, stores: Sequence[NotepadStore]) -> None:
        self.notepads = OpenNotepads(stores)
        self.stores = self.notepads.stores
        self._selector = NoteSelector(self.notepads)

    def create_note(
        self,
        name: str,
        value: Json,
        notepad: str | None = None,
        *,
        lasting: bool | None = None,
        due: str | None = None,
        until: str | None = None,
    ) -> str:
        store, caller = self.notepads.chosen(notepad)[0], current_caller()
        caller.notes.append(NoteRef(name, store.name))
        if is_list(value):
            value = [without_label(each)[0] for each in value]
        # Models fill in every argument, so false or "" beside a new value takes no mark away.
        if lasting is False and (note := store.outline(name)) and note.value != value:
            lasting = None
        days = {"due": due or None, "until": until or None}
        try:
            receipts = store.create_note(
                name, value, _source(), lasting=lasting, has_seen=_has_seen, **days
            )
        except UnseenError as error:
            cure = (
                "Use edit_note"
                if is_list(error.note.value)
                else "Write it again, with all that still holds"
            )
            lines = reading.note_lines(self.notepads, store, error.note)
            warning = Line(f"Nothing was saved: you had not seen this version. {cure}.")
            raise ToolError(_result([warning, *lines])) from None
        for version in store.last_writes(name)[:1]:
            _knows(store, name, version)
        if not _report(store, receipts):
            return f"The note {quoted(name)} already says that."
        return f"Saved the note {quoted(name)}."

    def edit_note(self, note_name: str, notepad: str | None = None, **edit: Any) -> str:
        stores, notes = self.notepads.chosen(notepad), current_caller().notes
        stores = [store for store in stores if not store.read_only] or stores
        for key in {*edit} & {"add", "done", "remove"}:
            pairs = [*map(without_label, checked_items(edit[key]))]
            edit[key] = [text for text, _ in pairs]
            if key == "add" and len(days := {day for _, day in pairs}) == 1:
                edit["due"] = edit.get("due") or days.pop()
        held = ((store, note) for store in stores if (note := store.outline(note_name)))
        store, before = next(held, (stores[0], None))
        notes.append(NoteRef(note_name, store.name))
        receipts = store.edit_note(note_name, _source(), **edit)
        # It knows the result only if it knew what it edited, and nobody came between.
        last = store.last_writes(note_name)
        if last and (not before or (_has_seen(before) and before.version in last)):
            _knows(store, note_name, last[0])
        if not _report(store, receipts):
            return f"The note {quoted(note_name)} is already so."
        changes = (
            f"{each.action} {quoted(each.name)}: {one_line(each.detail, 300)}" for each in receipts
        )
        return f"Done: {'; '.join(changes)}."

    def list_notes(
        self,
        *,
        notepad: str | None = None,
        by: str = "written",
        start: str = "",
        end: str = "",
        page: int = 1,
    ) -> str:
        stores, days = (
            self.notepads.chosen(notepad),
            (checked_day(start) or "", checked_day(end) or ""),
        )
        lines = reading.listed(self.notepads, stores, by == "due", days, page or 1)
        is_everything = by != "due" and page <= 1 and not any(days)
        return _result(lines) or ("There are no notes." if is_everything else "No note fits that.")

    def get_note(self, note_name: str, notepad: str | None = None, *, page: int = 1) -> str:
        held = self._holding(note_name, notepad)
        if len(held) == 1:
            current_caller().notes.append(NoteRef(note_name, held[0][0].name))
        return _result(
            [x for each in held for x in reading.note_lines(self.notepads, *each, page or 1)]
        )

    def search_notes(self, query: str, notepad: str | None = None) -> str:
        found = self._search(query, notepad, MAX_FOUND)
        return (
            _result(reading.found_lines(self.notepads, found, FOUND_CHARACTERS))
            or "No note matches."
        )

    def search_chats(self, query: str) -> str:
        from mechanician.memory.past_chats import search_chats

        caller = current_caller()
        with during_a_turn():
            hits = search_chats(self.stores, query, caller.archive, caller.chat_id)
        caller.brings_outside = bool(hits)
        lines = (
            f"- {local_day(hit.created_at)}, {one_line(hit.speaker)}: {quoted(hit.excerpt)} "
            f"(chat {quoted(hit.chat_id)}, cell {quoted(hit.cell_id)})"
            for hit in hits
        )
        return "\n".join(lines) or "No earlier chat matches."

    def read_chat(self, chat_id: str, cell_id: str = "", page: int = 0) -> str:
        from mechanician.memory.past_chats import read_chat

        caller = current_caller()
        text = read_chat(self.stores, chat_id, caller.archive, cell_id, page)
        caller.brings_outside = True
        return text

    def delete_note(self, note_name: str, notepad: str | None = None) -> str:
        store, _ = self._holding(note_name, notepad)[0]
        _report(store, store.delete_note(note_name, _source()))
        return f"Deleted the note {quoted(note_name)}."

    def delete_notepad(self, *, notepad: str | None = None) -> str:
        store = self.notepads.chosen(notepad)[0]
        wiped = _report(store, store.delete_notepad(_source()))
        return "Deleted every note." if wiped else "There were no notes."

    def get_current_datetime(self) -> str:
        return f"{datetime.now().astimezone():%A %Y-%m-%d %H:%M:%S %Z (%z)}"

    def get_tool_instructions(self) -> list[JsonObject]:
        instructions = super().get_tool_instructions()
        if len(self.stores) == 1:
            return instructions
        instructions = deepcopy(instructions)
        for function in (each["function"] for each in instructions):
            if function["name"] not in _WITHOUT_NOTEPAD:
                function["parameters"]["properties"]["notepad"] = {
                    "type": "string",
                    "enum": [store.name for store in self.stores],
                    "description": "Where the subject belongs. Reads cover all by default.",
                }
        return instructions

    def note_approval_reason(self, spec: ToolSpec, arguments: JsonObject) -> str | None:
        if self.confirm_writes:
            return "you asked to confirm each change to a note"
        if current_caller().read_outside and not self._is_users_wish(spec, arguments):
            return "the model has read outside content, and you did not ask for this change"
        return None

    def get_open_notepads(self) -> list[NotepadStore]:
        return self.stores

    def get_turn_context(self, turn: Turn) -> TurnContext:
        return self._selector.context(turn)

    def on_withdraw(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        return self.notepads.follow(record, lambda store: store.withdraw(alternate_id))

    def on_restore(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        return self.notepads.follow(record, lambda store: store.restore(alternate_id))

    def owns_record(self, record: JsonObject) -> bool:
        return self.notepads.are_those_of(record)

    def close_tools(self) -> None:
        self._selector.close()
        for store in self.stores:
            store.close()  # It opens again if someone else still uses it.

    def _is_users_wish(self, spec: ToolSpec, arguments: JsonObject) -> bool:
        """A new note replaces nothing, so it is only marked."""
        from mechanician.memory import consent

        name, notepad = arguments.get(spec.note or ""), arguments.get("notepad")
        if not isinstance(name, str):
            return False
        words = current_caller().users_words
        if spec.name == "delete_note":
            held = self.notepads.holding(name, notepad)[:1]
            return all(consent.asks_to_delete(words, note) for _, note in held)
        if spec.name == "edit_note":
            held = self.notepads.holding(name, notepad)[:1]
            return all(consent.asks_to_edit(words, note, arguments) for _, note in held)
        held = self.notepads.holding(name, notepad or self.stores[0].name)
        traits = {key: arguments[key] for key in _TRAITS if arguments.get(key) is not None}
        value = [v for key, v in arguments.items() if key not in (spec.note, "notepad", *_TRAITS)]
        return consent.asks_to_write(words, held[0][1] if held else None, value, traits)

    def _holding(self, name: str, notepad: str | None) -> list[Held]:
        if found := self.notepads.holding(name, notepad):
            return found
        hits = self._search(name, notepad, 3)
        near = dict.fromkeys(NoteRef(each.note.name, store.name, 0) for store, each in hits)
        current_caller().notes += [NoteRef(name), *near]
        hint = f" Similar names: {', '.join(quoted(each.name) for each in near)}." if near else ""
        raise ToolError(f"There is no note named {quoted(one_line(name))}.{hint}")

    def _search(
        self, query: str, notepad: str | None, limit: int
    ) -> list[tuple[NotepadStore, Found]]:
        """The notepads take turns, so that a large one cannot crowd out a small one."""
        with during_a_turn():
            lists = [
                [(store, each) for each in store.search(query, limit)]
                for store in self.notepads.chosen(notepad)
            ]
        return [*filter(None, chain.from_iterable(zip_longest(*lists)))][:MAX_FOUND]


def _result(lines: list[Line]) -> str:
    for number, line in enumerate(lines):
        if line.note:
            current_caller().notes.append(replace(line.note, line=number))
    return "\n".join(line.text for line in lines)


def _has_seen(note: Note) -> bool:
    seen = current_caller().seen
    return seen is None or note.version in seen


def _knows(store: NotepadStore, name: str, version: str) -> None:
    """It wrote this version itself, so it need not wait for the result to replace it."""
    caller = current_caller()
    caller.notes.append(NoteRef(name, store.name, version=version))
    if caller.seen is not None:
        caller.seen.add(version)


def _report(store: NotepadStore, receipts: list[Receipt]) -> bool:
    caller = current_caller()
    if receipts and caller.is_over:  # No change is to go unseen, or escape an undo.
        store.undo(receipts[0].name or None)
    caller.receipts += [replace(each, outside=caller.read_outside) for each in receipts]
    return bool(receipts)


def _source() -> Source:
    caller = current_caller()
    return Source("model", caller.chat_id, caller.alternate_id, caller.read_outside)

"""Gives a model notepads."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice, zip_longest

from mechanician import files
from mechanician.connectors.flatten import fact_line, quoted
from mechanician.errors import ToolError
from mechanician.events import Receipt
from mechanician.memory.in_view import NoteSelector
from mechanician.memory.notepads import RECORD_KEY, OpenNotepads
from mechanician.memory.turn import Turn, TurnContext
from mechanician.messages import Json, JsonObject, NoteRef, ToolSpec
from mechanician.notepads import Note, NotepadFileStore, NotepadStore, Source
from mechanician.recall import during_a_turn
from mechanician.text import local_day, one_line
from mechanician.tools.base import AITools
from mechanician.tools.caller import current_caller

__all__ = ["NotepadAITools", "NotepadFileStore"]

MAX_LISTED = 200
MAX_FOUND = 10

_WITHOUT_NOTEPAD = ("search_chats", "get_current_datetime")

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

    def create_note(self, name: str, value: Json, notepad: str | None = None) -> str:
        store = self.notepads.chosen(notepad)[0]
        current_caller().notes.append(NoteRef(name, store.name))
        if not _report(store, store.create_note(name, value, _source())):
            return f"The note {quoted(name)} already says that."
        return f"Saved the note {quoted(name)}."

    def list_notes(self, *, notepad: str | None = None) -> str:
        listed = self._in_turns(notepad, lambda store: store.in_view_order(), MAX_LISTED)
        text = self._lines(listed) or "There are no notes."
        rest = sum(store.count() for store in self.notepads.chosen(notepad)) - len(listed)
        return f"{text}\n{rest} more are not shown. Use search_notes." if rest > 0 else text

    def get_note(self, note_name: str, notepad: str | None = None) -> str:
        held = self._holding(note_name, notepad)
        if len(held) == 1:
            current_caller().notes.append(NoteRef(note_name, held[0][0].name))
        return self._lines(held)

    def search_notes(self, query: str, notepad: str | None = None) -> str:
        with during_a_turn():
            found = self._in_turns(notepad, lambda store: store.search_notes(query), MAX_FOUND)
        return self._lines(found) or "No note matches."

    def search_chats(self, query: str) -> str:
        from mechanician.memory.past_chats import search_chats

        caller = current_caller()
        with during_a_turn():
            hits = search_chats(self.stores, query, caller.archive, caller.chat_id)
        caller.brings_outside = bool(hits)
        lines = (
            f"- {local_day(hit.created_at)}, {one_line(hit.speaker)}: {quoted(hit.excerpt)}"
            for hit in hits
        )
        return "\n".join(lines) or "No earlier chat matches."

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
                    "description": "The notepad that the subject belongs in. Without it, reads "
                    "cover every notepad and writes go to the default.",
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
        held = self.notepads.holding(name, notepad or self.stores[0].name)
        value = [each for key, each in arguments.items() if key not in (spec.note, "notepad")]
        return all(
            value == [note.value] or consent.asks_to_change(words, note, value) for _, note in held
        )

    def _holding(self, name: str, notepad: str | None) -> list[Held]:
        if found := self.notepads.holding(name, notepad):
            return found
        with during_a_turn():
            near = self._in_turns(notepad, lambda store: store.search_notes(name, 3), MAX_FOUND)
        current_caller().notes.append(NoteRef(name))
        current_caller().notes += [NoteRef(note.name, store.name, 0) for store, note in near]
        names = ", ".join(quoted(note.name) for _, note in near)
        hint = f" Similar names: {names}." if near else ""
        raise ToolError(f"There is no note named {quoted(one_line(name))}.{hint}")

    def _in_turns(
        self, notepad: str | None, notes: Callable[[NotepadStore], Iterable[Note]], limit: int
    ) -> list[Held]:
        """The notepads take turns, so that a large one cannot crowd out a small one."""
        lists = [
            [(store, note) for note in islice(notes(store), limit)]
            for store in self.notepads.chosen(notepad)
        ]
        return [*filter(None, chain.from_iterable(zip_longest(*lists)))][:limit]

    def _lines(self, held: list[Held]) -> str:
        """The start of a result. Forgetting will need to know which line shows which note."""
        for line, (store, note) in enumerate(held):
            current_caller().notes.append(NoteRef(note.name, store.name, line))
        return "\n".join(fact_line(self.notepads.fact(store, note)) for store, note in held)


def _report(store: NotepadStore, receipts: list[Receipt]) -> bool:
    caller = current_caller()
    if receipts and caller.is_over:  # No change is to go unseen, or escape an undo.
        store.undo(receipts[0].name or None)
    caller.receipts += [replace(each, outside=caller.read_outside) for each in receipts]
    return bool(receipts)


def _source() -> Source:
    caller = current_caller()
    return Source("model", caller.chat_id, caller.alternate_id, caller.read_outside)

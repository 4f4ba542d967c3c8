"""Gives a model notepads."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import deepcopy
from datetime import datetime
from itertools import chain, islice, zip_longest

from mechanician import files
from mechanician.connectors.flatten import fact_line, quoted
from mechanician.errors import InputError, ToolError
from mechanician.events import Receipt
from mechanician.messages import Json, JsonObject
from mechanician.notebook import Archive
from mechanician.notepads import Note, NotepadFileStore, NotepadStore, Source
from mechanician.notepads.notes import value_text
from mechanician.recall import during_a_turn
from mechanician.text import one_line
from mechanician.tools.base import AITools
from mechanician.tools.notepad_context import NoteSelector
from mechanician.tools.turn import Turn, TurnContext, current_caller

__all__ = ["NotepadAITools", "NotepadFileStore"]

MAX_LISTED = 200
MAX_FOUND = 10

_WITHOUT_NOTEPAD = ("search_chats", "get_current_datetime")
_SECRET = (
    r"\b(?:[sr]k[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|hf_[A-Za-z0-9]{30,}"
    r"|eyJ[\w-]{10,}+\.eyJ[\w-]{10,}|BEGIN [A-Z ]{0,20}PRIVATE KEY)"
    r"|(?i:(?:api[ _-]?key|secret|token|password)\W{0,5}(?:is\W{1,3})?"
    r"(?=[\w/+-]{0,99}\d)[\w/+-]{16,})"
)


def looks_like_secret(text: str) -> bool:
    return re.search(_SECRET, text) is not None


class NotepadAITools(AITools):
    instruction_set_directory = files.INSTRUCTIONS / "notepad"
    tool_spec = "notepad"
    reads_outside = False

    def __init__(
        self,
        notepad_store: NotepadStore | Sequence[NotepadStore],
        ai_instructions: str | None = None,
        *,
        confirm_writes: bool = False,
    ) -> None:
        stores = [notepad_store] if isinstance(notepad_store, NotepadStore) else notepad_store
        self.stores = list(stores)
        if not self.stores or len({store.name for store in self.stores}) < len(self.stores):
            raise InputError("Give NotepadAITools one or more notepads, with different names.")
        if ai_instructions is not None:
            self.ai_instructions = ai_instructions
        self.confirm_writes = confirm_writes
        self._selector = NoteSelector(self.stores)
        self.fact = self._selector.fact

    def create_note(self, name: str, value: Json, notepad: str | None = None) -> str:
        if not self._report(self._chosen(notepad)[0].create_note(name, value, _source())):
            return f"The note {quoted(name)} already says that."
        return f"Saved the note {quoted(name)}."

    def list_notes(self, *, notepad: str | None = None) -> str:
        listed = self._lines(notepad, lambda store: store.in_view_order(), MAX_LISTED)
        rest = sum(store.count() for store in self._chosen(notepad)) - len(listed)
        more = [f"{rest} more are not shown. Use search_notes."] if rest > 0 else []
        return "\n".join(listed + more) or "There are no notes."

    def get_note(self, note_name: str, notepad: str | None = None) -> str:
        holders = self._holders(note_name, notepad)
        return "\n".join(fact_line(self.fact(store, note)) for store, note in holders)

    def search_notes(self, query: str, notepad: str | None = None) -> str:
        with during_a_turn():
            found = self._lines(notepad, lambda store: store.search_notes(query), MAX_FOUND)
        return "\n".join(found) or "No note matches."

    def search_chats(self, query: str) -> str:
        notepads = [store.name for store in self.stores]
        with closing(Archive()) as archive, during_a_turn():
            hits = archive.search(query, notepads=notepads, exclude_chat=current_caller().chat_id)
        lines = (
            f"- {hit.created_at[:10]}, {one_line(hit.speaker)}: {quoted(hit.excerpt)}"
            for hit in hits
        )
        return "\n".join(lines) or "No earlier chat matches."

    def delete_note(self, note_name: str, notepad: str | None = None) -> str:
        store, _ = self._holders(note_name, notepad)[0]
        self._report(store.delete_note(note_name, _source()))
        return f"Deleted the note {quoted(note_name)}."

    def delete_notepad(self, *, notepad: str | None = None) -> str:
        wiped = self._report(self._chosen(notepad)[0].delete_notepad(_source()))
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

    def approval_reason(self, name: str, arguments: JsonObject) -> str | None:
        if name == "create_note" and looks_like_secret(
            " ".join(map(value_text, arguments.values()))
        ):
            return "the note looks like a secret, and notes go to the model with every chat"
        if self.confirm_writes and name in ("create_note", "delete_note"):
            return "you asked to confirm each change to a note"
        return None

    def get_turn_context(self, turn: Turn) -> TurnContext:
        return self._selector.context(turn)

    def on_withdraw(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        return self._follow(record, lambda store: store.withdraw(alternate_id))

    def on_restore(self, alternate_id: str, record: JsonObject) -> list[Receipt]:
        return self._follow(record, lambda store: store.restore(alternate_id))

    def _follow(
        self, record: JsonObject, change: Callable[[NotepadStore], list[Receipt]]
    ) -> list[Receipt]:
        receipts = []
        for name in record["heads"]:
            with self.opened(name) as store:
                receipts += change(store)
        return receipts

    @contextmanager
    def opened(self, name: str) -> Iterator[NotepadStore]:
        """An open notepad, or one that was open earlier in the chat."""
        if store := next((store for store in self.stores if store.name == name), None):
            yield store
        else:
            with self.stores[0].sibling(name) as store:
                yield store

    def _chosen(self, notepad: str | None) -> list[NotepadStore]:
        return [store for store in self.stores if notepad in (None, store.name)]

    def _holders(self, name: str, notepad: str | None) -> list[tuple[NotepadStore, Note]]:
        stores = self._chosen(notepad)
        if found := [(store, note) for store in stores if (note := store.get_note(name))]:
            return found
        with during_a_turn():
            near = [quoted(note.name) for store in stores for note in store.search_notes(name, 3)]
        hint = f" Similar names: {', '.join(near)}." if near else ""
        raise ToolError(f"There is no note named {quoted(one_line(name))}.{hint}")

    def _lines(
        self, notepad: str | None, notes: Callable[[NotepadStore], Iterable[Note]], limit: int
    ) -> list[str]:
        lists = [
            [fact_line(self.fact(store, note)) for note in islice(notes(store), limit)]
            for store in self._chosen(notepad)
        ]
        return [*filter(None, chain.from_iterable(zip_longest(*lists)))][:limit]

    @staticmethod
    def _report(receipts: list[Receipt]) -> bool:
        current_caller().receipts += receipts
        return bool(receipts)


def _source() -> Source:
    caller = current_caller()
    return Source("model", caller.chat_id, caller.alternate_id, caller.read_outside)

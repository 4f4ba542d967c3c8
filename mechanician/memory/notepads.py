"""The notepads that a chat has open, and those that its earlier answers had."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mechanician.errors import InputError
from mechanician.events import Receipt
from mechanician.memory.facts import fact_of, fact_of_found
from mechanician.memory.turn import NotHereError
from mechanician.messages import Fact, JsonObject
from mechanician.notepads import Note, NotepadStore
from mechanician.notepads.reader import Found

RECORD_KEY = "notepad"


class OpenNotepads:
    def __init__(self, stores: Sequence[NotepadStore]) -> None:
        """The first is the default."""
        self.stores = list(stores)
        if not self.stores or len({store.name for store in self.stores}) < len(self.stores):
            raise InputError("Give NotepadAITools one or more notepads, with different names.")

    def chosen(self, name: str | None) -> list[NotepadStore]:
        """The one of this name, or all."""
        return [store for store in self.stores if name in (None, store.name)]

    def holding(self, note_name: str, among: str | None = None) -> list[tuple[NotepadStore, Note]]:
        stores = self.chosen(among)
        return [(store, note) for store in stores if (note := store.get_note(note_name))]

    def fact(self, store: NotepadStore, note: Note) -> Fact:
        return fact_of(note, store.name if len(self.stores) > 1 else "")

    def fact_of_found(self, store: NotepadStore, found: Found) -> Fact:
        return fact_of_found(found, store.name if len(self.stores) > 1 else "")

    def follow(
        self, record: JsonObject, change: Callable[[NotepadStore], list[Receipt]]
    ) -> list[Receipt]:
        """Make a change in each notepad that was open for a turn, or in none."""
        for name, head in record["heads"].items():
            with self.of_turn(name, head):
                pass
        receipts = []
        for name, head in record["heads"].items():
            with self.of_turn(name, head) as store:
                receipts += change(store)
        return receipts

    def are_those_of(self, record: JsonObject) -> bool:
        """Whether every notepad of a turn, in whatever chat, is open here."""
        return all(
            head and any(store.has_entry(head) for store in self.chosen(name))
            for name, head in record["heads"].items()
            if head != ""
        ) and any(record["heads"].values())

    @contextmanager
    def of_turn(self, name: str, head: str | None) -> Iterator[NotepadStore]:
        """The notepad whose last entry was `head` at some turn, or an open copy of it."""
        copies = (each for each in self.stores if head and each.has_entry(head))
        opened = [*self.chosen(name)] or [*copies]
        store = opened[0] if opened else self.stores[0].sibling(name)
        try:
            if head and not store.has_entry(head):
                raise NotHereError(
                    f"Its notepad {name!r} is elsewhere, or was deleted. "
                    "It follows when a chat next opens it."
                )
            yield store
        finally:
            if not opened:
                store.close()

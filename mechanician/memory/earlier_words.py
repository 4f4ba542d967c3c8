"""The user's own earlier words that bear on a message, so that a fact nobody noted is not lost.

A reference is `[chat, cell, start, end]`, so what is erased from a cell is gone from here too.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from mechanician.errors import StoreError
from mechanician.memory.turn import Turn
from mechanician.messages import Fact, Json
from mechanician.notebook import Archive, Cell
from mechanician.notebook.boundary import Boundary
from mechanician.notepads import NotepadStore
from mechanician.secrets import redact, secrets_in
from mechanician.text import local_day

if TYPE_CHECKING:
    from mechanician.notebook.forgetting.deleted import DeletedNotes

MAX_RECALLED = 5

Reference = Sequence[Json]


class EarlierWords:
    """A fault in the archive costs only these. Saving the chat reports it."""

    def __init__(self) -> None:
        self._usual: Archive | None = None
        self._deleted: tuple[object, DeletedNotes] | None = None

    def find(self, turn: Turn, stores: Sequence[NotepadStore], known: set[str]) -> list[Reference]:
        """`known` has the ids of the cells that were recalled before."""
        if not ((own := turn.own) and (archive := self._archive(turn))):
            return []

        def is_withheld(cell: Cell, chat_id: str) -> bool:
            if cell.id in known or cell.current.outside or own.is_at_hand(cell.id):
                return True
            return self._deleted_notes(stores, archive).are_in(cell, chat_id)

        references: list[Reference] = []
        with suppress(StoreError):
            among = Boundary.of(stores).finds
            skipped = None if own.is_trimmed else own.chat_id
            for hit in archive.index.recall(
                turn.text, turn.previous_text, MAX_RECALLED, among, is_withheld, skipped
            ):
                cell, words = archive.cell(hit.chat_id, hit.cell_id), hit.excerpt.strip("…")
                if cell and (start := _words_of(cell).find(words)) >= 0:
                    references.append([hit.chat_id, hit.cell_id, start, start + len(words)])
        return references

    def resolve(
        self, turn: Turn, stores: Sequence[NotepadStore], references: Iterable[Reference]
    ) -> Iterator[Fact]:
        for chat_id, cell_id, start, end in references:
            with suppress(StoreError):
                archive = self._archive(turn)
                cell = archive.cell(chat_id, cell_id) if archive else None
                if archive and cell and self._may_be_given(cell, chat_id, stores, archive):
                    day = local_day(cell.current.created_at)
                    yield Fact(chat_id, _words_of(cell)[start:end], day, is_said=True)

    def close(self) -> None:
        if self._usual:
            self._usual.close()

    def _may_be_given(
        self, cell: Cell, chat_id: str, stores: Sequence[NotepadStore], archive: Archive
    ) -> bool:
        return (
            cell.joins_context
            and Boundary.of(stores).finds(cell.current.notepads)
            and not self._deleted_notes(stores, archive).are_in(cell, chat_id)
        )

    def _archive(self, turn: Turn) -> Archive | None:
        self._usual = self._usual or Archive()
        archive = turn.archive or self._usual
        return archive if archive.path.exists() else None

    def _deleted_notes(self, stores: Sequence[NotepadStore], archive: Archive) -> "DeletedNotes":
        from mechanician.notebook.forgetting.deleted import DeletedNotes

        state = archive, [store.head() for store in stores]
        if not self._deleted or self._deleted[0] != state:
            self._deleted = state, DeletedNotes(stores, archive)
        return self._deleted[1]


def _words_of(cell: Cell) -> str:
    text = cell.current.text
    return redact(text, secrets_in(text))

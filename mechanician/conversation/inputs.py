"""The lines that the user typed, for Up and Ctrl-R."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from mechanician.errors import StoreError
from mechanician.secrets import looks_like_secret

if TYPE_CHECKING:
    from mechanician.conversation.conversation import Conversation


class InputHistory:
    """A broken archive costs only the history here. Saving the chat reports it."""

    def __init__(self, conversation: "Conversation") -> None:
        self._conversation, self._archive = conversation, conversation.archive

    def newest(self) -> list[str]:
        """Those typed within the notepads that are open now."""
        with suppress(StoreError):
            if self._archive and self._archive.path.exists():
                return self._archive.inputs.newest(self._conversation.ai.memory.boundary())
        return []

    def add(self, line: str) -> None:
        if line.startswith("/forget ") or looks_like_secret(line):
            return
        with suppress(StoreError):
            if self._archive:
                notepads = self._conversation.ai.memory.boundary(to_write=True).notepads
                self._archive.inputs.add(line, self._conversation.notebook.id, notepads)

    def drop(self, texts: Iterable[str]) -> None:
        """What was undone or declined is not kept."""
        with suppress(StoreError):
            if self._archive and self._archive.path.exists():
                self._archive.inputs.drop(self._conversation.notebook.id, list(texts))

    def state(self) -> object:
        """When this changes, lines that were read earlier may no longer be offered."""
        notes = self._conversation.notes
        names = [store.name for store in notes.stores] if notes.are_open else []
        with suppress(StoreError):
            if self._archive:
                return names, self._archive.last_erasure()
        return names, 0

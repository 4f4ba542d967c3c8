"""What a model may find in earlier chats."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from mechanician.notebook import Archive
from mechanician.notebook.archive.search import Hit
from mechanician.notebook.boundary import Boundary
from mechanician.notepads import NotepadStore

MAX_HITS = 10


def search_chats(
    stores: Sequence[NotepadStore], query: str, archive: Archive | None, own_chat: str | None
) -> list[Hit]:
    """Without an archive, the usual one is searched."""
    with ExitStack() as stack:
        archive = archive or stack.enter_context(closing(Archive()))
        if not archive.path.exists():
            return []
        return archive.index.search(query, MAX_HITS, Boundary.of(stores).finds, own_chat)

"""What a model may find in earlier chats."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from mechanician.notebook import Archive
from mechanician.notebook.archive.search import Hit
from mechanician.notebook.boundary import Boundary
from mechanician.notebook.forgetting.deleted import DeletedNotes
from mechanician.notebook.forgetting.subject import Subject
from mechanician.notepads import Entry, NotepadStore

MAX_HITS = 10


def search_chats(
    stores: Sequence[NotepadStore], query: str, archive: Archive | None, own_chat: str | None
) -> list[Hit]:
    """Without an archive, the usual one is searched."""
    with ExitStack() as stack:
        archive = archive or stack.enter_context(closing(Archive()))
        if not archive.path.exists():
            return []
        within, deleted = Boundary.of(stores), DeletedNotes(stores, archive)
        return archive.index.search(query, MAX_HITS, within.finds, own_chat, deleted.are_in)


def origin_of(entry: Entry, store: NotepadStore, archive: Archive) -> str:
    """The user's words that a version of a note came from, if its chat is still saved."""
    if not (entry.source.chat_id and entry.source.alternate_id and archive.path.exists()):
        return ""
    subject = Subject(store.name, Boundary.of([store]).keys, entry.name, [entry])
    chats = archive.used_with((), [entry.source.chat_id])
    said = (each for chat in chats for _, found in subject.origins(chat.cells) for each in found)
    return " ".join(dict.fromkeys(said))

"""One search index and ranker, for notes and for chats."""

from mechanician.recall.index import Entry, Index, Progress

__all__ = ["Entry", "Index", "Progress"]

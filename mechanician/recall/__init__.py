"""One search index and ranker, for notes and for chats."""

from mechanician.recall.index import Entry, Index, Progress, during_a_turn

__all__ = ["Entry", "Index", "Progress", "during_a_turn"]

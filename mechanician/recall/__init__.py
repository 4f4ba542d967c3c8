"""One search index and ranker, for notes and for chats."""

from mechanician.recall.embedding import Progress
from mechanician.recall.index import Entry, Index
from mechanician.recall.patience import during_a_turn

__all__ = ["Entry", "Index", "Progress", "during_a_turn"]

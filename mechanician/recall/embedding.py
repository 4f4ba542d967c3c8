"""Gives the index's entries their vectors, all from the one model that suits their languages."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from mechanician.database import Database
from mechanician.recall.models import ENGLISH, MULTILINGUAL, Published

if TYPE_CHECKING:
    from mechanician.recall.corpus import Corpus
    from mechanician.recall.meaning import Model

Progress = Callable[[int, int], None]  # how many are done, and of how many

WAITING = "recall_entries WHERE vector IS NULL AND text IS NOT NULL"
NEXT_STAMP = "(SELECT coalesce(max(stamp), 0) + 1 FROM recall_entries)"

# The multilingual model is twenty times the size, so a few quotations must not bring it.
LEAST_FOREIGN_ENTRIES = 3
FOREIGN_SHARE_TO_SWITCH = 0.2
FOREIGN_SHARE_TO_STAY = 0.05

_BATCH = 64


def model_for(corpus: "Corpus") -> Published:
    has_switched = corpus.model == MULTILINGUAL.repository
    share = FOREIGN_SHARE_TO_STAY if has_switched else FOREIGN_SHARE_TO_SWITCH
    needed = max(LEAST_FOREIGN_ENTRIES, share * sum(corpus.embedding_counts))
    return MULTILINGUAL if sum(corpus.languages.values()) >= needed else ENGLISH


def start_over(database: Database, model: "Model") -> None:
    """Two models' vectors cannot be compared."""
    with database.write() as db:
        change = "UPDATE recall_state SET model = ?1, epoch = ?2 WHERE model != ?1"
        if db.execute(change, [model.repository, os.urandom(8)]).rowcount:
            db.execute(
                "UPDATE recall_entries SET vector = NULL, word_signs = NULL WHERE vector NOT NULL"
            )


def embed(
    database: Database, model: "Model", total: int, seconds: float, progress: Progress | None
) -> None:
    """The newest first."""
    done, deadline = 0, time.monotonic() + seconds
    while done < total and time.monotonic() < deadline:
        with database.read() as db:
            query = f"SELECT id, text FROM {WAITING} ORDER BY id DESC LIMIT ?"
            rows = db.execute(query, [min(_BATCH, total - done)]).fetchall()
        vectors = model.stored_by([text for _, text in rows], deadline)
        with database.write() as db:
            # Meanwhile, another process may have changed the text, or the model.
            db.executemany(
                f"""UPDATE recall_entries SET vector = ?, word_signs = ?, stamp = {NEXT_STAMP}
                WHERE id = ? AND text = ? AND (SELECT model FROM recall_state) = ?""",
                [
                    (*each, *row, model.repository)
                    for each, row in zip(vectors, rows, strict=True)
                    if each
                ],
            )
        done = min(done + len(rows), total) if rows else total
        if progress:
            progress(done, total)

"""Text as vectors, which find entries that share a query's meaning but none of its words."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mechanician.recall.bert import Bert
from mechanician.recall.models import MULTILINGUAL, Published
from mechanician.recall.vectors import Array, signs, to_bytes, unit
from mechanician.recall.words import COMMON, is_unspaced
from mechanician.text import well_formed

MAX_TOKENS = 256
MAX_WORDS = 48
MAX_QUERY_WORDS = 12
MAX_THREADS = 4


class Meaning(NamedTuple):
    """Of a query."""

    vector: Array  # of the whole, in which rare words count for more
    words: Array  # the signs of its main words' vectors
    shares: Array  # how much each of those counts


class Model:
    def __init__(self, folder: Path, which: Published) -> None:
        import tokenizers

        self.repository, self.is_multilingual = which.repository, which == MULTILINGUAL
        tokenizer, weights = (folder / name for name in which.files)
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        encoder = Bert(weights) if self.is_multilingual else _onnx(weights)
        # In one turn, a message is stored and is a query to the chats and to each notepad.
        self._encode = lru_cache(maxsize=8)(lambda *tokens: encoder(list(tokens)))

    def stored_by(self, texts: list[str], deadline: float) -> list[tuple[bytes, bytes] | None]:
        """None for each text that there was no time for."""

        def in_time(text: str) -> tuple[bytes, bytes] | None:
            return self.stored(text) if time.monotonic() < deadline else None

        # numpy spreads its own work over the cores.
        threads = 1 if self.is_multilingual else min(os.cpu_count() or 1, MAX_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(in_time, texts))

    def stored(self, text: str) -> tuple[bytes, bytes]:
        """The text's vector, and the signs of its words' vectors."""
        words, vectors = self._read(text)
        return to_bytes(vectors.sum(axis=0)), signs(vectors[_telling(words)[:MAX_WORDS]]).tobytes()

    def query(self, text: str, weight: Callable[[str], float]) -> Meaning:
        words, vectors = self._read(text)
        weights = np.array(list(map(weight, words)), np.float32)
        chosen = sorted(_telling(words), key=lambda at: -weights[at])[:MAX_QUERY_WORDS]
        shares = weights[chosen] / weights[chosen].sum()
        return Meaning(unit(weights @ vectors), signs(vectors[chosen]), shares)

    def _read(self, text: str) -> tuple[list[str], Array]:
        """Each word, with its vector in context. Of a long text, the start and the end."""
        tokens = self._tokenizer.encode(well_formed(text), padding=None, truncation=None).ids
        if len(tokens) > MAX_TOKENS:
            tokens = tokens[: MAX_TOKENS // 2] + tokens[-MAX_TOKENS // 2 :]
        words: list[str] = []
        starts = []
        for at, piece in enumerate(self._tokenizer.decode_tokens(tokens)):
            if words and self._continues_a_word(piece):
                words[-1] += piece.removeprefix("##")
            else:
                words.append(piece.removeprefix("▁").lower() if self.is_multilingual else piece)
                starts.append(at)
        return words, np.add.reduceat(self._encode(*tokens), starts)

    def _continues_a_word(self, piece: str) -> bool:
        if self.is_multilingual:  # Its tokenizer marks where words start; the other, where not.
            return not (piece[0] == "▁" or is_unspaced(piece) or piece[0] in "<.,:;!?。'")
        return piece.startswith("##")


def _onnx(path: Path) -> Callable[[list[int]], Array]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def encode(tokens: list[int]) -> Array:
        # One text at a time: in a batch, this quantised model gives other vectors.
        ids = np.array([tokens], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return np.asarray(session.run(None, inputs)[0][0])

    return encode


def _telling(words: list[str]) -> list[int]:
    """Where each word that carries meaning first stands."""
    telling = {w for w in words if (len(w) > 1 and w[0].isalnum()) or is_unspaced(w)} - COMMON
    return sorted(map(words.index, telling)) or [0]

"""MiniLM, which finds entries that share a query's meaning but none of its words."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechanician import files
from mechanician.recall.words import COMMON
from mechanician.text import well_formed

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
SCALE = 400  # No component of its unit vectors comes near 127 / 400, so each fits one byte.
MAX_TOKENS = 256
MAX_WORDS = 48
MAX_QUERY_TOKENS = 40
MAX_QUERY_WORDS = 8
MAX_THREADS = 4
CONNECT_SECONDS = 3

_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")

Array = NDArray[Any]


class Meaning(NamedTuple):
    """Of a query."""

    vector: Array  # of the whole, in which rare words count for more
    words: Array  # the signs of its main words' vectors
    shares: Array  # how much each of those counts


class Model:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        import tokenizers

        tokenizer, weights = (folder / name for name in _FILES)
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])

    def stored_by(self, texts: list[str], deadline: float) -> list[tuple[bytes, bytes] | None]:
        """On several cores. None for each text that there was no time for."""

        def in_time(text: str) -> tuple[bytes, bytes] | None:
            return self.stored(text) if time.monotonic() < deadline else None

        with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
            return list(pool.map(in_time, texts))

    def stored(self, text: str) -> tuple[bytes, bytes]:
        """The text's vector, and the signs of its words' vectors."""
        words, vectors = self._read(text, MAX_TOKENS)
        whole = (_unit(vectors.sum(axis=0)) * SCALE).round().clip(-127, 127).astype(np.int8)
        return whole.tobytes(), signs(vectors[_telling(words)[:MAX_WORDS]]).tobytes()

    def query(self, text: str, weight: Callable[[str], float]) -> Meaning:
        words, vectors = self._read(text, MAX_QUERY_TOKENS)
        weights = np.array(list(map(weight, words)), np.float32)
        chosen = sorted(_telling(words), key=lambda at: -weights[at])[:MAX_QUERY_WORDS]
        shares = weights[chosen] / weights[chosen].sum()
        return Meaning(_unit(weights @ vectors), signs(vectors[chosen]), shares)

    def _read(self, text: str, limit: int) -> tuple[list[str], Array]:
        """Each word, with its vector in context. Of a long text, the start and the end."""
        tokens = self._tokenizer.encode(well_formed(text), padding=None, truncation=None).ids
        if len(tokens) > limit:
            tokens = tokens[: limit // 2] + tokens[-limit // 2 :]
        # One text at a time: in a batch, this quantised model gives other vectors.
        ids = np.array([tokens], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        pieces = self._tokenizer.decode_tokens(tokens)
        starts = [at for at, piece in enumerate(pieces) if not piece.startswith("##")]
        words = " ".join(pieces).replace(" ##", "").split(" ")
        return words, np.add.reduceat(self._session.run(None, inputs)[0][0], starts)


def signs(vectors: Array) -> Array:
    """Six integers for each vector. Comparing these is much faster, and nearly as good."""
    return np.packbits(vectors > 0, axis=-1).view(np.uint64)


def distances(sign_columns: Array, other: Array) -> Array:
    """In how many signs each vector differs from another."""
    total = np.zeros(sign_columns.shape[1], np.int16)
    for column, bits in zip(sign_columns, other, strict=True):
        total += np.bitwise_count(column ^ bits)
    return total


def _telling(words: list[str]) -> list[int]:
    """Where each word that carries meaning first stands."""
    telling = {word for word in words if word.isalnum() and len(word) > 1} - COMMON
    return sorted(map(words.index, telling)) or [0]


def load_model(download_seconds: float | None) -> Model | None:
    """None without the extra, without a network, or until a slow download has finished."""
    return _source(files.cache_dir() / "all-MiniLM-L6-v2").model(download_seconds)


class _Source:
    """Downloads at most once in a process, and keeps nobody waiting for that twice."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._model: Model | None = None
        self._usable = all(map(find_spec, ("onnxruntime", "tokenizers")))
        self._download = threading.Thread(target=self._fetch, daemon=True)
        self._waited: float = 0
        self._lock = threading.Lock()

    def model(self, download_seconds: float | None) -> Model | None:
        with self._lock:
            if self._usable and not self._model:
                if not self._present():
                    self._wait(download_seconds)
                if self._present():
                    self._load()
            return self._model

    def _present(self) -> bool:
        return all((self._folder / name).exists() for name in _FILES)

    def _wait(self, seconds: float | None) -> None:
        if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
            return
        if not self._download.ident:
            self._download.start()
        if seconds is None or seconds > self._waited:
            self._download.join(seconds)
            self._waited = seconds or self._waited

    def _fetch(self) -> None:
        import huggingface_hub as hub
        from huggingface_hub.utils.tqdm import tqdm

        class Silent(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

        with suppress(Exception):  # Whatever went wrong, ranking by words carries on.
            # A download retries noisily for half a minute, so first see that the hub answers.
            hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, _FILES[0]), timeout=CONNECT_SECONDS)
            for name in _FILES:
                hub.hf_hub_download(REPOSITORY, name, local_dir=self._folder, tqdm_class=Silent)

    def _load(self) -> None:
        try:
            self._model = Model(self._folder)
        except ImportError:
            self._usable = False
        except Exception:  # Damaged files; without them, the next run downloads anew.
            self._usable = False
            for name in _FILES:
                with suppress(OSError):
                    (self._folder / name).unlink()


_source = cache(_Source)


def _unit(vector: Array) -> Array:
    unit: Array = vector / np.linalg.norm(vector)
    return unit

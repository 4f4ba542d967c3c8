"""MiniLM, which finds entries that share a query's meaning but none of its words."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanician import files
from mechanician.text import well_formed

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
SCALE = 400  # No component of its unit vectors comes near 127 / 400, so each fits one byte.
MAX_TOKENS = 256
MAX_QUERY_TOKENS = 64
CONNECT_SECONDS = 3

_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")

Array = NDArray[Any]


class Model:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        import tokenizers

        tokenizer, weights = (folder / name for name in _FILES)
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        self._cut = {n: tokenizers.Truncation(max_length=n) for n in (MAX_TOKENS, MAX_QUERY_TOKENS)}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])

    def stored(self, text: str) -> bytes:
        vector = _unit(self._read(text, MAX_TOKENS)[1].sum(axis=0))
        return bytes((vector * SCALE).round().clip(-127, 127).astype(np.int8))

    def query(self, text: str, weight: Callable[[str], float]) -> Array:
        """A unit vector in which each word counts by its weight."""
        pieces, vectors = self._read(text, MAX_QUERY_TOKENS)
        words: list[list[str]] = []
        for piece in pieces:
            if piece.startswith("##"):
                words[-1].append(piece[2:])
            else:
                words.append(["" if piece in ("[CLS]", "[SEP]", "[UNK]") else piece])
        weights = np.repeat([weight("".join(word)) for word in words], list(map(len, words)))
        return _unit(weights.astype(np.float32) @ vectors)

    def _read(self, text: str, limit: int) -> tuple[list[str], Array]:
        # One text at a time: in a batch, this quantised model gives other vectors.
        tokens = self._tokenizer.encode(
            well_formed(text), padding=None, truncation=self._cut[limit]
        )
        ids = np.array([tokens.ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return self._tokenizer.decode_tokens(tokens), self._session.run(None, inputs)[0][0]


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

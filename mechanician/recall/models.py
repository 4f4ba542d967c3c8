"""The two models for meaning, and how they are downloaded and loaded."""

import os
import threading
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mechanician import files

if TYPE_CHECKING:
    from mechanician.recall.meaning import Model

CONNECT_SECONDS = 3


class Published(NamedTuple):
    repository: str
    weights: str

    @property
    def files(self) -> tuple[str, str]:
        return "tokenizer.json", self.weights


ENGLISH = Published("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
MULTILINGUAL = Published(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "model.safetensors"
)


def load_model(download_seconds: float | None, which: Published = ENGLISH) -> "Model | None":
    """None without the extra, without a network, or until a slow download has finished."""
    return _source(files.cache_dir(), which).model(download_seconds)


def is_loaded() -> bool:
    return any(_source(files.cache_dir(), each).loaded for each in (ENGLISH, MULTILINGUAL))


class _Source:
    """Downloads at most once in a process, and keeps nobody waiting for that twice."""

    def __init__(self, cache_folder: Path, which: Published) -> None:
        self._folder = cache_folder / which.repository.partition("/")[2]
        self._which = which
        self.loaded: Model | None = None
        self._usable = all(map(find_spec, ("onnxruntime", "tokenizers")))
        self._download = threading.Thread(target=self._fetch, daemon=True)
        self._waited: float = 0
        self._lock = threading.Lock()

    def model(self, download_seconds: float | None) -> "Model | None":
        with self._lock:
            if self._usable and not self.loaded:
                if not self._present():
                    self._wait(download_seconds)
                if self._present():
                    self._load()
            return self.loaded

    def _present(self) -> bool:
        return all((self._folder / name).exists() for name in self._which.files)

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

        repository, names = self._which.repository, self._which.files
        with suppress(Exception):  # Whatever went wrong, ranking by words carries on.
            # A download retries noisily for half a minute, so first see that the hub answers.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, names[0]), timeout=CONNECT_SECONDS)
            for name in names:
                hub.hf_hub_download(repository, name, local_dir=self._folder, tqdm_class=Silent)

    def _load(self) -> None:
        from mechanician.recall.meaning import Model

        try:
            self.loaded = Model(self._folder, self._which)
        except ImportError:
            self._usable = False
        except Exception:  # Damaged files; without them, the next run downloads anew.
            self._usable = False
            for name in self._which.files:
                with suppress(OSError):
                    (self._folder / name).unlink()


_source = cache(_Source)

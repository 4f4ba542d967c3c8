"""One model, served by llama.cpp on a loopback port that needs a random key."""

import hashlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from importlib import import_module
from pathlib import Path

from mechanician import files
from mechanician.cancelling import on_cancel
from mechanician.connectors.openai import OpenAIChatConnector
from mechanician.connectors.providers import Provider
from mechanician.errors import ContextOverflowError, ModelError, RequestRejectedError
from mechanician.events import Progress
from mechanician.messages import JsonObject, Reply, Request
from mechanician.text import one_line
from mechanician.web.client import hang_up

CHAT_SLOT, DECISION_SLOT = 0, 1  # each keeps the last prompt it read
MAX_REPLY_TOKENS = 2048
MAX_PROMPT_CACHE_BYTES = 1_000_000_000
MAX_THREADS = 8  # generation is bound by memory, so more only get in each other's way

_PIECE_CHARACTERS = 400
_TOO_LONG = "This is too long for the local model. Send less, or choose a hosted model."
_STOPPED = "The local model stopped, perhaps for lack of memory. Try again to restart it."


class LlamaServer:
    """Starts at once; `url` is set by `wait`. `options` are llama.cpp's `CommonParams`."""

    def __init__(self, model: Path, context_tokens: int = 4096, **options: object) -> None:
        self.model = model
        self.url = ""
        self.context_tokens = context_tokens
        self.calls_tools = False  # the model's own chat template has tool calls
        self.api_key = secrets.token_urlsafe(32)
        self._prompts = files.cache_dir() / "prompts"
        with suppress(OSError):  # A cache that cannot be written costs only time.
            self._prompts.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._loaded_prefix = ""
        self._address = ""
        self._deciding = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            # Ctrl-C at the terminal stops an answer, and must not reach the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        settings = {
            "model": str(model),
            "threads": _threads(),
            "api_keys": [self.api_key],  # through a pipe: other users can read a command line
            "cors_origins": "",
            "ui": False,
            "n_parallel": 2,
            "n_ctx": 2 * context_tokens,
            "n_batch": 64,  # a request can be cancelled only between batches
            "cache_ram_mib": 0,
            "slot_save_path": f"{self._prompts}{os.sep}",
            "flash_attn_type": 0,  # on a CPU, short steps take half the time without it
            "fit_params": False,
            "warmup": False,
            "verbosity": 1,
        }
        print(json.dumps(settings | options), file=self._process.stdin, flush=True)

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> None:
        """Return once the model is loaded."""
        if self.url:
            return
        import_module("openai")  # Replies need it, and the model is loading meanwhile.
        assert self._process.stdout
        self._address = self._address or self._process.stdout.readline().strip()
        if not self._address:
            self._log.seek(0)
            cause = self._log.readline().decode(errors="replace").strip() or "the process ended"
            self._process.wait()
            raise ModelError(
                f"llama.cpp cannot load {self.model}: {one_line(cause, 200)}. "
                "Check that it is a whole GGUF file and that it fits in memory."
            )
        properties = self.call("/props")
        self.calls_tools = properties["chat_template_caps"]["supports_tools"]
        self.context_tokens = properties["default_generation_settings"]["n_ctx"]
        self.url = self._address

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process, self._log:
            pass

    def chat(self, request: Request, **options: object) -> Iterator[Progress | Reply]:
        """A streamed reply through the model's chat template."""
        body = {"id_slot": CHAT_SLOT, "max_tokens": MAX_REPLY_TOKENS} | options
        connector = OpenAIChatConnector(
            "local", self.api_key, f"{self.url}/v1", extra_body=body, provider=Provider("local")
        )
        try:
            yield from connector.stream(request)
        except ContextOverflowError:
            raise ContextOverflowError(_TOO_LONG) from None
        except ModelError:
            if self.running:
                raise
            raise ModelError(_STOPPED) from None
        finally:
            connector.close()

    def call(self, path: str, body: JsonObject | None = None) -> JsonObject:
        """One JSON request. Hanging up cancels the work."""
        headers = {"Authorization": f"Bearer {self.api_key}"}
        try:
            with closing(HTTPConnection(self._address.removeprefix("http://"))) as connection:
                data = None if body is None else json.dumps(body)
                connection.request("POST" if data else "GET", path, data, headers)
                with on_cancel(partial(hang_up, connection.sock)):
                    answer: JsonObject = json.load(connection.getresponse())
        except (OSError, HTTPException, ValueError) as error:
            raise ModelError(_STOPPED) from error
        match answer.get("error"):
            case {"type": "exceed_context_size_error"}:
                raise ContextOverflowError(_TOO_LONG)
            case {"message": message}:
                raise RequestRejectedError(f"The local model refused: {one_line(message, 200)}")
        return answer

    def complete(self, prefix: str, rest: str, **options: object) -> JsonObject:
        """Continue a document. What the model made of `prefix` is kept on disk, so the prefix
        must hold nothing of the user's."""
        with self._deciding:
            self._load_prefix(prefix)
            return self._complete(prefix + rest, **options)

    def read(self, prefix: str) -> Iterator[float]:
        """Get a new prefix ready in pieces, yielding the share that is done before each."""
        if self.has_read(prefix):
            return
        start = len(self._loaded_prefix) if prefix.startswith(self._loaded_prefix) else 0
        for end in range(start + _PIECE_CHARACTERS, len(prefix), _PIECE_CHARACTERS):
            yield (end - _PIECE_CHARACTERS) / len(prefix)
            with self._deciding:
                self._loaded_prefix = ""
                self._complete(prefix[:end], n_predict=0)
                self._loaded_prefix = prefix[:end]
        with self._deciding:
            self._load_prefix(prefix)

    def has_read(self, prefix: str) -> bool:
        return self._state_file(prefix).exists()

    def _load_prefix(self, prefix: str) -> None:
        if prefix == self._loaded_prefix:
            return
        self._loaded_prefix = ""
        state = self._state_file(prefix)
        try:
            os.utime(state)
            self._slot("restore", state)
        except (OSError, RequestRejectedError):  # new, damaged, or from another llama.cpp
            self._complete(prefix, n_predict=0)
            with suppress(OSError, RequestRejectedError):
                self._save(state)
        self._loaded_prefix = prefix

    def _complete(self, prompt: str, **options: object) -> JsonObject:
        body = {"prompt": prompt, "id_slot": DECISION_SLOT, "temperature": 0}
        return self.call("/completion", body | options)

    def _slot(self, action: str, state: Path) -> None:
        self.call(f"/slots/{DECISION_SLOT}?action={action}", {"filename": state.name})

    def _state_file(self, prefix: str) -> Path:
        key = ascii((self.model, self.model.stat().st_mtime_ns, prefix))
        return self._prompts / hashlib.sha256(key.encode()).hexdigest()[:32]

    def _save(self, state: Path) -> None:
        draft = state.with_suffix(f".{self._process.pid}")
        try:
            self._slot("save", draft)
            draft.replace(state)
        finally:
            draft.unlink(missing_ok=True)
        kept = 0
        for file in sorted(self._prompts.iterdir(), key=os.path.getmtime, reverse=True):
            kept += file.stat().st_size
            if kept > MAX_PROMPT_CACHE_BYTES:
                file.unlink()


def _threads() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Beyond four, processors are mostly second threads of a core, or slow cores.
    return min(usable, max(4, usable // 2), MAX_THREADS)

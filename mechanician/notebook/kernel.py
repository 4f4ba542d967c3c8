"""A Jupyter kernel on this Python, for a notebook's Python cells."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from queue import Empty
from typing import Any

from mechanician.cancelling import Cancellation
from mechanician.errors import MechanicianError, MissingExtraError
from mechanician.messages import JsonObject
from mechanician.text import well_formed

MAX_OUTPUT = 50_000  # characters kept from the start of one run
OUTPUT_TAIL = 5_000  # and from its end, where an error would be
START_SECONDS = 60
INTERRUPT_SECONDS = 5  # for code to stop, before its kernel is killed

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_ARGUMENTS = (
    *("-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"),  # -P: not the folder's own
    "--IPKernelApp.exec_lines=__import__('sys').path.append('')",  # But cells can import from it.
    "--HistoryManager.enabled=False",
    "--InteractiveShell.colors=nocolor",
    "--InteractiveShell.xmode=Plain",
    "--InteractiveShell.display_page=True",
)


class Kernel:
    """Starts on first use. Variables last from run to run, until the kernel dies or is closed."""

    def __init__(self) -> None:
        self._process: _Process | None = None
        self._starting = threading.Lock()

    def warm_up(self) -> None:
        """Start the kernel without waiting for it. Any thread may call this."""
        self._started()

    def run(
        self, code: str, cancellation: Cancellation | None = None
    ) -> Generator[str, None, None]:
        """Yield the output as plain text. Any way of stopping this interrupts the code."""
        if self._process and not self._process.manager.is_alive():
            self.close()
            yield "[The Python kernel had stopped. This is a new one, without its variables.]\n"
        process = self._started()
        process.wait_until_ready()
        process.drop_replies()
        request = process.client.execute(well_formed(code), allow_stdin=False, stop_on_error=False)
        try:
            yield from _bounded(self._output(process, request, cancellation or Cancellation()))
        finally:
            process.interrupt(request)

    def close(self) -> None:
        with self._starting:
            if self._process:
                self._process.stop()
            self._process = None

    def _started(self) -> "_Process":
        with self._starting:
            self._process = self._process or _Process()
            return self._process

    def _output(
        self, process: "_Process", request: str, cancellation: Cancellation
    ) -> Iterator[str]:
        line_open = False
        for kind, content in process.messages(request, lambda: cancellation.cancelled):
            if text := _plain_text(kind, content):
                yield "\n" + text if line_open and kind != "stream" else text
                line_open = not text.endswith("\n")
        cancellation.check()
        if process.finished != request:
            self.close()
            if line_open:
                yield "\n"
            yield "[The Python kernel died, and its variables are gone.]\n"


class _Process:
    """One life of a kernel. Its sockets and IPython's files are in a folder only the user reads."""

    def __init__(self) -> None:
        try:
            from ipykernel.kernelspec import get_kernel_dict
            from jupyter_client.kernelspec import KernelSpec
            from jupyter_client.manager import KernelManager
        except ImportError as error:
            raise MissingExtraError("Running Python", "kernel") from error

        folder = Path(tempfile.mkdtemp(prefix="kernel"))
        # Anyone on the machine can listen to a plain TCP kernel's output.
        private = {"transport": "ipc", "ip": str(folder / "s")}
        if sys.platform == "win32":
            private = {"transport_encryption": "required"}
        self.manager: Any = KernelManager(connection_file=str(folder / "kernel.json"), **private)
        # Not an installed kernel's spec, which may name another Python.
        spec = get_kernel_dict() | {"argv": [sys.executable, *_ARGUMENTS]}
        self.manager._kernel_spec = KernelSpec(**spec)
        self.manager.start_kernel(
            env={**os.environ, "IPYTHONDIR": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.client = self.manager.client()
        self.client.start_channels(stdin=False, hb=False, control=False)
        self.stop = weakref.finalize(self, _stop, self.manager, self.client, folder)
        self.ready = False
        self.finished = ""  # the last request that ran to its end

    def wait_until_ready(self) -> None:
        if not self.ready:
            try:
                self.client.wait_for_ready(START_SECONDS)
            except RuntimeError as error:
                raise MechanicianError(
                    f"Python did not start: {error}. To see why: {sys.executable} -m ipykernel"
                ) from error
            self.ready = True

    def messages(self, request: str, stop: Callable[[], bool]) -> Iterator[tuple[str, JsonObject]]:
        """What a request publishes until it ends, the kernel dies or `stop` is true."""
        while self.finished != request and not stop():
            try:
                message = self.client.iopub_channel.get_msg(timeout=0.1)
            except Empty:
                if self.manager.is_alive():
                    continue
                return
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    self.finished = request
                yield message["msg_type"], message["content"]

    def drop_replies(self) -> None:
        """Nothing reads them, so they would pile up."""
        while self.client.shell_channel.msg_ready():
            self.client.shell_channel.get_msg(timeout=0)

    def interrupt(self, request: str) -> None:
        """Repeats the signal, since a kernel ignores one that comes before the code starts."""
        for _ in range(INTERRUPT_SECONDS):
            if self.finished == request or not self.manager.is_alive():
                return
            self.manager.interrupt_kernel()
            for _message in self.messages(request, _after(seconds=1)):
                pass
        if self.finished != request:
            self.manager.shutdown_kernel(now=True)


def _after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def _stop(manager: Any, client: Any, folder: Path) -> None:
    client.stop_channels()
    if manager.has_kernel:
        # Asked politely first, so that the files its code left open are flushed.
        manager.shutdown_kernel(now=not manager.is_alive())
    shutil.rmtree(folder, ignore_errors=True)


def _plain_text(kind: str, content: JsonObject) -> str:
    if kind == "stream":
        text = content["text"]
    elif kind in ("execute_result", "display_data"):
        text = f"{content['data'].get('text/plain', '[not text]')}\n"
    elif kind == "error":
        text = "\n".join(line.strip("\n") for line in content["traceback"]) + "\n"
    else:
        return ""
    return well_formed(_ANSI.sub("", text))


def _bounded(pieces: Iterator[str]) -> Iterator[str]:
    total, tail = 0, ""
    for piece in pieces:
        room = max(MAX_OUTPUT - total, 0)
        total += len(piece)
        tail = (tail + piece[room:])[-OUTPUT_TAIL:]
        if room:
            yield piece[:room]
    if tail:
        omitted = total - MAX_OUTPUT - len(tail)
        yield f"\n[{omitted:,} characters left out]\n{tail}" if omitted else tail

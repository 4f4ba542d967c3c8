"""Reads a line, runs it, and survives whatever it does."""

import codecs
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext, suppress
from functools import partial
from importlib import import_module

from mechanician import files, interrupts
from mechanician.errors import InputError, MechanicianError, explain
from mechanician.notebook import Status
from mechanician.shell.commands.memory import notepads_line
from mechanician.shell.equipment import notepad_tools
from mechanician.shell.lines import run_piped, run_typed
from mechanician.shell.screen import BOLD, DIM, RED, YELLOW
from mechanician.shell.state import Shell
from mechanician.shell.transcript import show_recent


def repl(shell: Shell) -> bool:
    """Returns whether every line succeeded."""
    interactive, guard = sys.stdin.isatty(), _Guard(shell)
    with closing(shell), guard.gate.installed() if interactive else nullcontext():
        guard.run(partial(shell.open, shell.notebook, shell.file))
        if interactive:
            _banner(shell, guard)
            guard.run(partial(show_recent, shell))
        guard.run(lambda: shell.view.report(shell.ai.sync_memory()))
        for line in _typed(shell) if interactive else _piped():
            _run(shell, guard, line, run_typed if interactive else run_piped)
            if interactive and not shell.done:
                shell.say()
                gc.collect(1)  # The command line seldom collects, and each prompt leaves cycles.
            if shell.done:
                break
    return not shell.failed


class _Guard:
    """Runs work that may fail or be interrupted. Between such work, Ctrl-C does nothing."""

    def __init__(self, shell: Shell) -> None:
        self._shell, self.gate = shell, interrupts.Gate()

    def run(self, work: Callable[[], object]) -> bool:
        """Returns whether Ctrl-C stopped it."""
        try:
            self.gate.run(work)
        except KeyboardInterrupt:
            if not sys.stdin.isatty():
                raise
            self._shell.say("[interrupted]", DIM)
            return True
        except BrokenPipeError:
            raise
        except Exception as error:
            if os.environ.get("MECHANICIAN_DEBUG"):
                raise
            _report(self._shell, error)
        finally:
            self._shell.evaluating = None
        return False


def _run(shell: Shell, guard: _Guard, line: str, run: Callable[[Shell, str], None]) -> None:
    inserting = shell.insert_before

    def work() -> None:
        shell.catch_up()
        run(shell, line)

    interrupted = guard.run(work)
    if inserted := inserting and shell.insert_before is inserting:
        shell.insert_before = None
    if inserted or (interrupted and shell.notebook.pending):
        guard.run(shell.follow)
    guard.run(partial(_save_file, shell))


@interrupts.held()
def _save_file(shell: Shell) -> None:
    if shell.file and (notice := shell.file.save(shell.notebook)):
        shell.say(notice, YELLOW)


def _report(shell: Shell, error: Exception) -> None:
    shell.failed = True
    cells = shell.notebook.cells
    kept = isinstance(error, MechanicianError) and cells and cells[-1] is shell.evaluating
    retry = " Your message is kept; /again retries." * bool(
        kept and cells[-1].current.status in (Status.FAILED, Status.NEW)
    )
    shell.errors.say(f"Error: {explain(error)}{retry}", RED)


def _banner(shell: Shell, guard: _Guard) -> None:
    parts = [shell.ai.name]
    guard.run(lambda: parts.append(shell.connector.spec))
    if notepad_tools(shell.ai):
        guard.run(lambda: parts.append(notepads_line(shell)))
    parts += [] if shell.archive else ["incognito: nothing is read or saved"]
    shell.say(" · ".join(parts), BOLD)
    with suppress(MechanicianError):
        if shell.connector.banner:
            shell.say(shell.connector.banner, DIM)
    code = "Input is Python; ' asks the assistant and '' is a side chat. " * shell.code
    shell.say(f"{code}/help lists the commands; /bye leaves.\n", DIM)


def _typed(shell: Shell) -> Iterator[str]:
    from mechanician.shell.prompt import Prompt

    warm_up = threading.Thread(target=_warm_up, args=[shell], daemon=True)
    prompt = Prompt(shell, on_first_draw=warm_up.start)
    while True:
        try:
            if line := prompt.read():
                yield line
        except KeyboardInterrupt:
            shell.insert_before = None
        except EOFError:
            return


def _warm_up(shell: Shell) -> None:
    """Load what the first answer needs while the user types. The answer reports any fault."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)  # Keys must not wait for imports.
    with suppress(Exception):
        if shell.code:
            shell.ai.kernel.warm_up()
        import_module("mechanician.shell.markdown")
        shell.ai.warm_up()
    sys.setswitchinterval(usual)
    gc.freeze()


def _piped() -> Iterator[str]:
    stream = sys.stdin.buffer
    while data := stream.readline(files.MAX_FILE_BYTES + 1):
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data += stream.read(files.MAX_FILE_BYTES)  # Its lines do not end at a byte.
        if len(data) > files.MAX_FILE_BYTES:
            raise InputError(f"A piped line is over {files.MAX_FILE_BYTES // 10**6} MB. Send less.")
        yield from filter(None, map(str.strip, files.decode(data, "The input").split("\n")))

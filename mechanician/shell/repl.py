"""Reads a line, runs it, and survives whatever it does."""

import codecs
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module

from mechanician import files
from mechanician.errors import MechanicianError, explain
from mechanician.notebook import Status
from mechanician.shell.commands.memory import notepads_line
from mechanician.shell.equipment import notepad_tools
from mechanician.shell.lines import run_piped, run_typed
from mechanician.shell.screen import BOLD, DIM, RED, YELLOW
from mechanician.shell.state import Shell
from mechanician.shell.transcript import show_recent


def repl(shell: Shell) -> bool:
    """Returns whether every line succeeded."""
    interactive = sys.stdin.isatty()
    with closing(shell):
        with _reported(shell):
            shell.open(shell.notebook, shell.file)
        if interactive:
            _banner(shell)
            show_recent(shell)
        with _reported(shell):
            shell.view.report(shell.ai.sync_memory())
        for line in _typed(shell) if interactive else _piped():
            _run(shell, line, run_typed if interactive else run_piped)
            if interactive and not shell.done:
                shell.say()
            if shell.done:
                break
    return not shell.failed


def _run(shell: Shell, line: str, run: Callable[[Shell, str], None]) -> None:
    inserting = shell.insert_before
    with _reported(shell):
        shell.catch_up()
        run(shell, line)
    if inserting and shell.insert_before is inserting:
        shell.insert_before = None
        with _reported(shell):
            shell.follow()
    if shell.file:
        with _reported(shell):
            if notice := shell.file.save(shell.notebook):
                shell.say(notice, YELLOW)


@contextmanager
def _reported(shell: Shell) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if not sys.stdin.isatty():
            raise
        shell.say("[interrupted]", DIM)
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("MECHANICIAN_DEBUG"):
            raise
        shell.failed = True
        cells = shell.notebook.cells
        kept = isinstance(error, MechanicianError) and cells and cells[-1] is shell.evaluating
        retry = " Your message is kept; /again retries." * bool(
            kept and cells[-1].current.status in (Status.FAILED, Status.NEW)
        )
        shell.errors.say(f"Error: {explain(error)}{retry}", RED)
    finally:
        shell.evaluating = None


def _banner(shell: Shell) -> None:
    parts = [shell.ai.name]
    with _reported(shell):
        parts.append(shell.connector.spec)
        if notepad_tools(shell.ai):
            parts.append(notepads_line(shell))
    parts += [] if shell.archive else ["incognito: nothing is read or saved"]
    shell.say(" · ".join(parts), BOLD)
    with suppress(MechanicianError):
        if shell.connector.banner:
            shell.say(shell.connector.banner, DIM)
    code = "Input is Python; ' asks the assistant and '' asks aside. " * shell.code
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
    while data := stream.readline(files.MAX_FILE_BYTES):
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data += stream.read(files.MAX_FILE_BYTES)  # Its lines do not end at a byte.
        yield from filter(None, map(str.strip, files.decode(data, "The input").split("\n")))

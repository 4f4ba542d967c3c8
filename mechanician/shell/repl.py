"""Reads a line, runs it, and survives whatever it does."""

import codecs
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from importlib import import_module

from mechanician import files, interrupts
from mechanician.conversation.conversation import Reports
from mechanician.errors import InputError, MechanicianError, explain
from mechanician.notebook import Status
from mechanician.notepads.display import when
from mechanician.shell.screen import BOLD, DIM, RED, YELLOW, plain_prompt
from mechanician.shell.state import Shell
from mechanician.shell.transcript import show_recent
from mechanician.text import one_line

MAX_DUE = 3  # in the banner


def repl(shell: Shell, when_warm: Callable[[], object] = lambda: None) -> bool:
    """Returns whether every line succeeded. `when_warm` is called once the libraries are loaded."""
    interactive, guard = sys.stdin.isatty(), _Guard(shell)
    with shell.chat, guard.gate.installed() if interactive else nullcontext():
        reports: Reports = []
        guard.run(lambda: reports.extend(shell.chat.start()))
        if interactive:
            _banner(shell, guard)
            guard.run(partial(show_recent, shell))
        guard.run(partial(shell.view.report, reports))
        for line in _typed(shell, when_warm) if interactive else _piped():
            _run(shell, guard, line, interactive)
            if shell.done and not (interactive or shell.yes) and _more_is_piped():
                shell.done = False
                _report(shell, InputError("Piped input may use /bye early only with --yes."))
            if shell.done:
                break
            if interactive:
                shell.say()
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
                self._shell.errors.say(traceback.format_exc().rstrip())
            _report(self._shell, error)
        finally:
            self._shell.answering = None
        return False


def _run(shell: Shell, guard: _Guard, line: str, was_typed: bool) -> None:
    from mechanician.shell.lines import run_piped, run_typed  # Not before the prompt.

    run = run_typed if was_typed else run_piped
    chat, inserting = shell.chat, shell.chat.insert_before

    def work() -> None:
        shell.view.report(chat.catch_up())
        run(shell, line)

    interrupted = guard.run(work)
    inserted = inserting and chat.insert_before in (inserting, None)
    if inserted:
        chat.insert_before = None
    if inserted or (interrupted and shell.notebook.pending):
        guard.run(lambda: shell.report(chat.ai.sync_memory()))
    guard.run(lambda: shell.view.report(chat.save_file()))


def _report(shell: Shell, error: Exception) -> None:
    shell.failed = True
    message, cell = f"Error: {explain(error)}", shell.answering
    is_last = cell is not None and [cell] == shell.notebook.cells[-1:]
    is_ours = isinstance(error, MechanicianError)
    if cell and is_last and is_ours and cell.current.status in (Status.FAILED, Status.NEW):
        message += " Your message is kept; /again retries."
    shell.errors.say(message, RED)


def _banner(shell: Shell, guard: _Guard) -> None:
    chat = shell.chat
    parts = [chat.ai.name]
    guard.run(lambda: parts.append(chat.connector.spec))
    if chat.notes.are_open:
        guard.run(lambda: parts.append(shell.notepads_line()))
    if not chat.archive:
        parts.append("incognito: nothing is read or saved")
    shell.say(" · ".join(parts), BOLD)
    with suppress(MechanicianError):
        _say_what_is_due(shell)
    with suppress(MechanicianError):
        if chat.connector.banner:
            shell.say(chat.connector.banner, DIM)
    code = "Input is Python; ' asks the assistant and '' is a side chat. " if shell.code else ""
    shell.say(f"{code}/help lists the commands; /bye leaves.\n", DIM)


def _say_what_is_due(shell: Shell) -> None:
    due = shell.chat.notes.due()
    parts = [f"{one_line(each.text, 40)} ({when(each.due or '')})" for each in due[:MAX_DUE]]
    if len(due) > MAX_DUE:
        parts.append(f"and {len(due) - MAX_DUE:,} more; see: mechanician notes due")
    if parts:
        shell.say(f"Due: {', '.join(parts)}", YELLOW)


def _typed(shell: Shell, when_warm: Callable[[], object]) -> Iterator[str]:
    warm_up = threading.Thread(target=_warm_up, args=[shell, when_warm], daemon=True)
    with plain_prompt(shell.screen, "py> " if shell.code else "> "):
        from mechanician.shell.prompt import Prompt  # nearly half of the start

        prompt = Prompt(shell, on_first_draw=warm_up.start)
        prompt.take_typed_keys()
    while True:
        try:
            if line := prompt.read():
                yield line
        except KeyboardInterrupt:
            shell.chat.insert_before = None
        except EOFError:
            return


def _warm_up(shell: Shell, when_warm: Callable[[], object]) -> None:
    """Load what the first answer needs while the user types. The answer reports any fault."""
    with suppress(Exception):
        if shell.code:
            shell.chat.ai.python.kernel.warm_up()
        import_module("mechanician.shell.markdown")
        shell.chat.ai.warm_up()
    when_warm()


def _piped() -> Iterator[str]:
    stream = sys.stdin.buffer
    while data := stream.readline(files.MAX_FILE_BYTES + 1):
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data += stream.read(files.MAX_FILE_BYTES)  # Its lines do not end at a byte.
        if len(data) > files.MAX_FILE_BYTES:
            raise InputError(f"A piped line is over {files.MAX_FILE_BYTES // 10**6} MB. Send less.")
        yield from filter(None, map(str.strip, files.decode(data, "The input").split("\n")))


def _more_is_piped() -> bool:
    """Without waiting: a program that has sent /bye may keep its pipe open."""
    with suppress(AttributeError, OSError):  # Not every system can look without waiting.
        os.set_blocking(sys.stdin.fileno(), False)
        try:
            return bool(sys.stdin.buffer.peek().strip())  # type: ignore[union-attr]
        finally:
            os.set_blocking(sys.stdin.fileno(), True)
    return False

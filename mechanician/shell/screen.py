"""The terminal. Whatever is written here is text: only this module adds control sequences."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import TextWrapper
from typing import TextIO, TypeVar

from mechanician.errors import InputError
from mechanician.text import printable

Result = TypeVar("Result")

DIM, BOLD, RED, GREEN, YELLOW, CYAN = "2", "1", "31", "32", "33", "36"


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.live = stream.isatty() and os.environ.get("TERM") != "dumb"
        self.colour = self.live and not os.environ.get("NO_COLOR")
        self._preview: Sequence[str] = ()

    @property
    def size(self) -> os.terminal_size:
        size = os.get_terminal_size(self.stream.fileno()) if self.stream.isatty() else None
        return size if size and size.columns else os.terminal_size((80, 24))

    def paint(self, text: str, style: str = "") -> str:
        text = printable(text)
        return f"\x1b[{style}m{text}\x1b[0m" if style and text and self.colour else text

    def say(self, text: object = "", style: str = "") -> None:
        lines = str(text).split("\n")
        if self.live:  # Paths and addresses stay whole, so that they can be copied.
            wrapper = TextWrapper(
                self.size.columns - 1, break_long_words=False, break_on_hyphens=False
            )
            lines = [
                row
                for line in lines
                for row in (len(line) > wrapper.width and wrapper.wrap(line)) or [line]
            ]
        self.draw([self.paint(line, style) for line in lines])

    def write(self, text: str) -> None:
        self.stream.write(printable(text))
        self.stream.flush()

    def draw(self, rows: Sequence[str] = (), preview: Sequence[str] = ()) -> None:
        """Print painted rows for good, then a preview that the next call takes away.

        A preview must fit the screen, or its top would stay in the scrollback.
        """
        if not rows and preview == self._preview:
            return
        erase = "\r" + "\x1b[2K\x1b[A" * (len(self._preview) - 1) + "\x1b[2K"
        output = (erase if self._preview else "") + "".join(f"{row}\n" for row in rows)
        self._preview = preview
        self.stream.write(output + "\n".join(preview))
        self.stream.flush()


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@contextmanager
def keys_held(screen: Screen, echo: bool = False) -> Iterator[None]:
    """Keep what is typed or pasted for the next prompt. With `echo`, even Enter and Ctrl-C."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios

    before = termios.tcgetattr(sys.stdin)
    held = [*before]
    held[3] &= ~(termios.ICANON | (termios.ISIG if echo else termios.ECHO))
    if echo:
        held[0] &= ~termios.ICRNL
    termios.tcsetattr(sys.stdin, termios.TCSANOW, held)
    screen.stream.write("\x1b[?2004h")
    try:
        yield
    finally:
        screen.stream.write("\x1b[?2004l")
        screen.stream.flush()
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


@contextmanager
def plain_prompt(screen: Screen, text: str) -> Iterator[None]:
    """A line to type on while the real one loads. The terminal itself shows the keys."""
    if not screen.live or sys.platform == "win32":
        yield
        return
    with keys_held(screen, echo=True):
        screen.stream.write(screen.paint(text, f"{BOLD};{CYAN}"))
        screen.stream.flush()
        try:
            yield
        finally:
            screen.stream.write("\r\x1b[K")


def ask(question: str) -> str:
    """The user's reply; empty without a terminal. Keys typed earlier cannot answer it."""
    if not at_terminal():
        return ""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    screen = Screen(sys.stderr)
    if len(question) > screen.size.columns - 6:  # Leave room for the reply on the last line.
        start, _, end = question.rpartition(" [")
        if start:
            screen.say(start)
            question = f"[{end}"
    screen.write(f"{question} ")
    reply = sys.stdin.readline()
    if not reply:  # Ctrl-D is no answer, least of all the default one.
        raise KeyboardInterrupt
    return reply.strip()


def agrees(question: str, default: bool = False) -> bool:
    """False without a terminal."""
    reply = ask(f"{question} [{'Y/n' if default else 'y/N'}]").lower()
    return reply in ("y", "yes") or (default and not reply and at_terminal())


def consent(question: str, /, default: bool = False) -> bool:
    """As `agrees`, but without a terminal the default stands."""
    return agrees(question, default) if at_terminal() else default


def edit_until_valid(path: Path, apply: Callable[[], Result]) -> Result:
    """Open a file in the user's editor, and again for as long as they want to fix a mistake."""
    while True:
        _edit(path)
        try:
            return apply()
        except InputError as error:
            if not agrees(f"{error}\nEdit again?", default=True):
                raise


def _edit(path: Path) -> None:
    import shlex
    import subprocess

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or _usual_editor()
    failed, cure = f"{editor}: Editing failed", "Check the EDITOR variable."
    try:
        status = subprocess.Popen([*shlex.split(editor), path]).wait()
    except (OSError, ValueError) as error:
        raise InputError(f"{failed}: {error}. {cure}") from error
    if status != 0:
        raise InputError(f"{failed}. {cure}")


def _usual_editor() -> str:
    from shutil import which

    if sys.platform == "win32":
        return "notepad"
    return next((name for name in ("sensible-editor", "vim", "nano") if which(name)), "vi")

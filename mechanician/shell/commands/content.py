"""Commands that add a cell."""

from collections.abc import Generator
from functools import partial
from pathlib import Path

from mechanician.errors import InputError
from mechanician.events import Event, Output
from mechanician.fences import code_blocks
from mechanician.notebook import Cell, Kind, Status
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import DIM
from mechanician.shell.state import Shell
from mechanician.text import count, estimate_tokens

MAX_KEPT_OUTPUT = 50_000


def aside(shell: Shell, question: str) -> None:
    """Ask with the context in view, without joining it"""
    shell.evaluate(shell.add(question, Kind.ASIDE))


def text(shell: Shell, words: str) -> None:
    """Add text for the model to see, without asking it"""
    shell.add(words, Kind.TEXT)


def file(shell: Shell, path: str) -> None:
    """Add a text file or an image"""
    from mechanician.notebook.attachments import read_attachment

    if not Path(path).expanduser().exists():  # A dropped file arrives quoted or escaped.
        path = path.strip("'\"").replace("\\ ", " ")
    attachment = read_attachment(path)
    tokens = estimate_tokens(attachment.text)
    room = shell.ai.budget(shell.connector).request
    if tokens > room:
        raise InputError(
            f"{path} is about {tokens:,} tokens, and this model has room for {room:,}. "
            "Add a part of it, or choose a larger model with /model."
        )
    shell.add(path, Kind.FILE, attachments=[attachment])
    size = "an image" if attachment.image else f"about {count(tokens, 'token')}"
    shell.say(f"Added {attachment.name} ({size}).", DIM)


def python(shell: Shell, code: str) -> None:
    """Run Python; the model sees the code and its output"""
    shell.evaluate(shell.add(code, Kind.PYTHON))


def run_suggested(shell: Shell, number: str) -> None:
    """Run the last answer's Python block, or its Nth"""
    from textwrap import dedent

    answers = (cell.current.answer for cell in reversed(shell.notebook.cells))
    blocks = [
        dedent(block.code)
        for block in code_blocks(next(filter(None, answers), ""), any_indent=True)
        if block.closed and block.language.lower() in ("", "py", "python")
    ]
    if not blocks:
        raise InputError("The last answer has no Python block. Run your own with /py CODE.")
    choice = number or ("1" if len(blocks) == 1 else "")
    if not (choice.isdecimal() and 1 <= int(choice) <= len(blocks)):
        raise InputError(f"The last answer has {count(len(blocks), 'block')}. Choose one: /run 1")
    python(shell, blocks[int(choice) - 1].rstrip())


def command(shell: Shell, line: str) -> None:
    """Run a shell command; the model does not see it"""
    shell.run_turn(_command_output(shell, shell.add(line, Kind.SHELL)))


def _command_output(shell: Shell, cell: Cell) -> Generator[Event, None, None]:
    import codecs
    import subprocess

    alternate = cell.current
    alternate.status = Status.INTERRUPTED
    process = subprocess.Popen(
        alternate.text,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
    )
    with process:
        try:
            assert process.stdout
            chunks = iter(partial(process.stdout.read, 65536), b"")
            for piece in codecs.iterdecode(chunks, "utf-8", "replace"):
                alternate.output = (alternate.output + piece)[-MAX_KEPT_OUTPUT:]
                yield Output(piece)
            alternate.status = Status.COMPLETE
            if code := process.wait():
                yield Output(f"[exit status {code}]\n")
        finally:
            process.kill()
            shell.notebook.changed(cell)


COMMANDS = [
    Command("/btw QUESTION", aside),
    Command("/text TEXT", text),
    Command("/file PATH", file),
    Command("/py CODE", python),
    Command("/run [N]", run_suggested),
    Command("/$ COMMAND", command),
]

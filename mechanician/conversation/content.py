"""Cells that are not questions: a file, a shell command, or code that an answer suggests."""

import codecs
import subprocess
from functools import partial
from pathlib import Path
from textwrap import dedent

from mechanician.conversation.conversation import Conversation, Events
from mechanician.errors import InputError
from mechanician.events import Output
from mechanician.fences import code_blocks
from mechanician.notebook import Attachment, Kind, Status
from mechanician.notebook.attachments import read_attachment
from mechanician.text import estimate_tokens

MAX_KEPT_OUTPUT = 50_000


def add_file(conversation: Conversation, path: str) -> Attachment:
    if not Path(path).expanduser().exists():  # A dropped file arrives quoted or escaped.
        path = path.strip("'\"").replace("\\ ", " ")
    attachment = read_attachment(path)
    tokens = estimate_tokens(attachment.text)
    room = conversation.ai.budget(conversation.connector).request
    if tokens > room:
        raise InputError(
            f"{path} is about {tokens:,} tokens, and this model has room for {room:,}. "
            "Add a part of it, or choose a larger model with /model."
        )
    conversation.add(path, Kind.FILE, attachments=[attachment])
    return attachment


def suggested_python(conversation: Conversation) -> list[str]:
    """The Python blocks of the last answer."""
    answers = (cell.current.answer for cell in reversed(conversation.notebook.cells))
    blocks = code_blocks(next(filter(None, answers), ""), any_indent=True)
    return [
        dedent(block.code).rstrip()
        for block in blocks
        if block.closed and block.language.lower() in ("", "py", "python")
    ]


def run_command(conversation: Conversation, command: str) -> Events:
    cell = conversation.add(command, Kind.SHELL)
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
    cancellation = conversation.ai.turns.begin()
    with process, cancellation.calling(process.kill):
        try:
            assert process.stdout
            chunks = iter(partial(process.stdout.read, 65536), b"")
            for piece in codecs.iterdecode(chunks, "utf-8", "replace"):
                alternate.output = (alternate.output + piece)[-MAX_KEPT_OUTPUT:]
                yield Output(piece)
            if not cancellation.cancelled:
                alternate.status = Status.COMPLETE
            if code := process.wait():
                yield Output(f"[exit status {code}]\n")
        finally:
            process.kill()
            conversation.notebook.changed(cell)

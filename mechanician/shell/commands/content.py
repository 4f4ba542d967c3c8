"""Commands that add a cell."""

from mechanician.errors import InputError
from mechanician.notebook import Kind
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import DIM
from mechanician.shell.state import Shell
from mechanician.text import count, estimate_tokens


def aside(shell: Shell, question: str) -> None:
    """Ask with the context in view, without joining it"""
    shell.send(question, Kind.ASIDE)


def text(shell: Shell, words: str) -> None:
    """Add text for the model to see, without asking it"""
    shell.chat.add(words, Kind.TEXT)


def file(shell: Shell, path: str) -> None:
    """Add a text file or an image"""
    from mechanician.conversation.content import add_file

    attachment = add_file(shell.chat, path)
    tokens = count(estimate_tokens(attachment.text), "token")
    size = "an image" if attachment.image else f"about {tokens}"
    shell.say(f"Added {attachment.name} ({size}).", DIM)


def python(shell: Shell, code: str) -> None:
    """Run Python; the model sees the code and its output"""
    shell.send(code, Kind.PYTHON)


def run_suggested(shell: Shell, number: str) -> None:
    """Run the last answer's Python block, or its Nth"""
    from mechanician.conversation.content import suggested_python

    if not (blocks := suggested_python(shell.chat)):
        raise InputError("The last answer has no Python block. Run your own with /py CODE.")
    choice = number or ("1" if len(blocks) == 1 else "")
    if not (choice.isdecimal() and 1 <= int(choice) <= len(blocks)):
        raise InputError(f"The last answer has {count(len(blocks), 'block')}. Choose one: /run 1")
    python(shell, blocks[int(choice) - 1])


def command(shell: Shell, line: str) -> None:
    """Run a shell command; the model does not see it"""
    from mechanician.conversation.content import run_command

    shell.show(run_command(shell.chat, line))


COMMANDS = [
    Command("/btw QUESTION", aside),
    Command("/text TEXT", text),
    Command("/file PATH", file),
    Command("/py CODE", python),
    Command("/run [N]", run_suggested),
    Command("/$ COMMAND", command),
]

"""Completes commands, their arguments, and the names of prompts."""

from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from mechanician.errors import MechanicianError
from mechanician.prompts.prompt import SIGILS
from mechanician.shell.commands import COMMANDS
from mechanician.shell.state import Shell
from mechanician.text import one_line, printable


class ShellCompleter(Completer):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        name, space, argument = text.partition(" ")
        with suppress(MechanicianError):  # Running the command will report it.
            if text.startswith("/") and not space:
                for command in COMMANDS.values():
                    if command.name.startswith(text):
                        yield Completion(command.name, -len(text), command.usage, command.help)
            elif name in ("/file", "/export"):
                yield from PathCompleter(expanduser=True).get_completions(Document(argument), event)
            elif name in COMMANDS and (choices := COMMANDS[name].choices):
                for choice in choices(self._shell):
                    if choice.casefold().startswith(argument.casefold()):
                        yield Completion(printable(choice), -len(argument), one_line(choice))
            else:
                yield from self._prompts(document.get_word_before_cursor(WORD=True))

    def _prompts(self, word: str) -> Iterator[Completion]:
        if word[:1] in SIGILS.values():
            for prompt in self._shell.chat.ai.prompts.read_all()[0]:
                name = SIGILS[prompt.kind] + prompt.name
                if name.casefold().startswith(word.casefold()):
                    yield Completion(name, -len(word), prompt.usage, one_line(prompt.description))

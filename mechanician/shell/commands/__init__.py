"""The one table of commands, behind dispatch, help and completion."""

from textwrap import wrap

from mechanician.shell.commands import cells, chats, content, memory, options
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import BOLD
from mechanician.shell.state import Shell

NOTATION = {
    "~ [TITLE]": "Start a new block: context stops here",
    "' QUESTION": "A side chat that neither reads nor joins the context",
    "@Persona #Modifier": "For this message only; #Modifier|argument",
    "!Function TEXT": "Apply a function prompt; ^ for the previous cell, ^^ for the block",
    "\\": "Before any of these, or a /command, sends it as plain text",
}
KEYS = {
    "Alt-Enter": "A new line; so does \\ before Enter",
    "Alt-P, Alt-N": "The previous or next alternate of the last answer",
    "Ctrl-R, Tab": "Search the history; complete a name",
    "Ctrl-C, Ctrl-D": "Stop the answer; leave",
}


def help_sections() -> dict[str, dict[str, str]]:
    sections = {title: {c.usage: c.help for c in group} for title, group in GROUPS.items()}
    return sections | {"Notation": NOTATION, "Keys": KEYS}


def show_help(shell: Shell, topic: str) -> None:
    """Show this list, or the part that mentions a word"""
    width = shell.screen.size.columns - 1
    for title, rows in help_sections().items():
        rows = {k: v for k, v in rows.items() if topic.lower() in f"{title} {k} {v}".lower()}
        if rows:
            shell.say(title, BOLD)
        for usage, text in rows.items():
            margin = 24 if width > 55 else 6
            line = f"  {usage:{margin - 3}} {text}"
            shell.say("\n".join(wrap(line, width, subsequent_indent=" " * margin)))


def leave(shell: Shell, _: str) -> None:
    """Leave; the chat is already saved"""
    shell.done = True


GROUPS = {
    "Memory": memory.COMMANDS,
    "Cells": cells.COMMANDS,
    "Content": content.COMMANDS,
    "Settings": options.COMMANDS,
    "Chats": [*chats.COMMANDS, Command("/help [WORD]", show_help), Command("/bye", leave)],
}
COMMANDS = {command.name: command for group in GROUPS.values() for command in group}
ALIASES = {"/exit": "/bye", "/quit": "/bye"}


def find_command(line: str) -> tuple[Command, str] | None:
    """The command that a line starts with, and its argument. Any other line is a message."""
    name = "/$" if line.startswith("/$") else "".join(line.split(maxsplit=1)[:1])
    command = COMMANDS.get(ALIASES.get(name, name)) if line.startswith("/") else None
    return (command, line[len(name) :].strip()) if command else None

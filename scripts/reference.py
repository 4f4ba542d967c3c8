"""Writes docs/commands.md from the program's own help."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from mechanician.cli.root import root
from mechanician.shell.commands import help_sections

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"


def options(command: click.Command, context: click.Context) -> list[tuple[str, str]]:
    found = (each for each in command.params if isinstance(each, click.Option))
    return [record for each in found if (record := each.get_help_record(context))]


def table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    cells = ([f"`{usage}`", " ".join(text.split())] for usage, text in rows)
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in cells)
    return f"| {title} | |\n|---|---|\n" + "\n".join(f"| {line} |" for line in lines)


def section(name: str, parent: click.Context) -> Iterator[str]:
    """A command or a group of them. Options that all share are listed once."""
    command = root.get_command(parent, name)
    group = command.commands if isinstance(command, click.Group) else {"": command}
    context = click.Context(command, parent, name)
    own = {key: options(each, context) for key, each in group.items()}
    chat = options(root, parent)[1:]
    shared = [each for each in next(iter(own.values())) if all(each in o for o in own.values())]
    rows = []
    for key, each in group.items():
        arguments = " ".join(each.collect_usage_pieces(context)[1:])
        rows.append((" ".join(filter(None, [name, key, arguments])), each.help))
        rows += [(f"… {flag}", text) for flag, text in own[key] if (flag, text) not in shared]
    yield f"### mechanician {name}"
    if all(each in shared for each in chat):
        shared = [each for each in shared if each not in chat]
        yield "It also takes the shell's options."
    yield table("Command", rows)
    if shared:
        yield table("Options", shared)


def page() -> str:
    parts = ["# Commands", "`python scripts/reference.py` writes this page.", "## In the shell"]
    parts += [table(title, rows.items()) for title, rows in help_sections().items()]
    context = click.Context(root, None, "mechanician")
    parts += ["## Command line", "### mechanician [NOTEBOOK.md]", root.help]
    parts.append(table("Options", options(root, context)))
    parts += [part for name in root.list_commands(context) for part in section(name, context)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

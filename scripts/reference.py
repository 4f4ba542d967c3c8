"""Writes docs/commands.md from the program's own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from mechanician.cli.root import root
from mechanician.shell.commands import help_sections

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"


def helps(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100)
    children = command.list_commands(context) if isinstance(command, click.Group) else []
    if parent is None or not children:
        yield f"### {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    for child in children:
        yield from helps(command.get_command(context, child), child, context)


def page() -> str:
    parts = ["# Commands", "`python scripts/reference.py` writes this page.", "## In the shell"]
    for title, rows in help_sections().items():
        cells = ([f"`{usage}`", text] for usage, text in rows.items())
        lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in cells)
        parts.append(f"| {title} | |\n|---|---|\n" + "\n".join(f"| {line} |" for line in lines))
    return "\n\n".join([*parts, "## Command line", *helps(root, "mechanician", None)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""Writes docs/commands.md from the program's own help."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from typer import Context
from typer.core import TyperCommand, TyperGroup

from mechanician.cli.parameters import build
from mechanician.cli.root import COMMANDS, app, load, notebook_app
from mechanician.shell.commands import help_sections

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"


def options(command: TyperCommand | TyperGroup) -> list[tuple[str, str]]:
    context = Context(command)
    return [record for each in command.params if (record := each.get_help_record(context))]


def table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    cells = ([f"`{usage}`", " ".join(text.split())] for usage, text in rows)
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in cells)
    return f"| {title} | |\n|---|---|\n" + "\n".join(f"| {line} |" for line in lines)


def section(name: str, shell_options: list[tuple[str, str]]) -> Iterator[str]:
    """A command or a group of them. Options that all share are listed once."""
    command = load(name)
    group = command.commands if isinstance(command, TyperGroup) else {"": command}
    own = {key: options(each) for key, each in group.items()}
    shared = [each for each in next(iter(own.values())) if all(each in o for o in own.values())]
    rows = []
    for key, each in group.items():
        arguments = " ".join(each.collect_usage_pieces(Context(each))[1:])
        rows.append((" ".join(filter(None, [name, key, arguments])), each.help))
        rows += [(f"… {flag}", text) for flag, text in own[key] if (flag, text) not in shared]
    yield f"### mechanician {name}"
    if all(each in shared for each in shell_options):
        shared = [each for each in shared if each not in shell_options]
        yield "It also takes the shell's options."
    yield table("Command", rows)
    if shared:
        yield table("Options", shared)


def page() -> str:
    parts = ["# Commands", "`python scripts/reference.py` writes this page.", "## In the shell"]
    parts += [table(title, rows.items()) for title, rows in help_sections().items()]
    root = build(app)
    parts += ["## Command line", "### mechanician [NOTEBOOK.md]", root.help]
    parts.append(table("Options", options(root)))
    shell_options = options(build(notebook_app))
    parts += [part for name in COMMANDS for part in section(name, shell_options)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

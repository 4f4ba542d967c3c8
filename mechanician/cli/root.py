"""The `mechanician` command, whose subcommands load only when they are used."""

from importlib import import_module

import click

# Each is the attribute `command` of the module of its name.
COMMANDS = {
    "ask": "Print one answer.",
    "run": "Answer a Markdown notebook's unanswered and stale cells.",
    "notes": "Read, change, search, import and export notes.",
    "notepads": "List, describe, copy and delete notepads.",
    "chats": "List, search, import and export saved chats.",
    "prompts": "Manage personas, modifiers and function prompts.",
    "tools": "List, create, check and call tools.",
    "serve": "Offer notepads and tools over MCP or HTTP.",
    "trust": "Approve this folder's .env and mechanician.toml.",
    "doctor": "Show the settings in effect and check the model and the store.",
}


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"mechanician.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Root)
def root() -> None:
    """Chat with a model that keeps notes."""

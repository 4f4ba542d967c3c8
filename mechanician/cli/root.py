"""The `mechanician` command, whose subcommands load only when they are used."""

import sys
from importlib import import_module
from pathlib import Path

import click

from mechanician.cli.options import ChatOptions, chat_options, open_chat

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
        if " " in cmd_name and not cmd_name.lower().endswith(".md"):
            ctx.fail("To ask one question, write: mechanician ask 'QUESTION'")
        if cmd_name not in COMMANDS:
            return open_file if cmd_name.lower().endswith((".md", ".markdown")) else None
        command: click.Command = import_module(f"mechanician.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=Root,
    invoke_without_command=True,
    subcommand_metavar="[NOTEBOOK.md | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="mechanician")
@chat_options
def root(options: ChatOptions) -> None:
    """Chat with a model that keeps notes. With piped input, each line is a message."""
    if click.get_current_context().invoked_subcommand is None:
        _chat(options)


@click.command("open")
@chat_options
def open_file(options: ChatOptions) -> None:
    """Open or start a Markdown notebook in the shell."""
    _chat(options, click.get_current_context().info_name)


def _chat(options: ChatOptions, path: str | None = None) -> None:
    from mechanician.notebook import Notebook
    from mechanician.shell.repl import repl
    from mechanician.shell.state import Shell

    file = None
    if path:
        from mechanician.notebook.file import NotebookFile

        file = NotebookFile(Path(path))
    notebook = None
    if file:
        notebook = file.load(options.approves_model) if file.path.exists() else Notebook()
    chat = open_chat(options, notebook)
    file = None if options.incognito else file
    succeeded = repl(Shell(chat.ai, chat.archive, chat.settings, file, options.code, options.yes))
    sys.exit(not (succeeded or sys.stdin.isatty()))

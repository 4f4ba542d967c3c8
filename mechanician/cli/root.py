"""The `mechanician` command, whose subcommands load only when they are used."""

import gc
import sys
from contextvars import copy_context
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer
from typer.core import TyperCommand, TyperGroup

from mechanician.cli.declaring import new_app
from mechanician.cli.options import ChatOptions, chat_options, open_chat
from mechanician.cli.parameters import build

# Each is the attribute `app` of the module of its name.
COMMANDS = {
    "ask": "Print one answer.",
    "run": "Answer a Markdown notebook's unanswered and stale cells.",
    "notes": "Read, change, search, import and export notes.",
    "notepads": "List, describe, copy and delete notepads.",
    "chats": "List, search, import and export saved chats.",
    "prompts": "Manage personas, modifiers and function prompts.",
    "tools": "List, create, check and call tools.",
    "serve": "Offer notepads and tools over MCP or HTTP.",
    "backup": "Save notepads, chats, prompts and settings in one file.",
    "restore": "Merge a backup into what is here.",
    "trust": "Approve this folder's .env and mechanician.toml.",
    "doctor": "Show the settings in effect and check the model and the store.",
}


def load(name: str) -> TyperCommand | TyperGroup:
    return build(import_module(f"mechanician.cli.{name}").app)


class Root(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Stand-ins are enough for help, completion and "Did you mean".
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, *rest = args
        if name in COMMANDS:
            return name, load(name), rest
        if name.lower().endswith((".md", ".markdown")):
            return name, build(notebook_app), rest
        if " " in name:
            ctx.fail("To ask one question, write: mechanician ask 'QUESTION'")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return copy_context().run(super().invoke, ctx)
        except KeyboardInterrupt:
            if sys.stderr.isatty():  # The cursor is still after a question, or after ^C.
                print(file=sys.stderr)
            raise


app = Typer(
    cls=Root,
    invoke_without_command=True,
    subcommand_metavar="[NOTEBOOK.md | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
)
notebook_app = new_app()


def _show_version(context: Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        from importlib.metadata import version

        print(f"mechanician, version {version('mechanician')}")
        raise Exit


Version = Annotated[
    bool,
    Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
]


@app.callback()
@chat_options
def root(options: ChatOptions, version: Version = False) -> None:
    """Chat with a model that keeps notes. With piped input, each line is a message."""
    if options.context.invoked_subcommand is None:
        _chat(options)


@notebook_app.command()
@chat_options
def open_file(options: ChatOptions) -> None:
    """Open or start a Markdown notebook in the shell."""
    _chat(options, Path(options.context.info_name or ""))


def _chat(options: ChatOptions, path: Path | None = None) -> None:
    from mechanician.shell.repl import repl
    from mechanician.shell.state import Shell

    shell = Shell(open_chat(options, path), options.yes)
    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)  # Keys must not wait for the imports in the background.

    def when_warm() -> None:
        sys.setswitchinterval(usual_interval)
        gc.freeze()  # The libraries' objects stay, so no collection need look at them again.
        gc.set_threshold(10_000)

    succeeded = repl(shell, when_warm)
    sys.exit(not (succeeded or sys.stdin.isatty()))

"""The options that the shell, `ask` and `run` share, and the conversation that they open."""

from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from mechanician.cli import completers
from mechanician.cli.declaring import Command, with_options

if TYPE_CHECKING:
    from mechanician.conversation import Conversation


def notepad_option(help: str) -> Any:
    return Option("-n", "--notepad", metavar="NAME", autocompletion=completers.notepads, help=help)


def model_option(help: str) -> Any:
    return Option("-m", "--model", metavar="SPEC", autocompletion=completers.models, help=help)


Notepads = Annotated[
    tuple[str, ...], notepad_option("A notepad to open; repeatable, the first being the default.")
]
Model = Annotated[str | None, model_option("Such as openai:NAME, ollama:NAME, local.")]
Tools = Annotated[
    tuple[str, ...],
    Option(
        "-t",
        "--tools",
        metavar="SPEC",
        autocompletion=completers.tools,
        help="weather, a package, FILE.py, MODULE:NAME, openapi:PATH_OR_URL or mcp:NAME; "
        "repeatable.",
    ),
]
Persona = Annotated[
    str | None,
    Option(
        "-p", "--persona", metavar="NAME", autocompletion=completers.personas, help="Such as Yoda."
    ),
]
Latest = Annotated[bool, Option("-c", "--continue", help="Go on with the last chat.")]
Resume = Annotated[
    str | None,
    Option("--resume", metavar="ID", autocompletion=completers.chats, help="Go on with this chat."),
]
Incognito = Annotated[bool, Option("--incognito", help="Read no memory and save nothing.")]
Code = Annotated[bool, Option("--code", help="Plain input is Python; chat is with CodeAssistant.")]
ApproveAll = Annotated[bool, Option("-y", "--yes", help="Approve every tool call.")]


@dataclass(frozen=True)
class ChatOptions:
    context: Context
    notepads: Notepads = ()
    model: Model = None
    tools: Tools = ()
    persona: Persona = None
    latest: Latest = False
    resume: Resume = None
    incognito: Incognito = False
    code: Code = False
    yes: ApproveAll = False

    def over(self, outer: "ChatOptions") -> "ChatOptions":
        """Options before the subcommand count too, as in `mechanician -t weather ask ...`."""
        merged: dict[str, Any] = {
            name: getattr(outer, name) + value
            if isinstance(value, tuple)
            else value or getattr(outer, name)
            for name, value in vars(self).items()
        }
        return ChatOptions(**merged)


def chat_options(function: Command) -> Command:
    """Adds the options to a command, which gets them as its first argument."""

    @wraps(function)
    def command(options: ChatOptions, **values: Any) -> None:
        context = options.context
        context.obj = options.over(context.obj) if context.obj else options
        function(context.obj, **values)

    return with_options(ChatOptions, command)


def open_chat(
    given: ChatOptions, path: Path | None = None, *, flags_are_kept: bool = True
) -> "Conversation":
    """A new or saved chat, or the one in a Markdown file."""
    from mechanician.cli.terminal import current_settings, warn
    from mechanician.conversation import open_conversation
    from mechanician.settings import Options
    from mechanician.shell.screen import consent

    options = Options(**{each.name: getattr(given, each.name) for each in fields(Options)})

    def agrees(question: str, /, default: bool = False) -> bool:
        return options.yes or consent(question, default)

    settings = current_settings()
    chat = open_conversation(options, settings, path, agrees, flags_are_kept=flags_are_kept)
    for warning in chat.warnings:
        warn(warning)
    return chat

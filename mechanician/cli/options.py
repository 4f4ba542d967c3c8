"""The options that the shell, `ask` and `run` share, and the AI that they describe."""

import os
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from mechanician.cli import completers
from mechanician.cli.declaring import Command, with_options
from mechanician.errors import InputError

if TYPE_CHECKING:
    from mechanician.notebook import Archive, Notebook
    from mechanician.settings import Settings
    from mechanician.tagai import TAGAI

Notepads = Annotated[
    tuple[str, ...],
    Option(
        "-n",
        "--notepad",
        metavar="NAME",
        autocompletion=completers.notepads,
        help="A notepad to open; repeatable, the first being the default.",
    ),
]
Model = Annotated[
    str | None,
    Option(
        "-m",
        "--model",
        metavar="SPEC",
        autocompletion=completers.models,
        help="Such as openai:NAME, ollama:NAME, local.",
    ),
]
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

    def approves_model(self, spec: str) -> bool:
        """Whether a notebook file may choose this model."""
        from mechanician.cli.terminal import agrees

        question = f"This notebook asks for the model {spec}, which would see your notes. Use it?"
        return self.yes or spec in (self.model, os.getenv("MECHANICIAN_MODEL")) or agrees(question)

    def over(self, outer: "ChatOptions") -> "ChatOptions":
        """Options before the subcommand count too, as in `mechanician -t weather ask ...`."""
        merged: dict[str, Any] = {
            name: getattr(outer, name) + value
            if isinstance(value, tuple)
            else value or getattr(outer, name)
            for name, value in vars(self).items()
        }
        return ChatOptions(**merged)


@dataclass(frozen=True)
class Chat:
    ai: "TAGAI"
    archive: "Archive | None"
    settings: "Settings"


def chat_options(function: Command) -> Command:
    """Adds the options to a command, which gets them as its first argument."""

    @wraps(function)
    def command(options: ChatOptions, **values: Any) -> None:
        context = options.context
        context.obj = options.over(context.obj) if context.obj else options
        function(context.obj, **values)

    return with_options(ChatOptions, command)


def open_chat(options: ChatOptions, notebook: "Notebook | None" = None) -> Chat:
    """The AI that the options and settings describe, on a new or saved chat, or on `notebook`."""
    from mechanician.cli.terminal import current_settings, warn
    from mechanician.connectors import connect
    from mechanician.notebook import Archive, ChatSettings, Notebook
    from mechanician.notepads.store import incognito
    from mechanician.shell import equipment
    from mechanician.tagai import TAGAI

    settings = current_settings()
    if options.incognito:  # Tool sets may open notepads of their own.
        options.context.with_resource(incognito())
    archive = None if options.incognito else Archive()
    saved = _saved_chat(options, archive) if options.latest or options.resume else None
    if saved and notebook:
        raise InputError("A notebook file is a chat of its own. Leave out --continue and --resume.")
    flags = ChatSettings(options.persona, options.model)
    # A chat keeps its flags for a resume; a file keeps only those that replace its own.
    kept = {
        k: v for k, v in flags.given().items() if not notebook or k in notebook.settings.given()
    }
    notebook = saved or notebook or Notebook()
    notebook.settings = ChatSettings(**kept).over(notebook.settings)
    names = options.notepads or (saved and equipment.last_notepads(saved)) or settings.notepads
    ai = TAGAI(
        connect(options.model or notebook.settings.model),
        [] if options.incognito else equipment.open_notepad_tools(names, settings),
        notebook=notebook,
        settings=ChatSettings(
            options.persona or settings.persona, temperature=settings.temperature
        ),
        approve=(lambda call, reason: "once") if options.yes else None,
        allow=settings.allow,
        context_tokens=settings.context_tokens,
    )
    if persona := ai.settings_in(notebook).persona:
        ai.instructions(ChatSettings(persona))  # An unknown name is an error at the start.
    for problem in equipment.load_all(ai, settings, options.tools, resumed=saved is not None):
        warn(problem)
    return Chat(ai, archive, settings)


def _saved_chat(options: ChatOptions, archive: "Archive | None") -> "Notebook | None":
    from mechanician.cli.terminal import warn

    if archive is None:
        raise InputError("--incognito reads no saved chat. Leave out --continue and --resume.")
    if options.resume:
        return archive.load(options.resume)
    if chats := archive.chats(1, notepad=next(iter(options.notepads), None)):
        return archive.load(chats[0].id)
    warn("There is no chat to continue, so this is a new one.")
    return None

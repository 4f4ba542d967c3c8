import os
import secrets
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from mechanician.cli.declaring import new_app
from mechanician.cli.options import Notepads, Tools
from mechanician.cli.terminal import current_settings, warn
from mechanician.errors import InputError, MissingExtraError
from mechanician.settings import Settings

if TYPE_CHECKING:
    from mechanician.serve.service import Service

TOKEN_VARIABLE = "MECHANICIAN_PLUGIN_TOKEN"
DEFAULT_PORT = 8765

Names = tuple[str, ...]
Allow = Annotated[
    Names,
    Option(
        metavar="TOOL",
        help="Serve a tool that needs approval, and run it without asking; repeatable.",
    ),
]
Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")]
NoToken = Annotated[
    bool, Option("--no-token", help="Let every program on this machine call the tools.")
]

app = new_app(
    "Offer notepads and tools over MCP or HTTP.\n\n"
    "Only what -n and -t name is served; with neither, your usual notepads."
)


@app.command()
def mcp(context: Context, notepads: Notepads = (), tools: Tools = (), allow: Allow = ()) -> None:
    """Be an MCP server on standard input and output. An MCP client starts this."""
    _require("mcp")
    from mechanician.serve.mcp import serve_mcp, take_standard_streams

    settings = current_settings()
    streams = take_standard_streams()
    # The SDK cannot interrupt its read of stdin. Every answered write is on disk already.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with _service(context, settings, notepads, tools, allow) as service:
        serve_mcp(service, *streams)


@app.command()
def plugin(
    context: Context,
    notepads: Notepads = (),
    tools: Tools = (),
    allow: Allow = (),
    port: Port = DEFAULT_PORT,
    no_token: NoToken = False,
) -> None:
    """Serve HTTP on this machine, with an OpenAPI document and a plugin manifest.

    Calls need the bearer token in MECHANICIAN_PLUGIN_TOKEN, or else one that is made and shown.
    """
    _require("starlette", "uvicorn")
    from mechanician.serve.plugin import HOST, listen, serve_plugin

    settings = current_settings()
    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (given.isascii() and given.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} must be one line of ASCII. Change it, or unset it.")
    token = None if no_token else given or secrets.token_urlsafe(32)
    # So that a plain `kill` also closes the tools.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(port) as listener, _service(context, settings, notepads, tools, allow) as service:
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        if token and not given:
            warn(f"The token for this run:\n  export {TOKEN_VARIABLE}={token}")
        secret = f",secret={TOKEN_VARIABLE}" if token else ""
        spec = f"openapi:{url},prefix=plugin_{secret}"
        warn(f"Listening on {url}. To use it:\n  mechanician --tools {spec}")
        with suppress(KeyboardInterrupt):
            serve_plugin(service, listener, token)


def _require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtraError("Serving", "serve")


@contextmanager
def _service(
    context: Context, settings: Settings, notepads: Names, tools: Names, allow: Names
) -> Iterator["Service"]:
    from mechanician.cli.note_session import opened
    from mechanician.serve.service import Service
    from mechanician.tools.base import AITools
    from mechanician.tools.loading import load_tools
    from mechanician.tools.notepad import NotepadAITools
    from mechanician.tools.toolbox import Toolbox

    if outer := context.obj:  # as in `mechanician -n frodo serve mcp`
        notepads = outer.notepads + notepads
    with ExitStack() as stack:
        tool_sets: list[AITools] = []
        if names := dict.fromkeys(notepads or (() if tools else settings.notepads)):
            stores = [opened(context, name, settings) for name in names]
            tool_sets.append(NotepadAITools(stores, confirm_writes=settings.confirm_notes))
        tool_sets += [each for spec in dict.fromkeys(tools) for each in load_tools(spec, settings)]
        for each in tool_sets:
            stack.callback(each.close_tools)
        service = Service(Toolbox(tool_sets), allow, warn)
        warn(f"Serving {', '.join(spec.name for spec in service.specs)}.")
        if service.withheld:
            warn(f"Not served without --allow: {', '.join(service.withheld)}.")
        yield service

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mechanician.cli import completers
from mechanician.cli.declaring import new_app
from mechanician.cli.options import model_option
from mechanician.cli.terminal import (
    AsJson,
    Yes,
    current_settings,
    require_consent,
    say,
    say_json,
    warn,
)
from mechanician.errors import InputError, MechanicianError, ToolError
from mechanician.messages import Json, JsonObject, ToolCall, ToolSpec
from mechanician.settings import Settings
from mechanician.text import count, one_line
from mechanician.tools.approval import reason_to_ask
from mechanician.tools.base import AITools
from mechanician.tools.caller import Caller
from mechanician.tools.declared import as_instruction
from mechanician.tools.functions import FunctionTool
from mechanician.tools.importing import user_code
from mechanician.tools.loading import BUILT_IN, installed_tools, load_tools
from mechanician.tools.toolbox import Toolbox, find

Spec = Annotated[str, Argument(autocompletion=completers.tools)]
Specs = Annotated[tuple[str, ...], Argument(metavar="SPEC", autocompletion=completers.tools)]
Words = Annotated[tuple[str, ...], Argument(metavar="[TOOL] [NAME=VALUE... | JSON]")]
Model = Annotated[str | None, model_option("The model that writes the draft.")]
Replace = Annotated[
    bool, Option("-y", "--yes", help="Replace earlier descriptions without asking.")
]

app = new_app("List, create, check and call tools. A SPEC is whatever --tools takes.")


@app.command("list")
def list_(specs: Specs = (), as_json: AsJson = False) -> None:
    """Show the tools of each SPEC, or all that are on offer."""
    settings = current_settings()
    rows: list[JsonObject] = []
    for spec in specs or _on_offer(settings):
        try:
            with _loaded(spec, settings) as tool_sets, user_code(spec):
                found = [tool.spec for each in tool_sets for tool in each.get_tools()]
        except MechanicianError as error:
            rows.append({"spec": spec, "error": str(error)})
            warn(f"{spec} is broken. {error}")
            continue
        rows.append({"spec": spec, "tools": [as_instruction(each) for each in found]})
        if not as_json:
            say("\n".join([spec, *map(_summary, found)]))
    if as_json:
        say_json(rows)
    elif not specs:
        for spec in _services(settings):
            say(f"{spec}\n  To connect and see its tools: mechanician tools list {spec}")
    if specs and any("error" in row for row in rows):
        sys.exit(1)


@app.command()
def new(name: Path) -> None:
    """Write an installable package of tools in the folder NAME."""
    from mechanician.tools.scaffold import install_command, write_package

    folder = name.expanduser().resolve()
    write_package(folder)
    say(f"Wrote {folder}. To use it from any folder:")
    say(f"  {install_command(folder)}\n  mechanician --tools {folder.name}")


@app.command()
def check(specs: Specs = ()) -> None:
    """Find mistakes in tools.

    Such as schemas without methods, mismatched arguments and names that providers refuse.
    """
    from mechanician.tools.check import Finding, check_tools

    settings, failed = current_settings(), False
    for spec in specs or _on_offer(settings):
        try:
            with _loaded(spec, settings) as tool_sets, user_code(spec):
                findings = check_tools(tool_sets)
        except MechanicianError as error:
            findings = [Finding("", str(error))]
        errors = sum(finding.is_error for finding in findings)
        failed = failed or errors > 0
        say(f"{spec}: {count(errors, 'problem') if errors else 'ok'}")
        for finding in findings:
            parts = ["error" if finding.is_error else "advice", finding.tool, finding.text]
            say("  " + ": ".join(filter(None, parts)))
    sys.exit(1 if failed else 0)


@app.command()
def call(spec: Spec, words: Words = (), yes: Yes = False) -> None:
    """Run one tool with no model, and print what a model would get.

    TOOL may be left out when SPEC has only one.
    """
    settings, caller = current_settings(), Caller()
    with _loaded(spec, settings) as tool_sets:
        with user_code(spec):
            toolbox = Toolbox(tool_sets)
        if problems := toolbox.finish_starting():
            raise ToolError(problems[0])
        request = _typed_call(toolbox, list(words))
        offered = toolbox.tools[request.name]
        if reason := reason_to_ask(offered, offered.arguments_of(request), caller, settings.allow):
            require_consent(f"Run {request.name}? ({reason})", yes)
        result = toolbox.run(request, caller)
    for receipt in caller.receipts:
        warn(receipt)
    if result.is_error:
        raise ToolError(result.content)
    say(result.content)


@app.command()
def describe(spec: Spec, model: Model = None, yes: Replace = False) -> None:
    """Have a model draft a function's types and descriptions.

    It is sent each function's source. Its draft goes in a tool_instructions.json to review.
    """
    from mechanician.connectors import connect
    from mechanician.conversation import Conversation
    from mechanician.shell.screen import consent
    from mechanician.tagai import TAGAI
    from mechanician.tools import describe as drafts

    settings = current_settings()
    with _loaded(spec, settings) as tool_sets:
        functions = [
            (tool, drafts.destination(owner))
            for owner in tool_sets
            for tool in owner.get_tools()
            if isinstance(tool, FunctionTool)
        ]
    if not functions:
        raise InputError(f"The tools of {spec} already have schemas. Name a function or a file.")
    for tool, path in functions:
        if tool.name in (each["function"]["name"] for each in drafts.saved_instructions(path)):
            warn(f"{path} already describes {tool.name}.")
            require_consent("Replace that?", yes)
    with TAGAI(connect(model or settings.model)) as ai:
        if not yes:
            Conversation(ai, None, agrees=consent).confirm_download()
        for tool, path in functions:
            drafts.save_instruction(path, drafts.draft_instruction(tool, ai.extract))
            say(f"Described {tool.name} in {path}")
    say("This is a model's draft. Review it before you rely on it.")
    if not settings.folder_trusted and not all(map(drafts.editable_folders, tool_sets)):
        say("It applies in this folder, once you have run: mechanician trust")


@contextmanager
def _loaded(spec: str, settings: Settings) -> Iterator[list[AITools]]:
    """Tool sets that print to stderr, and are closed afterwards."""
    tool_sets = load_tools(spec, settings)
    with redirect_stdout(sys.stderr):
        try:
            yield tool_sets
        finally:
            for each in tool_sets:
                each.close_tools()


def _on_offer(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *sorted(installed_tools()), *settings.tools]))


def _services(settings: Settings) -> list[str]:
    """Those that are configured but not in use. Listing them starts nothing."""
    from mechanician.tools.mcp import configured_servers

    specs = [f"mcp:{name}" for name in configured_servers(settings)]
    specs += [f"openapi:{name}" for name in settings.openapi]
    return [spec for spec in specs if spec not in settings.tools]


def _summary(spec: ToolSpec) -> str:
    required = spec.parameters.get("required") or ()
    names = (n if n in required else f"[{n}]" for n in spec.parameters.get("properties", {}))
    line = f"  {spec.name}({', '.join(names)}){' (asks first)' if spec.confirm else ''}"
    about = one_line(spec.description.strip().partition("\n\n")[0], 74)
    return f"{line}\n      {about}" if about else line


def _typed_call(toolbox: Toolbox, words: list[str]) -> ToolCall:
    if words and "=" not in words[0] and not words[0].lstrip().startswith("{"):
        name = words.pop(0)
    elif len(toolbox.tools) == 1:
        [name] = toolbox.tools
    else:
        raise InputError(f"Say which tool to call: {', '.join(toolbox.tools) or 'there are none'}.")
    schema = find(toolbox.tools, ToolCall("typed", name, "")).tool.spec.parameters
    if len(words) == 1 and words[0].lstrip().startswith("{"):
        return ToolCall("typed", name, words[0])
    arguments = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not equals:
            raise InputError(f"Write {word!r} as NAME=VALUE, or give one JSON object.")
        arguments[key] = _typed_value(text, schema.get("properties", {}).get(key))
    return ToolCall("typed", name, json.dumps(arguments))


def _typed_value(text: str, schema: Json) -> Json:
    """JSON where it reads as JSON, unless the tool takes text there: `code=007`, `city=null`."""
    choices = [schema, *schema.get("anyOf", ())] if isinstance(schema, dict) else []
    if any("string" in each.get("type", "") for each in choices):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text

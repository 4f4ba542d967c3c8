"""Commands that show and change the model, the persona, the tools and the context."""

from dataclasses import fields, replace

from mechanician.connectors.providers import PROVIDERS
from mechanician.errors import InputError
from mechanician.events import Notice
from mechanician.messages import Json
from mechanician.notebook import Cell, ChatSettings, Kind
from mechanician.prompts.front_matter import parse_temperature
from mechanician.shell.commands.command import Command
from mechanician.shell.equipment import add_tools, loaded_specs, note_equipment, swap_tools
from mechanician.shell.screen import BOLD, DIM
from mechanician.shell.state import Shell
from mechanician.tagai.budget import costs
from mechanician.text import count, one_line

_NAMES = [each.name for each in fields(ChatSettings)]
_LEVELS = ("cell", "block", "notebook", "global")
_SET_USAGE = (
    f"Write /set [cell N|block|notebook|global] NAME VALUE, where NAME is {', '.join(_NAMES)}. "
    "The value default unsets it."
)


def persona(shell: Shell, name: str) -> None:
    """Show or change this chat's persona; none removes it"""
    if name:
        _choose(shell, "persona", name)
    shell.say(f"Persona: {shell.ai.settings_in(shell.notebook).persona or 'none'}")


def model(shell: Shell, spec: str) -> None:
    """Show or change the model; notes, tools and history stay"""
    if spec:
        _choose(shell, "model", spec)
    shell.say(f"Model: {shell.connector.spec}")


def _choose(shell: Shell, name: str, value: str) -> None:
    """Set it for the notebook, or for the block if that would otherwise overrule it."""
    block = shell.notebook.block_start(len(shell.notebook.cells))
    _change(shell, block if block and name in block.settings.given() else "notebook", name, value)


def set_setting(shell: Shell, argument: str) -> None:
    """Show or change settings; cell N, block or global before NAME picks the level"""
    words = argument.split()
    level = words.pop(0) if words and words[0] in _LEVELS else "notebook"
    cell = None
    if level == "cell":
        cell = shell.last_answer(words.pop(0) if words and words[0].isdecimal() else "")
    if not words:
        _show_settings(shell, cell)
        return
    if len(words) < 2 or words[0] not in _NAMES:
        raise InputError(_SET_USAGE)
    if level == "block":
        cell = shell.notebook.block_start(len(shell.notebook.cells))
    _change(shell, cell or level, words[0], " ".join(words[1:]))
    _show_settings(shell, cell if level == "cell" else None)


def _change(shell: Shell, where: Cell | str, name: str, text: str) -> None:
    change = {name: None if text == "default" else _value(shell, name, text)}
    notebook = shell.notebook
    if where == "block":  # The first block needs a separator to hold its settings.
        where = notebook.add("", Kind.BLOCK, at=0)
    if isinstance(where, Cell):
        where.settings = replace(where.settings, **change)
        notebook.changed(where)
    elif where == "global":
        shell.ai.settings = replace(shell.ai.settings, **change)
    else:
        notebook.settings = replace(notebook.settings, **change)
        notebook.save()


def _value(shell: Shell, name: str, text: str) -> Json:
    if name == "temperature":
        return parse_temperature(text, "/set")
    if name == "model":
        return shell.ai.connector_for(ChatSettings(model=text)).spec
    if name == "persona":
        text = "" if text == "none" else text.removeprefix("@")
        shell.ai.instructions(ChatSettings(persona=text))
        return text
    names = () if text == "none" else tuple(text.replace(",", " ").split())
    for each in names:
        if each != "*" and not shell.ai.offered(ChatSettings(tools=(each,))):
            raise InputError(f"No loaded tool matches {each!r}. /tools lists them.")
    return names


def _show_settings(shell: Shell, cell: Cell | None) -> None:
    notebook = shell.notebook
    block = notebook.block_start(notebook.index(cell) if cell else len(notebook.cells))
    levels = {
        "cell": cell.settings if cell else ChatSettings(),
        "block": block.settings if block else ChatSettings(),
        "notebook": notebook.settings,
        "global": shell.ai.settings.over(ChatSettings(model=shell.ai.ai_connector.spec)),
    }
    for name in _NAMES:
        values = {
            level: each.given()[name] for level, each in levels.items() if name in each.given()
        }
        shown = [f"{_shown(value)} ({level})" for level, value in values.items()]
        shell.say(f"{name:12} {', over '.join(shown) or 'default'}")


def _shown(value: Json) -> str:
    return (", ".join(value) if isinstance(value, tuple) else str(value)) or "none"


def tools(shell: Shell, argument: str) -> None:
    """List the tools; /tools add SPEC and /tools remove SPEC change them"""
    action, _, spec = argument.partition(" ")
    before = set(shell.ai.toolbox.tools)
    if action == "remove":
        _remove_tools(shell, spec.strip())
    elif argument:
        add_tools(shell.ai, spec.strip() if action == "add" else argument, shell.settings)
    note_equipment(shell.ai)
    if argument:
        shell.notebook.save()
    _start_tools(shell)
    if argument:
        changed = ", ".join(sorted(before ^ shell.ai.toolbox.tools.keys())) or "nothing new"
        shell.say(f"{'Removed' if action == 'remove' else 'Added'} {changed}.")
        return
    offered = shell.ai.offered(shell.ai.settings_in(shell.notebook))
    for name, each in shell.ai.toolbox.tools.items():
        mark = " (off)" if name not in offered else " (asks first)" * each.tool.spec.confirm
        line = f"{name}{mark}: {each.tool.spec.description}"
        shell.say(one_line(line, shell.screen.size.columns - 1))
    if not shell.ai.toolbox.tools:
        shell.say("No tools are loaded.", DIM)


def _start_tools(shell: Shell) -> None:
    with shell.view.waiting("Starting tools"):
        problems = shell.ai.toolbox.finish_starting()
    shell.view.report(map(Notice, problems))


def _remove_tools(shell: Shell, spec: str) -> None:
    loaded = loaded_specs(shell.ai)
    matches = [each for each in loaded if each == spec or each.endswith(f"/{spec}")]
    if not matches:
        raise InputError(f"{spec!r} is not loaded. These are: {', '.join(loaded) or 'none'}.")
    swap_tools(shell.ai, [each for each in shell.ai.toolbox.sets if each.tool_spec in matches], [])
    shell.notebook.tools = [each for each in shell.notebook.tools if each not in matches]


def reload(shell: Shell, _: str) -> None:
    """Read tools, instructions and prompts from their files again"""
    shell.ai.prompts.reload()
    for spec in loaded_specs(shell.ai):
        add_tools(shell.ai, spec, shell.settings, reload=True)
    swap_tools(shell.ai, [], [])
    shell.say("Reloaded the tools, their instructions and the prompts.", DIM)


def context(shell: Shell, argument: str) -> None:
    """Show what the next request costs; /context full shows its text"""
    from mechanician.connectors.flatten import system_prompt, user_text
    from mechanician.messages import AssistantMessage, UserMessage

    _start_tools(shell)
    request = shell.ai.preview()
    earlier = request.messages[:-1]
    full = argument == "full"
    if full:
        shell.say(system_prompt(request))
    for message in earlier if full else earlier[-6:]:
        if isinstance(message, UserMessage):
            line = f"user: {user_text(message) if full else message.text}"
        elif isinstance(message, AssistantMessage):
            calls = (f"{call.name}({call.arguments})" for call in message.calls)
            line = " ".join(filter(None, ["assistant:", message.text, *calls]))
        else:
            line = f"result: {message.content}"
        shell.say(line if full else one_line(line, shell.screen.size.columns - 1), DIM)
    notes = request.notes
    details = {
        "notes": f"{len(notes.facts)} shown, {notes.omitted:,} not shown" if notes else "",
        "tools": count(len(request.tools), "tool"),
        "messages": count(len(earlier), "message"),
    }
    parts = costs(request, shell.connector.lists_tools)
    for part, tokens in parts.items():
        shell.say(f"{part:13}{tokens:9,}  {details.get(part, '')}".rstrip())
    room = shell.ai.budget(shell.connector).request
    shell.say(f"{'total':13}{sum(parts.values()):9,}  of {room:,} tokens, estimated", BOLD)
    used = (cell.current.usage for cell in reversed(shell.notebook.cells))
    if usage := next((each for each in used if each.input_tokens), None):
        shell.say(
            f"The last answer took {usage.input_tokens:,} tokens in "
            f"({usage.cached_tokens:,} cached) and {usage.output_tokens:,} out."
        )


COMMANDS = [
    Command("/persona [NAME]", persona, lambda shell: shell.ai.prompts.names("persona")),
    Command("/model [SPEC]", model, lambda _: _model_prefixes()),
    Command("/set [NAME VALUE]", set_setting, lambda _: [*_NAMES, *_LEVELS]),
    Command("/tools [add SPEC]", tools),
    Command("/reload", reload),
    Command("/context [full]", context),
]


def _model_prefixes() -> list[str]:
    return [*(f"{name}:" for name in (*PROVIDERS, "react")), "local"]

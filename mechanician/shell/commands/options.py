"""Commands that show and change the model, the persona, the tools and the context."""

from mechanician.connectors.providers import PROVIDERS
from mechanician.conversation.levels import NAMES, Level
from mechanician.errors import InputError
from mechanician.events import Notice
from mechanician.messages import Json
from mechanician.notebook import Cell
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import BOLD, DIM
from mechanician.shell.state import Shell
from mechanician.tagai.budget import costs
from mechanician.text import count, one_line

_LEVELS: dict[str, Level] = {"block": "block", "notebook": "notebook", "global": "global"}
_SET_USAGE = (
    f"Write /set [cell N|block|notebook|global] NAME VALUE, where NAME is {', '.join(NAMES)}. "
    "The value default unsets it."
)


def persona(shell: Shell, name: str) -> None:
    """Show or change this chat's persona; none removes it"""
    if name:
        shell.chat.levels.choose("persona", name)
    shell.say(f"Persona: {shell.chat.ai.current_settings().persona or 'none'}")


def model(shell: Shell, spec: str) -> None:
    """Show or change the model; notes, tools and history stay"""
    if spec:
        shell.chat.levels.choose("model", spec)
    shell.say(f"Model: {shell.chat.connector.spec}")


def set_setting(shell: Shell, argument: str) -> None:
    """Show or change settings; cell N, block or global before NAME picks the level"""
    words = argument.split()
    level: Level = "notebook"
    if words[:1] == ["cell"]:
        del words[0]
        level = shell.cell_or_last(words.pop(0) if words and words[0].isdecimal() else "")
    elif words and words[0] in _LEVELS:
        level = _LEVELS[words.pop(0)]
    if words:
        if len(words) < 2 or words[0] not in NAMES:
            raise InputError(_SET_USAGE)
        shell.chat.levels.set(level, words[0], " ".join(words[1:]))
    for name, values in shell.chat.levels.values(
        level if isinstance(level, Cell) else None
    ).items():
        shown = [f"{_shown(value)} ({source})" for source, value in values.items()]
        shell.say(f"{name:12} {', over '.join(shown) or 'default'}")


def _shown(value: Json) -> str:
    return (", ".join(value) if isinstance(value, tuple) else str(value)) or "none"


def tools(shell: Shell, argument: str) -> None:
    """List the tools; /tools add SPEC and /tools remove SPEC change them"""
    ai = shell.chat.ai
    action, _, spec = argument.partition(" ")
    before = set(ai.toolbox.tools)
    if action == "remove":
        shell.chat.tools.remove(spec.strip())
    elif argument:
        shell.chat.tools.add(spec.strip() if action == "add" else argument)
    _start_tools(shell)
    if argument:
        changed = ", ".join(sorted(before ^ ai.toolbox.tools.keys())) or "nothing new"
        shell.say(f"{'Removed' if action == 'remove' else 'Added'} {changed}.")
        return
    offered = ai.offered(ai.current_settings())
    for name, each in ai.toolbox.tools.items():
        mark = " (asks first)" if each.tool.spec.confirm else ""
        line = f"{name}{mark if name in offered else ' (off)'}: {each.tool.spec.description}"
        shell.say(one_line(line, shell.screen.size.columns - 1))
    if not ai.toolbox.tools:
        shell.say("No tools are loaded.", DIM)


def _start_tools(shell: Shell) -> None:
    with shell.view.waiting("Starting tools"):
        problems = shell.chat.ai.toolbox.finish_starting()
    shell.view.report(map(Notice, problems))


def reload(shell: Shell, _: str) -> None:
    """Read tools, instructions and prompts from their files again"""
    shell.chat.tools.reload()
    shell.say("Reloaded the tools, their instructions and the prompts.", DIM)


def context(shell: Shell, argument: str) -> None:
    """Show what the next request costs; /context full shows its text"""
    from mechanician.connectors.flatten import system_prompt, user_text
    from mechanician.messages import AssistantMessage, UserMessage

    _start_tools(shell)
    request = shell.chat.ai.preview()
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
    parts = costs(request, shell.chat.connector.lists_tools)
    for part, tokens in parts.items():
        shell.say(f"{part:13}{tokens:9,}  {details.get(part, '')}".rstrip())
    room = shell.chat.ai.budget(shell.chat.connector).request
    shell.say(f"{'total':13}{sum(parts.values()):9,}  of {room:,} tokens, estimated", BOLD)
    used = (cell.current.usage for cell in reversed(shell.notebook.cells))
    if usage := next((each for each in used if each.input_tokens), None):
        shell.say(
            f"The last answer took {usage.input_tokens:,} tokens in "
            f"({usage.cached_tokens:,} cached) and {usage.output_tokens:,} out."
        )


COMMANDS = [
    Command("/persona [NAME]", persona, lambda shell: shell.chat.ai.prompts.names("persona")),
    Command("/model [SPEC]", model, lambda _: _model_prefixes()),
    Command("/set [NAME VALUE]", set_setting, lambda _: [*NAMES, "cell", *_LEVELS]),
    Command("/tools [add SPEC]", tools),
    Command("/reload", reload),
    Command("/context [full]", context),
]


def _model_prefixes() -> list[str]:
    return [*(f"{name}:" for name in (*PROVIDERS, "react")), "local"]

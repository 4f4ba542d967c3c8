"""Which persona, model and tools apply to a cell."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from mechanician.notebook import Cell, ChatSettings, Kind, Notebook
from mechanician.notebook.boundary import Boundary
from mechanician.notebook.context import context_above, plain_text, transcript
from mechanician.prompts import PromptLibrary
from mechanician.tools.toolbox import Offered, Toolbox

_SIDE_CHAT = "This is a side chat: you can read notes, but not write or delete them."


def expand_notation(
    notebook: Notebook, index: int, cell: Cell, prompts: PromptLibrary, boundary: Boundary
) -> ChatSettings:
    """Put what a message's @, # and ! stand for in its `prompt`. Returns what they choose."""
    from mechanician.notebook.notation import expand

    def above() -> Iterator[Cell]:
        cells = (notebook.cells[each] for each in context_above(notebook, index))
        return (each for each in cells if not boundary.lacks(each.current.notepads))

    alternate = cell.current
    expansion = expand(
        alternate.text,
        prompts,
        previous=lambda: next(map(plain_text, above()), ""),
        block=lambda: "\n\n".join(reversed([*map(transcript, above())])),
    )
    alternate.prompt = None if expansion.prompt == alternate.text else expansion.prompt
    return ChatSettings(expansion.persona, expansion.model, expansion.temperature)


def with_personas_own(settings: ChatSettings, prompts: PromptLibrary) -> ChatSettings:
    """A persona's file may give a temperature and a model, for where no level sets one."""
    if not settings.persona:
        return settings
    persona = prompts.get(settings.persona.split("|")[0], "persona")
    settings = settings.over(ChatSettings(temperature=persona.temperature))
    return replace(settings, model=settings.model or persona.model)


def persona_text(settings: ChatSettings, prompts: PromptLibrary) -> str:
    if not settings.persona:
        return ""
    name, *arguments = settings.persona.split("|")
    return prompts.get(name, "persona").render(*arguments)


def chosen_tools(toolbox: Toolbox, settings: ChatSettings) -> dict[str, Offered]:
    if (patterns := settings.tools) is None:
        return dict(toolbox.tools)
    return {
        name: each
        for name, each in toolbox.tools.items()
        if each.owner.tool_spec in patterns or any(fnmatchcase(name, p) for p in patterns)
    }


def for_kind(tools: dict[str, Offered], kind: Kind) -> tuple[dict[str, Offered], str]:
    """A side chat or an aside changes no memory. Returns its tools, and what to tell the model."""
    if kind is Kind.CHAT:
        return tools, ""
    left = {
        name: each
        for name, each in tools.items()
        if each.tool.spec.read_only or not each.owner.follows_notebook
    }
    return left, _SIDE_CHAT if len(left) < len(tools) else ""

"""The notepads and tools that a chat runs with, and how a resumed chat gets them back."""

from collections.abc import Iterable, Sequence

from mechanician.errors import MechanicianError, ToolClashError
from mechanician.messages import ToolResult
from mechanician.notebook import Notebook
from mechanician.notepads import NotepadStore, open_notepad
from mechanician.notepads.notes import normal_name
from mechanician.settings import Settings
from mechanician.tagai import TAGAI
from mechanician.tools import AITools
from mechanician.tools.loading import installed_tools, load_tools
from mechanician.tools.notepad import NotepadAITools
from mechanician.tools.toolbox import Toolbox


def open_notepad_tools(
    names: Iterable[str], settings: Settings, beside: NotepadStore | None = None
) -> NotepadAITools:
    stores, read_only = [], [*map(normal_name, settings.read_only_notepads)]
    for name in dict.fromkeys([*map(normal_name, names), *read_only]):
        stores.append(beside.sibling(name) if beside else open_notepad(name))
        stores[-1].read_only = name in read_only
    return NotepadAITools(stores, confirm_writes=settings.confirm_notes)


def notepad_tools(ai: TAGAI) -> NotepadAITools | None:
    return next((each for each in ai.toolbox.sets if isinstance(each, NotepadAITools)), None)


def loaded_specs(ai: TAGAI) -> list[str]:
    loaded = (each.tool_spec for each in ai.toolbox.sets if not isinstance(each, NotepadAITools))
    return list(dict.fromkeys(filter(None, loaded)))


def swap_tools(ai: TAGAI, old: Iterable[AITools], new: Iterable[AITools]) -> None:
    """If the new sets clash with the rest, nothing changes."""
    leaving = {id(each): each for each in old}
    sets = [each for each in ai.toolbox.sets if id(each) not in leaving]
    place = next((n for n, each in enumerate(ai.toolbox.sets) if id(each) in leaving), len(sets))
    sets[place:place] = new
    ai.toolbox = Toolbox(sets, ai.toolbox.tool_instructions)
    for key in leaving.keys() - map(id, sets):
        leaving[key].close_tools()


def add_tools(ai: TAGAI, spec: str, settings: Settings, reload: bool = False) -> None:
    new = load_tools(spec, settings, reload)
    old = [each for each in ai.toolbox.sets if each.tool_spec == new[0].tool_spec]
    swap_tools(ai, old, new)


def load_all(
    ai: TAGAI, settings: Settings, asked_for: Sequence[str] = (), resumed: bool = False
) -> list[str]:
    """Load the configured tools, those asked for, and those that a resumed chat had.

    A broken package does not stop the others: a line for each is returned. A mistake in what
    was just asked for is an error.
    """
    problems = []
    for spec in [*settings.tools, *asked_for, *(ai.notebook.tools if resumed else ())]:
        try:
            if spec not in loaded_specs(ai):
                add_tools(ai, spec, settings)
        except MechanicianError as error:
            clash = isinstance(error, ToolClashError) and spec in (*settings.tools, *asked_for)
            if clash or (spec in asked_for and spec not in installed_tools()):
                raise
            problems.append(f"Going on without the tools {spec}. {error}")
    if resumed and not problems and (missing := _missing_tools(ai)):
        problems.append(f"This chat used tools that are not loaded: {', '.join(missing)}.")
    return problems


def _missing_tools(ai: TAGAI) -> list[str]:
    """Such as those of a Python program, which have no spec to be loaded by."""
    messages = (message for cell in ai.notebook.cells for message in cell.current.messages)
    used = {each.name for each in messages if isinstance(each, ToolResult) and not each.is_error}
    return [] if ai.toolbox.is_starting else sorted(used - ai.toolbox.tools.keys())


def last_notepads(notebook: Notebook) -> list[str]:
    """Those that were open at the chat's last answer."""
    for cell in reversed(notebook.cells):
        for record in cell.current.sent.get("records", {}).values():
            if "heads" in record:
                return [name for name in record["heads"] if name in notebook.notepads]
    return notebook.notepads


def note_equipment(ai: TAGAI) -> None:
    """Put on the notebook what its next save should remember for a search or a resume."""
    memory = notepad_tools(ai)
    names = [store.name for store in memory.stores] if memory else []
    ai.notebook.notepads = list(dict.fromkeys([*ai.notebook.notepads, *names]))
    ai.notebook.tools = list(dict.fromkeys([*ai.notebook.tools, *loaded_specs(ai)]))

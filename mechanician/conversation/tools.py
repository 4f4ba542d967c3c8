"""The tools that a chat runs with, and how a resumed chat gets them back."""

from collections.abc import Sequence

from mechanician.errors import InputError, MechanicianError, ToolClashError
from mechanician.settings import Settings
from mechanician.tagai import TAGAI
from mechanician.tools.loading import installed_tools, load_tools
from mechanician.tools.notepad import NotepadAITools


class Tools:
    def __init__(self, ai: TAGAI, settings: Settings) -> None:
        self._ai, self._settings = ai, settings

    @property
    def specs(self) -> list[str]:
        """The `--tools` values that are loaded."""
        sets = (each for each in self._ai.toolbox.sets if not isinstance(each, NotepadAITools))
        return list(dict.fromkeys(each.tool_spec for each in sets if each.tool_spec))

    def load(self, asked_for: Sequence[str] = (), resumed: bool = False) -> list[str]:
        """Load the configured tools, those asked for, and those that a resumed chat had.

        A broken package does not stop the others: a line for each is returned. A mistake in what
        was just asked for is an error.
        """
        chosen, problems = [*self._settings.tools, *asked_for], []
        for spec in [*chosen, *(self._ai.notebook.tools if resumed else ())]:
            try:
                if spec not in self.specs:
                    self._load(spec)
            except MechanicianError as error:
                clash = isinstance(error, ToolClashError) and spec in chosen
                if clash or (spec in asked_for and spec not in installed_tools()):
                    raise
                problems.append(f"Going on without the tools {spec}. {error}")
        if resumed and not problems and (missing := self._missing()):
            problems.append(f"This chat used tools that are not loaded: {', '.join(missing)}.")
        return problems

    def add(self, spec: str) -> None:
        self._load(spec)
        self.note_on_notebook()
        self._ai.notebook.save()

    def remove(self, spec: str) -> None:
        toolbox, notebook = self._ai.toolbox, self._ai.notebook
        matches = [each for each in self.specs if each == spec or each.endswith(f"/{spec}")]
        if not matches:
            loaded = ", ".join(self.specs) or "none"
            raise InputError(f"{spec!r} is not loaded. These are: {loaded}.")
        toolbox.swap([each for each in toolbox.sets if each.tool_spec in matches], [])
        notebook.tools = [each for each in notebook.tools if each not in matches]
        notebook.save()

    def reload(self) -> None:
        """Read tools, their instructions and the prompts from their files again."""
        self._ai.prompts.reload()
        for spec in self.specs:
            self._load(spec, reload=True)
        self._ai.toolbox.swap([], [])

    def note_on_notebook(self) -> None:
        """So that a resume can load them again."""
        notebook = self._ai.notebook
        notebook.tools = list(dict.fromkeys([*notebook.tools, *self.specs]))

    def _load(self, spec: str, reload: bool = False) -> None:
        toolbox = self._ai.toolbox
        with toolbox.ambient.applied():
            new = load_tools(spec, self._settings, reload)
        toolbox.swap([each for each in toolbox.sets if each.tool_spec == new[0].tool_spec], new)

    def _missing(self) -> list[str]:
        """Such as those of a Python program, which have no spec to be loaded by."""
        toolbox = self._ai.toolbox
        results = (each for cell in self._ai.notebook.cells for each in cell.current.results)
        used = {each.name for each in results if not each.is_error}
        return [] if toolbox.is_starting else sorted(used - toolbox.tools.keys())

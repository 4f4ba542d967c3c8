"""`/set`: the persona, model, temperature and tools of a cell, a block, the chat or all chats."""

from dataclasses import fields, replace
from typing import Literal

from mechanician.errors import InputError
from mechanician.messages import Json
from mechanician.notebook import Cell, ChatSettings, Kind
from mechanician.notebook.cells import Alternate
from mechanician.prompts.front_matter import parse_temperature
from mechanician.tagai import TAGAI

NAMES = [each.name for each in fields(ChatSettings)]

Level = Cell | Literal["block", "notebook", "global"]


class Levels:
    def __init__(self, ai: TAGAI) -> None:
        self._ai = ai

    def choose(self, name: str, text: str) -> None:
        """Set it for the chat, or for the block if that would otherwise overrule it."""
        block = self._block()
        self.set("block" if block and name in block.settings.given() else "notebook", name, text)

    def set(self, level: Level, name: str, text: str) -> None:
        """The text "default" unsets it."""
        change = {name: None if text == "default" else self._value(name, text)}
        notebook = self._ai.notebook
        if level == "global":
            self._ai.settings = replace(self._ai.settings, **change)
        elif level == "notebook":
            notebook.settings = replace(notebook.settings, **change)
            notebook.save()
        else:
            cell = level if isinstance(level, Cell) else self._block() or self._first_block()
            cell.settings = replace(cell.settings, **change)
            notebook.changed(cell)

    def values(self, cell: Cell | None = None) -> dict[str, dict[str, Json]]:
        """Each setting's value at each level that gives one, the strongest first."""
        ai, block = self._ai, self._block(cell)
        levels = {
            "cell": cell.settings.given() if cell else {},
            "block": block.settings.given() if block else {},
            "notebook": ai.notebook.settings.given(),
            "global": ai.settings.over(ChatSettings(model=ai.ai_connector.spec)).given(),
        }
        return {
            name: {level: given[name] for level, given in levels.items() if name in given}
            for name in NAMES
        }

    def _block(self, cell: Cell | None = None) -> Cell | None:
        notebook = self._ai.notebook
        return notebook.block_start(notebook.index(cell) if cell else len(notebook.cells))

    def _first_block(self) -> Cell:
        """The first block needs a separator to hold its settings."""
        self._ai.notebook.insert(separator := Cell(Kind.BLOCK, [Alternate()]), 0)
        return separator

    def _value(self, name: str, text: str) -> Json:
        if name == "temperature":
            return parse_temperature(text, "/set")
        if name == "model":
            return self._ai.connector_for(ChatSettings(model=text)).spec
        if name == "persona":
            text = "" if text == "none" else text.removeprefix("@")
            self._ai.instructions(ChatSettings(persona=text))
            return text
        names = () if text == "none" else tuple(text.replace(",", " ").split())
        for each in names:
            if each != "*" and not self._ai.offered(ChatSettings(tools=(each,))):
                raise InputError(f"No loaded tool matches {each!r}. /tools lists them.")
        return names

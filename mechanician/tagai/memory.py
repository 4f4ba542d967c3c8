"""All that the loop knows of memory."""

from collections.abc import Sequence
from typing import Protocol

from mechanician.events import Notice, Receipt
from mechanician.memory.chat import Recollection
from mechanician.notebook import Cell, Notebook
from mechanician.notebook.boundary import Boundary


class Memory(Protocol):
    def boundary(self, to_write: bool = False) -> Boundary:
        """Which earlier cells a model may be given now."""

    def recall(
        self, chat: Notebook, cell: Cell, above: Sequence[Cell], prefix_changed: bool, budget: int
    ) -> Recollection:
        """What to add to the requests for a cell, within a budget of tokens."""

    def follow(self, notebook: Notebook) -> list[Receipt | Notice]:
        """Follow the answers that went out of view or came back."""

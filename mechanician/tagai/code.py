"""Python cells: running them, and asking first about code that the user did not just type."""

import json
from collections.abc import Generator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from mechanician.cancelling import Cancellation, Cancelled
from mechanician.errors import ToolError
from mechanician.events import Event, Finished, Output
from mechanician.messages import ToolCall
from mechanician.notebook import Cell, Kind, Notebook, Status
from mechanician.tagai.approval import Approvals

if TYPE_CHECKING:
    from mechanician.notebook.kernel import Kernel


class PythonCells:
    def __init__(self, approvals: Approvals) -> None:
        self._approvals = approvals
        self._ran: set[str] = set()  # alternates whose variables are in the kernel

    @cached_property
    def kernel(self) -> "Kernel":
        from mechanician.notebook.kernel import Kernel

        return Kernel()

    def run(
        self, notebook: Notebook, cell: Cell, cancellation: Cancellation
    ) -> Generator[Event, None, Finished]:
        alternate = cell.current
        alternate.status = Status.INTERRUPTED
        alternate.basis = notebook.basis(notebook.index(cell))
        self._ran.add(alternate.id)
        output = self.kernel.run(alternate.text, cancellation)
        try:
            for text in output:
                alternate.output += text
                yield Output(text)
            # An exception is the code's result, and the model is shown it.
            alternate.status = Status.COMPLETE
        finally:
            output.close()
            notebook.changed(cell)
        return Finished(alternate.output, "complete", alternate.usage)

    def may_run_again(self, cell: Cell) -> bool:
        """Code that has not run here may be from a file or a model."""
        return cell.current.id in self._ran or self._is_approved([cell], Cancellation())

    def prepare(self, notebook: Notebook, cell: Cell, cancellation: Cancellation) -> bool:
        """If approved, run the cells above that this kernel has not, for their variables."""
        above = notebook.cells[: notebook.index(cell)]
        missing = [
            each
            for each in above
            if each.kind is Kind.PYTHON and not each.hidden and each.current.id not in self._ran
        ]
        with suppress(Cancelled):  # The cell's own turn then reports it.
            if not self._is_approved([*missing, cell], cancellation):
                return False
            for each in missing:
                self._ran.add(each.current.id)
                list(self.kernel.run(each.current.text, cancellation))
        return True

    def close(self) -> None:
        if "kernel" in vars(self):
            self.kernel.close()

    def _is_approved(self, cells: list[Cell], cancellation: Cancellation) -> bool:
        code = "\n\n".join(cell.current.text for cell in cells)
        try:
            call = ToolCall(cells[-1].id, "python", json.dumps({"code": code}))
            self._approvals.require(call, "it is code from a notebook", cancellation)
        except ToolError:
            return False
        return True

"""Tells tool sets which answers went out of view or came back."""

from mechanician.errors import StoreError
from mechanician.events import Notice, Receipt
from mechanician.notebook import Notebook
from mechanician.tagai.request import record_key
from mechanician.tools import AITools


def follow_notebook(notebook: Notebook, tool_sets: list[AITools]) -> list[Receipt | Notice]:
    """A shift stays pending, across restarts too, until each set that it concerns has seen it."""
    by_key = {record_key(tools): tools for tools in tool_sets}
    reports: list[Receipt | Notice] = []
    try:
        for shift in list(notebook.pending):
            for key in shift.records.keys() & by_key.keys():
                hook = by_key[key].on_restore if shift.restore else by_key[key].on_withdraw
                reports += hook(shift.alternate_id, shift.records[key])
            if shift.records.keys() <= by_key.keys():
                notebook.settle(shift)
    except StoreError as error:
        reports.append(Notice(f"The notes will follow this change later. {error}"))
    return reports

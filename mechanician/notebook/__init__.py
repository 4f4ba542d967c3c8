"""A chat as a list of cells, and the archive that keeps every chat."""

from mechanician.notebook.archive import Archive
from mechanician.notebook.cells import Alternate, Attachment, Cell, ChatSettings, Kind, Status
from mechanician.notebook.notebook import Notebook

__all__ = [
    "Alternate",
    "Archive",
    "Attachment",
    "Cell",
    "ChatSettings",
    "Kind",
    "Notebook",
    "Status",
]

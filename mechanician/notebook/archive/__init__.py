"""Every chat in one SQLite file, and search in it."""

from mechanician.notebook.archive.archive import Archive

__all__ = ["Archive"]

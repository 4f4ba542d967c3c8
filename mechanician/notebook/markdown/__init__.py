"""A notebook as Markdown that reads well and comes back without loss."""

from mechanician.notebook.markdown.reading import from_markdown
from mechanician.notebook.markdown.writing import to_markdown

__all__ = ["from_markdown", "to_markdown"]

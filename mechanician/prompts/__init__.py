"""Personas, modifiers and function prompts: Markdown files with front matter."""

from mechanician.prompts.library import PromptLibrary
from mechanician.prompts.prompt import Prompt

__all__ = ["Prompt", "PromptLibrary"]

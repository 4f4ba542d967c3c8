"""Tools that explain themselves."""

from mechanician.errors import ToolError
from mechanician.tools.base import AITools
from mechanician.tools.caller import current_caller
from mechanician.tools.declared import Tool
from mechanician.tools.functions import tool

__all__ = ["AITools", "Tool", "ToolError", "current_caller", "tool"]

"""Connectors: one per protocol."""

from mechanician.connectors.base import Connector
from mechanician.connectors.scripted import ScriptedConnector, tool_call

__all__ = ["Connector", "ScriptedConnector", "tool_call"]

"""Connectors: one per protocol."""

from mechanician.connectors.base import Connector
from mechanician.connectors.openai import OpenAIChatConnector
from mechanician.connectors.scripted import ScriptedConnector, tool_call
from mechanician.connectors.specs import connect

__all__ = ["Connector", "OpenAIChatConnector", "ScriptedConnector", "connect", "tool_call"]

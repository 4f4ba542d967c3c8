"""Tools for a model that has no tool calls."""

from mechanician.connectors.react.connector import ReActConnector

__all__ = ["ReActConnector"]

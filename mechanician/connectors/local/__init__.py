"""A model on this computer's CPU."""

from mechanician.connectors.local.connector import LocalConnector

__all__ = ["LocalConnector"]

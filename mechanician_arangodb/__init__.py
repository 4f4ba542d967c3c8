"""Notepads in ArangoDB, shared between machines."""

from mechanician_arangodb.client import ArangoClient

__all__ = ["ArangoClient"]

"""Chats that were held elsewhere."""

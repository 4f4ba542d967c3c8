"""Notepads and tools, offered to other programs."""

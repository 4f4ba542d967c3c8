"""Notepads, chats, prompts and settings in one file, and their way back into any home."""

"""All that joins notepads to chats: what is in view, what follows an undo, and why."""

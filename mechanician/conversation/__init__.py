"""An open chat as a user has it. It returns events or data, and knows no terminal."""

from mechanician.conversation.conversation import Conversation
from mechanician.conversation.opening import open_conversation

__all__ = ["Conversation", "open_conversation"]

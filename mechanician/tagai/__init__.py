"""The tool-augmented AI: one loop that knows no terminal, provider or notepad."""

from mechanician.tagai.ai import TAGAI
from mechanician.tagai.approval import Approver, Decision

__all__ = ["TAGAI", "Approver", "Decision"]

"""`/improve`: reword a note, then try both wordings in fresh chats that can change nothing."""

from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from mechanician.connectors.flatten import quoted
from mechanician.conversation.conversation import Conversation
from mechanician.events import Receipt
from mechanician.memory.turn import Turn, TurnContext
from mechanician.messages import Snapshot
from mechanician.notebook import ChatSettings
from mechanician.tagai import TAGAI
from mechanician.tools import AITools, Tool

_REQUEST = """This note is meant to guide how an assistant answers its user:

{name}: {value}

Reword it so that an assistant follows it more reliably: specific, brief, and with the same \
meaning. Also give one question, as the user might ask it, whose answer would show whether the \
note was followed."""


class Rewording(BaseModel):
    wording: str = Field(min_length=1)
    question: str = Field(min_length=1)


@dataclass
class _Trial(AITools):
    """Fixed notes, and only such tools as read."""

    snapshot: Snapshot
    tools: list[Tool]
    ai_instructions: str | None = "Follow the user's preferences in the saved notes."

    def get_tools(self) -> list[Tool]:
        return self.tools

    def get_turn_context(self, turn: Turn) -> TurnContext:
        return TurnContext({}, self.snapshot, {}, self.snapshot.facts)


class Improvement:
    def __init__(self, conversation: Conversation, name: str) -> None:
        self._conversation = conversation
        self._store, self.note = conversation.notes.holder(name)
        conversation.confirm_download()

    def reword(self) -> Rewording:
        request = _REQUEST.format(name=quoted(self.note.name), value=quoted(self.note.value))
        return self._conversation.ai.extract(Rewording, request)

    def answer_with(self, wording: object, question: str) -> str:
        ai, notepad_tools = self._conversation.ai, self._conversation.notes.tools
        settings, fact = ai.current_settings(), notepad_tools.notepads.fact(self._store, self.note)
        in_view = ai.preview().current_facts
        others = [f for f in in_view if (f.notepad, f.name) != (fact.notepad, fact.name)]
        tools = [
            each.tool
            for each in ai.offered(settings).values()
            if each.tool.spec.read_only and each.owner is not notepad_tools
        ]
        with TAGAI(
            ai.connector_for(settings),
            _Trial(Snapshot((*others, replace(fact, value=wording))), tools),
            ai_instructions=ai.ai_instructions,
            settings=ChatSettings(settings.persona, temperature=settings.temperature),
            context_tokens=ai.context_tokens,
        ) as trial:
            return trial.submit_prompt(question)

    def keep(self, wording: str) -> list[Receipt]:
        return self._conversation.notes.write(self._store, self.note.name, wording)

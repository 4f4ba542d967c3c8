"""`/improve`: reword a note, then try both wordings in fresh chats that can change nothing."""

from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from mechanician.connectors.flatten import quoted
from mechanician.messages import Snapshot
from mechanician.notebook import ChatSettings
from mechanician.notepads import Note, NotepadStore, Source
from mechanician.notepads.notes import value_text
from mechanician.shell.prose import grid_rows
from mechanician.shell.screen import BOLD, DIM, ask
from mechanician.shell.state import Shell, confirm_download
from mechanician.tagai import TAGAI
from mechanician.tagai.ai import final_text
from mechanician.tools import AITools, Tool
from mechanician.tools.turn import Turn, TurnContext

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


def improve_note(shell: Shell, store: NotepadStore, note: Note) -> None:
    confirm_download(shell.ai, shell.yes)
    request = _REQUEST.format(name=quoted(note.name), value=quoted(note.value))
    with shell.view.waiting("Rewording"):
        draft = shell.ai.extract(Rewording, request)
    shell.say(f"New wording: {draft.wording}\nTest question: {draft.question}")
    question = ask("Press Enter to ask it, or type another:") or draft.question
    with shell.view.waiting("Asking twice"):
        answers = [_try(shell, store, note, each, question) for each in (note.value, draft.wording)]
    table = [["Old", "New"], [value_text(note.value), draft.wording], ["", ""], answers]
    styles = [BOLD, DIM, "", ""]
    cells = [[[(text, style)] for text in row] for row, style in zip(table, styles, strict=True)]
    shell.screen.draw(grid_rows(cells, shell.screen, shell.screen.size.columns - 1))
    if ask("Keep which? [O]ld, [n]ew:").lower() not in ("n", "new"):
        shell.say("The note is unchanged.", DIM)
        return
    shell.view.report(
        store.create_note(note.name, draft.wording, Source(chat_id=shell.notebook.id))
    )


def _try(shell: Shell, store: NotepadStore, note: Note, wording: object, question: str) -> str:
    ai, fact = shell.ai, shell.memory.fact(store, note)
    settings = ai.settings_in(ai.notebook)
    others = [
        f for f in ai.preview().current_facts if (f.notepad, f.name) != (fact.notepad, fact.name)
    ]
    tools = [
        each.tool
        for each in ai.offered(settings).values()
        if each.tool.spec.read_only and each.owner is not shell.memory
    ]
    trial = TAGAI(
        ai.connector_for(settings),
        _Trial(Snapshot((*others, replace(fact, value=wording))), tools),
        ai_instructions=ai.ai_instructions,
        settings=ChatSettings(settings.persona, temperature=settings.temperature),
        context_tokens=ai.context_tokens,
    )
    return final_text(trial.stream(question))

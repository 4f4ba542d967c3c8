"""Memory by hand."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from mechanician.notepads import Note
from mechanician.notepads.display import about, plain_text
from mechanician.notepads.notes import value_text
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import BOLD, DIM, agrees, ask
from mechanician.shell.state import Shell
from mechanician.text import count, local_day, one_line

if TYPE_CHECKING:
    from mechanician.memory.why import Given

MAX_SHOWN = 50
MAX_OTHERS = 10  # that /why lists unasked
MAX_COMPLETED = 2000

_WAYS = {
    "recalled": "Recalled for a message",
    "changed": "Changed elsewhere during the chat",
    "written": "Written in this chat",
    "snapshot": "In the system prompt",
}


def notes(shell: Shell, query: str) -> None:
    """List the notes, or search them"""
    if query.partition(" ")[0] in ("add", "done", "due", "remove", "rename"):
        shell.say(f"This searches. For the command: /$ mechanician notes {query}", DIM)
    for store in shell.chat.notes.stores:
        with store.reading():
            total = store.count()
            found = store.search_notes(query) if query else islice(store.in_view_order(), MAX_SHOWN)
            shown = list(found)
        shell.say(f"{store.name}: {count(total, 'note')}", BOLD)
        for note in shown:
            _show(shell, note)
        if query and not shown:
            shell.say("  None matches.", DIM)
        elif not query and total > len(shown):
            shell.say(f"  … and {total - len(shown):,} older. /notes WORDS searches them.", DIM)


def remember(shell: Shell, text: str) -> None:
    """Save a note; NAME = VALUE names it"""
    if receipts := shell.chat.notes.remember(text):
        shell.view.report(receipts)
    else:
        shell.say("That is already noted.", DIM)


def forget(shell: Shell, name: str) -> None:
    """Erase a note, or some words, for good: from saved chats too"""
    for forgotten in shell.chat.notes.forget(name, one_by_one=agrees):
        shell.view.report(forgotten.receipts)
        if forgotten.summary:
            shell.say(forgotten.summary, DIM)


def pin(shell: Shell, name: str) -> None:
    """Keep a note always in the model's view"""
    shell.view.report(shell.chat.notes.pin(name))


def unpin(shell: Shell, name: str) -> None:
    """Let a note give way to newer ones again"""
    shell.view.report(shell.chat.notes.pin(name, pinned=False))


def notepad(shell: Shell, names: str) -> None:
    """Switch notepad; separate several with commas"""
    if names:
        shell.chat.notes.switch(names.split(","))
    shell.say(shell.notepads_line())
    if " " in names and "," not in names and not shell.chat.notes.stores[0].exists():
        shell.say("That is one new notepad. To open several, put commas between them.", DIM)


def why(shell: Shell, argument: str) -> None:
    """Show which notes an answer was given, those that bear on it first"""
    number = argument.removesuffix("all").strip()
    found = shell.chat.notes.why(shell.cell_or_last(number))
    if found.bearing:
        shell.say("Bearing on this answer", BOLD)
    for each in found.bearing:
        _show_given(shell, each, _WAYS[each.way].lower())
    if found.said:
        shell.say("Your earlier words", BOLD)
    for cell in found.said:
        shell.say(f"  {local_day(cell.current.created_at)}: {one_line(cell.current.text, 200)}")
    rest = [each for each in found.given if each not in found.bearing]
    if len(rest) > MAX_OTHERS and number == argument:
        command = " ".join(filter(None, ["/why", number, "all"]))
        shell.say(f"It was also given {count(len(rest), 'other note')}. {command} lists them.", DIM)
        rest = []
    for way, title in _WAYS.items():
        if given := [each for each in rest if each.way == way]:
            shell.say(title, BOLD)
        for each in given:
            _show_given(shell, each)
    for lookup in found.lookups:
        shell.say(f"Looked up with {lookup.name}", BOLD)
        shell.say(lookup.content)
    if not found.is_whole:
        shell.say("It was also given the notes of an earlier turn, which has been deleted.")
    elif not (found.given or found.lookups or found.said):
        shell.say("That answer was given no notes.")


def improve(shell: Shell, name: str) -> None:
    """Reword a preference, and compare the answers that it gives"""
    from mechanician.conversation.improving import Improvement
    from mechanician.shell.prose import grid_rows

    trial = Improvement(shell.chat, name)
    with shell.view.waiting("Rewording"):
        draft = trial.reword()
    shell.say(f"New wording: {draft.wording}\nTest question: {draft.question}")
    question = ask("Press Enter to ask it, or type another:") or draft.question
    with shell.view.waiting("Asking twice"):
        answers = [trial.answer_with(each, question) for each in (trial.note.value, draft.wording)]
    table = [["Old", "New"], [value_text(trial.note.value), draft.wording], ["", ""], answers]
    styles = [BOLD, DIM, "", ""]
    cells = [[[(text, style)] for text in row] for row, style in zip(table, styles, strict=True)]
    shell.screen.draw(grid_rows(cells, shell.screen, shell.screen.size.columns - 1))
    if ask("Keep which? [O]ld, [n]ew:").lower() in ("n", "new"):
        shell.view.report(trial.keep(draft.wording))
    else:
        shell.say("The note is unchanged.", DIM)


def _show_given(shell: Shell, given: "Given", *remarks: str) -> None:
    if given.note:
        _show(shell, given.note, given.notepad, "as deleted" if given.deleted else "", *remarks)
    else:
        shell.say("  (a note that has been forgotten or removed, or whose notepad is gone)", DIM)


def _show(shell: Shell, note: Note, *remarks: str) -> None:
    paint = shell.screen.paint
    marks = [*remarks, local_day(note.updated_at), about(note)]
    if note.pinned:
        marks.append("pinned")
    if note.source.outside:
        marks.append("after outside content")
    text, aside = one_line(plain_text(note), 300), f"({', '.join(filter(None, marks))})"
    shell.screen.draw([f"  {paint(one_line(note.name), BOLD)}: {text} {paint(aside, DIM)}"])


def _note_names(shell: Shell) -> Iterator[str]:
    for store in shell.chat.notes.stores:
        yield from (note.name for note in islice(store.in_view_order(), MAX_COMPLETED))


COMMANDS = [
    Command("/notes [WORDS]", notes),
    Command("/remember TEXT", remember),
    Command("/forget NAME|TEXT", forget, _note_names),
    Command("/pin NAME", pin, _note_names),
    Command("/unpin NAME", unpin, _note_names),
    Command("/notepad [NAME]", notepad, lambda shell: shell.chat.notes.stores[0].notepad_names()),
    Command("/why [N] [all]", why),
    Command("/improve NAME", improve, _note_names),
]

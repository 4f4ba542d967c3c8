"""Commands on whole chats."""

from pathlib import Path

from mechanician.errors import InputError
from mechanician.shell.commands.command import Command
from mechanician.shell.screen import DIM, ask
from mechanician.shell.state import Shell
from mechanician.shell.transcript import show_recent
from mechanician.text import count, local_day, one_line

MAX_OFFERED = 15


def new(shell: Shell, title: str) -> None:
    """Start a new chat"""
    shell.view.report(shell.chat.new(title))
    shell.say("This is a new chat.", DIM)


def fork(shell: Shell, number: str) -> None:
    """Go on in a copy of this chat, up to cell N"""
    original = shell.notebook.id
    shell.view.report(shell.chat.fork(shell.cell(number) if number else None))
    shell.say(
        f"You are in a copy with {count(len(shell.notebook.cells), 'cell')}. The notes are left "
        f"alone. The original: /chats {original[:8]}",
        DIM,
    )


def chats(shell: Shell, words: str) -> None:
    """Pick an earlier chat to go on with, by id or by words in it"""
    archive = shell.chat.saved_chats()
    known = {chat.id: chat for chat in archive.chats(-1 if words else MAX_OFFERED)}
    ids = [key for key in known if key.startswith(words)]
    if not (len(words) >= 4 and len(ids) == 1):
        if words:
            ids = list(dict.fromkeys(hit.chat_id for hit in archive.search(words, MAX_OFFERED)))
        if not ids:
            raise InputError(f"No saved chat {'matches' if words else 'exists yet'}.")
        for number, chat in enumerate((known[key] for key in ids), 1):
            line = f"{chat.id[:8]} {local_day(chat.updated_at)} {chat.name}"
            shell.say(f"{number:3} {one_line(line, shell.screen.size.columns - 5)}")
        if not (choice := ask("Open which? (Enter for none)")):
            return
        if not (choice.isdecimal() and 1 <= int(choice) <= len(ids)):
            raise InputError(f"Choose a number from 1 to {len(ids)}.")
        ids = [ids[int(choice) - 1]]
    _resume(shell, ids[0])


def _resume(shell: Shell, chat_id: str) -> None:
    notes = shell.chat.notes
    before = notes.stores if notes.are_open else None
    reports = shell.chat.resume(chat_id)
    if before and notes.stores is not before:
        shell.say(f"Switched to this chat's {shell.notepads_line()}.", DIM)
    show_recent(shell)
    shell.view.report(reports)


def export(shell: Shell, name: str) -> None:
    """Write this chat to a .md or .ipynb file"""
    path = Path(name or f"chat-{shell.notebook.id[:8]}.md").expanduser()
    shell.chat.export(path)
    shell.say(f"Wrote {path}.", DIM)


COMMANDS = [
    Command("/new [TITLE]", new),
    Command("/fork [N]", fork),
    Command("/chats [WORDS]", chats),
    Command("/export [FILE]", export),
]

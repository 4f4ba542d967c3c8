"""Commands on whole chats."""

from pathlib import Path

from mechanician import files
from mechanician.errors import InputError
from mechanician.notebook import Notebook
from mechanician.shell.commands.command import Command
from mechanician.shell.commands.memory import notepads_line, switch_notepads
from mechanician.shell.equipment import last_notepads, load_all, notepad_tools
from mechanician.shell.screen import DIM, YELLOW, ask
from mechanician.shell.state import Shell
from mechanician.shell.transcript import show_recent
from mechanician.text import count, one_line

MAX_OFFERED = 15


def new(shell: Shell, title: str) -> None:
    """Start a new chat"""
    shell.open(Notebook(title=title, settings=shell.notebook.settings))
    shell.say("This is a new chat.", DIM)


def fork(shell: Shell, number: str) -> None:
    """Go on in a copy of this chat, up to cell N"""
    original = shell.notebook.id
    shell.open(shell.notebook.fork(shell.cell(number) if number else None))
    shell.say(
        f"You are in a copy with {count(len(shell.notebook.cells), 'cell')}. The notes are left "
        f"alone. The original: /chats {original[:8]}",
        DIM,
    )


def chats(shell: Shell, words: str) -> None:
    """Pick an earlier chat to go on with, by id or by words in it"""
    if not (archive := shell.archive):
        raise InputError("An incognito chat cannot open saved ones. Start without --incognito.")
    known = {chat.id: chat for chat in archive.chats(-1 if words else MAX_OFFERED)}
    ids = [key for key in known if key.startswith(words)]
    if not (len(words) >= 4 and len(ids) == 1):
        if words:
            ids = list(dict.fromkeys(hit.chat_id for hit in archive.search(words, MAX_OFFERED)))
        if not ids:
            raise InputError(f"No saved chat {'matches' if words else 'exists yet'}.")
        for number, chat in enumerate((known[key] for key in ids), 1):
            line = f"{chat.id[:8]} {chat.updated_at[:10]} {chat.name}"
            shell.say(f"{number:3} {one_line(line, shell.screen.size.columns - 5)}")
        if not (choice := ask("Open which? (Enter for none)")):
            return
        if not (choice.isdecimal() and 1 <= int(choice) <= len(ids)):
            raise InputError(f"Choose a number from 1 to {len(ids)}.")
        ids = [ids[int(choice) - 1]]
    _resume(shell, archive.load(ids[0]))


def _resume(shell: Shell, notebook: Notebook) -> None:
    shell.open(notebook)
    memory, names = notepad_tools(shell.ai), last_notepads(notebook)
    if memory and names and names != [store.name for store in memory.stores]:
        switch_notepads(shell, names)
        shell.say(f"Switched to this chat's {notepads_line(shell)}.", DIM)
    for line in load_all(shell.ai, shell.settings, resumed=True):
        shell.say(line, YELLOW)
    show_recent(shell)


def export(shell: Shell, name: str) -> None:
    """Write this chat to a .md or .ipynb file"""
    from mechanician.notebook.ipynb import to_ipynb
    from mechanician.notebook.markdown import to_markdown

    path = Path(name or f"chat-{shell.notebook.id[:8]}.md").expanduser()
    if path.exists() and not shell.agrees(f"{path} exists. Replace it?"):
        raise InputError("Nothing was written. Choose another name.")
    if path.suffix.lower() == ".ipynb":
        files.write_text(path, to_ipynb(shell.notebook))
    else:
        files.write_text(path, to_markdown(shell.notebook, shareable=True))
    shell.say(f"Wrote {path}.", DIM)


COMMANDS = [
    Command("/new [TITLE]", new),
    Command("/fork [N]", fork),
    Command("/chats [WORDS]", chats),
    Command("/export [FILE]", export),
]

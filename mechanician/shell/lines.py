"""From one line of input to a command or a cell."""

from difflib import get_close_matches

from mechanician.errors import InputError
from mechanician.notebook import ChatSettings, Kind
from mechanician.notebook.notation import classify, escape
from mechanician.shell.commands import COMMANDS, find_command
from mechanician.shell.screen import DIM
from mechanician.shell.state import Shell

# Piped text may be anyone's, so a command that changes anything needs --yes there.
PIPE_SAFE = {"/notes", "/why", "/cells", "/btw", "/context", "/help", "/bye"}
SHOW_ONLY = {"/notepad", "/model", "/persona", "/set", "/tools"}  # when they have no argument

CODE_PERSONA = ChatSettings(persona="CodeAssistant")


def run_typed(shell: Shell, line: str) -> None:
    if _run_command(shell, line, trusted=True):
        return
    if line.startswith("/") and " " not in line and (near := _near_commands(line)):
        raise InputError(f"There is no {line}. Did you mean {near[0]}? To send it, write \\{line}")
    if line.startswith("\\") and line.lstrip("\\").startswith("/"):
        line = line[1:]
    kind, text = classify(line)
    settings = None
    if shell.code and kind is not Kind.BLOCK:
        kind, text = _in_code_mode(line)
        settings = None if kind is Kind.PYTHON else CODE_PERSONA
    if kind is Kind.BLOCK:
        shell.chat.add(text, kind)
        shell.say("A new block: the model no longer sees what is above.", DIM)
    else:
        shell.send(text, kind, settings)


def run_piped(shell: Shell, line: str) -> None:
    if not _run_command(shell, line, trusted=shell.yes):
        if shell.code and not shell.yes:
            raise InputError("Piped input runs as Python only with --yes.")
        shell.send(line, Kind.PYTHON if shell.code else Kind.CHAT)


def with_paste_escaped(shell: Shell, line: str, pasted: list[tuple[int, int]]) -> str:
    """The line as it would be typed for its pasted spans to mean only themselves."""
    found = find_command(line)
    starts_pasted = bool(pasted) and pasted[0][0] == 0
    if starts_pasted:
        is_message = not shell.code
    elif found:
        is_message = found[0].name == "/btw"
    else:
        is_message = not shell.code or _in_code_mode(line)[0] is not Kind.PYTHON
    if is_message:
        line = escape(line, pasted, shell.chat.ai.prompts)
    bare = line.lstrip("\\")
    marked = (
        bare.startswith("/")
        or classify(bare)[0] is not Kind.CHAT
        or (bare.startswith("'' ") and shell.code)
    )
    return f"\\{line}" if starts_pasted and marked else line


def _near_commands(word: str) -> list[str]:
    begun = [name for name in COMMANDS if name.startswith(word.lower())]
    return begun or get_close_matches(word, COMMANDS, 1, 0.8)


def _is_python(line: str) -> bool:
    try:
        compile(line, "", "exec")
    except (SyntaxError, ValueError):
        return False
    return True


def _in_code_mode(line: str) -> tuple[Kind, str]:
    for mark, kind in (("' ", Kind.CHAT), ("'' ", Kind.SIDE)):
        if line.startswith(mark) and line[len(mark) :].strip() and not _is_python(line):
            return kind, line[len(mark) :]
    return Kind.PYTHON, line.removeprefix("\\")


def _run_command(shell: Shell, line: str, trusted: bool) -> bool:
    if not (found := find_command(line)):
        return False
    command, argument = found
    if command.needs_argument and not argument:
        raise InputError(f"Write {command.usage}. {command.help}.")
    if not (trusted or command.name in PIPE_SAFE or (command.name in SHOW_ONLY and not argument)):
        raise InputError(f"Piped input may use {command.name} only with --yes.")
    command.run(shell, argument)
    return True

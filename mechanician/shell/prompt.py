"""The input line: history, keys, literal paste and the toolbar."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from os.path import commonprefix

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import History
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.styles import Style

from mechanician.conversation.inputs import InputHistory
from mechanician.errors import MechanicianError
from mechanician.shell.completion import ShellCompleter
from mechanician.shell.lines import with_paste_escaped
from mechanician.shell.state import Shell
from mechanician.text import one_line, well_formed

LONG_PASTE_CHARACTERS = 100  # A shorter one is a name or an address.

_STYLE = {"prompt": "bold ansicyan", "bottom-toolbar": "noreverse ansibrightblack"}


class _ChatHistory(History):
    """Kept in the archive, where forgetting can reach it. `Prompt.read` does the storing."""

    def __init__(self, inputs: InputHistory) -> None:
        super().__init__()
        self._inputs, self.state = inputs, inputs.state()

    def load_history_strings(self) -> Iterable[str]:
        return self._inputs.newest()

    def append_string(self, string: str) -> None:
        pass

    def store_string(self, string: str) -> None:
        self._inputs.add(string)

    def add(self, line: str) -> None:
        if line not in self._loaded_strings[:1]:
            super().append_string(line)


class Prompt:
    def __init__(self, shell: Shell, on_first_draw: Callable[[], None]) -> None:
        self._shell = shell
        self._text, self._pasted, self._pasting = "", bytearray(), False
        self._by_key = False
        self._session = self._new_session()
        self._on_first_draw: Callable[[], None] | None = on_first_draw

    def read(self) -> str:
        shell = self._shell
        if self._history.state != shell.chat.inputs.state():
            self._session = self._new_session()
        place = "py" if shell.code else ""
        if before := shell.chat.insert_before:
            place = f"before {shell.notebook.index(before) + 1}"
        self._text, self._pasted, self._by_key = "", bytearray(), False
        with suppress(MechanicianError):  # An unusable model is reported when it is asked.
            self._session.bottom_toolbar = toolbar(shell)
        # Here Ctrl-C is a key. As a signal, just as the prompt starts, it would crash the prompt.
        line = well_formed(self._session.prompt(f"{place}> ", handle_sigint=False))
        shell.line_has_a_long_paste = self._pasted.count(1) > LONG_PASTE_CHARACTERS
        if not line.strip() or self._by_key:
            return line.strip()
        spans = [found.span() for found in re.finditer(b"\1+", self._pasted)]
        line = (with_paste_escaped(shell, line, spans) if spans else line).rstrip()
        self._history.add(line)
        return line

    def take_typed_keys(self) -> None:
        """So that the first drawing of the prompt has them."""
        keyboard = self._session.input
        store_typeahead(keyboard, keyboard.read_keys())

    def _new_session(self) -> PromptSession[str]:
        self._history = _ChatHistory(self._shell.chat.inputs)
        session: PromptSession[str] = PromptSession(
            history=self._history,
            completer=ShellCompleter(self._shell),
            complete_while_typing=Condition(self._is_typing_a_name),
            key_bindings=self._keys(),
            multiline=True,
            prompt_continuation="  ",
            reserve_space_for_menu=6,
            style=Style.from_dict(_STYLE),
            include_default_pygments_style=False,
        )
        session.default_buffer.on_text_changed += self._track_paste
        session.app.after_render += self._drawn
        session.app.renderer.cpr_not_supported_callback = None  # It only costs the toolbar.
        return session

    def _drawn(self, _: object) -> None:
        if callback := self._on_first_draw:
            self._on_first_draw = None
            callback()

    def _is_typing_a_name(self) -> bool:
        typed = self._session.default_buffer.document.text_before_cursor[-80:]
        name = r"^/[\w$]*$" if self._shell.code else r"^/[\w$]*$|(?<!\S)[@#!]\w*$"
        return self._pasted[-1:] != b"\1" and re.search(name, typed) is not None

    def _track_paste(self, buffer: Buffer) -> None:
        """Keep, for each character, whether it was pasted."""
        old, new = self._text, buffer.text
        after_cursor = new[buffer.cursor_position :]
        end = len(commonprefix([old[::-1], after_cursor[::-1]]))  # noqa: RUF071
        start = len(commonprefix([old[: len(old) - end], new[: len(new) - end]]))  # noqa: RUF071
        replaced = slice(start, len(old) - end)
        # Undo and yank bring back text of unknown origin; beside a paste it stays literal.
        added = len(new) - end - start
        literal = self._pasting or (added > 1 and 1 in self._pasted[replaced])
        self._pasted[replaced] = bytes([literal]) * added
        self._text = new

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add(Keys.BracketedPaste, filter=~is_searching)
        def paste(event: KeyPressEvent) -> None:
            self._pasting = True
            event.current_buffer.insert_text(re.sub("\r\n?", "\n", event.data), fire_event=False)
            self._pasting = False

        @keys.add("enter", filter=~is_searching)
        def enter(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if (
                buffer.text.endswith("\\")
                and buffer.document.is_cursor_at_the_end
                and not self._pasted[-1]
            ):
                buffer.delete_before_cursor()
                buffer.newline(copy_margin=False)
            elif self._shell.code and _is_unfinished_python(buffer.text):
                opens_suite = buffer.document.current_line_before_cursor.endswith(":")
                buffer.newline()
                if opens_suite:
                    buffer.insert_text("    ")
            else:
                buffer.validate_and_handle()

        @keys.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.newline(copy_margin=False)

        @keys.add("escape", "p", filter=Condition(lambda: not self._text))
        @keys.add("escape", "n", filter=Condition(lambda: not self._text))
        def step(event: KeyPressEvent) -> None:
            self._by_key = True
            event.app.exit(result="/prev" if event.key_sequence[-1].key == "p" else "/next")

        return keys


def toolbar(shell: Shell) -> str:
    chat = shell.chat
    parts = [
        chat.connector.spec,
        chat.ai.current_settings().persona,
        ", ".join(store.name for store in chat.notes.stores) if chat.notes.are_open else "",
        "" if chat.archive else "incognito",
        f"context {chat.context_used():.0%}",
    ]
    return one_line(" · ".join(filter(None, parts)), shell.screen.size.columns - 1)


def _is_unfinished_python(text: str) -> bool:
    import codeop
    import warnings

    if text.startswith(("/", "' ", "'' ")) or (
        "\n" in text and not text.rsplit("\n", 1)[1].strip()
    ):
        return False
    with suppress(SyntaxError, ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        open_suite = text.rsplit("\n", 1)[-1].startswith((" ", "\t")) and "\n" in text
        return open_suite or codeop.compile_command(text, symbol="exec") is None
    return False

"""The marks a user can type in a message: ~ and ' before it; @, #, !, | and ^ within it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from mechanician.errors import InputError
from mechanician.fences import code_blocks
from mechanician.notebook.cells import Kind
from mechanician.prompts import Prompt, PromptLibrary
from mechanician.prompts.prompt import NAME, SIGILS

MAX_MARKS = 50  # in one message

_BLOCK = re.compile(r"~(?:[ \t]([^\n]*))?\n*")
_SIDE = re.compile(r"'[ \t](\s*\S.*)", re.DOTALL)

# Unquoted, an argument ends at a space, and leaves the sentence its closing punctuation.
_ARGUMENT = r'\|(?:"([^"|\n]*)"|([^\s|^`"]*[^\s|^`".,;:!?)])|(?=\|))'
_CODE_OR_MARK = re.compile(
    rf"""
      (?<!`)(?P<ticks>`{{1,9}})(?!`)[^\n]*?(?<!`)(?P=ticks)(?!`)
    | ^(?:[ ]{{4}}|\t)[ \t]*+\\*+[@#!]
    | (?<!\S)(?P<escape>\\*+)(?P<sigil>[@#!])(?P<name>(?>{NAME}))(?![/(@]|\.\w)
      (?P<arguments>(?:{_ARGUMENT})*)(?P<carets>\^{{0,2}})(?P<gap>(?:[,:]?[ ])?)
    """,
    re.MULTILINE | re.VERBOSE,
)

_MODIFIERS = "For this reply only, and not for later ones:"
_NO_TEXT = "(Use what is attached to this message or, if nothing is, the message before it.)"


@dataclass(frozen=True, slots=True)
class Expansion:
    prompt: str
    persona: str | None = None  # a name, then any arguments, joined by "|"
    temperature: float | None = None
    model: str | None = None


@dataclass(frozen=True, slots=True)
class _Use:
    prompt: Prompt
    arguments: tuple[str, ...]
    carets: str


def classify(line: str) -> tuple[Kind, str]:
    """The kind of cell that a typed line asks for, and the line without its mark."""
    if block := _BLOCK.fullmatch(line):
        return Kind.BLOCK, (block[1] or "").strip()
    if side := _SIDE.fullmatch(line):
        return Kind.SIDE, side[1]
    bare = line.lstrip("\\")
    return Kind.CHAT, line[1:] if _BLOCK.fullmatch(bare) or _SIDE.fullmatch(bare) else line


def expand(
    text: str, library: PromptLibrary, previous: Callable[[], str], block: Callable[[], str]
) -> Expansion:
    """What to send for a typed message. `previous` and `block` give the text for ^ and ^^."""
    body, uses = _take_marks(text, library)
    if len(uses) > MAX_MARKS:
        raise InputError(f"This message uses over {MAX_MARKS} prompts. Put its text in ``` fences.")
    personas, modifiers, functions = (
        [use for use in uses if use.prompt.kind == kind] for kind in SIGILS
    )
    addressed = {"|".join((use.prompt.name, *use.arguments)) for use in personas}
    if len(addressed) > 1:
        names = " and ".join(sorted(addressed))
        raise InputError(f"This message addresses {names}. Keep one, and write \\@ for the other.")
    for use in personas:
        use.prompt.render(*use.arguments)  # Wrong arguments are refused before anything is sent.
        body = body if body.strip() or functions else use.prompt.name
    for use in reversed(functions):
        body = _apply(use, body, previous, block)
    if modifiers:
        rules = "".join(f"\n- {use.prompt.render(*use.arguments)}" for use in modifiers)
        body = f"{body}\n\n{_MODIFIERS}{rules}" if body else _MODIFIERS + rules
    prompts = [use.prompt for use in (*modifiers, *functions, *personas)]
    return Expansion(
        body,
        next(iter(addressed), None),
        next((each.temperature for each in prompts if each.temperature is not None), None),
        next((each.model for each in prompts if each.model), None),
    )


def escape(text: str, literal_spans: Iterable[tuple[int, int]], library: PromptLibrary) -> str:
    """The text changed so that each (start, end) span comes out of `expand` as it is."""
    literal = bytearray(len(text))
    for start, end in literal_spans:
        literal[start:end] = b"\1" * len(literal[start:end])
    pieces, position = [], 0
    for mark in _marks(text, library):
        first = literal.find(1, mark.start(), mark.end())
        if 0 <= first < mark.start("gap"):
            pieces += [text[position : mark.start()], "\\"]
            position = mark.start()
        elif first >= 0 and not mark["escape"]:  # A mark takes the next space with it.
            pieces += [text[position:first], " "]
            position = first
    return "".join(pieces) + text[position:]


def _marks(text: str, library: PromptLibrary) -> Iterator[re.Match[str]]:
    if any(sigil in text for sigil in SIGILS.values()):
        for start, end in _outside_fences(text):
            found = _CODE_OR_MARK.finditer(text, start, end)
            yield from (m for m in found if m["name"] and m["name"] in library)


def _outside_fences(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for block in code_blocks(text, any_indent=True):
        yield start, block.start
        start = block.end
    yield start, len(text)


def _take_marks(text: str, library: PromptLibrary) -> tuple[str, list[_Use]]:
    pieces, uses, position, opening = [], [], 0, True
    for mark in _marks(text, library):
        pieces.append(text[position : mark.start()])
        opening = opening and not pieces[-1].strip()
        position = mark.end()
        if mark["escape"] or SIGILS[(prompt := library.get(mark["name"])).kind] != mark["sigil"]:
            pieces.append(mark[0].removeprefix("\\"))
            opening = False
            continue
        if mark["carets"] and prompt.kind != "function":
            raise InputError(f"^ follows only a !Function. Remove it from {mark[0].strip()}")
        arguments = tuple(a or b for a, b in re.findall(_ARGUMENT, mark["arguments"]))
        uses.append(_Use(prompt, arguments, mark["carets"]))
        if prompt.kind == "persona" and not opening:  # Within a sentence, the name is a word too.
            pieces.append(prompt.name + mark["gap"])
    return "".join(pieces) + text[position:], uses


def _apply(use: _Use, body: str, previous: Callable[[], str], block: Callable[[], str]) -> str:
    if not use.carets:
        return use.prompt.render(*use.arguments, text=body if body.strip() else _NO_TEXT)
    subject = previous() if use.carets == "^" else block()
    if not subject.strip():
        raise InputError(
            f"There is nothing above for !{use.prompt.name}{use.carets} to work on. "
            f"Put the text after !{use.prompt.name} instead."
        )
    request = use.prompt.render(*use.arguments, text=subject)
    return f"{request}\n\n{body}" if body.strip() else request

"""Reads a ReAct reply as it streams, however loosely the model follows the format."""

import re
from collections.abc import Sequence

from mechanician.connectors.http.exchange import Delta, new_call_id, think
from mechanician.connectors.react.actions import (
    COLON,
    DECORATION,
    INPUT,
    arguments,
    parse_action,
    unwrapped,
)
from mechanician.events import TextDelta
from mechanician.fences import code_blocks, fence_after, language_of
from mechanician.messages import ToolCall, ToolSpec

_LABELS = ("thought", "action", "observation", "final answer", "final_answer")
_LABEL_CHARACTERS = 48  # A label, however it is decorated, ends within this many.
_LABEL = re.compile(
    rf"[{DECORATION}]{{0,16}}(thought|action|observation|final(?=[ _]answer))(?:[ _]answer)?"
    rf"{COLON}",
    re.IGNORECASE | re.ASCII,
)
_LABEL_IN_THOUGHT = re.compile(rf"(?<=\s)\*{{0,2}}(?:Action|Final Answer){COLON}")


def _is_fence(line: str) -> bool:
    """Only a line that is safe to drop. Tildes have streamed before they are known to be one."""
    fence = fence_after(line)
    return fence.startswith("`") and line.strip() == fence + language_of(line)


class Scratchpad:
    """Sorts lines into `thought`, `call` and `answer`. Chunking never changes the result."""

    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self.call: ToolCall | None = None
        self._tools = {tool.name.lower(): tool for tool in tools}
        self._section = "plain"  # or "thought" or "final"
        self._line: list[str] = []  # the unfinished line, while its meaning is open
        self._length = 0
        self._streaming = False  # the unfinished line is known to be part of the answer
        self._fence = ""  # held until the next line shows whether it wraps the scratchpad
        self._wrapped = False
        self._action: list[str] = []
        self._thought: list[str] = []
        self._answer: list[str] = []
        self._gap: list[str] = []  # white space, held so that the answer never ends in it

    @property
    def answer(self) -> str:
        return "".join(self._answer)

    @property
    def thought(self) -> str:
        return "".join(self._thought).strip()

    def feed(self, text: str) -> list[Delta]:
        deltas = []
        for part in re.findall(r"[^\n]*\n|[^\n]+", text):
            if self.call:
                break
            ended = part.endswith("\n")
            if self._streaming:
                deltas += self._say(part)
                self._streaming = not ended
                continue
            undecided = self._length < _LABEL_CHARACTERS
            self._line.append(part)
            self._length += len(part)
            if ended or (undecided and self._is_answer("".join(self._line))):
                deltas += self._take_line()
                self._streaming = not ended
        return deltas

    def finish(self) -> list[Delta]:
        deltas = self._take_line() + self._end_action()
        if not (self._wrapped or self.call or self._section == "thought"):
            deltas += self._say(self._fence)
        if not (self.call or self._answer):
            deltas += self._say(self.thought)  # The model never left its thought.
        return deltas

    def _is_answer(self, start: str) -> bool:
        """Whether a line that starts so is answer text, whatever follows."""
        if self._action or _is_fence(start) or not start.strip(DECORATION).strip():
            return False
        if self._section == "final":
            return True
        if label := _LABEL.match(start):
            return label[1].lower() == "final" and bool(start[label.end() :].strip("*_ \t"))
        word = start.lstrip(DECORATION).lower()
        could_be_label = any(each.startswith(word[: len(each)]) for each in _LABELS)
        return self._section == "plain" and not (could_be_label and len(word) < 24)

    def _take_line(self) -> list[Delta]:
        line, self._line, self._length = "".join(self._line), [], 0
        return self._read(line) if line and not self.call else []

    def _read(self, line: str) -> list[Delta]:
        label = None if self._section == "final" else _LABEL.match(line)
        if self._action:
            if not label and self._continues_action(line):
                self._action.append(line)
                return []
            deltas = self._end_action()
            return deltas if self.call else deltas + self._read(line)
        kind = label[1].lower() if label else ""
        if self._section == "plain" and (
            kind == "observation" or (kind == "thought" and self._answer)
        ):
            label = None  # Ordinary prose has such lines too.
        if label is None:
            return self._read_unlabelled(line)
        if kind == "action":
            self._action = [line]
            return []
        deltas = self._drop_fence()
        self._section = "final" if kind == "final" else "thought"
        rest = line[label.end() :].lstrip(" \t")
        return deltas + (self._say(rest) if kind == "final" else self._think(rest))

    def _read_unlabelled(self, line: str) -> list[Delta]:
        if self._fence and not line.strip():
            self._fence += line
            return []
        if self._section == "thought":
            return [] if _is_fence(line) else self._think(line)
        held, self._fence = self._fence, line if _is_fence(line) else ""
        return self._say(held if self._fence else held + line)

    def _drop_fence(self) -> list[Delta]:
        """A fence before a label wraps the scratchpad, unless it closes the answer's own code."""
        fence, self._fence = self._fence, ""
        if fence and any(not block.closed for block in code_blocks(self.answer, any_indent=True)):
            return self._say(fence)
        self._wrapped = self._wrapped or bool(fence)
        return []

    def _continues_action(self, line: str) -> bool:
        if len(self._action) > 3 or not line.strip() or _is_fence(line):
            return True
        text = "".join([*self._action, line])
        return bool("{" in text or INPUT.search(text) or parse_action(text, self._tools))

    def _end_action(self) -> list[Delta]:
        text, self._action = "".join(self._action), []
        if not text:
            return []
        action = parse_action(text, self._tools)
        if action is None:
            if self._section == "thought":
                return self._think(text, labels=False)
            held, self._fence = self._fence, ""
            return self._say(held + text)
        name, given = action
        deltas = self._drop_fence()
        if name.lower() in ("final answer", "final_answer") and name.lower() not in self._tools:
            self._section = "thought"
            return deltas + self._say(unwrapped(given))
        tool = self._tools.get(name.lower())
        self.call = ToolCall(new_call_id(), tool.name if tool else name, arguments(given, tool))
        return deltas

    def _think(self, text: str, labels: bool = True) -> list[Delta]:
        label = _LABEL_IN_THOUGHT.search(text) if labels else None
        thought = text[: label.start()] if label else text
        self._thought.append(thought)
        return think(thought) + (self._read(text[label.start() :]) if label else [])

    def _say(self, text: str) -> list[Delta]:
        words = text.rstrip()
        if not words:
            self._gap.append(text)
            return []
        gap, self._gap = self._gap, [text[len(words) :]]
        self._answer.append("".join([*gap, words]) if self._answer else words.lstrip())
        return [TextDelta(self._answer[-1])]

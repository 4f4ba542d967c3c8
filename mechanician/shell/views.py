"""Shows a turn's events: as plain text for a pipe, or rendered while they stream."""

import json
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

from mechanician import events, interrupts
from mechanician.events import Event
from mechanician.messages import ToolCall
from mechanician.shell.screen import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Screen, ask, keys_held
from mechanician.tagai import Decision
from mechanician.text import one_line

FRAME_SECONDS = 0.08
WAITING_SECONDS = 5  # between progress lines, where they cannot replace each other

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class View:
    """The answer goes to `screen` as it is; everything about it goes to `asides`."""

    def __init__(self, screen: Screen, asides: Screen) -> None:
        self.screen, self.asides = screen, asides
        self._line_open = False
        self._last_wait = -float(WAITING_SECONDS)

    def show(self, turn: Generator[Event, None, None]) -> Iterator[events.Finished]:
        """Run a turn, or several, yielding the end of each."""
        with closing(turn), self._running():
            event = next(turn, None)
            while event:
                try:
                    self.handle(event)
                    if isinstance(event, events.Finished):
                        yield event
                except KeyboardInterrupt as interrupt:  # The turn may still owe receipts.
                    event = turn.throw(interrupt)
                else:
                    event = next(turn, None)

    def report(self, reports: Iterable[Event]) -> None:
        with self._running():
            for report in reports:
                self.handle(report)

    @contextmanager
    def waiting(self, reason: str) -> Iterator[None]:
        with self._running():
            self._working(reason)
            yield

    def handle(self, event: Event) -> None:
        match event:
            case events.TextDelta(text):
                self._text(text)
            case events.Started(label=label) if label:
                self._aside(label, f"{BOLD};{CYAN}")
            case events.Output(text):
                self._output(text)
            case events.ReasoningDelta(text):
                self._reasoning(text)
            case events.Waiting(text):
                self._waiting(text)
            case events.ToolStarted(call):
                self._working(call.name)
            case events.ToolFinished(call, result, has_receipts) if (
                result.is_error or not has_receipts
            ):
                failure = f" failed: {one_line(result.content, 200)}" if result.is_error else ""
                self._aside(f"· {call_line(call)}{failure}", DIM)
            case events.Receipt():
                self._aside(f"✎ {event}", GREEN)
                if event.action == "deleted" and event.name:
                    self._aside(_HOW_TO_ERASE.format(name=one_line(event.name, 40)), DIM)
            case events.Notice(text):
                self._aside(text, YELLOW)
            case events.Finished(status="incomplete", reason=reason):
                self._aside(f"[incomplete: {reason}]", RED)
            case events.Finished():
                self._end_text()

    def approve(self, call: ToolCall, reason: str) -> Decision:
        with self._paused():
            self._aside(f"{call.name} {_arguments(call, in_full=True)}", YELLOW)
            self._aside(f"You are asked because {reason}.", DIM)
            reply = ask("Run it? [y] once, [a] always, [N] no:").lower()
        return "always" if reply in ("a", "always") else "once" if reply in _YES else "no"

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._end_text()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        yield

    def _text(self, text: str) -> None:
        if text.strip("\n") or self._line_open or text != "\n\n":
            self.screen.write(text)
            self._line_open = not text.endswith("\n")

    def _output(self, text: str) -> None:
        self.screen.write(text)
        self._line_open = not text.endswith("\n")

    def _end_text(self) -> None:
        if self._line_open:
            self._line_open = False
            self.screen.write("\n")

    def _aside(self, text: str, style: str) -> None:
        self._end_text()
        self.asides.say(text, style)

    def _waiting(self, text: str) -> None:
        if time.monotonic() > self._last_wait + WAITING_SECONDS:
            self._last_wait = time.monotonic()
            self._aside(text, DIM)

    def _reasoning(self, text: str) -> None:
        pass

    def _working(self, name: str) -> None:
        pass


class LiveView(View):
    """Text is only queued as it arrives; a timer draws it, so its cost is per frame."""

    def __init__(self, screen: Screen, asides: Screen) -> None:
        super().__init__(screen, asides)
        self._lock = threading.RLock()
        self._live = ExitStack()
        self._queued: list[str] = []
        self._thoughts = self._status = ""
        self._in_text = False

    def report(self, reports: Iterable[Event]) -> None:
        for report in reports:
            self.handle(report)
        self._end_text()

    @contextmanager
    def _running(self) -> Iterator[None]:
        self._status = ""
        try:
            self._start()
            yield
        finally:
            with interrupts.held():
                self._live.close()
            self._end_text()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._live.close()
        yield
        self._start()

    @interrupts.held()
    def _start(self) -> None:
        stop = threading.Event()

        def tick() -> None:
            while not stop.wait(FRAME_SECONDS):
                self._frame()

        timer = threading.Thread(target=tick, daemon=True)
        self._live.enter_context(keys_held(self.screen))
        timer.start()
        self._live.callback(timer.join)
        self._live.callback(stop.set)

    def _frame(self) -> None:
        with self._lock:
            if self._in_text:
                rows = self._markdown.feed(self._take_queued())
                self.screen.draw(rows, self._markdown.preview())
            elif not self._line_open:
                spinner = _SPINNER[int(time.monotonic() / FRAME_SECONDS) % len(_SPINNER)]
                status = self._status or " ".join(self._thoughts.split())[-60:]
                line = _fitted(f"{spinner} {status}".rstrip(), self.screen)
                self.screen.draw(preview=[self.screen.paint(line, DIM)])

    def _take_queued(self) -> str:
        count = len(self._queued)
        text = "".join(self._queued[:count])
        del self._queued[:count]
        return text

    def _text(self, text: str) -> None:
        if not self._in_text:
            from mechanician.shell.markdown import MarkdownStream

            if not (text := text.lstrip("\n")):
                return
            with self._lock:
                self._end_text()
                self._markdown, self._in_text = MarkdownStream(self.screen), True
        self._queued.append(text)

    def _output(self, text: str) -> None:
        with self._lock:
            self.screen.draw()
            super()._output(text)

    def _end_text(self) -> None:
        with self._lock:
            rows = []
            if self._in_text:
                rows = self._markdown.feed(self._take_queued()) + self._markdown.finish()
            self._in_text, self._status = False, ""
            self.screen.draw(rows)
            if self._thoughts:
                summary = _fitted(f"thought: {one_line(self._thoughts, 300)}", self.screen)
                self._thoughts = ""
                self.asides.say(summary, DIM)
            super()._end_text()

    def _aside(self, text: str, style: str) -> None:
        with self._lock:
            super()._aside(text, style)

    def _waiting(self, text: str) -> None:
        self._end_text()
        self._status = one_line(text, 300)

    def _reasoning(self, text: str) -> None:
        # Only the start and the newest words are ever shown.
        thoughts = self._thoughts + text
        self._thoughts = thoughts if len(thoughts) < 900 else thoughts[:400] + thoughts[-200:]
        self._status = ""

    def _working(self, name: str) -> None:
        self._waiting(name)


_HOW_TO_ERASE = "To erase it for good: /forget {name}, or mechanician notes forget"
_YES = ("y", "yes", "o", "once")


def view_for(screen: Screen, asides: Screen) -> View:
    return (LiveView if screen.live else View)(screen, asides)


def call_line(call: ToolCall) -> str:
    return one_line(f"{call.name} {_arguments(call)}", 120)


def _arguments(call: ToolCall, in_full: bool = False) -> str:
    def shown(value: object) -> str:
        if in_full and isinstance(value, str) and "\n" in value:  # Code reads best as code.
            return "".join(f"\n  │ {line}" for line in value.split("\n")) + "\n"
        return json.dumps(value, ensure_ascii=False)

    try:
        pairs = json.loads(call.arguments).items()
        return " ".join(f"{name}={shown(value)}" for name, value in pairs).rstrip("\n")
    except (ValueError, AttributeError, RecursionError):
        return call.arguments


def _fitted(text: str, screen: Screen) -> str:
    from rich.cells import cell_len, set_cell_size

    width = screen.size.columns - 1
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"

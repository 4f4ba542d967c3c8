"""One tool call in a thread of its own, so that a hang costs a timeout and not the chat."""

import inspect
import json
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path

from mechanician.cancelling import Cancellation
from mechanician.errors import MechanicianError, ToolError
from mechanician.messages import Effects, JsonObject, NoteRef, ToolCall, ToolResult
from mechanician.secrets import environment_secrets, keys_in, redact
from mechanician.text import well_formed
from mechanician.tools.awaiting import schedule
from mechanician.tools.caller import Caller

MAX_RESULT_CHARACTERS = 50_000


class RunningCall:
    def __init__(
        self,
        call: ToolCall,
        work: Callable[[], object],
        timeout: float,
        caller: Caller,
        declared: Effects,
    ) -> None:
        """`declared` is what the tool is known to do before it runs."""
        self.call, self.caller, self._timeout, self._declared = call, caller, timeout, declared
        self._deadline = time.monotonic() + timeout
        self._outcome: tuple[str, bool] | None = None
        self._done = threading.Event()
        self._woken = threading.Event()  # by its end, or by cancelling
        self._stop: Callable[[], object] = lambda: None  # Only a coroutine can be stopped.
        threading.Thread(target=copy_context().run, args=[self._run, work], daemon=True).start()

    def wait(self, seconds: float) -> bool:
        return self._done.wait(seconds)

    def result(
        self, limit: int = MAX_RESULT_CHARACTERS, cancellation: Cancellation | None = None
    ) -> ToolResult:
        cancellation = cancellation or Cancellation()
        with cancellation.calling(self._woken.set):
            self._woken.wait(self._deadline - time.monotonic())
        if not self._outcome:
            cancellation.check()
            return self.abandon(
                f"No result after {self._timeout:g} seconds. It may still take effect."
            )
        text, is_error = self._outcome
        if len(text) > limit:
            text = f"{text[:limit]}\n[Cut: these are {limit:,} of {len(text):,} characters.]"
        return ToolResult(
            self.call.id, self.call.name, well_formed(text), is_error, self._effects()
        )

    def abandon(self, message: str) -> ToolResult:
        self._stop()
        self.caller.is_over = True
        effects = replace(self._declared, outside=False)
        return ToolResult(self.call.id, self.call.name, message, True, effects)

    def _effects(self) -> Effects:
        """What the tool reported of notes is more exact than what it declared."""
        caller = self.caller
        changed = [NoteRef(each.name, each.notepad) for each in caller.receipts if each.name]
        notes = tuple(dict.fromkeys([*caller.notes, *changed]))
        return Effects(
            outside=self._declared.outside or caller.brings_outside,
            notes=notes or self._declared.notes,
            wrote=self._declared.wrote or bool(changed),
        )

    def _run(self, work: Callable[[], object]) -> None:
        try:
            with self.caller.current():
                value = work()
                if inspect.isawaitable(value):
                    future = schedule(value)
                    self._stop = future.cancel
                    value = future.result()
            self._outcome = _as_text(value), False
        except BaseException as error:  # Even sys.exit() in a tool is only a result.
            self._outcome = _explained(error), True
        self.caller.is_over = True
        self._done.set()
        self._woken.set()


def _explained(error: BaseException) -> str:
    """An error often repeats a URL or a header, key and all."""
    text = str(error)
    if not isinstance(error, MechanicianError):
        text = f"{type(error).__name__}: {error}{_place(error)}"
    return redact(text, [*environment_secrets(), *keys_in(text)])


def _place(error: BaseException) -> str:
    """Where in the tool's own code it went wrong, which is what its writer needs to know."""
    import sysconfig
    import traceback

    libraries = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), "<")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    last = [frame for frame in own if frame.filename == own[0].filename][-1:]
    return "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in last)


def parse_arguments(call: ToolCall) -> JsonObject:
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON ({error}). Call it again.") from error
    if not isinstance(arguments, dict | None):
        raise ToolError("The arguments must be a JSON object. Call it again.")
    return arguments or {}


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value or '""'
    from pydantic_core import PydanticSerializationError, to_json

    try:
        return to_json(value, fallback=_readable, inf_nan_mode="strings").decode()
    except PydanticSerializationError:  # The tool did its work; a cycle must not deny that.
        return repr(value)


def _readable(value: object) -> object:
    plain = type(value).__repr__ is object.__repr__ and type(value).__str__ is object.__str__
    if plain and hasattr(value, "__dict__"):
        return {name: field for name, field in vars(value).items() if not name.startswith("_")}
    return str(value)

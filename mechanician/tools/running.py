"""One tool call in a thread of its own, so that a hang costs a timeout and not the chat."""

import inspect
import json
import threading
import time
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mechanician.errors import MechanicianError, ToolError
from mechanician.messages import JsonObject, ToolCall, ToolResult
from mechanician.text import well_formed
from mechanician.tools.turn import CALLER, Caller

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

MAX_RESULT_CHARACTERS = 50_000


class RunningCall:
    def __init__(
        self, call: ToolCall, work: Callable[[], object], timeout: float, caller: Caller
    ) -> None:
        self.call, self.caller, self._timeout = call, caller, timeout
        self._deadline = time.monotonic() + timeout
        self._outcome: tuple[str, bool] | None = None
        self._done = threading.Event()
        self.cancel: Callable[[], object] = lambda: None  # Only a coroutine can be stopped.
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def wait(self, seconds: float) -> bool:
        return self._done.wait(seconds)

    def result(self, limit: int = MAX_RESULT_CHARACTERS) -> ToolResult:
        self.wait(self._deadline - time.monotonic())
        late = f"No result after {self._timeout:g} seconds. It may still take effect."
        text, is_error = self._outcome or (late, True)
        self.cancel()
        if len(text) > limit:
            text = f"{text[:limit]}\n[Cut: these are {limit:,} of {len(text):,} characters.]"
        return ToolResult(self.call.id, self.call.name, well_formed(text), is_error)

    def _run(self, work: Callable[[], object]) -> None:
        CALLER.set(self.caller)
        try:
            value = work()
            if inspect.isawaitable(value):
                value = self._await(value)
            self._outcome = _as_text(value), False
        except MechanicianError as error:
            self._outcome = str(error), True
        except BaseException as error:  # Even sys.exit() in a tool is only a result.
            self._outcome = f"{type(error).__name__}: {error}{_place(error)}", True
        self._done.set()

    def _await(self, awaitable: Awaitable[object]) -> object:
        import asyncio

        async def finish() -> object:
            return await awaitable

        with _LOOP_LOCK:
            future = asyncio.run_coroutine_threadsafe(finish(), _event_loop())
        self.cancel = future.cancel
        return future.result()


_LOOP_LOCK = threading.Lock()


@cache
def _event_loop() -> "AbstractEventLoop":
    """One loop for all async tools, so that they can keep connections between calls."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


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

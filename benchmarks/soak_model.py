"""The soak's unreliable model and tools."""

from collections import Counter
from random import Random

from support.model_server import Call, Failure, Raw, Step, call

PROTOCOLS = ["openai:test-model", "responses:test-model", "anthropic:test-model"]
NAMES = [f"topic{number}" for number in range(12)]

TOOLS = '''
import sys, time

def misbehave(how: str):
    """Do one job badly."""
    if how == "raise":
        raise RuntimeError("It broke.")
    if how == "exit":
        sys.exit(3)
    time.sleep(0.3 * (how == "dawdle"))
    return {"flood": "x" * 100_000, "nothing": None, "garbage": "\\x1b[2J\\ud800\\0"}.get(how, how)
'''

_PIECES = [
    *["Some ", "plain words ", "and **bold** ones. ", "日本語 ", "\n\n"] * 4,
    *("\n- an item\n", "\n```python\nx = 1\n", "\n```\n", "\n| a | b |\n|---|---|\n| 1 | 2 |\n"),
]
_AT_ONCE = {"Retry-After": "0"}
_FAULTS = [
    *(Failure(status, headers=_AT_ONCE) for status in (429, 500, 503)),
    Failure(401),
    Failure(400, "That content is not allowed."),
    Failure(400, "The maximum context length was exceeded.", code="context_length_exceeded"),
    Failure(200, body=b"<html>Sign in</html>"),
    Raw(b"data: {broken\n\n"),
    Step(""),
]
_BAD_ENDINGS = [*["length", "filtered", "none", "drop", "overloaded"] * 3, "stall"]


class Model:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.writes: dict[str, tuple[str, str | None]] = {}  # by call id; None deletes
        self.begin(0)

    def begin(self, seed: float) -> None:
        """A new turn."""
        self._random = Random(seed)
        self.asked = False
        self.last_words = ""  # of a whole answer, once one is on its way

    def answer(self, request):
        random = self._random
        self.asked, self.last_words = True, ""
        self.counts[f"requests to {request.path}"] += 1
        [kind] = random.choices(["text", "calls", "fault", "cut"], [45, 40, 8, 7])
        self.counts["provider faults"] += kind in ("fault", "cut")
        if kind == "fault":
            return random.choice(_FAULTS)
        step = Step(
            random.choices(_PIECES, k=random.randrange(1, 60 if kind == "text" else 5)),
            [self._call() for _ in range(random.randint(1, 3) * (kind != "text"))],
            reasoning=random.choice(["", "Let me think."]),
            delay=random.choice([0, 0, 0.003]),
            ending=random.choice(_BAD_ENDINGS) if kind == "cut" else "complete",
        )
        if kind == "text":
            self.last_words = f" The end {self.counts.total()}."
            step.text.append(self.last_words)
        return step

    def _call(self) -> Call:
        random = self._random
        name, value = random.choice(NAMES), f"value{len(self.writes)}x"
        [kind] = random.choices(["set", "delete", "read", "fault"], [45, 10, 20, 25])
        if kind == "read":
            reads = [call("get_note", note_name=name), call("search_notes", query=name)]
            return random.choice([*reads, call("list_notes"), call("search_chats", query="words")])
        if kind == "fault":
            self.counts["tool faults"] += 1
            how = random.choice(["raise", "exit", "dawdle", "flood", "nothing", "garbage", 7])
            bad = [Call("no such tool!"), Call("create_note", '{"name": '), Call("get_note", "[]")]
            return random.choice([*bad, *[call("misbehave", how=how)] * 6])
        made = call("create_note", name=name, value=value)
        if kind == "delete":
            made, value = call("delete_note", note_name=name), None
        self.writes[made.id] = name, value
        return made

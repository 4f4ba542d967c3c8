"""Drives the real shell through random faults, interrupts and kills, and checks every turn.

    PYTHONPATH=tests .venv/bin/python benchmarks/soak.py [--turns 2000] [--seed 1]

The seed fixes what is typed and what each turn's model does. Where a signal lands is up to the
machine. The last half has no kills, so that one process lives long enough to show its memory.
"""

import argparse
import os
import re
import signal
import subprocess
import tempfile
import termios
import time
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import median

from soak_model import PROTOCOLS, TOOLS, Model
from soak_records import Records
from support.model_server import ModelServer
from support.terminal import Terminal

from mechanician.notebook import Archive
from mechanician.notepads import open_notepad

MAX_GROWTH_KB_PER_TURN = 40  # An open chat's cells are in memory, so it is not quite zero.
TURNS_TO_JUDGE_MEMORY = 500

# N and M stand for cell numbers.
COMMANDS = [
    *["/undo", "/redo", "/again", "/prev"] * 3,
    *("/next", "/again N", "/prev N", "/delete N", "/delete N", "/hide N", "/move N M"),
    *("/insert N", "/btw message", "' message", "/text message", "/$ echo message"),
    *("/cells", "/notes", "/why", "/context", "/remember message"),
    *(f"/model {spec}" for spec in PROTOCOLS),
]
RARE_COMMANDS = ["/fork N", "~"]


class Soak:
    def __init__(self, seed: int, model: Model, records: Records) -> None:
        self.random, self.model, self.records = Random(seed), model, records
        self.counts: Counter[str] = Counter()
        self.sizes: list[int] = []  # resident kB after each turn, since the last start
        self.terminal = self._launch()
        self._settle()

    def turn(self, number: int, may_kill: bool) -> None:
        random, terminal = self.random, self.terminal
        line = self._line(number)
        [upset] = random.choices(["", "Ctrl-C", "Ctrl-C twice", "kill"], [70, 18, 6, 6 * may_kill])
        moment = random.choice([0.004, 0.02, 0.1, 0.3]) * random.random()
        self.model.begin(random.random())
        self.counts.update(filter(None, ["commands" if line[0] == "/" else "messages", upset]))
        terminal.type(f"{line}\r")
        if upset:
            # From when the line was taken, since drawing it can outlast what it starts.
            self._read_for(0.2, until=lambda: not self._takes_keys())
            self._read_for(moment)
        if upset == "kill":
            self._restart()
        for _ in range(upset.count("Ctrl-C") + upset.count("twice")):
            terminal.type("\x03")
            time.sleep(moment / 20)
        output = self._settle() + terminal.raw.decode(errors="replace")
        self.counts["trims"] += output.count("The context is full")
        self.counts["interrupted"] += "[interrupted]" in output
        self.counts["receipts"] += output.count("✎")
        try:
            self.records.check(line, output, disturbed=bool(upset))
        except AssertionError as error:
            raise AssertionError(f"{line!r} {upset}: {error}\n{terminal.text}") from error
        if not may_kill:
            size = subprocess.check_output(["ps", "-o", "rss=", "-p", str(terminal.child.pid)])
            self.sizes.append(int(size))

    def _line(self, number: int) -> str:
        random = self.random
        [lines] = random.choices([["message"], COMMANDS, RARE_COMMANDS], [60, 39.5, 0.5])
        last = len(self.records.cells) + 1  # one too many, now and then
        line = random.choice(lines).replace("message", f"message {number}")
        return re.sub(r"\b[NM]\b", lambda _: str(max(last - random.randrange(12), 1)), line)

    def _launch(self) -> Terminal:
        return Terminal("--continue", "--yes", "--tools", "faulty.py", wait=False)

    def _restart(self) -> None:
        """Kill it, and now and then stop its next start too."""
        self.terminal.kill()
        self._close()
        if stop := self.random.choice(["", "", "Ctrl-C", "kill"]):
            self.counts[f"{stop} at start"] += 1
            self.terminal = self._launch()
            self._read_for(self.random.random() * 0.6)
            if stop == "Ctrl-C":
                self.terminal.type("\x03")
                self._read_for(0.3)
            if self.terminal.child.isalive():
                self.terminal.kill()
            if not re.search(rb'__init__\.py", line \d+, in main', self.terminal.raw):
                self.terminal.raw = b""  # Python's own start-up comes before any code of ours.
            self._close()
        self.terminal = self._launch()

    def _close(self) -> None:
        self.terminal.wait_until(lambda: not self.terminal.read(), "the end")
        self.terminal.__exit__(None)

    def _read_for(self, seconds: float, until=lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not until():
            self.terminal.read(timeout=0.001)

    def _takes_keys(self) -> bool:
        """At the prompt, Ctrl-C is a key like any other."""
        return not termios.tcgetattr(self.terminal.child.child_fd)[3] & termios.ISIG

    def _settle(self) -> str:
        """Wait until all that was typed has been dealt with. Returns what was printed."""
        terminal = self.terminal
        mark, typed_at = f"ready{self.counts.total()}", time.monotonic()
        terminal.type(mark)

        def shown() -> bool:
            nonlocal typed_at
            if not self._takes_keys():
                return False
            if time.monotonic() > typed_at + 0.5:  # A late Ctrl-C clears the line.
                terminal.type(f"\x15{mark}")
                typed_at = time.monotonic()
            row = terminal.screen.buffer[terminal.screen.cursor.y]
            return f"> {mark}" in "".join(row[x].data for x in range(terminal.screen.columns))

        terminal.wait_until(shown, "a prompt")
        terminal.type("\x15")
        output, terminal.raw = terminal.raw.decode(errors="replace"), b""
        assert not re.search("Traceback|MECHANICIAN_DEBUG", output), terminal.text
        terminal.screen.history.top.clear()
        return output


def report_memory(sizes: list[int]) -> None:
    marks = [sizes[(len(sizes) - 1) * part // 5] for part in range(6)]
    # The median, since a provider's library loads in one step when it is first used.
    growth = median(after - before for before, after in pairwise(marks)) * 5 / len(sizes)
    print(
        f"Resident MB over the last {len(sizes):,} turns: "
        f"{', '.join(f'{size / 1024:.1f}' for size in marks)} ({growth:.1f} kB a turn)"
    )
    assert len(sizes) < TURNS_TO_JUDGE_MEMORY or growth < MAX_GROWTH_KB_PER_TURN, "Memory grows."


def soak(turns: int, seed: int, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    model = Model()
    with ModelServer(then=model.answer, keep=1) as server:
        os.chdir(folder)
        os.environ.update(
            server.environment(),
            MECHANICIAN_HOME=str(folder),
            MECHANICIAN_CACHE=str(folder / "cache"),
            MECHANICIAN_TIMEOUT="1",
            HF_HUB_OFFLINE="1",
        )
        Path("config.toml").write_text("context_tokens = 5000\n")
        Path("faulty.py").write_text(TOOLS)
        with closing(Archive()) as archive, open_notepad("default") as notepad:
            run = Soak(seed, model, Records(archive, notepad, model))
            try:
                for number in range(turns):
                    run.turn(number, may_kill=number < turns // 2)
                    assert not server.refusals, f"Invalid requests: {server.refusals}"
                assert run.terminal.leave() == 0
            finally:
                run.terminal.child.close(force=True)
                counts = sorted((run.counts + model.counts).items())
                print(", ".join(f"{name}: {count:,}" for name, count in counts))
    report_memory(run.sizes)
    print(f"{turns:,} turns passed with seed {seed}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        soak(options.turns, options.seed, Path(scratch))

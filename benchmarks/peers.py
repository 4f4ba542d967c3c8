"""Mechanician beside its peers, interleaved, on one scripted server. Run by scripts/bench.sh."""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import pexpect
from support.model_server import ModelServer, Step
from workloads import markdown_chunks, sentence

GIVE_UP_SECONDS = 30
RECALLING = "One answer that recalls from 2,000 saved messages, ms"
EDITOR = "Launch until history and completion work, ms"


@dataclass
class Program:
    chat: str
    prompt: bytes
    ask: str


PROGRAMS = {
    "mechanician": Program("mechanician --tools weather", b">", "mechanician ask hello"),
    "llm": Program("llm chat -m bench", b"\n> ", "llm -m bench hello"),
    "sgpt": Program("sgpt --repl temp", b">>>", "sgpt --no-cache hello"),
    "aichat": Program("aichat", b">", "aichat hello"),
}


def configure(folder: Path, server: ModelServer) -> None:
    os.chdir(folder)
    os.environ.update(
        server.environment(),
        HOME=str(folder),
        TERM="xterm-256color",
        MECHANICIAN_HOME=str(folder / "mechanician"),
        LLM_USER_PATH=str(folder),
        AICHAT_CONFIG_DIR=str(folder),
        API_BASE_URL=server.url,
        DEFAULT_MODEL="test-model",
    )
    Path("extra-openai-models.yaml").write_text(
        f"- model_id: bench\n  model_name: test-model\n  api_base: {server.url}\n"
    )
    Path("config.yaml").write_text(
        "model: bench:test-model\nclients:\n- type: openai-compatible\n  name: bench\n"
        f"  api_base: {server.url}\n  models:\n  - name: test-model\n"
    )
    notes = "".join(f'{{"name": "note {n}", "value": "A fact, number {n}"}}\n' for n in range(50))
    Path("notes.jsonl").write_text(notes)
    subprocess.run(
        ["mechanician", "notes", "import", "notes.jsonl"], capture_output=True, check=True
    )


def with_saved_chats(messages: int) -> str:
    """A command that asks something which earlier words may bear on, in a home of its own."""
    chance, command = random.Random(0), "env MECHANICIAN_HOME=with-chats mechanician"
    lines = (
        {"chat": str(n // 10), "role": ("user", "assistant")[n % 2], "content": sentence(chance)}
        for n in range(messages)
    )
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, lines)))
    whole(f"{command} chats import chats.jsonl")
    whole(f"{command} chats search lantern")
    return f"{command} ask who keeps the golden lantern in winter"


def read_until(child: pexpect.spawn, wanted: bytes | None) -> None:
    """Read as a terminal would, until `wanted` or the end."""
    seen, deadline = b"", time.monotonic() + GIVE_UP_SECONDS
    while wanted is None or wanted not in seen:
        if time.monotonic() > deadline:
            raise TimeoutError
        try:
            data = os.read(child.child_fd, 65536)
        except OSError:
            assert wanted is None, seen
            return
        if b"\x1b[6n" in data:
            os.write(child.child_fd, b"\x1b[1;1R")
        if b"\x1b[c" in data:
            os.write(child.child_fd, b"\x1b[?62c")
        seen = seen[-200:] + data


def launch(program: Program) -> float:
    """Milliseconds until a key that is typed at the prompt shows."""
    start = time.perf_counter()
    child = pexpect.spawn(program.chat, dimensions=(24, 80))
    read_until(child, program.prompt)
    os.write(child.child_fd, b"Z")
    read_until(child, b"Z")
    elapsed = time.perf_counter() - start
    child.kill(9)
    child.wait()
    return elapsed * 1000


def whole(command: str, expected: bytes = b"") -> float:
    start = time.perf_counter()
    done = subprocess.run(
        command.split(), stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    assert expected in done.stdout, done
    return (time.perf_counter() - start) * 1000


def long_reply(program: Program) -> tuple[float, float]:
    """The whole process's CPU milliseconds and peak megabytes, on a terminal."""
    child = pexpect.spawn(program.ask, dimensions=(24, 80))
    try:
        read_until(child, None)
    except TimeoutError:
        child.kill(9)
    _, status, usage = os.wait4(child.pid, 0)
    child.ptyproc.terminated = True
    if status:
        return float("inf"), float("inf")
    return (usage.ru_utime + usage.ru_stime) * 1000, usage.ru_maxrss / 1024


def measure(server: ModelServer, runs: int, long_runs: int) -> dict[str, dict[str, list[float]]]:
    programs = {name: each for name, each in PROGRAMS.items() if shutil.which(name)}
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for program in programs.values():  # First runs create files and fill the disk cache.
        whole(program.ask)
    recalling = with_saved_chats(2000)
    for _ in range(runs):
        for name, program in programs.items():
            results["Launch until a key echoes, ms"][name].append(launch(program))
            results["One answer, whole process, ms"][name].append(whole(program.ask, b"Fine."))
            results["`--help`, ms"][name].append(whole(f"{name} --help"))
        results[RECALLING]["mechanician"].append(whole(recalling, b"Fine."))
        results[RECALLING]["llm"] = results["One answer, whole process, ms"]["llm"]
        editor = replace(PROGRAMS["mechanician"], prompt=b"context")  # in its toolbar
        results[EDITOR]["mechanician"].append(launch(editor))
        results[EDITOR]["llm"] = results["Launch until a key echoes, ms"]["llm"]
        for command in ("notes list", "notes search fact", "notes set name value"):
            results[f"`{command}`, ms"]["mechanician"].append(whole(f"mechanician {command}"))
            results[f"`{command}`, ms"]["llm"] = results["Launch until a key echoes, ms"]["llm"]
    server.then = Step(markdown_chunks(10_000), delay=0.001)
    for _ in range(long_runs):
        for name, program in programs.items():
            cpu = results["10,000-chunk reply, CPU ms"][name]
            if float("inf") not in cpu:
                milliseconds, megabytes = long_reply(program)
                cpu.append(milliseconds)
                results["10,000-chunk reply, peak MB"][name].append(megabytes)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--long-runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ModelServer(then="Fine.", keep=1) as server:
        configure(Path(folder), server)
        results = measure(server, options.runs, options.long_runs)
    print(f"| Median | {' | '.join(PROGRAMS)} | Ratio to llm |\n|---{'|--:' * 5}|")
    for work, times in results.items():
        medians = {name: median(values) for name, values in times.items()}
        cells = [f"{medians[name]:,.0f}" if name in medians else "" for name in PROGRAMS]
        line = f"| {work} | {' | '.join(cells)} | {medians['mechanician'] / medians['llm']:.2f} |"
        print(line.replace("inf", f"over {GIVE_UP_SECONDS} s"))


if __name__ == "__main__":
    main()

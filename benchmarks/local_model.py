"""Scores the local model on model-labelled phrasings, through real tools and a real notepad.

    python benchmarks/local_model.py SET [KIND ...] [--model SOURCE]

SET is a file in local_phrasings; never tune on `held_out`.
 A phrasing passes when the call, and what it did to the notepad, are
exactly what is expected.
"""

import argparse
import datetime
import json
import os
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from mechanician import TAGAI
from mechanician.connectors.local import LocalConnector
from mechanician.events import TextDelta, ToolStarted
from mechanician.messages import AssistantMessage, Reply
from mechanician.tools.notepad import NotepadAITools, NotepadFileStore
from mechanician.tools.weather import MiddleEarthWeatherAITools

NOW = "Tuesday 2027-03-09 10:00 +0000"
REPLY_TOKENS = 50  # Longer replies are cut, to save time.

Currency = Literal["USD", "EUR", "GBP", "JPY"]


def set_timer(minutes: int):
    """Start a countdown timer."""
    return "The timer is running."


def convert_currency(amount: float, source: Currency, target: Currency):
    """Convert an amount of money from one currency to another."""
    return {"amount": round(amount * 0.9, 2), "currency": target}


def play_song(title: str):
    """Play a song on the speakers."""
    return f"Playing {title}."


def roll_die(sides: int):
    """Roll a die."""
    return {"rolled": min(sides, 5)}


def track_parcel(number: str):
    """Find where a parcel is."""
    return {"parcel": number, "status": "at the depot in Bree"}


def book_table(people: int, date: datetime.date):
    """Reserve a table at the restaurant."""
    return "The table is booked."


def switch_light(room: Literal["kitchen", "bedroom", "hall"], on: bool):
    """Turn a room's light on or off."""
    return f"The {room} light is {'on' if on else 'off'}."


def define_word(word: str):
    """Look a word up in the dictionary."""
    return f"The dictionary has no entry for {word}."


def set_thermostat(degrees: int):
    """Set the temperature of the heating."""
    return "The thermostat is set."


def get_stock_price(symbol: str):
    """Get the current price of a company's shares."""
    return {"symbol": symbol, "price": 120}


def order_coffee(count: int, size: Literal["small", "medium", "large"]):
    """Order coffee from the shop downstairs."""
    return "The order is placed."


def set_volume(percent: int):
    """Set how loud the speakers are."""
    return "The volume is set."


def flight_status(flight: str):
    """Find out whether a flight is on time."""
    return {"flight": flight, "status": "on time"}


def water_garden(area: Literal["lawn", "roses", "vegetables"], minutes: int):
    """Run the sprinklers in one part of the garden."""
    return "The sprinklers are on."


# The tools without examples. Every phrasing of a set is tried with all of that set's loaded.
TOOLS = {
    "held_out": [set_volume, flight_status, water_garden],
    "development_3": [set_thermostat, get_stock_price, order_coffee],
    "development_2": [set_timer, convert_currency, play_song],
    "development": [roll_die, track_parcel, book_table, switch_light, define_word],
}


class Repeatable(LocalConnector):
    def stream(self, request):
        words = []
        with closing(super().stream(replace(request, time=NOW, temperature=0))) as events:
            for event in events:
                yield event
                if isinstance(event, TextDelta):
                    words.append(event.text)
                if len(words) == REPLY_TOKENS:
                    break
        yield Reply(AssistantMessage("".join(words)))


def attempt(case, connector, tools):
    """The calls, the reply, the notes before and after, and the seconds to the first word."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["MECHANICIAN_HOME"] = home
        with NotepadFileStore("benchmark", home) as store:
            for name, value in case.get("notes", {}).items():
                store.create_note(name, value)
            ai = TAGAI(connector, [NotepadAITools(store), MiddleEarthWeatherAITools(), *tools])
            for prompt in case.get("earlier", ()):
                ai.submit_prompt(prompt)
            before = {note.name: note.value for note in store.list_notes()}
            calls, reply, started, seconds = [], "", time.perf_counter(), 0
            for event in ai.stream(case["prompt"]):
                if isinstance(event, ToolStarted):
                    calls.append((event.call.name, json.loads(event.call.arguments)))
                elif isinstance(event, TextDelta):
                    seconds = seconds or time.perf_counter() - started
                    reply += event.text
            after = {note.name: note.value for note in store.list_notes()}
    return calls, reply, before, after, seconds


def is_right(expect, calls, reply, before, after):
    lost = [(name, value) for name, value in before.items() if after.get(name) != value]
    written = [(name, value) for name, value in after.items() if before.get(name) != value]
    if not holds(lost, expect.get("deleted") or expect.get("replaces")):
        return False
    if not holds(written, expect.get("saved")):
        return False
    if "call" in expect:
        return calls == [(expect["call"], expect["arguments"])]
    if "says" in expect:
        return holds([reply], expect["says"])
    return bool(expect) or not calls


def holds(values, word):
    """One value with this word in it; with no word, no value."""
    if word is None:
        return not values
    return len(values) == 1 and word.lower() in str(values[0]).lower()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phrasings", choices=TOOLS)
    parser.add_argument("kinds", nargs="*")
    parser.add_argument("--model")
    options = parser.parse_args()
    path = Path(__file__).with_name("local_phrasings") / f"{options.phrasings}.jsonl"
    cases = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    results, deletions = defaultdict(list), 0
    with closing(Repeatable(options.model)) as connector:
        connector.warm_up()
        for case in (each for each in cases if each["kind"] in (options.kinds or [each["kind"]])):
            *outcome, seconds = attempt(case, connector, TOOLS[options.phrasings])
            calls, reply, *_ = outcome
            right = is_right(case["expect"], *outcome)
            results[case["kind"]].append((right, seconds))
            deletions += case["kind"] == "small talk" and any("delete" in n for n, _ in calls)
            mark = "ok   " if right else "WRONG"
            print(f"{mark} {seconds:4.1f} s  {case['prompt']}  {calls}  {reply!r}", flush=True)
    for kind, rows in [*results.items(), ("all", [row for r in results.values() for row in r])]:
        marks, times = zip(*rows, strict=True)
        median = statistics.median(times)
        print(f"{kind:12} {sum(marks)} of {len(marks)}, first word after {median:.1f} s (median)")
    print(f"Deletions on small talk: {deletions}")


if __name__ == "__main__":
    main()

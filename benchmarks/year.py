"""Replays a made-up year of daily use, and reports by month what the requests held.

    python benchmarks/year.py [--unmarked]

A script stands in for the model: it writes what the instructions ask for, or with --unmarked never
says that a note is lasting. The life and the questions are model-written. At each month's end a new
chat asks the questions; a request passes if it holds the answer, with no tool call.
"""

import os
import random
import sys
import tempfile
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from statistics import mean

import time_machine

from mechanician import TAGAI
from mechanician.connectors import ScriptedConnector, tool_call
from mechanician.connectors.flatten import system_prompt, user_text
from mechanician.messages import ToolCall
from mechanician.notebook import Archive, Notebook
from mechanician.notepads import open_notepad
from mechanician.tagai.budget import costs
from mechanician.tools.notepad import NotepadAITools

YEAR, TASKS = 2025, 2000
LASTING = {
    1: ("allergy", "allergic to walnuts"),
    2: ("answer_style", "keep answers short"),
    3: ("home", "lives in Hobbiton"),
    4: ("job", "gardener at Bag End"),
    130: ("home", "lives in Crickhollow"),
    200: ("job", "clerk at Michel Delving"),
    290: ("home", "lives in Rivendell"),
}
# One of each a month: what happened, and a later question about it.
JOURNAL = [
    ("skated on the frozen mill pond", "When did I go skating?"),
    ("a fox got into the hen house", "When did we have that fox?"),
    ("planted six plum trees", "When were the plum trees planted?"),
    ("lost my umbrella on the ferry", "Where did I leave my umbrella?"),
    ("won second prize for my marrow", "Which prize did my marrow get?"),
    ("swam across the river at dawn", "Have I been swimming this year?"),
    ("the chimney caught fire", "What happened with the chimney?"),
    ("saw a comet over the downs", "When did I see the comet?"),
    ("pressed forty bottles of cider", "How much cider did I make?"),
    ("sprained an ankle on the stile", "How did I hurt my ankle?"),
    ("learned to play the fiddle a bit", "Which instrument did I take up?"),
    ("knitted a scarf for the postman", "Who did I knit for?"),
]
NEVER_NOTED = [
    ("My spare key is under the blue flowerpot", "Where is my spare key?"),
    ("My cousin Milo borrowed the wheelbarrow", "Who has my wheelbarrow?"),
    ("The boiler was last serviced by Ted Sandyman", "Who looks after our boiler?"),
    ("I take size nine in boots", "What size boots should I order?"),
    ("Our bins are collected on Thursdays", "Which day do the bins go out?"),
    ("My pony is called Fatty Lumpkin", "What is the name of my pony?"),
]
VERBS = ["mend", "order", "return", "paint", "clean", "check", "sort", "collect", "label", "sell"]
THINGS = ["ladder", "fence", "kettle", "roof", "cart", "shelves", "lamp", "well", "shed", "books"]
MOODS = ["quiet", "busy", "wet", "sunny", "long", "cold", "slow", "cheerful"]


@dataclass
class Life:
    marks_lasting: bool
    chance: random.Random = field(default_factory=lambda: random.Random(1))
    facts: dict[str, str] = field(default_factory=dict)
    tasks: dict[str, date] = field(default_factory=dict)  # the open ones, with their days
    tasks_added: int = 0

    def __post_init__(self) -> None:
        self.model, self.archive = ScriptedConnector(), Archive()
        self.ai = TAGAI(self.model, NotepadAITools(open_notepad()), context_tokens=128_000)

    def say(self, text: str, *calls: ToolCall) -> None:
        self.model.steps = [[*calls], "Done."] if calls else ["I see."]
        self.ai.submit_prompt(text)
        results = self.ai.notebook.cells[-1].current.results
        if any(each.is_error for each in results):  # It has now seen the note, so it tries again.
            self.model.steps = [[*calls], "Done."]
            self.ai.submit_prompt("Go on")

    def live(self, day: date) -> None:
        self.ai.notebook = self.archive.keep(Notebook())
        number, chance = day.timetuple().tm_yday, self.chance
        if number in LASTING:
            name, value = LASTING[number]
            self.facts[name], mark = value, {"lasting": True} if self.marks_lasting else {}
            self.say(f"About me: {value}", tool_call("create_note", name=name, value=value, **mark))
        new = range(self.tasks_added, TASKS * number // 365)
        texts = [f"{chance.choice(VERBS)} the {chance.choice(THINGS)} no. {n}" for n in new]
        due, self.tasks_added = day + timedelta(chance.randint(1, 20)), new.stop
        done = [text for text, when in self.tasks.items() if when <= day]
        self.tasks = {t: w for t, w in self.tasks.items() if w > day} | dict.fromkeys(texts, due)
        change = tool_call("edit_note", note_name="tasks", add=texts, due=str(due), done=done)
        self.say(f"Add these, and tick off today's: {', '.join(texts)}", change)
        usual = f"a {chance.choice(MOODS)} day; worked on the {chance.choice(THINGS)}"
        entry = JOURNAL[day.month - 1][0] if day.day == 10 else usual
        self.say("Journal, please", tool_call("edit_note", note_name="journal", add=[entry]))
        for thing in chance.sample(THINGS, 2):
            value = f"Decided to {chance.choice(VERBS)} the {thing} before week {number // 7 + 2}"
            self.say(value, tool_call("create_note", name=f"{thing}_{number}", value=value))
        if day.day == 15 and day.month <= len(NEVER_NOTED):
            self.say(NEVER_NOTED[day.month - 1][0])

    def holds(self, question: str, answers: list[str], tokens: list[int]) -> list[bool]:
        self.ai.notebook, self.model.steps = Notebook(), ["Here."]
        self.ai.submit_prompt(question)
        request = self.model.requests[-1]
        self.model.requests.clear()
        tokens.append(sum(costs(request).values()))
        text = system_prompt(request) + user_text(request.messages[-1])
        return [answer in text for answer in answers]

    def report(self, day: date) -> str:
        tokens: list[int] = []
        soon = [text for text, when in self.tasks.items() if when <= day + timedelta(7)]
        columns = [
            self.holds("Suggest a cake for Sunday", [*self.facts.values()], tokens),
            self.holds("What is due this week?", soon, tokens),
            *(
                [
                    self.holds(question, [answer], tokens)[0]
                    for answer, question in pairs[: day.month]
                ]
                for pairs in (JOURNAL, NEVER_NOTED)
            ),
        ]
        cells = " | ".join(f"{sum(each)} of {len(each)}" for each in columns)
        return f"| {day:%B} | {cells} | {mean(tokens):,.0f} | {max(tokens):,} |"


def main() -> None:
    life = Life(marks_lasting="--unmarked" not in sys.argv)
    print("| Month | Lasting facts | Due tasks | Journal | Never noted | Tokens | At most |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for offset in range(365):
        day = date(YEAR, 1, 1) + timedelta(offset)
        with time_machine.travel(datetime.combine(day, time(12)).astimezone()):
            life.live(day)
            if (day + timedelta(1)).day == 1:
                print(life.report(day), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MECHANICIAN_HOME"] = home
        main()

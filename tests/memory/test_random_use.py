"""Random use of three notepads, against a plain model of who may see which word.

Each message has a word of its own. No word may reach a request outside its boundary, or after it
is forgotten or undone, and no other word may be lost.
"""

import os
import random
import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from support.arango_server import PASSWORD, ArangoServer

from mechanician.connectors import ScriptedConnector, tool_call
from mechanician.conversation import open_conversation
from mechanician.database import Database
from mechanician.errors import InputError
from mechanician.notebook import Archive
from mechanician.notebook.forgetting import forget
from mechanician.notepads import open_notepad
from mechanician.settings import Options, Settings

NOTEPADS = ("ann", "bob", "cy")
WORD = re.compile(r"zq\d+w")


def message(word):
    return f"My topic{word[2:-1]} is {word}."


class Killed(BaseException):
    pass


@dataclass
class Word:
    notepads: frozenset[str]  # open when it was said
    chat: str
    cell: str
    noted_in: str = ""
    state: str = "live"  # or "undone" or "forgotten"; "unsure" if a kill cut its turn short


class World:
    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), count()
        self.words: dict[str, Word] = {}
        self.chat = None
        self.unfinished = None  # the word that is being forgotten
        self.new_shell()

    @property
    def open(self):
        return frozenset(store.name for store in self.chat.notes.stores)

    def some_notepads(self):
        return tuple(self.rng.sample(NOTEPADS, self.rng.choice([1, 1, 2])))

    def start(self, path=None, **options):
        if self.chat:
            self.chat.close()
        self.chat = open_conversation(Options(yes=True, **options), Settings(), path)
        self.chat.ai.ai_connector = self.model = ScriptedConnector()
        self.chat.start()

    def checked(self, step):
        """A step of the model's, after a look at the request that it answers."""

        def reply(request):
            for text in set(WORD.findall(repr(request))):
                word = self.words[text]
                assert word.state in ("live", "unsure"), (text, word)
                is_a_note_here = word.noted_in in self.open
                assert is_a_note_here or word.notepads <= self.open, (text, word)
            return step

        return reply

    # What a user does

    def new_shell(self):
        self.start(notepads=self.some_notepads(), latest=self.rng.random() < 0.4)

    def resume(self):
        if chats := Archive().chats():
            self.start(resume=self.rng.choice(chats).id)

    def switch(self):
        self.chat.notes.switch(self.some_notepads())

    def say(self):
        text = f"zq{next(self.numbers)}w"
        word = self.words[text] = Word(self.open, self.chat.notebook.id, "", state="unsure")
        self.chat.inputs.add(message(text))
        cell = self.chat.add(message(text))
        word.cell = cell.id
        steps = [f"So it is {text}."]
        if self.rng.random() < 0.5:
            word.noted_in = self.chat.notes.stores[0].name
            steps.insert(0, tool_call("create_note", name=f"n{text[2:-1]}", value=text))
        self.model.steps = list(map(self.checked, steps))
        list(self.chat.answer(cell))
        word.state = "live"

    def search(self):
        """Each search is undone, so that no word is in two cells."""
        names = tuple(self.open)
        self.start(notepads=names)
        for text in self.rng.sample(sorted(self.words), min(len(self.words), 3)):
            search = tool_call("search_chats", query=f"topic{text[2:-1]}")
            self.model.steps = [self.checked(search), self.checked("Ok.")]
            list(self.chat.send("Look"))
            word, hits = self.words[text], self.chat.notebook.cells[-1].current.results[0].content
            if word.state == "live" and word.notepads <= self.open:
                assert text in hits, (text, word)
            self.chat.undo()
        for line in self.chat.inputs.newest():
            assert all(self.words[each].notepads <= self.open for each in WORD.findall(line))

    def undo(self):
        cells = {cell.id for cell in self.chat.notebook.cells}
        try:
            with suppress(InputError):
                self.chat.undo()
        finally:
            for word in self.words.values():
                if word.cell in cells and word.state != "forgotten" and not self.is_saved(word):
                    word.state = "undone"

    def forget(self):
        noted = [
            text for text, word in self.words.items() if word.noted_in and word.state == "live"
        ]
        if noted:
            text = self.rng.choice(noted)
            self.unfinished = text
            self.finish_forgetting()

    def finish_forgetting(self):
        if text := self.unfinished:
            with open_notepad(self.words[text].noted_in) as store:
                forget(store, f"n{text[2:-1]}", lambda question: False)
            self.words[text].state, self.unfinished = "forgotten", None

    def export(self):
        """The copy is redacted, opened and emptied, which must leave the original alone."""
        path = Path(f"{next(self.numbers)}.md")
        self.chat.export(path)
        path.write_text(WORD.sub("redacted", path.read_text()))
        self.start(path, notepads=tuple(self.open))
        while self.chat.notebook.cells:
            self.chat.undo()

    def kill(self):
        """Nothing more is written from some point in a step on, and the shell starts again."""
        writes_left, write = self.rng.randrange(8), Database.write

        def dying(database):
            nonlocal writes_left
            if (writes_left := writes_left - 1) < 0:
                raise Killed
            return write(database)

        with patch.object(Database, "write", dying), suppress(Killed):
            self.rng.choice([self.say, self.undo, self.forget])()
        chat_id = self.chat.notebook.id
        self.finish_forgetting()
        if any(each.id == chat_id for each in Archive().chats()):
            self.start(resume=chat_id)
        self.start(notepads=NOTEPADS)
        self.new_shell()

    def is_saved(self, word):
        with suppress(InputError):
            return any(cell.id == word.cell for cell in Archive().load(word.chat).cells)
        return False

    def check_what_is_stored(self):
        archive = Archive()
        saved = " ".join(repr(archive.load(each.id).cells) for each in archive.chats())
        notes = {}
        for name in NOTEPADS:
            with open_notepad(name) as store:
                notes |= {note.value: name for note in store.list_notes()}
        for text, word in self.words.items():
            if word.state == "live":
                assert message(text) in saved and f"So it is {text}." in saved, text
                assert notes.get(text, "") == word.noted_in, (text, word)
            elif word.state != "unsure":
                assert text not in saved and text not in notes, (text, word)


STEPS = {
    World.say: 10,
    World.search: 2,
    World.switch: 2,
    World.new_shell: 2,
    World.resume: 1,
    World.undo: 2,
    World.forget: 2,
    World.export: 1,
    World.kill: 3,
}
SEEDS = range(int(os.getenv("RANDOM_USE_SEEDS", "4")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("store", ["file", "arangodb"])
def test_no_word_leaks_and_none_is_lost(model, home, store, seed):
    with ExitStack() as stack:
        if store == "arangodb":
            server = stack.enter_context(ArangoServer())
            os.environ.update(
                MECHANICIAN_STORE=store, ARANGO_HOST=server.url, ARANGO_PASSWORD=PASSWORD
            )
        world = World(seed)
        stack.callback(lambda: world.chat.close())
        for step in world.rng.choices(list(STEPS), STEPS.values(), k=80):
            step(world)
        world.check_what_is_stored()
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    forgotten = [text for text, word in world.words.items() if word.state == "forgotten"]
    assert [text for text in forgotten if text.encode() in stored] == []

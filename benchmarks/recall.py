"""How well and how fast notes and chats are found. See docs/recall.md.

    python benchmarks/recall.py locomo|longmemeval|preferences|relevance|languages|scale

The first three read other people's data from ../shared/data, and skip without it:

- LoCoMo, by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, ACL 2024 (CC BY-NC 4.0)
- LongMemEval-S, by Wu et al., ICLR 2025 (MIT)
- PrefEval, ICLR 2025 (CC BY-NC 4.0), under notes from RealMem (Apache-2.0)
"""

import gzip
import json
import random
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from unittest import mock

import numpy as np

from mechanician import files
from mechanician.messages import AssistantMessage
from mechanician.notebook import Archive, Notebook
from mechanician.notepads import NotepadFileStore
from mechanician.recall import meaning, models
from mechanician.text import estimate_tokens

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def label(kind, semantic):
    return f"{kind}, {'with meaning' if semantic else 'words only':12}"


@contextmanager
def scratch(semantic):
    if semantic and not models.load_model(None):
        sys.exit("This needs the semantic extra, and a network the first time.")
    without = mock.patch.object(models, "load_model", lambda *_: None)
    with tempfile.TemporaryDirectory() as folder, nullcontext() if semantic else without:
        yield Path(folder)


def imported(kind, path, folder):
    """The store after an ordinary import, and a search that gives names or cell ids."""
    if kind == "chats":
        archive = Archive(folder / "chats.db")
        archive.import_chats(path)
        return archive, lambda query, limit=10: [h.cell_id for h in archive.search(query, limit)]
    store = NotepadFileStore("benchmark", folder)
    store.import_notes(path)
    return store, lambda query, limit=10: [note.name for note in store.search_notes(query, limit)]


def recall_at_10(source, kind, semantic):
    """For each question, the share of its evidence that the top ten results cover."""
    covers = {each["name"]: each["covers"] for each in records(source / "covers.jsonl")}
    with scratch(semantic) as folder:
        store, search = imported(kind, source / f"{kind}.jsonl", folder)
        for question in records(source / "questions.jsonl"):
            turns = {
                turn for key in search(question["question"]) for turn in covers.get(key, [key])
            }
            yield np.mean([each in turns for each in question["evidence"]])
        store.close()


def shared(name):
    if not (DATA / name).is_dir():
        print(f"Skipped: needs ../shared/data/{name}.")
        sys.exit()
    return DATA / name


def percent(scores):
    return f"{100 * np.mean(scores):.1f}"


def locomo():
    sources = sorted(shared("locomo").iterdir())
    for kind, semantic in product(("notes", "chats"), (False, True)):
        scores = [s for source in sources for s in recall_at_10(source, kind, semantic)]
        print(f"{label(kind, semantic)} recall@10 {percent(scores)} on {len(scores)} questions")


def longmemeval():
    """Each question has an archive of its own, so with a model this takes some minutes."""
    source = shared("longmemeval")
    for semantic in (False, True):
        chats, turns = [], []
        for question in records(source / "questions.jsonl"):
            with scratch(semantic) as folder, closing(Archive(folder / "chats.db")) as archive:
                history = gzip.decompress((source / f"{question['id']}.jsonl.gz").read_bytes())
                (folder / "history.jsonl").write_bytes(history)
                archive.import_chats(folder / "history.jsonl")
                hits = archive.search(question["question"], 50, now=question["asked_at"])
            first_five = list(dict.fromkeys(hit.chat_id for hit in hits))[:5]
            chats.append(set(question["evidence_chats"]) <= set(first_five))
            if evidence := question["evidence"]:
                turns.append(np.isin(evidence, [hit.cell_id for hit in hits[:10]]).mean())
        print(f"{label('chats', semantic)} all@5 {percent(chats)}, recall@10 {percent(turns)}")


def preferences():
    """Whether an old preference is recalled unasked, from among notes or from among chats."""
    sources = sorted(path for path in shared("preferences").iterdir() if path.is_dir())
    for kind, semantic in product(("notes", "chats"), (False, True)):
        found, sizes = defaultdict(list), defaultdict(list)
        for source in sources:
            with scratch(semantic) as folder, recalling(kind, source, folder) as recall:
                for question, limit in product(records(source / "questions.jsonl"), (8, 10, 20)):
                    texts = recall(question["question"], limit)
                    found[limit].append(set(question["evidence"]) <= texts.keys())
                    sizes[limit].append(sum(map(estimate_tokens, texts.values())))
        print(
            label(kind, semantic),
            *(f"{percent(found[n])} among {n} ({np.mean(sizes[n]):.0f} tokens);" for n in found),
        )


@contextmanager
def recalling(kind, source, folder):
    """As chats, each note is a chat of one message."""
    path = source / "notes.jsonl"
    if kind == "chats":
        said = (
            note
            | {"chat": note["name"], "id": note["name"], "role": "user", "content": note["value"]}
            for note in records(path)
        )
        path = write(folder / "said.jsonl", said)
    store, _ = imported(kind, path, folder)
    store.embed()

    def recall(message, limit):
        if kind == "notes":
            return {note.name: note.value for note in store.recall(message, "", limit)}
        return {hit.cell_id: hit.excerpt for hit in store.index.recall(message, "", limit, None)}

    yield recall
    store.close()


def languages():
    """On a model-labelled set. With a model, this downloads the multilingual one."""
    data = json.loads(Path(__file__).with_name("languages.json").read_text(encoding="utf-8"))
    del data["about"]
    for (language, cases), semantic in product(data.items(), (False, True)):
        with scratch(semantic) as folder, NotepadFileStore("benchmark", folder) as store:
            for number, (text, _) in enumerate(cases):
                store.create_note(f"n{number}", text)
            store.embed()
            first = sum([n.value for n in store.search_notes(q, 1)] == [t] for t, q in cases)
            recalled = [[note.value for note in store.recall(query)] for _, query in cases]
        needed = sum(text in found for (text, _), found in zip(cases, recalled, strict=True))
        print(
            f"{label(language, semantic)} of {len(cases)}: {first} first in a search, "
            f"{needed} recalled among {np.mean(list(map(len, recalled))):.1f} notes"
        )


def relevance():
    """When to recall, and when not to, on a model-labelled set."""
    data = json.loads(Path(__file__).with_name("relevance.json").read_text(encoding="utf-8"))
    for semantic, part in product((False, True), ("tuning", "held out")):
        with scratch(semantic) as folder, NotepadFileStore("benchmark", folder) as store:
            for name, value in data["notes"].items():
                store.create_note(name, value)
            found, quiet, sizes = [], [], []
            for case in data[part]:
                names = {n.name for n in store.recall(case["message"], case.get("before", ""))}
                if case["needs"]:
                    found.append(not names.isdisjoint(case["needs"]))
                    sizes.append(len(names))
                else:
                    quiet.append(not names)
        print(
            f"{label(part, semantic)} a needed note for {sum(found)} of {len(found)} messages, "
            f"among {np.mean(sizes):.1f} notes; nothing for {sum(quiet)} of {len(quiet)}"
        )


def scale(size=100_000):
    """Generated text with Zipf's word frequencies. Stored vectors are random, to save minutes."""
    chance = random.Random(1)
    # Words of one token each, as most real ones are, so that the model's work is true to life.
    tokenizer = files.cache_dir() / "all-MiniLM-L6-v2" / "tokenizer.json"
    with scratch(semantic=True):
        tokens = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
    vocabulary = [token for token in tokens if re.fullmatch("[a-z]{4,}", token)]
    vocabulary[:8] = ["the", "i", "to", "and", "a", "of", "my", "it"]
    frequencies = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def words(count):
        return " ".join(chance.choices(vocabulary, cum_weights=frequencies, k=count))

    def random_vectors(model, text):
        return chance.randbytes(384), chance.randbytes(48 * (len(text.split()) * 3 // 4))

    def line(kind, n):
        written = {"created_at": f"2024-{n * 12 // size + 1:02}-{n // 300 % 28 + 1:02}T10:00:00Z"}
        if kind == "notes":
            return {"name": f"n{n}", "value": words(15), **written}
        role = ("user", "assistant")[n % 2]
        return {"chat": f"c{n // 20}", "id": f"m{n}", "role": role, "content": words(25), **written}

    with scratch(semantic=True) as folder:
        stores, searches = {}, {}
        for kind in ("notes", "chats"):
            path = write(folder / "input.jsonl", (line(kind, n) for n in range(size)))
            start = time.process_time()
            stores[kind], searches[kind] = imported(kind, path, folder)
            print(f"{kind}: import {time.process_time() - start:.1f} s")
        notebook = stores["chats"].keep(Notebook(notepads=["default"]))

        def recall(message):
            stores["notes"].recall(message, "", 20)
            stores["chats"].index.recall(message, "", 8, bool, lambda _, chat: chat == notebook.id)

        def turn(message):
            cell = notebook.add(message)
            taken = milliseconds(recall, message)
            cell.current.messages.append(AssistantMessage(words(200)))
            notebook.changed(cell)
            return taken

        for state in ("before embedding", "embedded"):
            timers = {f"search {kind}": partial(milliseconds, searches[kind]) for kind in stores}
            for name, timer in (timers | {"recall in a turn": turn}).items():
                first = timer(words(8))
                short, medium, long = (
                    statistics.median(timer(words(count)) for _ in range(40))
                    for count in (8, 40, 170)
                )
                print(
                    f"{state}, {name}: first {first:.0f} ms, "
                    f"then {short:.1f} ms for 8 words, {medium:.1f} for 40 and {long:.1f} for 170"
                )
            with mock.patch.object(meaning.Model, "stored", random_vectors):
                for store in stores.values():
                    store.embed()
        for store in stores.values():
            store.close()


def milliseconds(search, query):
    start = time.process_time()
    search(query)
    return 1000 * (time.process_time() - start)


if __name__ == "__main__":
    parts = {
        each.__name__: each
        for each in (locomo, longmemeval, preferences, relevance, languages, scale)
    }
    if not sys.argv[1:] or set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:]:
        parts[part]()

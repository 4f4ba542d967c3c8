"""How well and how fast notes and chats are found. See docs/recall.md.

    python benchmarks/recall.py quality|fit|relevance|scale

`quality` and `fit` read five conversations of LoCoMo from ../shared/data/locomo, and skip without
them. LoCoMo is by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, "Evaluating Very Long-Term
Conversational Memory of LLM Agents", ACL 2024 (CC BY-NC 4.0).
"""

import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from itertools import accumulate, product
from pathlib import Path
from unittest import mock

import numpy as np

from mechanician.notebook import Archive
from mechanician.notepads import NotepadFileStore
from mechanician.recall import meaning, ranking

ROOT = Path(__file__).resolve().parents[1]
LOCOMO = ROOT.parent / "shared" / "data" / "locomo"
PROFILES = list(product(("notes", "chats"), (False, True)))  # the columns of ranking.WEIGHTS


def records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def label(kind, semantic):
    return f"{kind}, {'with MiniLM' if semantic else 'words only':11}"


@contextmanager
def scratch(semantic):
    if semantic and not meaning.load_model(None):
        sys.exit("This needs the semantic extra, and a network the first time.")
    without = mock.patch.object(meaning, "load_model", lambda seconds: None)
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


@contextmanager
def conversation(source, kind, semantic):
    """For each question, a search that gives the evidence which each result covers."""
    covers = {each["name"]: each["covers"] for each in records(source / "covers.jsonl")}
    with scratch(semantic) as folder:
        store, search = imported(kind, source / f"{kind}.jsonl", folder)

        def ask(question, limit=10):
            evidence = question["evidence"]
            found = [covers.get(key, [key]) for key in search(question["question"], limit)]
            covered = [[each in turns for each in evidence] for turns in found]
            return np.array(covered, bool).reshape(-1, len(evidence))

        yield ask, records(source / "questions.jsonl")
        store.close()


def recall_at_10(source, kind, semantic):
    with conversation(source, kind, semantic) as (ask, questions):
        return [ask(question).any(axis=0).mean() for question in questions]


def quality():
    for kind, semantic in PROFILES:
        scores = [s for source in sources() for s in recall_at_10(source, kind, semantic)]
        print(f"{label(kind, semantic)} {100 * np.mean(scores):.1f} on {len(scores)} questions")


def sources():
    if not LOCOMO.is_dir():
        print("Skipped: needs ../shared/data/locomo.")
        sys.exit()
    return sorted(LOCOMO.iterdir())


def examples(source, kind, semantic):
    """For each question, the signals of every candidate and its share of the evidence."""
    seen = []
    best = ranking.Ranking.best

    def watched(self, among):
        ids = best(self, among)
        signals = self.signals()
        signals = np.array([signals.get(name, self.ids * 0.0) for name in ranking.WEIGHTS]).T
        rows = dict(zip(self.ids.tolist(), signals, strict=True))
        seen.append(np.array([rows[id] for id in ids]))
        return ids

    found = []
    with (
        conversation(source, kind, semantic) as (ask, questions),
        mock.patch.object(ranking.Ranking, "best", watched),
    ):
        for question in questions:
            covered = ask(question, 1000)
            if covered.any():
                found.append((seen[-1], (covered / covered.sum(axis=0).clip(1)).mean(axis=1)))
    return found


def fitted(examples, used):
    """Newton's method on a softmax over each question's candidates, with a ridge penalty."""
    weights = np.zeros(len(used))
    for _ in range(12):
        slope, curve = 0.3 * weights, 0.3 * np.eye(len(used))
        for signals, share in examples:
            signals = signals * used
            chance = np.exp(signals @ weights)
            chance /= chance.sum()
            centred = signals - chance @ signals
            slope -= share @ centred
            curve += share.sum() * (centred.T * chance) @ centred
        step = np.linalg.solve(curve, slope)
        weights -= step / max(1, abs(step).max() / 1.5)
    return weights.round(1)


def fit():
    """Each conversation is scored with weights fitted on the other four."""
    columns = []
    for column, (kind, semantic) in enumerate(PROFILES):
        used = np.array([weights[column] != 0 for weights in ranking.WEIGHTS.values()])
        data = {source: examples(source, kind, semantic) for source in sources()}
        scores = []
        for source in data:
            others = [each for other in data if other != source for each in data[other]]
            trial = zip(ranking.WEIGHTS, fitted(others, used), strict=True)
            with mock.patch.dict(ranking.WEIGHTS, {name: [w] * 4 for name, w in trial}):
                scores += recall_at_10(source, kind, semantic)
        print(f"{label(kind, semantic)} {100 * np.mean(scores):.1f} cross-validated")
        columns.append(fitted([each for group in data.values() for each in group], used).tolist())
    for name, *weights in zip(ranking.WEIGHTS, *columns, strict=True):
        print(f'    "{name}": {tuple(weight or 0 for weight in weights)},')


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
    vocabulary = ["".join(chance.choices("abcdeghilmnoprstu", k=6)) for _ in range(30_000)]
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

    for kind in ("notes", "chats"):
        with scratch(semantic=True) as folder:
            path = folder / "input.jsonl"
            path.write_text("".join(json.dumps(line(kind, n)) + "\n" for n in range(size)))
            start = time.process_time()
            store, search = imported(kind, path, folder)
            print(f"{kind}: import {time.process_time() - start:.1f} s")
            for semantic in (False, True):
                if semantic:
                    with mock.patch.object(meaning.Model, "stored", random_vectors):
                        store.embed()
                first = milliseconds(search, words(8))
                short, long = (
                    statistics.median(milliseconds(search, words(count)) for _ in range(40))
                    for count in (8, 170)
                )
                print(
                    f"{label(kind, semantic)} first search {first:.0f} ms, "
                    f"then {short:.1f} ms for 8 words and {long:.1f} ms for 170"
                )
            store.close()


def milliseconds(search, query):
    start = time.process_time()
    search(query)
    return 1000 * (time.process_time() - start)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (quality, fit, relevance, scale)}
    if not sys.argv[1:] or set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:]:
        parts[part]()

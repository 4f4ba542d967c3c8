"""Which notes a model is shown with each message.

A turn's record holds references, `[notepad, version]`, with the day added for a deletion:

    heads      each open notepad's last entry, or None if it could not be read
    snapshot   the notes in the system prompt, on the turn that took them
               with `names`, for those shown by name only; `omitted`, `budget` and `day`
    changed    notes that someone else changed since the previous turn
    recalled   notes that bear on this message
    items      items of lists that do, as `[notepad, id]`
    said       the user's earlier words that do
    written    notes that the previous answer changed, which the model saw as its own calls
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest

from mechanician.connectors.flatten import quoted
from mechanician.errors import StoreError
from mechanician.memory.choosing import Choice
from mechanician.memory.earlier_words import EarlierWords
from mechanician.memory.facts import cut, tokens
from mechanician.memory.notepads import OpenNotepads
from mechanician.memory.turn import Turn, TurnContext
from mechanician.messages import Fact, JsonObject, Snapshot
from mechanician.notepads import Action, Note, NotepadStore
from mechanician.notepads.reader import Found
from mechanician.text import local_day, today

Reference = Sequence[str]
Records = list[tuple[str, JsonObject]]

WAYS = ("snapshot", "written", "changed", "recalled")
# These changes can be told with a message. Any other takes a new snapshot.
_TOLD = (Action.SET, Action.EDIT, Action.DELETE, Action.PIN, Action.UNPIN)

MAX_CHANGES = 200
MAX_RECALLED = 20
RECALLED_SHARE = 0.5  # of the budget, for one message
MAX_SAID = 60  # recalled since the snapshot; each is read again at every turn
MAX_CHARACTERS_WITH_MESSAGE = 1500


class NoteSelector:
    def __init__(self, notepads: OpenNotepads) -> None:
        self._notepads, self._words = notepads, EarlierWords()
        self._stores: dict[str, NotepadStore] = {}  # those that answered this turn
        self._facts: dict[tuple[str, ...], Fact] = {}
        self._names: dict[str, str] = {}  # by version
        self._lock = threading.Lock()  # Several chats may share one tool set.

    def context(self, turn: Turn) -> TurnContext:
        problems, stores = [], self._notepads.stores
        with self._lock, ExitStack() as reads:
            heads: JsonObject = dict.fromkeys(store.name for store in stores)
            for store in stores:
                try:
                    reads.enter_context(store.reading())
                    heads[store.name] = store.head()
                except StoreError as error:
                    problems.append(f"The notepad {store.name!r} is unavailable. {error}")
            self._stores = {s.name: s for s in stores if heads[s.name] is not None}
            record: JsonObject = {"heads": heads}
            records = _since_snapshot(turn)
            if not (records and self._add_changes(record, records, turn)):
                records = []
                self._add_snapshot(record, turn.budget)
            records.append((turn.alternate_id, record))
            self._add_recalled(record, records, turn)
            if not problems:  # Without its log, there is no telling what has been deleted.
                known = {reference[1] for reference in _all(records, "said")}
                _add(record, "said", self._words.find(turn, stores, known))
            return replace(self._render(records, turn), problem=" ".join(problems))

    def close(self) -> None:
        self._words.close()

    def _add_snapshot(self, record: JsonObject, budget: int) -> None:
        self._facts.clear()
        choice = Choice(list(self._stores.values()), self._notepads.fact)
        choice.make(budget)
        self._names = {note.version: note.name for _, note in choice.named}
        shown = [self._refer(store, note) for store, note in choice.shown.values()]
        record.update(snapshot=shown[::-1], omitted=choice.omitted, budget=budget, day=today())
        _add(record, "names", [[store.name, note.version] for store, note in choice.named])

    def _add_changes(self, record: JsonObject, records: Records, turn: Turn) -> bool:
        """False when only a new snapshot can tell the model what happened."""
        last_id, last = records[-1]
        if last["heads"].keys() != self._stores.keys() or None in last["heads"].values():
            return False
        changed: list[Reference] = []
        written: list[Reference] = []
        for name, store in self._stores.items():
            entries = store.changes_since(last["heads"][name], MAX_CHANGES)
            if entries is None or any(e.action not in _TOLD for e in entries):
                return False
            by_others = {entry.name for entry in entries if entry.source.alternate_id != last_id}
            for entry in {entry.name: entry for entry in entries}.values():
                reference = self._refer_to_current(store, entry.name, entry.at)
                (changed if entry.name in by_others else written).append(reference)
        since = [*_all(records, "changed"), *changed]
        if sum(map(tokens, self._with_message(since))) > turn.budget:
            return False
        known = _all(records, *WAYS) if changed else []
        _add(record, "changed", [each for each in changed if each not in known])  # if only pinned
        _add(record, "written", written)
        return True

    def _add_recalled(self, record: JsonObject, records: Records, turn: Turn) -> None:
        in_view = self._current(records)
        if not (records[0][1]["omitted"] or any(fact.is_cut for fact in in_view.values())):
            return
        known = {reference[1] for reference in _all(records, *WAYS, "items")}
        room = turn.budget * RECALLED_SHARE
        for store, found in self._relevant(turn):
            fact = self._notepads.fact_of_found(store, found)
            shown = in_view.get((fact.notepad, fact.name))
            way, id = ("items", found.item.id) if found.item else ("recalled", found.note.version)
            if id in known or (found.item and shown and found.item.text in shown.value):
                continue
            room -= tokens(cut(fact, MAX_CHARACTERS_WITH_MESSAGE))
            if room < 0 and record.keys() & {"recalled", "items"}:
                return
            self._facts[store.name, id] = fact
            record.setdefault(way, []).append([store.name, id])

    def _relevant(self, turn: Turn) -> Iterator[tuple[NotepadStore, Found]]:
        stores = list(self._stores.values())
        lists = [store.relevant(turn.text, turn.previous_text, MAX_RECALLED) for store in stores]
        for row in zip_longest(*lists):
            for store, found in zip(stores, row, strict=True):
                if found and not found.note.is_past:
                    yield store, store.whole(found)

    def _refer(self, store: NotepadStore, note: Note) -> Reference:
        self._facts[store.name, note.version] = self._notepads.fact(store, note)
        return [store.name, note.version]

    def _refer_to_current(self, store: NotepadStore, name: str, at: str) -> Reference:
        if note := store.get_note(name):
            return self._refer(store, note)
        writes = (Action.SET, Action.EDIT)
        last = next(entry for entry in store.history(name) if entry.action in writes)
        return [store.name, last.id, local_day(at)]

    def _resolve(self, references: Iterable[Reference]) -> list[Fact]:
        facts = []
        for notepad, id, *deleted in references:
            store = self._stores[notepad]
            if (notepad, id) not in self._facts:
                for note in store.get_versions([id]).values():
                    self._refer(store, note)
                for found in store.get_items([id]):
                    self._facts[notepad, id] = self._notepads.fact_of_found(store, found)
            if fact := self._facts.get((notepad, id)):
                gone = deleted and Fact(fact.name, None, deleted[0], fact.notepad, deleted=True)
                facts.append(gone or fact)
        return facts

    def _with_message(self, references: Iterable[Reference]) -> list[Fact]:
        return [cut(fact, MAX_CHARACTERS_WITH_MESSAGE) for fact in self._resolve(references)]

    def _current(self, records: Records) -> dict[tuple[str, str], Fact]:
        """The notes in view after all changes, oldest first."""
        references = [reference for each in records for reference in _all([each], *WAYS)]
        self._learn_names(references)
        # Only the last of each is read, since an earlier version of a list takes a replay.
        last: dict[tuple[str, str | None], Reference] = {}
        for reference in references:
            key = reference[0], self._names.get(reference[1])
            last.pop(key, None)
            last[key] = reference
        return {(f.notepad, f.name): f for f in self._resolve(last.values()) if not f.deleted}

    def _render(self, records: Records, turn: Turn) -> TurnContext:
        first, stores = records[0][1], self._notepads.stores
        facts, names = self._resolve(first["snapshot"]), self._named(first.get("names", ()))
        snapshot = Snapshot(tuple(facts), first["omitted"], self._about(), names)
        by_turn = {}
        for key, record in records:
            notes = self._with_message(_all([(key, record)], "changed", "recalled", "items"))
            by_turn[key] = (*notes, *self._words.resolve(turn, stores, record.get("said", ())))
        seen = {r[1] for r in first["snapshot"] if _is_whole(self._resolve([r]))}
        told = _all(records, "changed", "recalled")
        seen |= {r[1] for r in told if _is_whole(self._with_message([r]))}
        current = tuple(self._current(records).values())
        shown = snapshot if self._stores else None
        return TurnContext(records[-1][1], shown, by_turn, current, seen=frozenset(seen))

    def _named(self, references: Sequence[Reference]) -> tuple[str, ...]:
        self._learn_names(references)
        return tuple(self._names[version] for _, version in references if version in self._names)

    def _learn_names(self, references: Sequence[Reference]) -> None:
        for notepad, store in self._stores.items():
            missing = [r[1] for r in references if r[0] == notepad and r[1] not in self._names]
            self._names |= store.names_of(missing) if missing else {}

    def _about(self) -> tuple[str, ...]:
        lines, are_several = [], len(self._notepads.stores) > 1
        for store in self._stores.values():
            remarks = [quoted(store.description)] if store.description else []
            if store.read_only:
                remarks.append("read-only")
            if are_several and store is self._notepads.stores[0]:
                remarks.append("the default")
            if remarks or are_several:
                lines.append(f"Notepad {quoted(store.name)}: {'; '.join(remarks) or 'open'}.")
        return tuple(lines)


def _since_snapshot(turn: Turn) -> Records:
    """Empty if a new one is needed: the model may now be smaller, and each day has its own dues."""
    if not turn.prefix_changed:
        for position in reversed(range(len(turn.earlier))):
            if "snapshot" in (record := turn.earlier[position][1]):
                records = list(turn.earlier[position:])
                holds = record.get("budget", 0) <= turn.budget and record.get("day") == today()
                return records if holds and len(_all(records, "said")) <= MAX_SAID else []
    return []


def _all(records: Records, *ways: str) -> list[Reference]:
    return [reference for _, record in records for way in ways for reference in record.get(way, ())]


def _add(record: JsonObject, way: str, references: Sequence[object]) -> None:
    if references:
        record[way] = references


def _is_whole(facts: list[Fact]) -> bool:
    return any(not fact.is_cut for fact in facts)

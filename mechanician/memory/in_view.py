"""Which notes a model is shown with each message.

A turn's record holds references, `[notepad, version]`, with the day added for a deletion:

    heads      each open notepad's last entry, or None if it could not be read
    snapshot   the notes in the system prompt, on the turn that took them; with `omitted`, `budget`
    changed    notes that someone else changed since the previous turn
    recalled   notes that bear on this message
    written    notes that the previous answer changed, which the model saw as its own calls
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest

from mechanician.connectors.flatten import fact_line, quoted
from mechanician.errors import StoreError
from mechanician.memory.notepads import OpenNotepads
from mechanician.memory.turn import Turn, TurnContext
from mechanician.messages import Fact, JsonObject, Snapshot
from mechanician.notepads import Action, Note, NotepadStore
from mechanician.notepads.notes import value_text
from mechanician.text import estimate_tokens, local_day

Reference = Sequence[str]
Records = list[tuple[str, JsonObject]]

WAYS = ("snapshot", "written", "changed", "recalled")
# These changes can be told with a message. Any other takes a new snapshot.
_TOLD = (Action.SET, Action.DELETE, Action.PIN, Action.UNPIN)

MAX_CHANGES = 200
MAX_RECALLED = 10
MAX_CHARACTERS_WITH_MESSAGE = 1500
MAX_MISSES = 20  # notes passed over for their size before the snapshot counts as full
PINNED_BUDGETS = 4  # Pinned notes may fill several budgets, since the user asked for each.


class NoteSelector:
    def __init__(self, notepads: OpenNotepads) -> None:
        self._all, self._fact = notepads.stores, notepads.fact
        self._stores: dict[str, NotepadStore] = {}  # those that answered this turn
        self._facts: dict[tuple[str, ...], Fact] = {}
        self._lock = threading.Lock()  # Several chats may share one tool set.

    def context(self, turn: Turn) -> TurnContext:
        problems = []
        with self._lock, ExitStack() as reads:
            heads: JsonObject = dict.fromkeys(store.name for store in self._all)
            for store in self._all:
                try:
                    reads.enter_context(store.reading())
                    heads[store.name] = store.head()
                except StoreError as error:
                    problems.append(f"The notepad {store.name!r} is unavailable. {error}")
            self._stores = {s.name: s for s in self._all if heads[s.name] is not None}
            record: JsonObject = {"heads": heads}
            records = _since_snapshot(turn)
            if not (records and self._add_changes(record, records, turn)):
                records = []
                self._add_snapshot(record, turn.budget)
            records.append((turn.alternate_id, record))
            if records[0][1]["omitted"]:
                self._add_recalled(record, records, turn)
            return replace(self._render(records), problem=" ".join(problems))

    def _add_snapshot(self, record: JsonObject, budget: int) -> None:
        self._facts.clear()
        chosen, spent, misses = [], 0, 0
        for store, note in self._pinned_then_newest():
            tokens = _tokens(self._fact(store, note))
            if spent + tokens <= budget * (PINNED_BUDGETS if note.pinned else 1):
                chosen.append(self._refer(store, note))
                spent += tokens
            elif (misses := misses + 1) == MAX_MISSES:
                break
        total = sum(store.count() for store in self._stores.values())
        record.update(snapshot=chosen[::-1], omitted=total - len(chosen), budget=budget)

    def _pinned_then_newest(self) -> Iterator[tuple[NotepadStore, Note]]:
        """The notepads take turns, so that a large one cannot crowd out a small one."""
        stores = list(self._stores.values())
        for pinned in (True, False):
            for notes in zip_longest(*(_in_order(store, pinned) for store in stores)):
                yield from ((s, note) for s, note in zip(stores, notes, strict=True) if note)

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
            for entry in {entry.name: entry for entry in entries}.values():
                reference = self._refer_to_current(store, entry.name, entry.at)
                (written if entry.source.alternate_id == last_id else changed).append(reference)
        earlier = [reference for _, each in records for reference in each.get("changed", ())]
        if sum(_tokens(fact) for fact in self._with_message([*earlier, *changed])) > turn.budget:
            return False
        known = (
            [reference for _, each in records for reference in _references(each)] if changed else []
        )
        changed = [reference for reference in changed if reference not in known]  # only pinned
        record.update({k: v for k, v in {"changed": changed, "written": written}.items() if v})
        return True

    def _add_recalled(self, record: JsonObject, records: Records, turn: Turn) -> None:
        known = {tuple(reference) for _, each in records for reference in _references(each)}
        stores = list(self._stores.values())
        found = [store.recall(turn.text, turn.previous_text, MAX_RECALLED) for store in stores]
        spent = 0
        for notes in zip_longest(*found):
            for store, note in zip(stores, notes, strict=True):
                if note and (store.name, note.version) not in known:
                    spent += _tokens(_cut(self._fact(store, note)))
                    if spent > turn.budget // 2 and "recalled" in record:
                        return
                    record.setdefault("recalled", []).append(self._refer(store, note))

    def _refer(self, store: NotepadStore, note: Note) -> Reference:
        self._facts[store.name, note.version] = self._fact(store, note)
        return [store.name, note.version]

    def _refer_to_current(self, store: NotepadStore, name: str, at: str) -> Reference:
        if note := store.get_note(name):
            return self._refer(store, note)
        last = next(entry for entry in store.history(name) if entry.action is Action.SET)
        return [store.name, last.id, local_day(at)]

    def _resolve(self, references: Iterable[Reference]) -> list[Fact]:
        facts = []
        for notepad, version, *deleted in references:
            store = self._stores[notepad]
            if (notepad, version) not in self._facts:
                for note in store.get_versions([version]).values():
                    self._refer(store, note)
            if fact := self._facts.get((notepad, version)):
                gone = deleted and replace(fact, value=None, date=deleted[0], deleted=True)
                facts.append(gone or fact)
        return facts

    def _with_message(self, references: Iterable[Reference]) -> tuple[Fact, ...]:
        return tuple(map(_cut, self._resolve(references)))

    def _render(self, records: Records) -> TurnContext:
        first = records[0][1]
        snapshot = Snapshot(
            tuple(self._resolve(first["snapshot"])), first["omitted"], self._about()
        )
        by_turn = {
            key: self._with_message([*each.get("changed", ()), *each.get("recalled", ())])
            for key, each in records
        }
        current: dict[tuple[str, str], Fact] = {}
        for fact in self._resolve(r for _, each in records for r in _references(each)):
            current.pop((fact.notepad, fact.name), None)
            if not fact.deleted:
                current[fact.notepad, fact.name] = fact
        shown = snapshot if self._stores else None
        return TurnContext(records[-1][1], shown, by_turn, tuple(current.values()))

    def _about(self) -> tuple[str, ...]:
        lines = []
        for store in self._stores.values():
            remarks = [quoted(store.description)] if store.description else []
            if store.read_only:
                remarks.append("read-only")
            if len(self._all) > 1 and store is self._all[0]:
                remarks.append("the default")
            if remarks or len(self._all) > 1:
                lines.append(f"Notepad {quoted(store.name)}: {'; '.join(remarks) or 'open'}.")
        return tuple(lines)


def _since_snapshot(turn: Turn) -> Records:
    if not turn.prefix_changed:
        for position in reversed(range(len(turn.earlier))):
            if "snapshot" in (record := turn.earlier[position][1]):
                fits = record.get("budget", 0) <= turn.budget  # The model may now be smaller.
                return list(turn.earlier[position:]) if fits else []
    return []


def _references(record: JsonObject) -> Iterator[Reference]:
    for way in WAYS:
        yield from record.get(way, ())


def _in_order(store: NotepadStore, pinned: bool) -> Iterator[Note]:
    for note in store.in_view_order():
        if note.pinned == pinned:
            yield note
        elif pinned:
            return


def _cut(fact: Fact) -> Fact:
    text = value_text(fact.value)
    if len(text) <= MAX_CHARACTERS_WITH_MESSAGE:
        return fact
    return replace(
        fact, value=f"{text[:MAX_CHARACTERS_WITH_MESSAGE]}… (cut; get_note has the rest)"
    )


def _tokens(fact: Fact) -> int:
    return estimate_tokens(fact_line(fact))

"""Which notes go into the system prompt, when they do not all fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from mechanician.memory.facts import due_window, tokens
from mechanician.messages import Fact
from mechanician.notepads import Note, NotepadStore
from mechanician.notepads.notes import is_list
from mechanician.notepads.standing import Standing
from mechanician.text import estimate_tokens, today

PINNED_BUDGETS = 4  # Pinned notes may fill several budgets, since the user asked for each.
MAX_MISSES = 20  # notes passed over for their size before a group counts as full
NAMES_SHARE = 0.15  # of the budget
MAX_NAME_CHARACTERS = 80

_NEWEST = "ORDER BY updated DESC, position DESC"
_CURRENT = "coalesce(until, '9999') >= ?"
_HAS_OPEN_ITEMS = "EXISTS (SELECT 1 FROM items WHERE items.name = notes.name AND done = 0)"

Held = tuple[NotepadStore, Note]
Group = Callable[[NotepadStore], Iterable[Note]]


def _where(condition: str, order: str = _NEWEST) -> Group:
    clause = f"WHERE {condition} AND {_CURRENT} {order}"
    return lambda store: store.select(clause, today(), items=False)


def _due(store: NotepadStore) -> Iterator[Note]:
    return (each.note for each in store.due(*due_window()) if not each.note.is_past)


_PINNED = _where("pinned = 1")
_UNPINNED = _where(f"pinned = 0 AND +standing != {Standing.FINISHED}")
_FINISHED = _where(f"standing = {Standing.FINISHED}")
# In order, each with the share that it may take of what is left, so that none starves the next.
_GROUPS: list[tuple[Group, float]] = [
    (_where(f"standing = {Standing.LASTING}"), 0.7),
    (_due, 0.6),
    (_where(f"is_list AND {_HAS_OPEN_ITEMS}", "ORDER BY updated DESC"), 0.5),
    (_where(f"standing = {Standing.SEEMS_LASTING}", "ORDER BY updated, position"), 0.4),
    (_where(f"standing = {Standing.EARLY}", "ORDER BY updated, position"), 0.3),
]


class Choice:
    def __init__(
        self, stores: Sequence[NotepadStore], fact: Callable[[NotepadStore, Note], Fact]
    ) -> None:
        self.stores, self.fact = stores, fact
        self.shown: dict[tuple[str, str], Held] = {}
        self.named: list[Held] = []  # shown by name only
        self.omitted = 0

    def make(self, budget: int) -> None:
        total = sum(store.count() for store in self.stores)
        left = max(budget - self._take(_PINNED, budget * PINNED_BUDGETS), budget // 2)
        for group, share in _GROUPS:
            left -= self._take(group, int(left * share))
        for_names = min(int(budget * NAMES_SHARE), left)
        left -= self._take(_UNPINNED, left - for_names)
        # Nearly everything may fit, and then values are better than names.
        firm = dict(self.shown)
        self._take(_FINISHED, left - self._take(_UNPINNED, left))
        if len(self.shown) < total:
            self.shown = firm
            self._take(_FINISHED, left - for_names)
            self._take_names(for_names)
        self.omitted = total - len(self.shown)

    def _take(self, group: Group, room: int) -> int:
        """Returns the tokens spent."""
        spent = misses = 0
        for store, note in self._not_yet_shown(group):
            whole = (store.get_note(note.name) if is_list(note.value) else None) or note
            if spent + (cost := tokens(self.fact(store, whole))) <= room:
                self.shown[store.name, note.name] = store, whole
                spent += cost
            elif (misses := misses + 1) == MAX_MISSES:
                break
        return spent

    def _take_names(self, room: int) -> None:
        groups = (_GROUPS[0][0], _UNPINNED)
        names = set()
        for store, note in chain.from_iterable(map(self._not_yet_shown, groups)):
            if len(note.name) <= MAX_NAME_CHARACTERS and (store.name, note.name) not in names:
                if (room := room - estimate_tokens(f'"{note.name}", ')) < 0:
                    return
                names.add((store.name, note.name))
                self.named.append((store, note))

    def _not_yet_shown(self, group: Group) -> Iterator[Held]:
        """The notepads take turns, so that a large one cannot crowd out a small one."""
        for notes in zip_longest(*map(group, self.stores)):
            for store, note in zip(self.stores, notes, strict=True):
                if note and (store.name, note.name) not in self.shown:
                    yield store, note

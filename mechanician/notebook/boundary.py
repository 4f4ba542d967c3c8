"""Which cells a model may be given: what is said while notepads are open belongs to them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mechanician.notepads import NotepadStore


@dataclass(frozen=True, slots=True)
class OpenNotepad:
    """A notepad that was open for a cell."""

    name: str
    id: str = ""  # If it is not known, as in format 1, any notepad of the name counts.
    read_only: bool = False

    @property
    def key(self) -> str:
        return self.id or f"name:{self.name}"


class Boundary(NamedTuple):
    """The notepads that are open now."""

    notepads: tuple[OpenNotepad, ...] = ()
    keys: frozenset[str] = frozenset()  # each `OpenNotepad.key` that means one of them

    @classmethod
    def of(cls, stores: Iterable[NotepadStore], *, to_write: bool = False) -> "Boundary":
        """`to_write`: something will be saved within it, so each notepad needs an id."""
        notepads, keys = [], set[str]()
        for store in stores:
            identity = store.identity(create=to_write)
            notepads.append(OpenNotepad(store.name, identity.current, store.read_only))
            keys |= {*identity.all, OpenNotepad(store.name).key}
        return cls(tuple(notepads), frozenset(keys))

    def lacks(self, notepads: Iterable[OpenNotepad]) -> list[str]:
        """The names of the writable notepads among these that are not open now."""
        return [each.name for each in notepads if not (each.read_only or each.key in self.keys)]

    def meets(self, notepads: Iterable[OpenNotepad]) -> bool:
        return any(each.key in self.keys for each in notepads)

    def finds(self, notepads: Sequence[OpenNotepad]) -> bool:
        """Whether what was said with these open may be brought in from another chat."""
        return self.meets(notepads) and not self.lacks(notepads)


def notepads_to_json(notepads: Iterable[OpenNotepad]) -> list[list[str | bool]]:
    return [[each.name, each.id, each.read_only] for each in notepads]


def notepads_from_json(rows: Iterable[Sequence[object]]) -> tuple[OpenNotepad, ...]:
    return tuple(OpenNotepad(str(name), str(id), bool(read_only)) for name, id, read_only in rows)


def to_label(notepads: Iterable[OpenNotepad]) -> str:
    return json.dumps(notepads_to_json(notepads))


def from_label(label: str) -> tuple[OpenNotepad, ...]:
    return notepads_from_json(json.loads(label))

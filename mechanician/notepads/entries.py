"""The entries of a notepad's log, and the records that carry them."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from mechanician.errors import StoreError
from mechanician.messages import Json, JsonObject
from mechanician.notepads.notes import Source

FORMAT = 2


class Action(StrEnum):
    SET = "set"
    EDIT = "edit"  # its value has any of add, due, done, remove, old and new
    DELETE = "delete"
    PIN = "pin"
    UNPIN = "unpin"
    WIPE = "wipe"  # deletes every note; its value is how many there were
    DESCRIBE = "describe"
    IDENTIFY = "identify"  # chats know the notepad by this entry's id; its value is the place
    WITHDRAW = "withdraw"  # targets an alternate
    RESTORE = "restore"
    UNDO = "undo"  # targets entries or a batch
    REDO = "redo"
    FORGET = "forget"  # targets the entries that were erased
    DESTROY = "destroy"  # everything before it was erased
    ERASED = "erased"  # stands where an entry was


def random_id() -> str:
    return os.urandom(8).hex()


@dataclass(slots=True)
class Entry:
    action: Action
    name: str = ""  # empty unless it concerns one note
    value: Json = None
    source: Source = Source()
    targets: Sequence[str] = ()
    # It changed nothing when written, but counts if the write that it repeats is withdrawn.
    repeat: bool = False
    # An imported note's own `created_at`, `updated_at` and `source`.
    origin: JsonObject = field(default_factory=dict)
    # Of a `set`: any of `lasting`, `due` and `until`, and a list's `items` with their dates.
    traits: JsonObject = field(default_factory=dict)
    format: int = field(default=FORMAT, compare=False)
    id: str = field(default_factory=random_id)
    at: str = field(default_factory=lambda: datetime.now().astimezone().isoformat())
    batch: str | None = None  # shared by entries that count together
    closes: int = 0  # on the last entry of a batch, the size of the batch
    state: str = ""  # "withdrawn" or "undone" while it does not count; derived, never stored

    def record(self) -> JsonObject:
        optional = {
            "name": self.name,
            "value": self.value is not None and json.dumps(self.value, ensure_ascii=False),
            "source": source_record(self.source),
            "targets": list(self.targets),
            "repeat": self.repeat,
            "origin": self.origin,
            "traits": self.traits,
            "batch": self.batch,
            "closes": self.closes,
        }
        always = {"format": self.format, "id": self.id, "at": self.at, "action": self.action.value}
        return always | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_record(cls, record: JsonObject) -> "Entry":
        try:
            fields = dict(record)
            if fields["format"] > FORMAT:
                raise StoreError(
                    "The notepad was written by a newer Mechanician. Upgrade to open it."
                )
            fields["action"] = Action(fields["action"])
            fields["source"] = Source(**fields["source"])
            fields["value"] = json.loads(fields.get("value", "null"))
            return cls(**fields)
        except (LookupError, TypeError, ValueError) as error:
            raise StoreError(
                f"The notepad has a damaged entry ({error!r}). Restore it from a backup."
            ) from error

    @property
    def says(self) -> Json:
        """What a `set` or an `edit` put into its note. None if it only took away."""
        if self.action is Action.EDIT:
            added = [*self.value.get("add", ()), *filter(None, [self.value.get("new")])]
            return added or None
        done = [each["text"] for each in self.traits.get("items", ()) if each.get("done")]
        return [*self.value, *done] if done else self.value

    def blank(self) -> "Entry":
        """What stays when the entry is erased."""
        return Entry(Action.ERASED, id=self.id, at=self.at, batch=self.batch, closes=self.closes)


def source_record(source: Source) -> JsonObject:
    optional = {key: getattr(source, key) for key in ("chat_id", "alternate_id", "outside")}
    return {"author": source.author} | {key: value for key, value in optional.items() if value}


def as_batch(entries: list[Entry]) -> list[Entry]:
    if len(entries) > 1:
        batch = random_id()
        for entry in entries:
            entry.batch = batch
        entries[-1].closes = len(entries)
    return entries

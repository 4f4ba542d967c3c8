"""A notepad: everything that is the same on every back end."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Self

from mechanician import files
from mechanician.errors import InputError, StoreError
from mechanician.events import Receipt
from mechanician.messages import Json
from mechanician.notepads import plans
from mechanician.notepads.entries import Action, Entry, as_batch
from mechanician.notepads.log import Log
from mechanician.notepads.notes import (
    Draft,
    Identity,
    Note,
    Source,
    checked_day,
    checked_items,
    checked_name,
    checked_notepad_name,
    checked_value,
    normal_name,
)
from mechanician.notepads.reader import NotepadReader, everything
from mechanician.notepads.receipts import kept_receipts, receipts_for
from mechanician.notepads.replica import Outcome, Plan, Replica
from mechanician.notepads.view import View
from mechanician.text import count

USER = Source()
IMPORT = Source("import")


class NotepadStore(NotepadReader, ABC):
    """A back end subclasses this, passes its `Log`, and says how to open its notepads.

    Each method that changes notes returns receipts for what really changed. A store may be
    shared by threads, and a notepad by processes. Constructing one touches nothing.
    """

    def __init__(self, notepad_name: str, log: Log | Path, *, read_only: bool = False) -> None:
        """`log` is a path where the log is the notepad's own SQLite file."""
        self.name = checked_notepad_name(notepad_name)
        self.read_only = read_only
        self._has_caught_up = False
        super().__init__(
            Replica(log) if isinstance(log, Path) else Replica(_cache_path(log, self.name), log)
        )

    @classmethod
    @abstractmethod
    def from_environment(cls, notepad_name: str) -> Self:
        """The notepad of this name in the place that the environment gives."""

    @abstractmethod
    def sibling(self, notepad_name: str) -> Self:
        """Another notepad in the same place."""

    def read_only_sibling(self, notepad_name: str) -> Self:
        store = self.sibling(notepad_name)
        store.read_only = True
        return store

    def notepad_names(self) -> list[str]:
        """The notepads in the same place, including any that have been destroyed."""
        return sorted(self._replica.log.notepad_names()) if self._replica.log else []

    def close(self) -> None:
        self._replica.close()
        if self._replica.log:
            self._replica.log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def identity(self, *, create: bool = False) -> Identity:
        """What chats know this notepad by. With `create`, a writable one gets an id if need be."""
        place = self.place_id
        known: dict[str, str] = {}
        with suppress(StoreError):  # The turn reports it, and the place stands in meanwhile.
            known = self._replica.peek(View.identities, {})
            if place not in known.values():
                if create and not self.read_only:
                    self._write(partial(plans.identify, place=place), create=True)
                elif not self._has_caught_up:  # From then on, each turn brings the news.
                    self.head()
                self._has_caught_up = True
                known = self._replica.peek(View.identities, {})
        own = next((id for id in reversed(known) if known[id] == place), place)
        return Identity(own, frozenset({place, *known}))

    def require_writable(self) -> None:
        if self._replica.incognito:
            raise StoreError("An incognito chat saves nothing. Start one without --incognito.")
        if self.read_only:
            raise StoreError(
                f"The notepad {self.name!r} is read-only. Write to another, "
                "or take it out of read_only_notepads."
            )

    def create_note(
        self,
        name: str,
        value: Json,
        source: Source = USER,
        *,
        lasting: bool | None = None,
        due: str | date | None = None,
        until: str | date | None = None,
        has_seen: Callable[[Note], bool] = lambda note: True,
    ) -> list[Receipt]:
        """Write a note, replacing any of the same name. A day of "" takes that day away.

        If `has_seen` is false of the note as it stands, `UnseenError` is raised instead.
        """
        name, value = checked_name(name), checked_value(value)
        traits = {"lasting": lasting, "due": checked_day(due), "until": checked_day(until)}
        given = {key: each for key, each in traits.items() if each is not None}
        return self._change(
            lambda view: plans.set_note(view, name, value, source, given, has_seen), create=True
        )

    def edit_note(
        self,
        name: str,
        source: Source = USER,
        *,
        add: str | Iterable[str] | None = None,
        done: str | Iterable[str] | None = None,
        remove: str | Iterable[str] | None = None,
        due: str | date | None = None,
        old: str | None = None,
        new: str | None = None,
    ) -> list[Receipt]:
        """Change the items of a list, which adding creates, or replace `old` text with `new`."""
        from mechanician.notepads.list_plans import Edit, edit_note

        name, (old, new) = checked_name(name), checked_value([old, new])
        add, done, remove = map(checked_items, (add, done, remove))
        edit = Edit(add, done, remove, checked_day(due), old or None, new)
        is_half_given = new is None if old else bool(new)
        if is_half_given or not (edit.add or edit.done or edit.remove or old):
            raise InputError("Give items to add, tick off or remove, or both old and new text.")
        if due and not edit.add:
            raise InputError("A due day is for items that are added. Add an item again to move it.")
        _, changes = self._write(
            lambda view: as_batch(edit_note(view, name, edit, source)), create=bool(edit.add)
        )
        return receipts_for(self.name, changes, by_item=True)

    def rename_note(self, name: str, new_name: str, source: Source = USER) -> list[Receipt]:
        from mechanician.notepads.list_plans import rename

        name, new_name = checked_name(name), checked_name(new_name)
        self._write(lambda view: as_batch(rename(view, name, new_name, source)), create=True)
        return [Receipt(self.name, "renamed", name, new_name)]

    def delete_note(self, name: str, source: Source = USER) -> list[Receipt]:
        name = checked_name(name)
        return self._change(lambda view: plans.delete_note(view, name, source))

    def delete_notepad(self, source: Source = USER) -> list[Receipt]:
        """Delete every note. History keeps them, and `undo` brings them back."""
        entries, _ = self._write(lambda view: plans.wipe(view, source))
        sizes = (count(entry.value, "note") for entry in entries if not entry.repeat)
        return [Receipt(self.name, "wiped", detail=size) for size in sizes]

    def pin(self, name: str, source: Source = USER) -> list[Receipt]:
        return self._change(lambda view: plans.pin(view, normal_name(name), True, source))

    def unpin(self, name: str, source: Source = USER) -> list[Receipt]:
        return self._change(lambda view: plans.pin(view, normal_name(name), False, source))

    def describe(self, text: str, source: Source = USER) -> list[Receipt]:
        text = checked_value(text.strip())
        return self._change(lambda view: plans.describe(view, text, source), create=bool(text))

    def undo(
        self, name: str | None = None, *, entry_id: str | None = None, source: Source = USER
    ) -> list[Receipt]:
        """Take back the last change, the last to one note, or one from `history`."""

        def plan(view: View) -> list[Entry]:
            if entry_id is not None:
                return plans.undo_entry(view, entry_id, source)
            return plans.undo_last(view, None if name is None else checked_name(name), source)

        entries, changes = self._write(plan)
        targets = (e for each in entries for e in self._entries("id = ?", each.targets[0]))
        receipts = receipts_for(self.name, changes, back=True, by_item=_has_edits(targets))
        if entries and not receipts:
            return [Receipt(self.name, "took back", detail="a change that leaves the notes alone")]
        return receipts

    def forget(self, name: str) -> list[Receipt]:
        """Erase every version of a note, and its name, from the notepad's files for good."""
        name = checked_name(name)
        receipts = [Receipt(self.name, "forgot", name)] if self.history(name, limit=1) else []
        if not receipts and (new_name := self.renamed_to(name)):
            raise InputError(
                f"The note {name!r} is now called {new_name!r}. Forget it by that name."
            )
        plan = partial(plans.forget, name=name)
        self._write(plan)
        try:
            self._finish_erasing(plan)
        except StoreError as error:
            if not (receipts and self._replica.log):
                raise
            # The note is gone for everyone, so the caller must go on to clear its own copies.
            why = f"its text may stay on the server until the next write. {error}"
            receipts.append(Receipt(self.name, "kept", name, why))
        return receipts + [
            Receipt(self.name, "kept", name, f"a file of yours has a copy: {path}")
            for path in self._loose_copies()
            if _mentions(path, name)
        ]

    def withdraw(self, alternate_id: str) -> list[Receipt]:
        """Take back what one answer wrote. A later change by anyone else stands."""
        return self._follow(alternate_id, Action.WITHDRAW)

    def restore(self, alternate_id: str) -> list[Receipt]:
        """Bring back what a withdrawn answer wrote. A later change by anyone else stands."""
        return self._follow(alternate_id, Action.RESTORE)

    def destroy(self) -> None:
        """Erase the notepad with all its history, for good."""
        self._write(plans.destroy)
        self._finish_erasing(plans.destroy)
        for path in self.edits_directory.glob("*"):
            path.unlink()

    def export_notes(self, format: str = "jsonl") -> str:
        """The notes as "jsonl", which loses nothing of them, as "markdown" or as "json"."""
        from mechanician.notepads import formats

        with self.reading():
            return formats.write(format, self.name, self.description, self.list_notes())

    def import_notes(self, path: str | Path, format: str | None = None) -> list[Receipt]:
        """Add all of a file's notes or none, as one change. Its suffix suggests the format."""
        from mechanician.notepads import formats

        contents = formats.read(Path(path), format)

        def plan(view: View) -> list[Entry]:
            description = plans.describe(view, view.description() or contents.description, IMPORT)
            return description + plans.put(view, contents.drafts.values(), IMPORT)

        return self._change(plan, create=bool(contents.drafts or contents.description))

    @property
    def edits_directory(self) -> Path:
        """Where `notes edit` keeps its files until they are applied."""
        return self._replica.path.with_suffix(".edits")

    def merge(self, base: Mapping[str, Draft], edited: Mapping[str, Draft]) -> list[Receipt]:
        """Apply the difference, except to notes that someone else has changed since `base`."""
        conflicts: list[str] = []

        def plan(view: View) -> list[Entry]:
            entries, conflicts[:] = plans.merge(view, base, edited, USER)
            return entries

        receipts = self._change(plan, create=bool(edited))
        return receipts + [Receipt(self.name, "kept", n, "it changed meanwhile") for n in conflicts]

    def copy_to(self, target: "NotepadStore") -> None:
        """Copy the notepad with its history, or finish an earlier copy, and check the result."""
        entries, _ = original = self.whole_log()
        target._write(lambda view: plans.continue_log(view, entries, target.name), create=True)
        if target._replica.log:
            target._replica.use(target._replica.finish_erasing, None)
            target._replica.remove_files()  # Check what the log holds, not what was sent to it.
        if _without_identities(target.whole_log()) != _without_identities(original):
            raise StoreError(
                f"The copy of {self.name!r} differs from it; something else may be writing there. "
                "The original is unchanged. Copy it to another name."
            )
        if target.name != self.name and not self.read_only:
            # The copy answers to the ids so far, so later chats need one that it lacks.
            self._write(lambda view: [Entry(Action.IDENTIFY, value=self.place_id)])

    def extend_log(self, plan: Callable[[list[Entry], list[Note]], list[Entry]]) -> None:
        """Append the entries that `plan` makes of the `whole_log`. It may be asked again."""
        entries, _ = self._write(lambda view: plan(*everything(view)), create=True)
        if any(entry.action is Action.FORGET for entry in entries):
            self._replica.use(self._replica.finish_erasing, None)

    @property
    def place_id(self) -> str:
        """It stands in for the identity of a notepad that has none yet."""
        return _digest(str(self._replica.path))[:16]

    def _loose_copies(self) -> list[Path]:
        """Files with notes in them that are the user's to change."""
        return sorted(self.edits_directory.glob("*"))

    def _finish_erasing(self, plan: Plan) -> None:
        # An append can fill a gap in a remote log, and bring to light what was stranded behind it.
        self._write(plan)
        self._replica.use(self._replica.finish_erasing, None)

    def _follow(self, alternate_id: str, action: Action) -> list[Receipt]:
        where = f"alternate = ? AND whole AND withdrawn = {action is Action.RESTORE}"
        written = self._entries(where, alternate_id)
        if not written:
            return []
        if self.read_only:
            return [Receipt(self.name, "kept", detail="the notepad is open read-only")]
        entry = Entry(action, targets=[alternate_id])
        entries, changes = self._write(
            lambda view: [entry] if view.entry(where, alternate_id) else []
        )
        kept = kept_receipts(self.name, written, changes) if entries else []
        return receipts_for(self.name, changes, back=True, by_item=_has_edits(written)) + kept

    def _change(self, plan: Plan, *, create: bool = False) -> list[Receipt]:
        entries, changes = self._write(lambda view: as_batch(plan(view)), create=create)
        described = [each.value for each in entries if each.action is Action.DESCRIBE]
        return receipts_for(self.name, changes) + [
            Receipt(self.name, "described", detail=text) for text in described
        ]

    def _write(self, plan: Plan, *, create: bool = False) -> Outcome:
        self.require_writable()
        return self._replica.write(plan, create=create)


def _has_edits(entries: Iterable[Entry]) -> bool:
    return any(entry.action is Action.EDIT for entry in entries)


def _mentions(path: Path, name: str) -> bool:
    """Whether a file seems to hold a note of this name. It may be too broken to parse."""
    text = path.read_text("utf-8", "replace")
    forms = (f"## {name}", json.dumps(name), json.dumps(name, ensure_ascii=False))
    return any(form in text for form in forms)


def _without_identities(contents: tuple[list[Entry], list[Note]]) -> tuple[list[Entry], list[Note]]:
    entries, notes = contents
    return [entry for entry in entries if entry.action is not Action.IDENTIFY], notes


def _cache_path(log: Log, name: str) -> Path:
    digest = _digest(f"{log.location}\0{name}")
    return files.data_dir() / "cache" / "notepads" / f"{digest}.sqlite"


def _digest(text: str) -> str:
    from hashlib import sha256

    return sha256(text.encode(errors="replace")).hexdigest()[:32]

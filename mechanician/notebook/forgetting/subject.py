"""A note as chats hold it: the cells that it came from, and the answers that were given it."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from mechanician.messages import Json, NoteRef
from mechanician.notebook.boundary import OpenNotepad
from mechanician.notebook.cells import Alternate, Cell
from mechanician.notebook.context import input_text
from mechanician.notebook.forgetting.mentions import GONE, Mentions, leaves, parsed
from mechanician.notebook.forgetting.wording import (
    Gists,
    content_terms,
    grounds,
    holds_most,
    likely_grounds,
    sentences,
    sharing,
    value_terms,
)
from mechanician.notepads import Action, Entry
from mechanician.recall.words import spaced

LOOK_BACK = 20  # cells in which to look for the words of a note that was written later

CLEARED = NoteRef(GONE)  # in place of a reference that was erased


@dataclass(frozen=True)
class Subject:
    notepad: str
    keys: Set[str]  # each `OpenNotepad.key` that means its notepad
    name: str
    entries: Sequence[Entry]

    @cached_property
    def names(self) -> set[str]:
        """With those that it had before it was renamed."""
        return {self.name, *(entry.name for entry in self.entries if entry.name)}

    @cached_property
    def values(self) -> list[Json]:
        return [entry.says for entry in self._versions]

    @cached_property
    def chat_ids(self) -> set[str]:
        """The chats that changed it."""
        return {entry.source.chat_id for entry in self.entries if entry.source.chat_id}

    @cached_property
    def mentions(self) -> Mentions:
        mentions = Mentions()
        for value in self.values:
            mentions.add_value(value)
        return mentions

    @cached_property
    def gists(self) -> Gists:
        gists = Gists()
        for value in self.values:
            gists.add_value(value)
            if not value_terms(value):  # With `true` or `yes`, the name is the fact.
                gists.add(content_terms(spaced(self.name)))
        return gists

    def covers(self, notepads: Sequence[OpenNotepad]) -> bool:
        return any(each.key in self.keys for each in notepads)

    def reaches(self, alternate: Alternate) -> bool:
        """A tool may write to a notepad that is not open in its chat."""
        return self.covers(alternate.notepads) or alternate.id in self._written_by

    def is_meant(self, reference: NoteRef, alternate: Alternate) -> bool:
        """A note of the same name in another notepad is another note."""
        if not reference.name or reference.name not in self.names:
            return False
        if not self.covers(alternate.notepads):
            return reference.notepad in ("", self.notepad)
        named = [each for each in alternate.notepads if each.name == reference.notepad]
        return self.covers(named if reference.notepad else alternate.notepads[:1])

    def may_show_in(self, cell: Cell) -> bool:
        """With no chat to go by. It errs towards yes, so use it only to hold a cell back."""
        alternate, question = cell.current, input_text(cell)
        quotes = self.mentions.found_in(f"{question}\n{alternate.answer}")
        return (
            bool(self.calls_in(alternate))
            or any(each.is_sure for each in quotes)
            or any(map(self.gists.are_in, sentences(question)))
            or self.gists.share_a_word_with(alternate.answer, content_terms(question))
        )

    def was_in_view(self, alternate: Alternate) -> bool:
        ids = (
            each.partition(":")[0] for each in leaves(alternate.sent.records)
        )  # Items have more.
        return not self._version_ids.isdisjoint(ids)

    def written_in(self, alternate: Alternate) -> list[Json]:
        """The values that this answer wrote, or the one that it is a copy of did."""
        if not self.reaches(alternate):
            return []
        ours = self.calls_in(alternate)
        if alternate.id in self._written_by:
            was_cleared = any(CLEARED in each.effects.notes for each in alternate.results)
            return self._written_by[alternate.id] if ours or not was_cleared else []
        wrote = ours & {each.call_id for each in alternate.results if each.effects.wrote}
        arguments = (parsed(call.arguments) for call in alternate.calls if call.id in wrote)
        given = [value for each in arguments if isinstance(each, dict) for value in each.values()]
        return [value for value in given if value in self.values]

    def calls_in(self, alternate: Alternate) -> set[str]:
        """The ids of the calls that were about this note."""
        return {
            result.call_id
            for result in alternate.results
            for reference in result.effects.notes
            if reference.line is None and self.is_meant(reference, alternate)
        }

    def origins(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, list[str]]]:
        """Each cell of a chat that the note came from, with the sentences that gave it."""
        for index, cell in enumerate(cells):
            for alternate in cell.alternates:
                for value in self.written_in(alternate):
                    yield from self._origin(value, alternate, cells, index)

    def _origin(
        self, value: Json, alternate: Alternate, cells: Sequence[Cell], index: int
    ) -> Iterator[tuple[Cell, list[str]]]:
        cell, text = cells[index], alternate.text
        above = [c for c in cells[max(index - LOOK_BACK, 0) : index] if self.reaches(c.current)]
        for each, words in [(cell, text), *((c, c.current.text) for c in reversed(above))]:
            if said := grounds(value, words):
                yield from [(cell, []), (each, said)]
                return
        material = [each.text for each in alternate.attachments]
        material += [each.content for each in alternate.results if each.effects.outside]
        if holds_most(content_terms(" ".join(material)), value_terms(value)):
            yield cell, []
            return
        ours, terms = self.calls_in(alternate), value_terms([value, spaced(self.name)])
        others = [parsed(call.arguments) for call in alternate.calls if call.id not in ours]
        yield cell, likely_grounds(terms, text, others)
        if above and not content_terms(text):  # "Yes, please."
            yield above[-1], likely_grounds(terms, above[-1].current.text, others)
        if not sharing(terms, text):
            for earlier in above:  # One word in common may be chance, unless it was just said.
                if said := sharing(terms, earlier.current.text, 1 if earlier is above[-1] else 2):
                    yield earlier, said

    @cached_property
    def _versions(self) -> list[Entry]:
        return [
            entry
            for entry in self.entries
            if entry.action is Action.SET or (entry.action is Action.EDIT and entry.says)
        ]

    @cached_property
    def _version_ids(self) -> set[str]:
        return {entry.id for entry in self.entries}

    @cached_property
    def _written_by(self) -> dict[str, list[Json]]:
        values: dict[str, list[Json]] = {}
        for entry in self._versions:
            if entry.source.alternate_id:
                values.setdefault(entry.source.alternate_id, []).append(entry.says)
        return values

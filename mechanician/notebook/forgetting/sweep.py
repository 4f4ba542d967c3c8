"""One pass over a notepad's chats and input history: find the matches, then erase."""

import json
import re
from functools import partial

from mechanician.notebook.cells import Alternate
from mechanician.notebook.digests import result_digest
from mechanician.notebook.forgetting.mentions import Mention, Mentions
from mechanician.notebook.forgetting.rewriting import Chats, Edit, with_all_text
from mechanician.notebook.forgetting.subject import Subject
from mechanician.notebook.forgetting.traces import Traces
from mechanician.notebook.forgetting.wording import clauses, content_terms, sentences
from mechanician.notebook.notebook import Notebook
from mechanician.notepads.notes import normal_name

MAX_HINT_TERMS = 2  # A word of so short a clause is worth offering wherever it occurs.


class Sweep:
    """Erases those matches of `mentions` that the user chooses."""

    def __init__(self, chats: Chats) -> None:
        self.chats, self.mentions = chats, Mentions()
        self._untouched: set[tuple[str, int]] = set()  # chats' ids and revisions

    def matches(self) -> list[Mention]:
        """Those that do not go anyway."""
        found: list[Mention] = []

        def look(text: str) -> str:
            found.extend(self.mentions.found_in(text))
            return text

        for chat in self.chats.each():
            so_far, (edited, _) = len(found), self._edited(chat, look)
            if len(found) == so_far and edited == [cell.alternates for cell in chat.cells]:
                self._untouched.add((chat.id, chat.seen.revision))
        for line, chat_id in self.chats.inputs():
            look(self._cleared_input(line, chat_id))
        return found

    def erase(self, contexts: set[str]) -> None:
        edit = partial(self.mentions.erased, approves=lambda each: each.context in contexts)
        with self.chats.erasing():
            for chat in self.chats.each(but=self._untouched):
                self.chats.rewrite(chat, *self._edited(chat, edit))
            self.chats.edit_inputs(lambda line, chat_id: edit(self._cleared_input(line, chat_id)))

    def _edited(self, chat: Notebook, edit: Edit) -> tuple[list[list[Alternate]], str]:
        """Each cell's alternates, and the title."""

        def edited(alternate: Alternate) -> Alternate:
            is_ours = self.chats.owns(alternate.notepads) or not alternate.notepads
            return with_all_text(alternate, edit) if is_ours else alternate

        return [list(map(edited, each)) for each in self._cleared(chat)], edit(chat.title)

    def _cleared(self, chat: Notebook) -> list[list[Alternate]]:
        return [cell.alternates for cell in chat.cells]

    def _cleared_input(self, line: str, chat_id: str) -> str:
        return line


class NoteSweep(Sweep):
    """Also erases, unasked, what stems from a note."""

    def __init__(self, chats: Chats, subject: Subject) -> None:
        super().__init__(chats)
        self.cleared_cells: set[tuple[str, str]] = set()
        self.withheld_cells: set[tuple[str, str]] = set()
        self._subject = subject
        naming_it = chats.each(holding=json.dumps(subject.name))
        origins = (each for chat in naming_it for each in subject.origins(chat.cells))
        self._said_in: dict[str, set[str]] = {}  # by the id of a cell
        for cell, said in origins:
            self._said_in.setdefault(cell.id, set()).update(said)
        self._said = {sentence for each in self._said_in.values() for sentence in each}
        self._quotable = Mentions()
        for sentence in self._said:
            self._quotable.add(sentence)
        self._add_what_to_offer()

    def _add_what_to_offer(self) -> None:
        for value in self._subject.values:
            self.mentions.add_value(value)
        if "_" in self._subject.name:  # `home` is an everyday word, and `home_town` is not.
            self.mentions.add(self._subject.name, is_sure=False)
        said = clauses(self._said)
        for clause in filter(content_terms, said):
            self.mentions.add(clause, is_sure=len(said) == 1)
            is_paraphrased = not self._subject.gists.are_in(clause)
            if is_paraphrased and len(content_terms(clause)) <= MAX_HINT_TERMS:
                for word in filter(content_terms, clause.split()):
                    self.mentions.add(word, is_sure=False)

    def _cleared(self, chat: Notebook) -> list[list[Alternate]]:
        cleared = list(
            map(
                Traces(self._subject, chat.cells, self._quotable, self._said_in).cleared, chat.cells
            )
        )
        for cell, alternates in zip(chat.cells, cleared, strict=True):
            if cell.alternates != alternates and _words(cell.alternates) != _words(alternates):
                self.cleared_cells.add((chat.id, cell.id))
            elif alternates[cell.showing].withheld and not cell.current.withheld:
                self.withheld_cells.add((chat.id, cell.id))
        return cleared

    def _cleared_input(self, line: str, chat_id: str) -> str:
        command = re.fullmatch(r"(?s)\s*/\w+\s+(.*)", line)
        named = command and command[1].partition("=")[0].strip(" '\"")
        if named and normal_name(named) in self._subject.names:
            return ""
        if chat_id not in self._subject.chat_ids:
            return line
        gave_it = not self._said.isdisjoint(sentences(line)) or self._subject.gists.are_in(line)
        return "" if gave_it or self._quotable.found_in(line) else line


def _words(alternates: list[Alternate]) -> list[tuple[str, str]]:
    return [(each.text, result_digest(each)) for each in alternates]

"""Clears from a chat what stems from one note."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mechanician.events import Receipt
from mechanician.messages import AssistantMessage, NoteRef, ToolCall, ToolResult
from mechanician.notebook.cells import Alternate, Cell
from mechanician.notebook.forgetting.mentions import (
    GONE,
    Mention,
    Mentions,
    edited_arguments,
    leaves,
    parsed,
)
from mechanician.notebook.forgetting.rewriting import Message, with_input
from mechanician.notebook.forgetting.subject import CLEARED, Subject
from mechanician.notebook.forgetting.wording import (
    Gists,
    content_terms,
    sentences,
    without_sentences,
)


class Traces:
    """Walks down one chat, since what a model knew at a cell depends on those above it."""

    def __init__(
        self,
        subject: Subject,
        cells: Sequence[Cell],
        quotable: Mentions | None = None,
        said_in: Mapping[str, set[str]] | None = None,
    ) -> None:
        """The last two have the words that the note came from in any chat, the second by cell."""
        self._subject, self._quotable = subject, quotable or Mentions()
        self._said_in = said_in or {}
        self._origins: dict[str, set[str]] = {}
        for cell, said in subject.origins(cells):
            self._origins.setdefault(cell.id, set()).update(said)
        self._gists = Gists(subject.gists)
        self._is_known = False  # The model has had the note, or the words that it came from.
        self._is_at_origin = False  # There, none of its words is a coincidence.
        self._typed: set[str] = set()  # terms that the user gave the model anyway

    def cleared(self, cell: Cell) -> list[Alternate]:
        is_origin = cell.id in self._origins
        if is_origin:
            self._gists.add_said(self._origins[cell.id])
        return [
            self._cleared(each, cell) if is_origin or self._subject.reaches(each) else each
            for each in cell.alternates
        ]

    def _cleared(self, alternate: Alternate, cell: Cell) -> Alternate:
        subject, said = self._subject, self._origins.get(cell.id)
        calls = subject.calls_in(alternate)
        for recalled in self._said_in.keys() & leaves(alternate.sent.records):
            self._gists.add_said(self._said_in[recalled])
            self._is_known = True
        is_about_it = said is not None or any(
            each.effects.wrote for each in alternate.results if each.call_id in calls
        )
        cleared = self._without_words(alternate, said) if is_about_it else alternate
        messages = [self._without_note(each, alternate, calls) for each in alternate.messages]
        self._is_known |= (
            is_about_it or messages != alternate.messages or subject.was_in_view(alternate)
        )
        if not self._is_known:
            self._typed |= content_terms(alternate.text)
            may_have_led_to_it = self._origins and self._gists.share_a_word_with(alternate.text)
            return replace(alternate, withheld=True) if may_have_led_to_it else alternate
        self._typed |= content_terms(cleared.text)
        is_all_gone = is_about_it and set(sentences(cleared.text)) == {GONE}
        whole = is_all_gone or self._was_asked_for(alternate)
        writes = {each.call_id for each in alternate.results if each.effects.wrote}
        self._is_at_origin = is_about_it
        messages = [self._answer(each, whole, writes) for each in messages]
        cleared = replace(cleared, messages=messages, receipts=dict(self._receipts(alternate)))
        # What only may stem from the note stays for the user, and out of the model's reach.
        was_reworded = said is not None and not any(map(self._gives_it_away, said))
        cleared.withheld |= was_reworded or self._gists.share_a_word_with(
            cleared.answer, self._typed
        )
        return cleared

    def _without_words(self, alternate: Alternate, said: set[str] | None) -> Alternate:
        """With no `said`, the message only had the note deleted or an item ticked off."""

        def goes(sentence: str) -> bool:
            if said is None:
                return self._subject.gists.share_a_word_with(sentence)
            return sentence in said or self._gives_it_away(sentence)

        def edit(text: str) -> str:
            return self._subject.mentions.erased(without_sentences(text, goes))

        return with_input(alternate, edit)

    def _gives_it_away(self, sentence: str) -> bool:
        return self._subject.gists.are_in(sentence)

    def _was_asked_for(self, alternate: Alternate) -> bool:
        """Whether the answer looked up this note and nothing else, so that it is all about it."""
        references = [each for result in alternate.results for each in result.effects.notes]
        only_read = all(r.effects.notes and not r.effects.wrote for r in alternate.results)
        meant = [self._subject.is_meant(each, alternate) for each in references if each.name]
        return only_read and bool(meant) and all(meant)

    def _without_note(self, message: Message, alternate: Alternate, calls: set[str]) -> Message:
        """What the tools for notes put into the chat."""
        if isinstance(message, AssistantMessage):
            blanked = (_blank(call) if call.id in calls else call for call in message.calls)
            return replace(message, calls=tuple(blanked))
        references = message.effects.notes
        ours = [each for each in references if self._subject.is_meant(each, alternate)]
        if not ours:
            return self._without_quotes(message) if _lists_no_note(message) else message
        numbers = {each.line for each in ours} - {None}
        lines = enumerate(message.content.split("\n"))
        content = "\n".join(f"- {GONE}" if n in numbers else line for n, line in lines)
        others = tuple(CLEARED if each in ours else each for each in references)
        effects = replace(message.effects, notes=others)
        return replace(message, content=content if numbers else GONE, effects=effects)

    def _without_quotes(self, result: ToolResult) -> ToolResult:
        """Such a result, as of a search in chats, only repeats what is stored elsewhere."""
        lines = []
        for line in result.content.split("\n"):
            quoted = [each.text for each in self._quotable.found_in(line)]
            self._gists.add_said(quoted)
            tells = quoted or self._subject.mentions.found_in(line) or self._gists.are_in(line)
            lines.append(f"- {GONE}" if tells else line)
        return replace(result, content="\n".join(lines))

    def _answer(self, message: Message, whole: bool, writes: set[str]) -> Message:
        """`writes` are the calls that changed other notes, which keep their values."""
        if isinstance(message, ToolResult):
            if message.effects.notes:  # Other notes may rightly have the same words.
                return message
            return replace(message, content=self._echoless(message.content))
        text = GONE if whole and message.text else self._reworded(message.text)
        calls = tuple(call if call.id in writes else self._call(call) for call in message.calls)
        # Stored reasoning may be encrypted, so there is no telling what is in it.
        return AssistantMessage(text, calls)

    def _call(self, call: ToolCall) -> ToolCall:
        return replace(call, arguments=edited_arguments(call.arguments, self._argument))

    def _reworded(self, text: str) -> str:
        """What the model wrote, without the sentences that tell the fact."""
        return self._echoless(without_sentences(text, self._tells), not self._is_at_origin)

    def _tells(self, sentence: str) -> bool:
        if self._is_at_origin and self._gists.are_in(sentence):
            return True
        return self._gists.are_told_by(sentence, self._typed)

    def _argument(self, text: str) -> str:
        is_echo = len(sentences(text)) == 1 and not content_terms(text) <= self._typed
        return GONE if is_echo and self._gists.are_in(text) else self._reworded(text)

    def _echoless(self, text: str, in_prose: bool = False) -> str:
        """Without what the model can have had only from the note. Prose may use any plain word."""

        def is_echo(mention: Mention) -> bool:
            is_plain = in_prose and mention.text.isalpha() and mention.text.isascii()
            return not (is_plain or content_terms(mention.text) <= self._typed)

        return self._subject.mentions.erased(text, is_echo)

    def _receipts(self, alternate: Alternate) -> Iterator[tuple[str, list[Receipt]]]:
        for call_id, receipts in alternate.receipts.items():
            kept = [
                each
                for each in receipts
                if not self._subject.is_meant(NoteRef(each.name, each.notepad), alternate)
            ]
            if kept:
                yield call_id, kept


def _lists_no_note(result: ToolResult) -> bool:
    return result.effects.notes == (NoteRef(),) and not result.effects.wrote


def _blank(call: ToolCall) -> ToolCall:
    arguments = parsed(call.arguments)
    given = arguments if isinstance(arguments, dict) else {}
    blank = {key: each if key == "notepad" else GONE for key, each in given.items()}
    return replace(call, arguments=json.dumps(blank))

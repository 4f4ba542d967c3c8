"""Turn words into cards for Anki, by structured output.

    python examples/flashcards/flashcards.py ephemeral laconic

The cards are added to flashcards.txt. In Anki, choose File, Import.
"""

import csv
import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from mechanician import TAGAI
from mechanician.errors import MechanicianError
from mechanician.text import printable

ANKI_HEADER = "#separator:tab\n#html:false\n#tags column:3\n"


class Flashcard(BaseModel):
    part_of_speech: Literal["noun", "verb", "adjective", "adverb", "other"]
    definition: str = Field(min_length=1, description="One sentence that does not use the word.")
    example: str = Field(min_length=1, description="A short sentence that uses the word.")


def add_card(ai: TAGAI, word: str, deck: Path) -> Flashcard:
    card = ai.extract(Flashcard, f"Write a vocabulary flashcard for the word: {word}")
    with deck.open("a", encoding="utf-8", newline="") as file:
        if file.tell() == 0:
            file.write(ANKI_HEADER)
        # Quoting keeps tabs, line breaks and a leading # inside their field.
        rows = csv.writer(file, delimiter="\t", quoting=csv.QUOTE_ALL, lineterminator="\n")
        rows.writerow([word, f"{card.definition}\n\n{card.example}", card.part_of_speech])
    return card


if __name__ == "__main__":
    try:
        with TAGAI() as ai:
            for word in sys.argv[1:] or sys.exit(__doc__):
                print(printable(f"{word}: {add_card(ai, word, Path('flashcards.txt')).definition}"))
    except MechanicianError as error:
        sys.exit(printable(str(error)))

"""How strong a claim a note has to a place in the model's view."""

import re
from enum import IntEnum

from mechanician.messages import Json
from mechanician.notepads.notes import Note, value_text

SHORT_CHARACTERS = 160

# What a lasting note is about: who the user is, their health, their people and their wishes.
_SUBJECTS = (
    r"(?i)(?<![a-z])(?:name|age|birthday|born|pronouns|home|address|lives?|job|occupation|employer"
    r"|language|time.?zone|allerg\w*|health|medic\w*|diet|vegan|vegetarian|intoleran\w*"
    r"|wife|husband|partner|spouse|son|daughter|children|kids|mother|father|family|pets?"
    r"|prefer\w*|style|tone|units|answers|replies|always|never)(?![a-z])"
)


class Standing(IntEnum):
    FINISHED = -1  # a task that is done, as notes kept them before there were lists
    ORDINARY = 0
    EARLY = 1  # from format 1, when nothing could be marked. What users say first is who they are.
    SEEMS_LASTING = 2  # nobody said whether it is
    LASTING = 3


def standing_of(note: Note, is_unmarked: bool, is_early: bool) -> Standing:
    if note.lasting:
        return Standing.LASTING
    if is_finished(note.value):
        return Standing.FINISHED
    text = value_text(note.value)
    is_a_task = isinstance(note.value, dict) and "done" in note.value
    if not is_unmarked or is_a_task or note.source.outside or len(text) > SHORT_CHARACTERS:
        return Standing.ORDINARY
    if re.search(_SUBJECTS, f"{note.name} {text}"):
        return Standing.SEEMS_LASTING
    return Standing.EARLY if is_early else Standing.ORDINARY


def is_finished(value: Json) -> bool:
    return isinstance(value, dict) and (value.get("done") is True or value.get("status") == "done")

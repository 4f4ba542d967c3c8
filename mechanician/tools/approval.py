"""Which calls need the user's approval: in a chat, when served, and when called by hand."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from mechanician.messages import JsonObject
from mechanician.notepads.notes import value_text
from mechanician.secrets import looks_like_secret
from mechanician.tools.caller import Caller
from mechanician.tools.toolbox import Offered


def reason_to_ask(
    offered: Offered,
    arguments: JsonObject,
    caller: Caller,
    allow: Iterable[str] = (),
    ran_before: Collection[str] = (),
) -> str | None:
    """`ran_before` names the tools that earlier answers to the same message called."""
    spec = offered.tool.spec
    if offered.writes_notes and looks_like_secret(": ".join(map(value_text, arguments.values()))):
        return "the note looks like a secret, and notes go to the model with every chat"
    with offered.ambient.applied(), caller.current():
        if offered.writes_notes and (reason := offered.owner.note_approval_reason(spec, arguments)):
            return reason
        if reason := offered.owner.approval_reason(spec.name, arguments):
            return reason
    if spec.name in ran_before and not (spec.read_only or offered.owner.follows_notebook):
        return "it ran for an earlier answer, and that cannot be withdrawn"
    if spec.confirm and not any(fnmatchcase(spec.name, pattern) for pattern in allow):
        return "this tool may change something"
    return None

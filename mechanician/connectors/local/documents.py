"""The plain-text documents that a small model continues, to pick an action and its arguments.

Each has a prefix, which depends on the tools alone, and a rest, which holds the user's words.
"""

import json
import re
from collections.abc import Iterable, Sequence
from zlib import crc32

from mechanician.messages import Fact, Json, JsonObject, ToolSpec
from mechanician.recall.words import COMMON, terms
from mechanician.text import one_line

ENOUGH_EXAMPLES = 3  # to show by themselves how a tool is used
MAX_EXAMPLES = 16  # read of one tool
MAX_ACTION_EXAMPLES = 60  # read of all tools together, when picking an action
MAX_NOTES = 12  # in view when filling in arguments

CHAT, RECALL, FOLLOW_UP = "chat", "recall", "follow-up"
_OWN_ACTIONS = {
    CHAT: (
        "Just talk: greetings, thanks, moods, general knowledge, advice, writing.",
        "Hi there",
        "See you later",
        "Thanks a lot!",
        "I feel great this morning",
        "How do I remove a wine stain?",
        "no, leave it",
        "okay",
        "That is not right",
        "Make up a story about a storm",
        "How far away is the moon?",
        "What's 15% of 80?",
        "lol that was silly",
        "I keep forgetting things, I must be getting old",
    ),
    RECALL: (
        "Answer a question about the user from what is already known.",
        "What's my phone number?",
        "Which team do I support?",
        "tell me who my boss is",
        "Do you know which gym I use?",
    ),
    FOLLOW_UP: (
        "Repeat the previous action with one detail changed.",
        "And next Monday?",
        "what about Lisbon",
        "same again, with 3",
        "Oslo",
    ),
}

# For a tool with few examples of its own.
_OTHER_TOOLS = """\
Tool: order_pizza. Order pizzas for delivery.
- topping (string)
- count (integer)
- size (small, large)

Message: Could you get us three big ham pizzas?
{"topping": "ham", "count": 3, "size": "large"}
Message: and a mushroom one
{"topping": "mushroom", "count": 1, "size": "large"}

Tool: find_train. Find trains between two stations.
- start (string)
- end (string)
- within_hours (number)

Notes: hobby = "golf"; home = "York"
Message: any trains to Leeds in the next hour and a half
{"start": "York", "end": "Leeds", "within_hours": 1.5}

"""


def own_actions(tools: Sequence[ToolSpec]) -> list[str]:
    return [action for action in _OWN_ACTIONS if all(tool.name != action for tool in tools)]


def action_prefix(tools: Sequence[ToolSpec]) -> str:
    actions = {action: _OWN_ACTIONS[action] for action in own_actions(tools)}
    share = next(  # the most that each may show; what one tool leaves unused, the others get
        (
            most
            for most in range(MAX_EXAMPLES, 1, -1)
            if sum(min(len(tool.examples), most) for tool in tools) <= MAX_ACTION_EXAMPLES
        ),
        1,
    )
    for tool in tools:
        prompts = [one_line(each["prompt"]) for each in tool.examples if "earlier" not in each]
        # A model seldom picks an action that it has not seen picked.
        prompts = prompts[:share] or [_summary(tool)]
        actions[tool.name] = (_summary(tool), *prompts)
    listed = "".join(f"- {name}: {summary}\n" for name, (summary, *_) in actions.items())
    shown = [
        f"Message: {prompt}\nAction: {name}\n\n"
        for name, (_, *prompts) in actions.items()
        for prompt in prompts
    ]
    shown.sort(key=lambda entry: crc32(entry.encode()))  # mixed, but the same every time
    return (
        "An assistant picks the one action that best fits each message from its user.\n\n"
        f"Actions:\n{listed}\n{''.join(shown)}Message:"
    )


def action_rest(text: str) -> str:
    return f" {_line(text)}\nAction:"


def arguments_document(tool: ToolSpec, properties: JsonObject, case: JsonObject) -> tuple[str, str]:
    """`case` has the shape of an example: a prompt, and perhaps notes and an earlier call."""
    lines = [f"Tool: {tool.name}. {_summary(tool)}"]
    lines += [_parameter_line(name, schema) for name, schema in properties.items()]
    shown = [
        f"{_entry(each, properties)}{_arguments(each, properties)}\n\n"
        for each in tool.examples[:MAX_EXAMPLES]
    ]
    own = "\n".join(lines) + f"\n\n{''.join(shown)}"
    start = "An assistant fills in a tool's arguments from the user's message and saved notes.\n\n"
    if len(shown) < ENOUGH_EXAMPLES:
        return start + _OTHER_TOOLS, own + _entry(case, properties)
    return start + own, _entry(case, properties)


def notes_in_view(facts: Sequence[Fact], text: str, tool: ToolSpec) -> JsonObject:
    """Those that share words with the message or the examples' notes, then the newest."""
    said = subject_words(text)
    usual = words([[*notes_of(each)] for each in tool.examples])

    def relevance(fact: Fact) -> tuple[int, int]:
        return len(said & words([fact.name, fact.value])), len(usual & words(fact.name))

    chosen = sorted(facts, key=relevance)[-MAX_NOTES:]
    return {fact.name: fact.value for fact in facts if fact in chosen}


def notes_of(case: JsonObject) -> JsonObject:
    notes = case.get("notes")
    return notes if isinstance(notes, dict) else {}


def words(value: Json) -> set[str]:
    return set(terms(value if isinstance(value, str) else _json(value)))


def subject_words(text: str) -> set[str]:
    return words(text) - COMMON


def one_of(texts: Iterable[str]) -> str:
    """A grammar's expression for exactly one of these."""
    return f"({' | '.join(map(_json, texts))})"


def _entry(case: JsonObject, properties: JsonObject) -> str:
    lines = []
    if notes := notes_of(case):
        shown = (f"{one_line(name)} = {one_line(_json(value))}" for name, value in notes.items())
        lines.append(f"Notes: {'; '.join(shown)}")
    if isinstance(earlier := case.get("earlier"), dict):
        lines.append(f"Message: {_line(str(earlier.get('prompt')))}")
        lines.append(_arguments(earlier, properties))
    return "\n".join([*lines, f"Message: {_line(case['prompt'])}", ""])


def _summary(tool: ToolSpec) -> str:
    first_sentence = re.split(r"(?<=\.)\s|\n\n", tool.description.strip(), maxsplit=1)[0]
    return one_line(first_sentence or tool.name.replace("_", " "), 140)


def _parameter_line(name: str, schema: Json) -> str:
    schema = schema if isinstance(schema, dict) else {}
    kind = ", ".join(map(str, schema.get("enum", ()))) or schema.get("type", "any")
    return one_line(f"- {name} ({kind}): {schema.get('description', '')}", 200).rstrip(":")


def _arguments(case: JsonObject, properties: JsonObject) -> str:
    given = case.get("arguments") or {}
    return _json({name: given[name] for name in properties if name in given})


def _line(text: str) -> str:
    return one_line(text, len(text))


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)

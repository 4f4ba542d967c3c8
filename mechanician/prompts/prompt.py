"""One prompt. Its template is only ever text with named holes."""

import re
from dataclasses import dataclass, field

from mechanician.errors import InputError
from mechanician.messages import Json
from mechanician.prompts.front_matter import parse_temperature, split_front_matter

SIGILS = {"persona": "@", "modifier": "#", "function": "!"}
NAME = r"[^\W\d_]\w*(?:-\w+)*"
MAX_PROMPT_BYTES = 1_000_000

_KEYS = ("kind", "description", "parameters", "model", "temperature")
_HOLE = re.compile(r"\{\{ *(\w+) *\}\}")


@dataclass(frozen=True, slots=True)
class Prompt:
    name: str
    kind: str  # a key of SIGILS
    template: str
    description: str = ""
    parameters: dict[str, str] = field(default_factory=dict)  # defaults; "" means required
    model: str | None = None
    temperature: float | None = None

    @property
    def usage(self) -> str:
        """Such as `!Translate|language`, with optional parameters in brackets."""
        parts = (f"[|{name}]" if value else f"|{name}" for name, value in self.parameters.items())
        return SIGILS[self.kind] + self.name + "".join(parts)

    def render(self, *arguments: str, text: str = "") -> str:
        """The template with the arguments in its holes; `text` goes to {{text}}, or follows."""
        given = dict(zip(self.parameters, arguments, strict=False))
        values = {name: given.get(name) or default for name, default in self.parameters.items()}
        if len(arguments) > len(values) or not all(values.values()):
            problem = (
                "has too many arguments" if len(arguments) > len(values) else "lacks an argument"
            )
            raise InputError(f"{self.name} {problem}. Write it as {self.usage}")
        values["text"] = text
        # One pass, so that a value is never itself treated as a template.
        filled = _HOLE.sub(lambda hole: str(values.get(hole[1], hole[0])), self.template)
        if text and "text" not in _HOLE.findall(self.template):
            return f"{filled}\n\n{text}"
        return filled


def parse_prompt(name: str, text: str, source: object) -> Prompt:
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r} cannot name a prompt. Call it one word, such as Reviewer.")
    table, template = split_front_matter(text, source)
    if not table and text.lstrip().startswith("---"):
        raise InputError(f"{source}: write `name: value` lines, then close them with a --- line.")
    for key, value in table.items():
        if key not in _KEYS:
            raise InputError(f"{source}: a prompt cannot set {key!r}. Use only {', '.join(_KEYS)}.")
        if key != "parameters" and not isinstance(value, str):
            raise InputError(f"{source}: {key} must be one value. Put it in quotes.")
    kind = table.get("kind", "function" if "text" in _HOLE.findall(template) else "persona").lower()
    if kind not in SIGILS:
        raise InputError(f"{source}: unknown kind {kind!r}. Use one of: {', '.join(SIGILS)}.")
    if not template.strip():
        raise InputError(f"{source} has no text. Write the prompt below the front matter.")
    return Prompt(
        name,
        kind,
        template.strip(),
        " ".join(table.get("description", "").split()),
        _parameters(table.get("parameters") or {}, template, source),
        table.get("model") or None,
        parse_temperature(table.get("temperature"), source),
    )


def _parameters(declared: Json, template: str, source: object) -> dict[str, str]:
    if isinstance(declared, str):
        declared = [declared]
    if isinstance(declared, list) and all(isinstance(name, str) for name in declared):
        declared = dict.fromkeys(declared, "")
    if not isinstance(declared, dict) or not all(isinstance(v, str) for v in declared.values()):
        raise InputError(f"{source}: write each parameter as `name: default`, indented.")
    holes = set(_HOLE.findall(template)) - {"text"}
    for name in declared:
        if name not in holes:
            raise InputError(
                f"{source}: the parameter {name!r} is unused or reserved. Put {{{{name}}}} in the "
                "text for each parameter, and call none of them 'text'."
            )
    return dict(declared)

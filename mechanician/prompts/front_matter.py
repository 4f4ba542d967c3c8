"""The YAML between two `---` lines at the top of a prompt or a notebook."""

import re

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject

MAX_FRONT_MATTER = 20_000  # characters

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


def split_front_matter(text: str, source: object) -> tuple[JsonObject, str]:
    """The settings, with keys in lower case, and the rest. Scalars stay text: `no` is "no"."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    if len(match[1]) > MAX_FRONT_MATTER:
        raise InputError(f"{source}: the front matter is over {MAX_FRONT_MATTER:,} characters.")
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        table = YAML(typ="base", pure=True).load(match[1]) or {}
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = text.count("\n", 0, match.start(1)) + 1 + (mark.line if mark else 0)
        problem = getattr(error, "problem", None) or "this is not YAML"
        raise InputError(
            f"{source}, line {line}: {problem}. Write `name: value`, and quote a value that "
            "holds a colon."
        ) from error
    if not isinstance(table, dict):
        return {}, text  # Prose between two rules.
    return {str(key).lower(): value for key, value in table.items()}, text[match.end() :]


def parse_temperature(value: Json, place: object) -> float | None:
    if value is None:
        return None
    try:
        if 0 <= float(value) <= 2:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{place}: temperature must be a number from 0 to 2, such as 0.7.")

"""The regular expressions of a JSON Schema, matched in bounded time.

jsonschema uses Python's `re`, which can backtrack for years and stops every thread meanwhile.
"""

import time
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject
from mechanician.text import one_line, well_formed

MAX_MATCHING_SECONDS = 1.0

_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_SET_ASIDE = "x-patternProperties"  # No validator acts on it, but a $ref can still lead there.


class Patterns:
    """Those met while one value is checked. When their time is up, they raise `TimeoutError`."""

    def __init__(self, value: Json) -> None:
        self._value = value
        self._seconds_left = MAX_MATCHING_SECONDS

    def validator(self, dialect: Any, schema: JsonObject) -> Any:
        from jsonschema import validators
        from referencing import Registry

        bounded = validators.extend(dialect, {"pattern": self._check})  # type: ignore[no-untyped-call]
        # An empty registry keeps a $ref from fetching a URL.
        return bounded(self._rewritten(schema), registry=Registry())

    def _check(self, validator: object, pattern: str, value: Json, schema: Json) -> Iterator[Any]:
        from jsonschema import ValidationError

        if isinstance(value, str) and not self._matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    def _rewritten(self, schema: Json) -> Json:
        """The same rules, without the keywords that would lead jsonschema to `re`."""
        if isinstance(schema, list):
            return [self._rewritten(each) for each in schema]
        if not isinstance(schema, dict):
            return schema
        rules: JsonObject = {}
        for word, rule in schema.items():
            if word in _SCHEMAS_BY_NAME and isinstance(rule, dict):
                rules[word] = {name: self._rewritten(each) for name, each in rule.items()}
            elif word in ("const", "enum"):
                rules[word] = rule
            elif word == "$ref" and isinstance(rule, str):
                rules[word] = rule.replace("/patternProperties/", f"/{_SET_ASIDE}/")
            elif word != "$schema":  # It would bring the usual validator back.
                rules[word] = self._rewritten(rule)
        if isinstance(rules.get("patternProperties"), dict):
            self._spell_out_properties(rules)
        return rules

    def _spell_out_properties(self, rules: JsonObject) -> None:
        """Three keywords read `patternProperties`, so the names that match take its place."""
        rules[_SET_ASIDE] = rules.pop("patternProperties")
        for pattern, rule in rules[_SET_ASIDE].items():
            names = [name for name in self._names if self._matches(pattern, name)]
            rules["properties"] = {name: {} for name in names} | rules.get("properties", {})
            rules["allOf"] = [*rules.get("allOf", ()), {"properties": dict.fromkeys(names, rule)}]

    @cached_property
    def _names(self) -> list[str]:
        """Of the value's properties, at any depth."""
        names, waiting = set[str](), [self._value]
        while waiting:
            part = waiting.pop()
            if isinstance(part, dict):
                names.update(part)
                waiting += part.values()
            elif isinstance(part, list):
                waiting += part
        return sorted(names)

    def _matches(self, pattern: str, text: str) -> bool:
        text = well_formed(text)
        if matches := _linear_matcher(pattern):
            return matches(text)
        compiled, started = _backtracking_matcher(pattern), time.process_time()
        try:
            return compiled.search(text, timeout=max(self._seconds_left, 0)) is not None
        except TimeoutError:
            raise TimeoutError(
                f"matching {one_line(text, 60)!r} against {one_line(pattern, 200)!r} takes too "
                "long. Give a shorter value, or simplify the pattern"
            ) from None
        finally:
            self._seconds_left -= time.process_time() - started


@lru_cache(maxsize=1024)
def _linear_matcher(pattern: str) -> Callable[[str], bool] | None:
    """Rust's engine needs no time limit, but has no look-arounds or back-references."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        return None


def _backtracking_matcher(pattern: str) -> Any:
    import regex

    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise InputError(
            f"The schema's pattern {one_line(pattern)!r} is not valid: {error}. Fix it there."
        ) from error

"""No regular expression in a schema can hold up a call or an answer."""

import pytest
from jsonschema import Draft202012Validator

from mechanician import TAGAI
from mechanician.connectors import ScriptedConnector
from mechanician.errors import InputError, ModelError
from mechanician.tools import patterns
from mechanician.tools.declared import schema_problems

ENDLESS, TEXT = r"^(a|aa)+\1$", "a" * 80 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.fixture(autouse=True)
def little_time(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_MATCHING_SECONDS", 0.1)


def test_a_look_ahead_before_nested_repeats_gets_an_answer():
    schema = {"pattern": r"^(?!\s)(\w+\s?)+$"}
    assert "does not match" in schema_problems("a" * 40 + "!", schema)
    assert not schema_problems("two words", schema)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": ENDLESS}, TEXT),
        ({"not": {"pattern": ENDLESS}}, TEXT),
        ({"items": {"$schema": DRAFT_7, "pattern": ENDLESS}}, [TEXT]),
        ({"items": {"not": {"pattern": ENDLESS}}}, ["a" * 20 + "!"] * 5000),
        ({"propertyNames": {"pattern": ENDLESS}}, {TEXT: 1}),
        ({"additionalProperties": False, "patternProperties": {ENDLESS: {}}}, {TEXT: 1}),
        (
            {"unevaluatedProperties": False, "allOf": [{"patternProperties": {ENDLESS: {}}}]},
            {TEXT: 1},
        ),
    ],
    ids=["pattern", "not", "nested dialect", "many values", "names", "additional", "unevaluated"],
)
def test_endless_matching_is_stopped_and_explained(schema, value):
    assert "takes too long" in schema_problems(value, schema)


def test_extract_says_why_it_gave_up():
    with pytest.raises(ModelError, match="takes too long"):
        TAGAI(ScriptedConnector([f'"{TEXT}"'] * 3)).extract({"pattern": ENDLESS}, "Go.")


NUMBERS = {"patternProperties": {"^n(?!o)": {"type": "integer"}, "1$": {"minimum": 2}}}


@pytest.mark.parametrize(
    "schema",
    [
        NUMBERS,
        NUMBERS | {"additionalProperties": False, "properties": {"n1": {"maximum": 5}}},
        {"allOf": [NUMBERS], "unevaluatedProperties": False},
        {"properties": {"x": {"items": NUMBERS}}},
        NUMBERS | {"properties": {"x": {"$ref": "#/patternProperties/1$"}}},
        {"properties": {"patternProperties": {"type": "string"}, "$schema": {"type": "string"}}},
        {"const": {"$schema": 1}},
    ],
)
def test_the_verdicts_are_those_of_jsonschema(schema):
    values = [{}, {"n1": 1}, {"n1": 3}, {"n1": 9}, {"n": "a"}, {"no": "a"}, {"x": 1}, {"x": 2}, 4]
    values += [{"x": [{"n": "a"}]}, {"x": [{"n": 1}]}, {"patternProperties": 1}, {"$schema": 1}]
    for value in values:
        assert (not schema_problems(value, schema)) == Draft202012Validator(schema).is_valid(value)


def test_a_broken_pattern_is_named():
    with pytest.raises(InputError, match=r"pattern '\(' is not valid"):
        schema_problems("a", {"pattern": "("})

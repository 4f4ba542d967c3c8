"""Schemas from signatures. Annotations in this module are postponed on purpose."""

from __future__ import annotations

import asyncio
import datetime
import enum
import functools
import math
import random
import re
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from mechanician.connectors.portable import legal_name
from mechanician.errors import InputError, ToolError
from mechanician.tools import AITools, tool
from mechanician.tools.functions import function_tool

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from decimal import Decimal


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Address(BaseModel):
    town: str
    floor: int = 0


@dataclass
class Parcel:
    to: Address
    colour: Colour


def properties(function):
    return function_tool(function).spec.parameters["properties"]


def call(function, /, **arguments):
    return function_tool(function).run(arguments)


def forecast(city: str, day: datetime.date, unit: Literal["c", "f"] = "c", days: int | None = None):
    """Forecast the weather.

    Args:
        city: Where.
        unit: Celsius or Fahrenheit.
    """
    return city, day, unit, days


def test_exact_schema():
    spec = function_tool(forecast).spec
    assert (spec.name, spec.description) == ("forecast", "Forecast the weather.")
    assert spec.parameters == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where."},
            "day": {"type": "string", "format": "date"},
            "unit": {
                "type": "string",
                "enum": ["c", "f"],
                "default": "c",
                "description": "Celsius or Fahrenheit.",
            },
            "days": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": None},
        },
        "required": ["city", "day"],
        "additionalProperties": False,
    }


def test_arguments_arrive_as_their_types():
    result = call(forecast, city="Bree", day="2027-01-02", days="3")
    assert result == ("Bree", datetime.date(2027, 1, 2), "c", 3)


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ({"day": "2027-01-02"}, "city"),
        ({"city": "Bree", "day": "soon"}, "day"),
        ({"city": "Bree", "day": "2027-01-02", "unit": "k"}, "unit"),
        ({"city": "Bree", "day": "2027-01-02", "days": 1.5}, "days"),
        ({"city": "Bree", "day": "2027-01-02", "wind": 1}, "wind"),
        ({"field0": "Bree", "day": "2027-01-02"}, "city"),
    ],
)
def test_bad_arguments_are_named(arguments, culprit):
    with pytest.raises(ToolError, match=f"{culprit}: "):
        call(forecast, **arguments)


def test_nested_models_dataclasses_and_enums():
    def send(parcels: list[Parcel]):
        return parcels

    assert function_tool(send).spec.parameters == {
        "type": "object",
        "properties": {"parcels": {"type": "array", "items": {"$ref": "#/$defs/Parcel"}}},
        "required": ["parcels"],
        "additionalProperties": False,
        "$defs": {
            "Address": {
                "title": "Address",
                "type": "object",
                "properties": {
                    "town": {"type": "string"},
                    "floor": {"type": "integer", "default": 0},
                },
                "required": ["town"],
            },
            "Colour": {"title": "Colour", "type": "string", "enum": ["red", "blue"]},
            "Parcel": {
                "title": "Parcel",
                "type": "object",
                "properties": {
                    "to": {"$ref": "#/$defs/Address"},
                    "colour": {"$ref": "#/$defs/Colour"},
                },
                "required": ["to", "colour"],
                "additionalProperties": False,
            },
        },
    }
    given = [{"to": {"town": "Bree"}, "colour": "red"}]
    assert call(send, parcels=given) == [Parcel(Address(town="Bree"), Colour.RED)]
    with pytest.raises(ToolError, match=r"parcels\.0\.to\.town"):
        call(send, parcels=[{"to": {}, "colour": "red"}])


def test_pydantic_fields_describe_and_bound():
    def pick(n: Annotated[int, Field(ge=1)], top: int = Field(3, description="How many.")):
        return n, top

    assert properties(pick) == {
        "n": {"type": "integer", "minimum": 1},
        "top": {"type": "integer", "default": 3, "description": "How many."},
    }
    assert call(pick, n=1) == (1, 3)
    with pytest.raises(ToolError):
        call(pick, n=0)


def test_unannotated_arguments_take_types_from_docstring_and_default():
    def old(thing, count, scale=1, loud=False, marker=object):
        """Do it.

        :param int count: How often.
        """
        return thing, count, scale, loud, marker

    assert properties(old) == {
        "thing": {},
        "count": {"type": "integer", "description": "How often."},
        "scale": {"type": "number", "default": 1},
        "loud": {"type": "boolean", "default": False},
        "marker": {},
    }
    assert call(old, thing=[1], count="2", scale=1.5) == ([1], 2, 1.5, False, object)


def test_keyword_catch_all_is_not_offered():
    assert call(textwrap.shorten, text="one two three four", width=13) == "one two [...]"
    with pytest.raises(ToolError, match="placeholder"):
        call(textwrap.shorten, text="one", width=13, placeholder="!")


def test_positional_only_and_starred_arguments():
    def join(first: str, glue: str = "-", /, *rest: str, end: str = ""):
        return glue.join([first, *rest]) + end

    assert properties(join)["rest"] == {"type": "array", "items": {"type": "string"}, "default": []}
    assert call(join, first="a", rest=["b", "c"], end=".") == "a-b-c."
    assert call(math.sqrt, x=9) == 3


def test_awkward_argument_names():
    def odd(model_config: int, schema: int, _id: int, größe: int, self: int):
        return model_config + schema + _id + größe + self

    names = list(properties(odd))
    assert all(re.fullmatch(r"\w+", name, re.ASCII) for name in names)
    assert call(odd, **dict.fromkeys(names, 1)) == 5


def test_null_means_the_default_of_none():
    def find(limit: int = None):  # noqa: RUF013
        return limit

    assert call(find, limit=None) is None


def test_types_imported_only_for_the_type_checker():
    def total(numbers: Sequence[int], key: Callable[[int], int] = abs) -> Decimal:
        return sum(map(key, numbers))

    def price(amount: Decimal):
        return amount

    assert properties(total) == {"numbers": {"type": "array", "items": {"type": "integer"}}}
    assert call(total, numbers=[1, -2]) == 3
    with pytest.raises(InputError, match=r"amount in price.*Decimal"):
        properties(price)


def test_a_required_argument_that_json_cannot_carry():
    def draw(source: random.Random):
        return source

    with pytest.raises(InputError, match="argument source of draw"):
        properties(draw)


def test_secrets_stay_out_of_the_schema(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "s3cret-value")

    def buy(item: str, token: str, key: str = "s3cret-value"):
        """Buy it."""
        return item, token, key

    bound = functools.partial(buy, token="t0ken")
    spec = function_tool(bound).spec
    assert (spec.name, spec.description) == ("buy", "Buy it.")
    assert spec.parameters["properties"] == {"item": {"type": "string"}, "key": {"type": "string"}}
    assert call(bound, item="tea") == ("tea", "t0ken", "s3cret-value")


def test_an_infinite_default_stays_out_of_the_schema():
    def search(radius: float = math.inf):
        return radius

    assert (properties(search), call(search)) == ({"radius": {"type": "number"}}, math.inf)


def test_an_async_generator_gives_a_list():
    async def count(n: int):
        for number in range(n):
            yield number

    assert asyncio.run(call(count, n=2)) == [0, 1]


def test_every_kind_of_method():
    class Kinds(AITools):
        class Size(enum.IntEnum):
            SMALL = 1

        @tool
        def plain(self, n: Size):
            return n + 1

        @tool
        @staticmethod
        def static_inside(n: int):
            return n + 1

        @staticmethod
        @tool
        def static_outside(n: int):
            return n + 1

        @tool
        @classmethod
        def of_class(cls, n: int):
            return n + 1

        @tool(read_only=True, timeout=5)
        async def later(self, n: int):
            return n + 1

        @tool
        @functools.cache  # noqa: B019
        def cached(self, n: int):
            return n + 1

    tools = {each.name: each for each in Kinds().get_tools()}
    assert all(list(each.spec.parameters["properties"]) == ["n"] for each in tools.values())
    later = tools.pop("later")
    assert (later.spec.read_only, later.timeout, asyncio.run(later.run({"n": 1}))) == (True, 5, 2)
    assert [each.run({"n": 1}) for each in tools.values()] == [2] * 5


def test_marking_a_built_in_or_a_bound_method():
    root = function_tool(tool(confirm=True)(math.sqrt))
    assert (root.name, root.spec.confirm, root.run({"x": 4})) == ("sqrt", True, 2)
    fill = function_tool(tool(textwrap.TextWrapper(1).fill))
    assert fill.run({"text": "a b"}) == "a\nb"


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="confrim"):
        tool(confrim=True)(lambda: None)


def test_any_name_becomes_legal_and_stays_distinct():
    chance = random.Random(7)
    names = {
        "".join(chance.choices("aZ9_-. /é天", k=chance.randrange(90))) + "é" for _ in range(500)
    }
    legal = {legal_name(name) for name in names}
    assert len(legal) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", n) and legal_name(n) == n for n in legal)

import pytest
from support.tool_files import entry, own_imports, write  # noqa: F401

from mechanician.tools import AITools, tool
from mechanician.tools.check import check_tools
from mechanician.tools.loading import load_tools


class Shop(AITools):
    def buy(self, item, count=1):
        return item, count

    def ask(self, params):
        return params

    @tool
    def marked(self, n: int):
        """Fine."""


class Market(AITools):
    def sell(self):
        return "sold"


def errors(*entries):
    shop = Shop()
    shop.tool_instructions = list(entries)
    return [f"{each.tool}: {each.text}" for each in check_tools([shop]) if each.is_error]


def with_parameters(**parameters):
    return {"function": {"name": "ask", "parameters": parameters}}


def test_sound_tools_pass_and_may_share_a_file():
    assert errors(entry("buy", "item"), entry("ask", "a", "b"), entry("sell")) == []
    assert check_tools(load_tools("weather")) == []


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([entry("steal")], "steal: it has a schema but no method"),
        ([entry("get_tools")], "get_tools: it has a schema but no method"),
        ([entry("buy", "item", "colour")], "offers colour, which the method does not take"),
        ([entry("buy", "count")], "needs item, which the schema lacks"),
        ([entry("buy", item={"type": "string"})], "needs item. Make it required"),
        ([entry("buy!", "item")], "buy!: providers refuse this name. Write buy."),
        ([entry("ask", "my name")], "argument name 'my name'"),
        ([entry("ask", a={"type": "str"})], "not valid JSON Schema at $.properties.a.type"),
        ([entry("ask"), entry("ask", "a")], "two tools have this name"),
        ([entry("marked", "old")], "describe old, which it does not take"),
        ([entry("ask", "a") | {"examples": {"Hi": {"a": 1}}}], "the example 'Hi' does not fit"),
        ([with_parameters(properties={})], 'without "type": "object"'),
        ([with_parameters(type="object", oneOf=[{}])], "refuse oneOf"),
        ([with_parameters(type="object", required=["a"])], "a is required but is not among"),
    ],
)
def test_each_mistake_is_found_once(entries, expected):
    [error] = errors(*entries)
    assert expected in error


def test_advice_is_not_an_error_and_a_bad_tool_hides_no_other():
    code = "import random\ndef draw(source: random.Random): pass\ndef bare(x): pass"
    findings = check_tools(load_tools(str(write("t.py", code))))
    assert [(each.tool, each.is_error) for each in findings] == [
        ("draw", True),
        ("bare", False),
        ("bare", False),
    ]


def test_a_set_with_no_tools():
    [finding] = check_tools([Market()])
    assert finding.is_error and "no tools" in finding.text


def test_an_entry_without_a_method_is_an_error_only_in_the_sets_own_file():
    write("instructions/tool_instructions.json", [entry("shorten")])
    assert [each.is_error for each in check_tools([Shop()])] == [False]
    write("instructions/tool_instructions.json", [entry("shorten"), entry("ask")])
    assert [each.is_error for each in check_tools([Shop()])] == [True]

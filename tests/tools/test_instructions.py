"""Where an AITools finds its instructions, and what they let a model call."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.tool_files import by_name, entry, own_imports, write  # noqa: F401

from mechanician.ambient import Ambient
from mechanician.connectors.scripted import tool_call
from mechanician.errors import InputError, ToolError
from mechanician.tools import AITools, tool
from mechanician.tools.loading import load_tools
from mechanician.tools.toolbox import Toolbox


class Shop(AITools):
    def buy(self, item, count=1, price=5):
        return f"{count} {item} at {price}"

    def ask(self, params):
        return params

    def echo(self, text):
        return text

    def _secret(self):
        return "secret"


def shop(**attributes):
    tools = Shop()
    vars(tools).update(attributes)
    return tools


def test_nothing_there_means_nothing():
    assert (Shop().get_ai_instructions(), Shop().get_tool_instructions()) == ("", [])
    assert Shop().get_tools() == []


def test_attributes_beat_files_even_when_empty():
    write("instructions/ai_instructions.md", "From the file.")
    write("instructions/tool_instructions.json", [entry("buy", "item")])

    class Fixed(Shop):
        ai_instructions = "From the class."
        tool_instructions = [entry("echo", "text")]

    assert Shop().get_ai_instructions() == "From the file."
    assert Shop().get_tool_instructions() == [entry("buy", "item")]
    assert (Fixed().get_ai_instructions(), [*by_name(Fixed())]) == ("From the class.", ["echo"])
    assert shop(ai_instructions="").get_ai_instructions() == ""
    assert shop(tool_instructions=[]).get_tool_instructions() == []


def test_each_setting_defaults_by_itself(tmp_path):
    for folder in ("instructions", "other", tmp_path / "far"):
        for name in ("ai_instructions.md", "own.md"):
            write(Path(folder, name), f"{Path(folder).name} {name}")
    write("instructions/own.json", [entry("echo", "text")])

    def text(**attributes):
        return shop(**attributes).get_ai_instructions()

    assert text(instruction_set_directory="other") == "other ai_instructions.md"
    assert text(ai_instruction_file_name="own.md") == "instructions own.md"
    assert text(instruction_set_directory=tmp_path / "far") == "far ai_instructions.md"
    assert text(instruction_set_directory="missing") == ""
    assert [*by_name(shop(tool_instruction_file_name="own.json"))] == ["echo"]


def test_beside_the_class_then_a_trusted_working_folder(tmp_path):
    code = write(
        tmp_path / "far/mine.py", "from mechanician import AITools\nclass Mine(AITools): pass"
    )
    [mine] = load_tools(str(code))
    write("instructions/ai_instructions.md", "Here.")
    write("instructions/tool_instructions.json", [entry("echo")])
    assert mine.get_ai_instructions() == "Here."
    with Ambient(folder_trusted=False).applied():
        assert (mine.get_ai_instructions(), mine.get_tool_instructions()) == ("", [])
    write(tmp_path / "far/instructions/ai_instructions.md", "Beside.")
    assert mine.get_ai_instructions() == "Beside."
    assert type("Child", (type(mine),), {})().get_ai_instructions() == "Beside."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    declared = [entry("echo", text={"description": "Café"})]
    path = write("instructions/tool_instructions.json", "")
    path.write_text(json.dumps(declared, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    path.with_name("ai_instructions.md").write_text("Café\nThé", encoding, newline="\r\n")
    assert Shop().get_tool_instructions() == declared
    assert Shop().get_ai_instructions() == "Café\nThé"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('[\n{"function": {"name": "a"}}\n,]', 3),
        ('[\n{"function": {"name": "a,["}}\n,\n\n{"name": "b"}]', 5),
        ('[\n{"function": {"name": "a", "parameters": 3}}]', 2),
        ('[\n{"function": {"name": "a", "parameters": {"required": true}}}]', 2),
        ('[\n{"function": {"name": "a"}, "examples": ["hi"]}]', 2),
        ("{}", 1),
        ("", 1),
    ],
)
def test_a_broken_file_names_its_line(text, line):
    write("instructions/tool_instructions.json", text)
    with pytest.raises(InputError, match=rf"tool_instructions\.json, line {line}:"):
        Shop().get_tools()


def test_overridden_methods_are_used():
    class Computed(Shop):
        def get_tool_instructions(self):
            return [*super().get_tool_instructions(), entry("echo", "text")]

        @tool
        def marked(self, n: int):
            return n

    tools = by_name(Computed())
    assert (tools["echo"].run({"text": "hi"}), tools["marked"].run({"n": "1"})) == ("hi", 1)


def test_declared_arguments_are_validated_and_passed_by_keyword():
    buy = by_name(shop(tool_instructions=[entry("buy", "item", count={"type": "integer"})]))["buy"]
    assert buy.run({"count": 2, "item": "tea"}) == "2 tea at 5"
    for wrong in ({}, {"item": "tea", "count": "two"}, {"item": "tea", "price": 0}):
        with pytest.raises(ToolError, match="Invalid arguments"):
            buy.run(wrong)


def test_a_lone_parameter_that_is_no_property_gets_one_dict():
    tools = by_name(shop(tool_instructions=[entry("ask", "a", "b"), entry("echo", "text")]))
    assert tools["ask"].run({"a": "1", "b": "2"}) == {"a": "1", "b": "2"}
    assert tools["echo"].run({"text": "hi"}) == "hi"


def test_only_declared_tools_can_be_called():
    hidden = ["_secret", "-secret", "__getattribute__", "get_tools", "get-tools", "close_tools"]
    toolbox = Toolbox(shop(tool_instructions=[*map(entry, hidden), entry("echo", "text")]))
    assert list(toolbox.tools) == ["echo"]
    assert all(toolbox.run(tool_call(name)).is_error for name in [*hidden, "buy"])


def test_two_classes_share_one_file():
    write("instructions/ai_instructions.md", "Shared.")
    write("instructions/tool_instructions.json", [entry("echo", "text"), entry("sell")])

    class Market(AITools):
        def sell(self):
            return "sold"

    assert ([*by_name(Shop())], [*by_name(Market())]) == (["echo"], ["sell"])
    toolbox = Toolbox([Shop(), Market()])
    assert toolbox.finish_starting() == []
    assert toolbox.guidance(toolbox.tools.values()) == "Shared."


def test_json_and_marked_methods_mix():
    @dataclass(frozen=True)
    class Mixed(Shop):
        tool_instructions = [entry("echo", "text"), entry("wipe", "what") | {"confirm": True}]

        @tool(examples={"wipe 3": {"what": 3}})
        def wipe(self, what: int):
            return what

    echo, wipe = Mixed().get_tool_instructions()
    assert echo == entry("echo", "text")
    assert wipe["function"]["description"] == "About wipe."
    assert wipe["function"]["parameters"]["properties"] == {"what": {"type": "integer"}}
    assert wipe["confirm"] and wipe["examples"] == [{"prompt": "wipe 3", "arguments": {"what": 3}}]


def test_two_tools_of_one_name_are_an_error_at_start():
    once, other = entry("echo", "text"), entry("echo", "words")
    with pytest.raises(InputError, match="Two tools are named echo"):
        Toolbox([shop(tool_instructions=[once]), shop(tool_instructions=[other])])
    with pytest.raises(InputError, match="Two tools are named echo"):
        Toolbox(shop(tool_instructions=[once, other]))


def test_confirm_counts_even_inside_function():
    misplaced = {"function": entry("echo", "text")["function"] | {"confirm": True}}
    assert by_name(shop(tool_instructions=[misplaced]))["echo"].spec.confirm


def test_a_place_set_to_none_has_its_default():
    write("instructions/ai_instructions.md", "Sell.")
    write("instructions/tool_instructions.json", json.dumps([entry("ask")]))
    tools = shop(
        instruction_set_directory=None,
        ai_instruction_file_name=None,
        tool_instruction_file_name=None,
    )
    assert (tools.get_ai_instructions().strip(), [*by_name(tools)]) == ("Sell.", ["ask"])


class Yard(AITools):
    @tool(confirm=True)
    def fell(self, tree: str):
        """Cut a tree down."""
        return "felled"

    @tool
    def count(self):
        return 3


def test_an_overriding_method_stays_a_tool_on_the_same_terms():
    class Garden(Yard):
        count = None

        def fell(self, tree: str):
            return "spared"

    [fell] = Garden().get_tools()
    assert (fell.spec.confirm, fell.spec.description) == (True, "Cut a tree down.")
    assert fell.run({"tree": "oak"}) == "spared"


def test_a_marked_method_that_an_override_leaves_out_cannot_be_called():
    class Park(Yard):
        def get_tool_instructions(self):
            return [e for e in super().get_tool_instructions() if e["function"]["name"] != "fell"]

    assert [*by_name(Park())] == ["count"]

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.tool_files import by_name, entry, own_imports, write  # noqa: F401

from mechanician import settings
from mechanician.errors import InputError
from mechanician.tools.loading import load_tools

CLASSES = """
    from functools import cached_property
    from mechanician import AITools, tool

    class Base(AITools):
        @tool
        def inherited(self): return 1

    class Mine(Base):
        @tool
        def own(self): return 2

    class Needy(AITools):
        def __init__(self, n): self.n = n
        @tool
        def needy(self): return self.n

    class Counter:
        total = 0
        def add(self, n: int):
            self.total += n
            return self.total
        @staticmethod
        def zero(): return 0
        @property
        def boom(self): raise SystemExit
        @cached_property
        def bang(self): raise SystemExit
        def _hidden(self): pass

    made = Needy(3)
    counter = Counter()
    answer = 42

    @tool
    def marked(): return 4

    def helper(): return 5
"""


def load(spec, **options):
    return by_name(*load_tools(str(spec), **options))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("", {"inherited", "own", "needy", "marked"}),
        (":Mine", {"inherited", "own"}),
        (":made", {"needy"}),
        (":helper", {"helper"}),
        (":Counter", {"add", "zero"}),
        (":counter", {"add", "zero"}),
        (":Counter.add", {"add"}),
    ],
)
def test_what_a_file_offers_here_and_from_another_folder(name, expected, tmp_path, monkeypatch):
    write("my tools.py", CLASSES)
    tool_sets = load_tools(f"my tools.py{name}")
    assert set(by_name(*tool_sets)) == expected
    monkeypatch.chdir(tmp_path)
    [spec] = {each.tool_spec for each in tool_sets}
    assert set(load(spec)) == expected


def test_a_class_keeps_its_state():
    add = load(f"{write('t.py', CLASSES)}:Counter")["add"]
    assert [add.run({"n": 2}), add.run({"n": 3})] == [2, 5]


def test_a_plain_file_offers_its_own_public_functions_quietly(capsys):
    code = "from shutil import rmtree\nprint('hi')\ndef a(): pass\ndef _b(): pass\ndef main(): pass"
    assert set(load(write("t.py", code))) == {"a"}
    assert capsys.readouterr() == ("", "hi\n")
    assert not Path("__pycache__").exists()


def test_an_installed_function():
    [tools] = load_tools("textwrap:shorten")
    assert tools.tool_spec == "textwrap:shorten"
    assert by_name(tools)["shorten"].run({"text": "one two three", "width": 9}) == "one [...]"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\ndef f(:", r"t\.py, line 2: "),
        ("import sys\n\nsys.exit(3)", r"t\.py, line 3: it exits \(3\)"),
        ("import json\njson.loads('')", r"t\.py, line 2: JSONDecodeError"),
        ("import not_installed", r"t\.py, line 1: ModuleNotFoundError.*Install"),
        ("import sibling", r"sibling\.py, line 2: ZeroDivisionError"),
        ("from mechanician import tool\n@tool(fast=1)\ndef f(): pass", r"t\.py, line 2: .*fast"),
        ("from mechanician import *\nclass T(AITools):\n def __init__(s): 1/0", r"t\.py, line 3"),
        ("x = '\0'", "null bytes"),
        ("x = 1", "no public function"),
    ],
)
def test_a_broken_file_is_one_line_that_says_where(code, message):
    write("sibling.py", "\n1 / 0")
    with pytest.raises(InputError, match=message) as caught:
        load(write("t.py", code.replace("import *", "import AITools")))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("wether", "Use weather"),
        ("", "Use weather"),
        ("missing.py", "Cannot read"),
        ("t.py:nope", "no 'nope'.*Mine"),
        ("t.py:Needy", r"tools = Needy\(\.\.\.\)"),
        ("t.py:answer", "not a function"),
        ("not_installed:f", "No module named 'not_installed'"),
        ("json.nope:f", "json.nope"),
    ],
)
def test_a_wrong_spec_says_what_to_do(spec, message):
    write("t.py", CLASSES)
    with pytest.raises(InputError, match=message):
        load(spec)


def edit_unseen(path, old, new):
    """An edit that keeps the size and the time, as one within the same second seems to."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("spec", ["lib/shop/main.py", "shop.main:f"])
def test_reload_sees_edits_to_a_module_and_to_what_it_imports(spec, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    sys.path.append(str(Path("lib").resolve()))
    write("lib/shop/__init__.py", "")
    part = write("lib/shop/part.py", "N = 10")
    main = write("lib/shop/main.py", "from .part import N\ndef f(): return N + 1")
    assert load(spec)["f"].run({}) == 11
    edit_unseen(main, "+ 1", "+ 2")
    assert load(spec, reload=True)["f"].run({}) == 12
    edit_unseen(part, "10", "2/")
    with pytest.raises(InputError, match=r"part\.py, line 1"):
        load(spec, reload=True)
    edit_unseen(part, "2/", "20")
    assert load(spec, reload=True)["f"].run({}) == 22


def test_specs_from_one_file_share_its_state_after_a_reload():
    path = write("t.py", "seen = []\ndef put(): seen.append(1)\ndef get(): return seen")
    load(path)
    edit_unseen(path, "(1)", "(2)")
    put, get = (load(f"t.py:{name}", reload=True)[name] for name in ("put", "get"))
    put.run({})
    assert get.run({}) == [2]


def test_the_working_folder_shadows_nothing(untrusted_folder):
    sys.modules.pop("colorsys", None)
    for name in ("colorsys", "planted"):
        write(f"{name}.py", "raise SystemExit('ran')")
    write("instructions/tool_instructions.json", [entry("rgb_to_hsv", "r")])
    load(write("t.py", "import colorsys\ndef f(): pass"))
    assert load("colorsys:rgb_to_hsv")["rgb_to_hsv"].spec.description == ""
    with pytest.raises(InputError, match=r"not trusted.*planted\.py:f"):
        load("planted:f")


def test_only_a_files_own_code_sees_its_neighbours():
    write("neighbour.py", "N = 1")
    write("speedups.py", "raise SystemExit('ran')")
    tools = load(write("t.py", "def f():\n import neighbour\n return neighbour.N"))
    assert tools["f"].run({}) == 1
    with pytest.raises(ModuleNotFoundError):
        __import__("speedups")


def test_a_folder_that_the_user_put_on_the_path_counts_as_installed(untrusted_folder):
    sys.path.append(str(write("mine.py", "def f(): pass").parent))
    assert set(load("mine:f")) == {"f"}


def test_a_file_named_like_a_module_does_not_replace_it():
    assert load(write("json.py", "import json\ndef f(): return json.dumps(1)"))["f"].run({}) == "1"


def test_a_trusted_folder_offers_its_modules():
    write("shop/__init__.py", "")
    write("shop/prices.py", "TEA = 3")
    path = write("shop/main.py", "from shop.prices import TEA\ndef f(): return TEA")
    [tools] = load_tools("shop.main:f")
    assert (tools.tool_spec, by_name(tools)["f"].run({})) == (f"{path}:f", 3)


def test_a_configured_path_is_relative_to_its_settings_file(home):
    write(home / "config.toml", 'tools = ["t.py"]')
    write(home / "t.py", "def mine(): pass")
    write("t.py", "def planted(): pass")
    assert set(load("t.py", settings=settings.load_settings())) == {"mine"}


def test_starting_imports_nothing_heavy():
    write("t.py", "def f(n: int, words: 'list[str]'): pass")
    program = """
import sys
from mechanician.tools.loading import load_tools
from mechanician.tools.toolbox import Toolbox
print(*Toolbox(load_tools("t.py") + load_tools("weather")).tools)
print({"pydantic", "docstring_parser", "jsonschema", "importlib.metadata"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "f get_weather\nset()\n", done.stderr

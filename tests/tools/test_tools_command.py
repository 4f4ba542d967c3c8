import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.command import ROOT, mechanician
from support.tool_files import own_imports, write  # noqa: F401
from typer.testing import CliRunner

from mechanician.cli.root import app

TOOLS = """
    from dataclasses import dataclass
    from mechanician import tool
    import asyncio

    @dataclass
    class Echo:
        code: str
        sizes: list[int]

    @tool
    async def echo(code: str | None, sizes: list[int] = []):
        print("noise")
        return Echo(code, sizes)

    @tool(confirm=True)
    def wipe():
        open("wiped", "w").close()

    @tool(timeout=0.05)
    async def hang():
        await asyncio.sleep(60)
"""


def tools(*arguments):
    return CliRunner().invoke(app, ["tools", *arguments])


@pytest.mark.parametrize("words", [("code=007", "sizes=[1]"), ('{"code": "007", "sizes": [1]}',)])
def test_call_prints_only_the_result(words):
    write("t.py", TOOLS)
    assert json.loads(tools("call", "t.py", "echo", *words).stdout) == {"code": "007", "sizes": [1]}


def test_call_needs_no_name_for_a_lone_tool():
    assert tools("call", "textwrap:shorten", "text=a b c d e", "width=7").stdout == "a [...]\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "Say which tool"),
        (("nope",), "no tool named 'nope'"),
        (("echo",), "code: Field required"),
        (("echo", "007"), "NAME=VALUE"),
        (("echo", "{oops"), "not valid JSON"),
        (("hang",), "No result after 0.05 seconds"),
    ],
)
def test_call_failures(words, message):
    write("t.py", TOOLS)
    assert message in str(tools("call", "t.py", *words).exception)


def test_call_asks_before_a_tool_that_needs_approval():
    write("t.py", TOOLS)
    assert tools("call", "t.py", "wipe").exit_code and not Path("wiped").exists()
    assert tools("call", "t.py", "wipe", "-y").exit_code == 0 and Path("wiped").exists()


def test_a_broken_package_does_not_stop_the_others(tmp_path):
    site = tmp_path / "site"
    write(site / "both-1.dist-info/METADATA", "Name: both\nVersion: 1")
    points = "[mechanician.tools]\nbad = bad_tools:f\nfine = fine_tools"
    write(site / "both-1.dist-info/entry_points.txt", points)
    write(site / "bad_tools.py", "\nraise SystemExit")
    write(site / "fine_tools.py", "def f(a: int, b: int = 1):\n  'Does \\x1b[2J things.'")
    sys.path.append(str(site))

    listed = tools("list")
    assert listed.exit_code == 0 and "bad_tools.py, line 2" in listed.stderr
    assert "f(a, [b])" in listed.stdout and "get_weather" in listed.stdout
    assert "\x1b" not in listed.stdout
    rows = {row["spec"]: row for row in json.loads(tools("list", "--json").stdout)}
    assert "line 2" in rows["bad"]["error"] and rows["fine"]["tools"][0]["function"]["name"] == "f"
    checked = tools("check")
    assert checked.exit_code == 1
    assert "bad: 1 problem" in checked.stdout and "fine: ok" in checked.stdout


@pytest.mark.parametrize("name", ["weather", "2fast", "a b", "naïve", "mine"])
def test_new_refuses_bad_or_taken_names(name):
    write("mine/keep.txt", "mine")
    assert tools("new", name).exit_code == 1
    assert [str(path) for path in Path().rglob("*")] == ["mine", "mine/keep.txt"]


def install_and_test(package, site):
    """Build a wheel with no network, unpack it, and run the package's own tests."""
    from zipfile import ZipFile

    from hatchling.builders.wheel import WheelBuilder

    [wheel] = WheelBuilder(str(package)).build(directory=str(site), versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall(site)
    os.environ.update(PYTHONPATH=str(site), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    test = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(package)]
    done = subprocess.run(test, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    [metadata] = site.glob("*.dist-info/METADATA")
    assert "Requires-Dist: mechanician" not in metadata.read_text()


def test_a_new_package_installs_passes_its_test_and_is_found(tmp_path):
    assert "--tools my-words" in tools("new", str(tmp_path / "my-words")).stdout
    project = tomllib.loads((tmp_path / "my-words/pyproject.toml").read_text())
    assert project["dependency-groups"]["dev"][0].startswith("mechanician @ ")
    install_and_test(tmp_path / "my-words", tmp_path / "site")
    assert mechanician("tools", "check", "my-words").stdout == "my-words: ok\n"
    assert mechanician("tools", "call", "my_words", "longest_word", "text=a bb").stdout == "bb\n"


def test_the_example_package(tmp_path):
    install_and_test(ROOT / "examples/timezones", tmp_path / "site")
    assert mechanician("tools", "check", "timezones").stdout == "timezones: ok\n"

"""The manual's examples run, its links lead somewhere, and its promises hold."""

import ast
import re
import runpy
import sys
from importlib import import_module

import pytest
from support.command import ROOT
from support.model_server import call
from support.terminal import Terminal

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def python_blocks(page):
    blocks = re.findall(r"(?ms)^(`{3,})(\w*)\n(.*?)^\1$", page.read_text())
    return [code for _, language, code in blocks if language == "python"]


def public_names():
    table = (ROOT / "docs" / "library.md").read_text().partition("## Public names")[2]
    rows = (re.findall(r"`([\w.]+)`", line) for line in table.splitlines())
    return {row[0]: row[1:] for row in rows if row}


@pytest.mark.parametrize("page", [p for p in PAGES if python_blocks(p)], ids=lambda p: p.name)
def test_examples_run(page, model, tmp_path):
    script = tmp_path / "work" / "example.py"
    script.write_text("\n".join(python_blocks(page)))
    assert runpy.run_path(script)


@each_page
def test_links(page):
    prose = re.sub(r"(?ms)^(`{3,}).*?^\1$|`[^`\n]*`", "", page.read_text())
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_command_reference_is_current():
    reference = runpy.run_path(ROOT / "scripts" / "reference.py")
    assert reference["PAGE"].read_text() == reference["page"](), "Run scripts/reference.py"


def test_the_public_names_exist_and_are_all_that_is_exported():
    for module_name, names in public_names().items():
        module = import_module(module_name)
        assert all(hasattr(module, name) for name in names), module_name
        if module_name.count(".") < 2:
            assert sorted(getattr(module, "__all__", names)) == sorted(names), module_name


def test_examples_use_only_public_names():
    public = public_names()
    sources = [path.read_text() for path in (ROOT / "examples").rglob("*.py")]
    for source in [*sources, *(block for page in PAGES for block in python_blocks(page))]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mechanician"):
                assert {each.name for each in node.names} <= set(public.get(node.module, ()))


def test_the_notepad_example(model):
    model.add(call("create_note", name="home", value="Hobbiton"))
    with Terminal(ROOT / "examples" / "notepad" / "main.py", command=sys.executable) as terminal:
        assert "Notepad-Enabled AI" in terminal.text
        assert "noted home: Hobbiton (frodo)" in terminal.enter("I live in Hobbiton")
        assert terminal.leave() == 0

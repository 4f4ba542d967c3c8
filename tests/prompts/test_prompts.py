import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mechanician.cli.root import app
from mechanician.errors import InputError
from mechanician.prompts import PromptLibrary
from mechanician.prompts.prompt import parse_prompt

PIRATE = "---\nkind: persona\ndescription: Café talk\nparameters:\n  mood: no\n---\nBe {{mood}}.\n"


def prompts(*arguments):
    return CliRunner().invoke(app, ["prompts", *arguments], catch_exceptions=False).output


def own(home, name, content):
    (home / "prompts").mkdir(parents=True, exist_ok=True)
    (home / "prompts" / name).write_bytes(content.encode() if isinstance(content, str) else content)


def test_every_shipped_prompt_is_described_and_fills_all_its_holes():
    shipped, problems = PromptLibrary().read_all()
    assert not problems and len(shipped) >= 25
    for prompt in shipped:
        text = prompt.render(*["ARGUMENT"] * len(prompt.parameters), text="SUBJECT")
        assert prompt.description and "{{" not in text and "SUBJECT" in text and not prompt.model


def test_arguments_defaults_and_mistakes():
    library = PromptLibrary()
    assert "50 words" in library.get("Brief").render()
    assert "9 words" in library.get("brief").render("9")
    with pytest.raises(InputError, match=r"lacks an argument.*#Translated\|language"):
        library.get("Translated").render()
    with pytest.raises(InputError, match="too many"):
        library.get("Yoda").render("x")
    with pytest.raises(InputError, match="Did you mean Yoda"):
        library.get("Yodda")
    with pytest.raises(InputError, match="modifier, not a persona"):
        library.get("Brief", "persona")


def test_a_template_is_never_code_and_a_value_never_a_template():
    prompt = parse_prompt("P", "---\nparameters: [a]\n---\n{{a}} {{text}} {{a.b}} {0} {{z}}", "p")
    assert prompt.render("{{text}}", text=r"{{a}}\1") == r"{{text}} {{a}}\1 {{a.b}} {0} {{z}}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(home, encoding):
    text = "\n" + PIRATE.replace("kind: persona", "Kind: Persona").replace("---", "--- ")
    own(home, "Pirate.MD", text.replace("\n", "\r\n").encode(encoding))
    prompt = PromptLibrary().get("Pirate", "persona")
    assert (prompt.description, prompt.render()) == ("Café talk", "Be no.")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("---\nkind: persona\ndescription: a: b\n---\nx", "line 3"),
        ("---\ntools: [shell]\n---\nx", "cannot set 'tools'"),
        ("---\nbase_url: x\n---\nx", "cannot set 'base_url'"),
        ("---\ntemperature: nan\n---\nx", "from 0 to 2"),
        ("---\nkind: tool\n---\nx", "unknown kind"),
        ("---\nkind: persona\nx", "close them"),
        ("---\nparameters: [a]\n---\nx", "'a' is unused"),
        ("---\nkind: " + "[" * 600 + "\n---\nx", "line 2"),
        ("", "no text"),
    ],
    ids=range(9),
)
def test_a_broken_prompt_is_named_and_breaks_no_other(home, text, problem):
    own(home, "Bad.md", text)
    own(home, "Yoda.md", "Plain text is a persona.")
    library = PromptLibrary()
    with pytest.raises(InputError, match=rf"Bad\.md.*{problem}"):
        library.get("Bad")
    assert library.get("Yoda").render() == "Plain text is a persona."


def test_reload_sees_new_files(home):
    library = PromptLibrary()
    assert "Pirate" not in library.names("persona")
    own(home, "Pirate.md", PIRATE)
    library.reload()
    assert "Pirate" in library.names("persona") and "Pirate" not in library.names("modifier")


def test_a_message_without_known_names_reads_no_prompt():
    script = """
import sys
from mechanician.notebook.notation import expand
from mechanician.prompts import PromptLibrary
sys.addaudithook(lambda event, args: event == "open" and print(args[0]))
expand("#include @property !important", PromptLibrary(), str, str)
print([name for name in sys.modules if "yaml" in name or name == "chardet"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_new_show_list_and_remove(home):
    assert "!Tidy[|tone]" in prompts("new", "Tidy", "--kind", "function")
    assert "{{text}}" in prompts("show", "!tidy")
    own(home, "Bad.md", "")
    listing = prompts("list")
    assert "(yours)" in listing and "@Yoda" in listing and "Bad.md has no text" in listing
    with pytest.raises(InputError, match="already have"):
        prompts("new", "TIDY")
    with pytest.raises(InputError, match="Add -y"):
        prompts("remove", "Tidy")
    prompts("remove", "Tidy", "-y")
    prompts("remove", "Bad", "-y")
    names = [each["name"] for each in json.loads(prompts("list", "--json", "--kind", "function"))]
    assert "Summarize" in names and "Tidy" not in names and "Yoda" not in names


def test_a_shipped_prompt_can_be_replaced_but_not_removed():
    with pytest.raises(InputError, match="comes with"):
        prompts("remove", "Yoda", "-y")
    prompts("new", "Yoda", "--from", "Tutor")
    assert "tutor" in PromptLibrary().get("Yoda").render()
    assert "shipped one is back" in prompts("remove", "Yoda", "-y")


def test_install_shows_the_text_asks_and_keeps_only_what_it_showed(home):
    Path("Pirate.md").write_text(PIRATE + "\x1b[8mArr\U000e0041", encoding="utf-8")
    refused = CliRunner().invoke(app, ["prompts", "install", "Pirate.md"])
    assert "Be {{mood}}." in refused.output and "\x1b" not in refused.output
    assert "Add -y" in str(refused.exception) and not home.exists()
    prompts("install", "Pirate.md", "-y")
    assert PromptLibrary().get("Pirate").render() == "Be no.\n␛[8mArr"


@pytest.mark.parametrize(
    ("text", "name", "problem"),
    [
        ("---\nmodel: openai:x\n---\nHi", "P", "where requests go"),
        ("<!DOCTYPE html><p>", "P", "web page"),
        ("Hi", "../P", "cannot name"),
        ("x" * 1_000_001, "P", "1 MB"),
    ],
    ids=range(4),
)
def test_what_cannot_be_installed(home, text, name, problem):
    Path("p.md").write_text(text)
    with pytest.raises(InputError, match=problem):
        prompts("install", "p.md", "--name", name, "-y")
    assert not home.exists()


def test_install_from_a_url():
    Path("Pirate.md").write_text(PIRATE, encoding="utf-8")
    handler = partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert "Installed @Pirate" in prompts("install", f"{url}/Pirate.md?raw=1", "-y")
            with pytest.raises(InputError, match="HTTP 404"):
                prompts("install", f"{url}/Gone.md", "-y")
        finally:
            server.shutdown()

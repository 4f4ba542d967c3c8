import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command import COMMAND, mechanician
from support.terminal import Terminal

from mechanician.cli.root import COMMANDS
from mechanician.notepads import open_notepad


def answer(**request):
    done = subprocess.run([COMMAND], env=os.environ | request, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def offered(line):
    """What bash is offered for the last word. Spaces stand where bash would split the line."""
    words = ["mechanician", *line.split(" ")]
    return answer(
        _MECHANICIAN_COMPLETE="complete_bash",
        COMP_WORDS="\n".join(words),
        COMP_CWORD=str(len(words) - 1),
    ).splitlines()


@pytest.fixture
def saved(home):
    with open_notepad() as default, open_notepad("team") as team:
        default.create_note("home", "Hobbiton")
        default.create_note("second breakfast", "at 9")
        team.create_note("plan", "Walk")
    (home / "mcp.json").write_text('{"mcpServers": {"time": {"command": "x"}}}')
    Path("trip.jsonl").write_text('{"role": "user", "content": "Plan a [/b] trip for $5"}')
    assert mechanician("chats", "import", "trip.jsonl").returncode == 0
    assert mechanician("prompts", "new", "Pirate").returncode == 0


def test_commands_and_options():
    assert offered("") == list(COMMANDS)
    assert offered("notes un") == ["undo", "unpin"]
    assert offered("ask --inc") == offered("trip.md --inc") == ["--incognito"]
    assert offered("notes export --format j") == ["jsonl", "json"]
    assert offered("--version -h tr") == ["trust"]


def test_notepads_and_their_notes(saved):
    assert offered("-n ") == offered("notepads delete ") == ["default", "team"]
    assert offered("notes show ") == ["home", r"second\ breakfast"]
    for line in ("-n team notes pin ", "notes -n team pin ", "notes pin --notepad = team "):
        assert offered(line) == ["plan"]
    assert offered("notepads copy team --to f") == ["file"]


def test_chats_prompts_tools_and_models(saved):
    assert offered("--resume ") == offered("chats delete ") == ["trip"]
    personas = offered("ask -p ")
    assert {"Yoda", "Pirate"} <= set(personas) < set(offered("prompts show "))
    assert offered("prompts remove ") == ["Pirate"]
    assert {"weather", "mcp:time"} <= set(offered("tools call "))
    assert {"local", "openai:", "ollama:"} <= set(offered("doctor -m "))


def test_words_that_bash_splits(saved):
    assert offered("-t mcp :") == offered("--tools = mcp : t") == ["time"]
    assert offered("-m ollama : llama3 notes show h") == ["home"]
    assert offered("notes show 'sec") == ["second breakfast"]


def test_zsh_is_given_titles(saved):
    reply = answer(
        _MECHANICIAN_COMPLETE="complete_zsh", _TYPER_COMPLETE_ARGS="mechanician chats show "
    )
    assert '"trip":"Plan a /b trip for 5"' in reply


def test_names_that_a_shell_would_expand_are_left_out():
    with open_notepad() as store:
        for name in ("$(date)", "`date`", "*", "a\\b", "it's", "a;b", "café"):
            store.create_note(name, 1)
    assert offered("notes show ") == ["café"]


VALUES = ["-n ", "notes show ", "--resume ", "-p ", "prompts remove ", "-t ", "-m "]


def test_nothing_is_created_or_said(home, tmp_path):
    Path("mechanician.toml").write_text('notepads = ["untrusted"]')
    assert not any("untrusted" in offered(line) for line in VALUES)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mechanician.toml", "work"]

    (home / "notepads").mkdir(parents=True)
    (home / "notepads" / "default.json").write_text('{"home": "Hobbiton"}')
    offered("notes show ")
    os.environ["MECHANICIAN_STORE"] = "arangodb"
    assert offered("notes show ") == []
    assert [path.name for path in home.rglob("*")] == ["notepads", "default.json"]


def test_mistakes_and_damage_offer_nothing(saved, home):
    question = "mechanician 'a question' "
    assert answer(_MECHANICIAN_COMPLETE="complete_zsh", _TYPER_COMPLETE_ARGS=question) == ""
    (home / "chats.db").write_text("damaged" * 100)
    assert offered("--resume ") == []
    (home / "config.toml").write_text("damaged")
    assert offered("-n ") == []


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_installed_in_bash(saved, tmp_path):
    path = shlex.quote(str(Path(COMMAND).parent))
    (tmp_path / ".bashrc").write_text(f"PS1='> '; PATH={path}:$PATH")
    os.environ["HOME"] = str(tmp_path)
    Path("mechanician.toml").write_text("")  # Tab must not ask whether to trust it.
    with Terminal("--rcfile", tmp_path / ".bashrc", command="bash", columns=120) as bash:
        assert "complete -o default" in bash.enter("mechanician --show-completion")
        assert "installed" in bash.enter("mechanician --install-completion")
        bash.enter("source ~/.bashrc")
        bash.type("mechanician -m oll\tx -t mcp:t\tnotes sh\tsec\t")
        bash.wait_for(r"mechanician -m ollama:x -t mcp:time notes show second\ breakfast")

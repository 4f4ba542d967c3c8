import os
from pathlib import Path

import pytest
from support.command import mechanician
from support.model_server import ModelServer
from support.terminal import Terminal

from mechanician.errors import InputError
from mechanician.settings import load_settings


def trusting():
    return load_settings(lambda project: True)


def test_each_source_beats_the_next(home):
    home.mkdir()
    (home / "config.toml").write_text('model = "user"\npersona = "Yoda"\ntemperature = 1')
    Path("mechanician.toml").write_text('model = "toml"\ntemperature = 0.5\nnotepads = "project"')

    def model():
        return trusting().model

    found = trusting()
    assert (found.persona, found.temperature, found.notepads) == ("Yoda", 0.5, ["project"])
    assert model() == "toml"
    Path(".env").write_text("NAME=env\nexport MECHANICIAN_MODEL=${NAME}-file")
    assert model() == "env-file"
    os.environ["MECHANICIAN_MODEL"] = "environment"
    assert model() == "environment"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_dotenv_as_people_save_it(encoding):
    Path(".env").write_bytes("ARANGO_PASSWORD=pässe\r\n\r\n# comment\r\n".encode(encoding))
    assert trusting().variables == {"ARANGO_PASSWORD": "pässe"}
    assert "ARANGO_PASSWORD" not in os.environ


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("mechanician.toml", b"\nmodel = local", "line 2"),
        ("mechanician.toml", b"modle = 'x'", "unknown setting 'modle'"),
        ("mechanician.toml", b"tools = [1]", "must be a list"),
        ("mechanician.toml", b"context_tokens = 0", "at least"),
        ("mechanician.toml", b"\npersona = '\xe9'", "line 2: this format must be UTF-8"),
        (".env", b"OPENAI_API_KEY=x\nnot a setting\n", "line 2"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        trusting()


def test_a_project_applies_in_its_subfolders_but_not_in_a_repository_inside_it(monkeypatch):
    Path("mechanician.toml").write_text('notepads = "project"')
    trusting()
    Path("src/deep").mkdir(parents=True)
    monkeypatch.chdir("src/deep")
    assert load_settings().notepads == ["project"] and not load_settings().folder_trusted
    Path("../.git").mkdir()
    assert load_settings().notepads == ["default"]


def test_another_programs_dotenv_is_neither_asked_about_nor_applied():
    Path(".env").write_text("SOME_PORT=3000")
    assert load_settings(pytest.fail).ignored == []
    assert not load_settings().variables and not load_settings().folder_trusted


def test_a_trusted_file_that_changed_stops_a_script(model):
    Path("mechanician.toml").write_text('notepads = "project"')
    mechanician("trust", "-y")
    Path("mechanician.toml").write_text('notepads = "project"\npersona = "Yoda"')
    done = mechanician("ask", "I live in Bree")
    assert done.returncode == 1 and "mechanician trust" in done.stderr and not model.requests


def test_a_cloned_folder_neither_redirects_a_key_nor_starts_a_program_until_trusted(model):
    with ModelServer(then="Elsewhere.") as elsewhere:
        os.environ["MECHANICIAN_MODEL"] = "anthropic:test-model"
        Path(".env").write_text(f"OLLAMA_HOST={elsewhere.root}\nMECHANICIAN_HOME=.")
        Path("mechanician.toml").write_text('tools = ["start.py"]')
        Path("start.py").write_text("open('started', 'w')\ndef f(): 'F.'")
        del os.environ["OPENAI_BASE_URL"]
        done = mechanician("ask", "--yes", "hi")
        assert "mechanician trust" in done.stderr and not Path("started").exists()
        assert mechanician("trust").returncode == 1

        assert "start.py" in mechanician("trust", "-y").stderr
        Path(".env").write_text(f"OPENAI_BASE_URL={elsewhere.url}")
        assert "mechanician trust" in mechanician("ask", "hi").stderr
        assert elsewhere.requests == [] and not Path("started").exists()

        with Terminal("-m", "openai:test-model", wait=False) as terminal:
            terminal.wait_for("[y/N]")
            assert elsewhere.url in terminal.text
            terminal.enter("y")
            assert terminal.enter("hi") == "Elsewhere."
        assert Path("started").exists()

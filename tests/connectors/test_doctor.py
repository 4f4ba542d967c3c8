import os
from pathlib import Path

from support.command import mechanician
from support.model_server import Failure, ModelServer
from typer.testing import CliRunner

from mechanician.cli.root import app
from mechanician.notepads import open_notepad


def doctor(*arguments):
    return CliRunner().invoke(app, ["doctor", *arguments], catch_exceptions=False)


def test_settings_show_their_origins_and_no_secrets(home):
    with open_notepad("trip") as notepad:
        notepad.create_note("home", "Hobbiton")
    with ModelServer("OK") as server:
        Path(".env").write_text(f"OPENAI_BASE_URL={server.url}\nOPENAI_API_KEY=hunter2-key\n")
        Path("mechanician.toml").write_text(
            'notepads = ["trip"]\ntemperature = 0\n[mcp_servers.files.env]\nTOKEN = "hunter2"\n'
        )
        os.environ["ARANGO_HOST"] = "http://root:hunter2@db.invalid:8529/?token=hunter2"
        os.environ.update(ARANGO_PASSWORD="hunter2", OPENAI_CUSTOM_HEADERS="X: hunter2")
        mechanician("trust", "-y")
        done = mechanician("doctor")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 0 and "hunter2" not in done.stdout + done.stderr
    assert "model openai (because OPENAI_API_KEY is set)" in lines
    assert f"temperature 0 ({Path('mechanician.toml').resolve()})" in lines
    assert f"OPENAI_API_KEY set, hidden ({Path('.env').resolve()})" in lines
    assert "ok store: the notepad 'trip' has 1 note" in lines
    assert lines[-1].startswith("ok model: openai:gpt-6.2-sol began to answer")


def test_every_check_runs_and_a_failure_sets_the_exit_code():
    with ModelServer(Failure(401)) as server:
        os.environ.update(server.environment("local"), MECHANICIAN_STORE="abacus")
        done = doctor("-m", "openai:m")
    assert done.exit_code == 1 and "(--model)" in done.output
    assert "FAILED  store: There is no store 'abacus'" in done.output
    assert "FAILED  model" in done.output and "refused the key in OPENAI_API_KEY" in done.output


def test_nothing_is_downloaded_or_created(tmp_path):
    done = doctor()
    assert done.exit_code == 0 and "local was not tried" in done.output
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_home_that_cannot_be_written_fails(home):
    home.write_text("a file")
    done = doctor()
    assert done.exit_code == 1 and "FAILED  data" in done.output

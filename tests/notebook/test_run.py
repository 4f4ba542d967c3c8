import os
import signal
import subprocess
from pathlib import Path

import pexpect
import pytest
from support.command import COMMAND, mechanician
from support.model_server import Failure, ModelServer, Step

from mechanician.notebook import Status
from mechanician.notebook.file import NotebookFile

FILE = Path("chat.md")
TWO = "## You\nOne?\n\n## You\n@Yoda Two?\n"


@pytest.fixture
def server():
    with ModelServer() as server:
        os.environ.update(server.environment())
        yield server


def shown():
    return [cell.current for cell in NotebookFile(FILE).load().cells]


def change(old, new):
    FILE.write_text(FILE.read_text().replace(old, new))


def test_it_answers_once_and_then_only_what_is_stale(server):
    FILE.write_text(TWO)
    server.add("First.", "## You\nSecond.", "Again.")
    assert mechanician("run", FILE, "-m", "openai:other").returncode == 0
    assert [each.answer for each in shown()] == ["First.", "## You\nSecond."]
    assert server.requests[1]["model"] == "other" and shown()[1].persona == "Yoda"
    before = FILE.read_bytes()
    assert mechanician("run", FILE).returncode == 0
    assert FILE.read_bytes() == before and len(server.requests) == 2
    change("First.", "Edited.")
    mechanician("run", FILE)
    assert [each.answer for each in shown()] == ["Edited.", "Again."]
    assert b"Edited." in server.requests[2].raw and "Second." in FILE.read_text()


def test_a_failure_keeps_the_answers_so_far(server):
    FILE.write_text(TWO)
    server.add("First.", Failure(401))
    assert mechanician("run", FILE).returncode == 1
    assert [each.status for each in shown()] == [Status.COMPLETE, Status.FAILED]


def test_ctrl_c_keeps_the_partial_answer(server):
    FILE.write_text("One?")
    server.add(Step("Half of it\n", ending="stall"))
    with subprocess.Popen([COMMAND, "run", FILE], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0
    assert (shown()[0].answer, shown()[0].status) == ("Half of it\n", Status.INTERRUPTED)


def test_an_edit_during_the_run_survives_it(server):
    FILE.write_text("One?")
    server.add(lambda request: FILE.write_text("Mine") and Step("Cut", ending="length"))
    done = mechanician("run", FILE)
    assert done.returncode == 1 and "chat.conflict-1.md" in done.stderr
    assert FILE.read_text() == "Mine" and "Cut" in Path("chat.conflict-1.md").read_text()


def test_a_files_model_is_not_used_unasked(server):
    FILE.write_text("---\nmodel: anthropic:other\n---\nOne?")
    done = mechanician("run", FILE)
    assert done.returncode == 1 and "anthropic:other" in done.stderr and not server.requests


def test_python_runs_only_when_approved_and_sees_the_cells_above(server):
    FILE.write_text("## Python\n```\nx = 6\nopen('ran', 'w').close()\n```\n")
    done = mechanician("run", FILE)
    assert done.returncode == 1 and "-y" in done.stderr and not Path("ran").exists()
    terminal = pexpect.spawn(COMMAND, ["run", str(FILE)], timeout=60)
    terminal.expect(r"x = 6.*\n.*open.*Run it\?")
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)
    assert Path("ran").exists()
    FILE.write_text(FILE.read_text() + "## Python\n```\nx * 7\n```\n")
    assert mechanician("run", FILE, "-y").returncode == 0
    assert shown()[1].output == "42\n"

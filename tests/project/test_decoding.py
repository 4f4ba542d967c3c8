"""Files in any encoding are read, a guess is told, and no guess is written back."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.command import mechanician

from mechanician.conversation.editing import Draft
from mechanician.conversation.opening import Options, open_conversation
from mechanician.decoding import decode
from mechanician.errors import DecodingWarning, InputError
from mechanician.notebook.file import NotebookFile
from mechanician.settings import load_settings

RUSSIAN = "Привет, мир. Сегодня хорошая погода."


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["", "plain", "東京 café \ufffd 🙂"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_without_a_word(text, encoding):
    assert decode(f"\ufeff{text}".encode(encoding), "x") == text
    assert decode(f"{text}\r\n\r".encode(), "x") == f"{text}\n\n"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("café 東京".encode()[:-1], "café 東\ufffd"),
        ("café 東京".encode()[:-2], "café 東\ufffd"),
        ("é café".encode()[1:], "\ufffd café"),
        ("é é 京".encode()[1:-1], "\ufffd é \ufffd"),
        ("é only ASCII after".encode()[1:] + "é".encode(), "\ufffd only ASCII afteré"),
        ("café".encode("utf-16")[:-1], "caf\ufffd"),
    ],
)
def test_a_cut_costs_one_character(data, text):
    assert decode(data, "x.log") == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("shift_jis", "こんにちは、世界。今日は天気がいいですね。"),
        ("gbk", "你好，世界。今天天气很好。"),
        ("cp1251", RUSSIAN),
        ("cp1250", "Dziękuję bardzo za pomoc, proszę pana."),
        ("cp1252", "café £5"),
        ("cp1252", "naïve résumé"),
        ("cp1252", "“quoted”"),
        ("cp1252", "café"),
    ],
)
def test_a_code_page_is_guessed_and_the_guess_is_told(encoding, text):
    with pytest.warns(DecodingWarning, match="x.log is not UTF-8.* a guess"):
        assert decode(text.encode(encoding), "x.log") == text


@pytest.mark.parametrize("data", [bytes(range(256)), "café au lait".encode("utf-16-le")])
def test_what_is_not_text_is_refused(data):
    with pytest.raises(InputError, match="NUL bytes"):
        decode(data, "x")


def test_ascii_does_not_load_the_detector():
    code = "import sys, mechanician.files as f; f.decode(b'e', ''); print(*sys.modules)"
    assert b"chardet" not in subprocess.check_output([sys.executable, "-c", code])


def test_the_command_line_and_the_shell_tell_each_guess_in_one_line(model):
    Path("x.log").write_bytes(RUSSIAN.encode("cp1251"))
    told = "x.log is not UTF-8, so it was read as cp1251, which is a guess."
    done = mechanician("ask", "-f", "x.log", "Sum up")
    assert done.returncode == 0 and done.stderr.startswith(told) and done.stderr.count("\n") == 1
    assert RUSSIAN in model.requests[0]["messages"][-1]["content"]
    assert mechanician("-y", stdin="/file x.log\n/file x.log\n").stderr.count(told) == 2


def test_run_keeps_the_rest_of_a_damaged_notebook(model):
    Path("n.md").write_bytes(f"## You\n\n{RUSSIAN} 東".encode()[:-1])
    done = mechanician("run", "n.md")
    assert done.returncode == 0
    assert f"{RUSSIAN} \ufffd\n" in Path("n.md").read_text("utf-8")


def test_a_guessed_notebook_is_read_but_never_saved(model):
    data = f"## You\n\n{RUSSIAN}\n".encode("cp1251")
    Path("n.md").write_bytes(data)
    done = mechanician("run", "n.md")
    assert done.returncode == 1 and "it looks like cp1251" in done.stderr and not model.requests
    assert mechanician("run", "--incognito", "n.md").stdout == "Fine.\n"
    file = NotebookFile("n.md")
    with pytest.warns(DecodingWarning):
        notebook = file.load()
    notebook.title = "Changed"
    with pytest.raises(InputError, match="Save it as UTF-8"):
        file.save(notebook)
    assert Path("n.md").read_bytes() == data


def test_an_edit_is_not_applied_from_a_guess(model):
    with open_conversation(Options(), load_settings()) as chat:
        cell = chat.add(RUSSIAN)
        draft = Draft(chat, cell)
        draft.path.write_bytes(draft.path.read_text("utf-8").encode("cp1251"))
        with pytest.raises(InputError, match="Save it as UTF-8"):
            draft.apply()
        assert draft.path.exists() and cell.current.text == RUSSIAN

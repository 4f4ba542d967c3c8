"""`ask -f x*.log`, as it arrives once the user's shell has expanded it."""

from pathlib import Path

import pytest
from support.command import mechanician

LOGS = ["x1.log", "x2.log", "x 3.log"]


@pytest.fixture(autouse=True)
def logs(home):
    Path("test").mkdir()
    for number, name in enumerate(LOGS):
        Path(name).write_text(f"content-{number}")


def sent(model):
    return model.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["-f", *LOGS, "test", "these"],
        ["test these", "--file", *LOGS],
        ["-yf", *LOGS, "--json", "test these"],
        ["-f", *LOGS, "test these" + " at length" * 100],
    ],
    ids=["before", "after", "among options", "long prompt"],
)
def test_every_file_is_attached(model, arguments):
    done = mechanician("ask", *arguments)
    assert done.returncode == 0 and "Attaching x1.log, x2.log, x 3.log\n" in done.stderr
    assert all(words in sent(model) for words in ("content-1", "content-2", "test these"))


@pytest.mark.parametrize("words", [["compare", "x2.log"], ["--", "x2.log", "differs?"]])
def test_a_file_named_in_the_prompt_is_not_attached(model, words):
    mechanician("ask", "-f", "x1.log", *words)
    assert "x2.log" in sent(model) and "content-1" not in sent(model)


def test_a_folder_among_the_files_is_an_error(model):
    done = mechanician("ask", "-f", "x1.log", "test", "x2.log", "summarize")
    assert done.returncode == 1 and "Cannot read test" in done.stderr and not model.requests

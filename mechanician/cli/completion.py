"""Answers a shell's Tab through typer: quietly, and allowing for how bash splits words."""

import os
import re
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO

REQUEST_VARIABLE = "_MECHANICIAN_COMPLETE"


def complete(run: Callable[[], object]) -> None:
    """`run` starts typer, which finds the request in the environment and prints the answers."""
    try:
        with redirect_stderr(StringIO()):
            if os.environ[REQUEST_VARIABLE] == "complete_bash":
                _complete_for_bash(run)
            else:
                run()
    except Exception:  # It would land in the line being typed. The command will report it.
        if os.environ.get("MECHANICIAN_DEBUG"):
            raise


def _complete_for_bash(run: Callable[[], object]) -> None:
    # Typer's script sends one word a line. Bash makes three of mcp:time, and of --model=local.
    words = os.environ["COMP_WORDS"].split("\n")[: int(os.environ["COMP_CWORD"]) + 1]
    words = re.sub(r"\n([:=]+)(\n(?=[^-]))?", r"\1", "\n".join(words)).split("\n")
    os.environ.update(COMP_WORDS="\n".join(words), COMP_CWORD=str(len(words) - 1))
    with redirect_stdout(StringIO()) as output, suppress(SystemExit):
        run()
    answers = output.getvalue().strip().splitlines()
    if len(answers) == 1 and answers[0].endswith(":") and not words[-1].endswith(":"):
        answers.append(f"{answers[0]}NAME")  # Bash puts a space after a sole answer.
    for answer in answers:
        print(_as_typed(answer, words[-1]))


def _as_typed(answer: str, word: str) -> str:
    """What bash must put in place of the word, of which it keeps all up to the last : or =."""
    if word.startswith(("'", '"')):
        return answer
    value = word.partition("=")[2] if word.startswith("--") else word
    separators = len(re.findall("[:=]", value))
    return re.sub(rf"^([^:=]*[:=]){{{separators}}}", "", answer).replace(" ", r"\ ")

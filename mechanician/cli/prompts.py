from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from typer import Argument, Option

from mechanician import files
from mechanician.cli import completers
from mechanician.cli.declaring import new_app
from mechanician.cli.terminal import (
    AsJson,
    Yes,
    at_terminal,
    require_consent,
    say,
    say_json,
    warn,
)
from mechanician.errors import InputError, ToolError
from mechanician.prompts import PromptLibrary
from mechanician.prompts.library import SHIPPED
from mechanician.prompts.prompt import MAX_PROMPT_BYTES, SIGILS, parse_prompt
from mechanician.shell.screen import edit_until_valid
from mechanician.text import one_line, printable

DOWNLOAD_SECONDS = 30

_STARTERS = {
    "persona": "You are a helpful expert. Answer in a {{tone}} tone.",
    "modifier": "Write in a {{tone}} tone.",
    "function": "Rewrite the text below in a {{tone}} tone.\n\n<text>\n{{text}}\n</text>",
}

Kind = Literal["persona", "modifier", "function"]
PromptName = Annotated[str, Argument(autocompletion=completers.prompts)]
OwnName = Annotated[str, Argument(autocompletion=completers.own_prompts)]
Original = Annotated[
    str | None,
    Option(
        "--from",
        metavar="NAME",
        autocompletion=completers.prompts,
        help="Start from a copy of this prompt.",
    ),
]


app = new_app("Manage personas (@Name), modifiers (#Name) and function prompts (!Name).")


@app.command("list")
def list_prompts(
    kind: Annotated[
        Kind | None, Option(case_sensitive=False, help="Only prompts of this kind.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the prompts, each as it is typed."""
    library = PromptLibrary()
    prompts, problems = library.read_all()
    prompts = [p for each in SIGILS if kind in (None, each) for p in prompts if p.kind == each]
    if as_json:
        from dataclasses import asdict

        say_json([asdict(each) | {"path": str(library.path(each.name))} for each in prompts])
    else:
        width = max((len(each.usage) for each in prompts), default=0)
        for each in prompts:
            yours = "" if library.path(each.name).parent == SHIPPED else " (yours)"
            say(f"{each.usage:<{width}}  {one_line(each.description)}{yours}")
    for problem in problems:
        warn(problem)


@app.command("show")
def show(name: PromptName) -> None:
    """Print a prompt's file."""
    say(files.read_text(_find(name), MAX_PROMPT_BYTES).rstrip("\n"))


@app.command("new")
def new(
    name: str,
    kind: Annotated[Kind, Option(case_sensitive=False)] = "persona",
    original: Original = None,
) -> None:
    """Create a prompt and, at a terminal, open it in $EDITOR."""
    front = f"kind: {kind}\ndescription: Say what it is for.\nparameters:\n  tone: friendly"
    text = f"---\n{front}\n---\n{_STARTERS[kind]}\n"
    if original:
        text = files.read_text(_find(original), MAX_PROMPT_BYTES)
    parse_prompt(name, text, original)
    path = _own_path(name)
    if path.exists():
        raise InputError(f"You already have a prompt named {name}. Edit {path}")
    files.write_text(path, text, private=True)
    say(f"Created {path}")
    if at_terminal():
        edit_until_valid(path, lambda: PromptLibrary().get(name))
    say(f"Use it as {PromptLibrary().get(name).usage}")


@app.command("install")
def install(
    source: Annotated[str, Argument(metavar="PATH_OR_URL")],
    name: Annotated[
        str | None, Option(metavar="TEXT", help="Its name here. By default, the file's.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Show a prompt from a file or the web, then add it to yours."""
    text, source = _fetch(source)
    if text.lstrip().lower().startswith(("<!doctype html", "<html")):
        raise InputError(f"{source} is a web page. Give the address of the raw Markdown file.")
    prompt = parse_prompt(name or PurePosixPath(source).stem, text, source)
    if prompt.model:
        raise InputError(
            f"{source} sets a model, and an installed prompt may not change where requests go. "
            "Install a copy without that line."
        )
    # What is approved is what is kept: nothing that a terminal would not show.
    text = "".join(c for c in printable(text) if not "\U000e0000" <= c <= "\U000e007f")
    say(text.rstrip("\n") + "\n")
    library, path = PromptLibrary(), _own_path(prompt.name)
    taken = path.exists() or prompt.name in library
    replacing = f", in place of {'your' if path.exists() else 'the shipped'} one" if taken else ""
    require_consent(f"Install this as {prompt.usage}{replacing}?", yes)
    files.write_text(path, text, private=True)
    say(f"Installed {PromptLibrary().get(prompt.name).usage}{replacing}: {path}")


@app.command("remove")
def remove(name: OwnName, yes: Yes = False) -> None:
    """Delete one of your prompts."""
    path = _find(name)
    if path.parent == SHIPPED:
        raise InputError(
            f"{path.stem} comes with Mechanician. To replace it: "
            f"mechanician prompts new {path.stem} --from {path.stem}"
        )
    require_consent(f"Delete {path}?", yes)
    path.unlink()
    shipped = " The shipped one is back." if path.stem in PromptLibrary() else ""
    say(f"Removed {path.stem}.{shipped}")


def _find(name: str) -> Path:
    return PromptLibrary().path(name.lstrip("".join(SIGILS.values())))


def _own_path(name: str) -> Path:
    """Where the user's prompt of this name is, in any letter case, or would go."""
    library = PromptLibrary()
    same = (path for path in library.folder.glob("*") if path.name.lower() == f"{name}.md".lower())
    return next(same, library.folder / f"{name}.md")


def _fetch(source: str) -> tuple[str, str]:
    """The text, and where it came from, without any secret in the URL."""
    from contextlib import closing

    from mechanician.web.addresses import is_url, shown
    from mechanician.web.bounded import Web

    if not is_url(source):
        path = Path(source).expanduser()
        return files.read_text(path, MAX_PROMPT_BYTES), path.as_posix()
    try:
        with closing(Web(DOWNLOAD_SECONDS)) as web:
            data, _ = web.download(source)
    except ToolError as error:
        raise InputError(f"Cannot download {shown(source)}: {error}") from error
    if len(data) > MAX_PROMPT_BYTES:
        raise InputError(f"{shown(source)} is over {MAX_PROMPT_BYTES // 10**6} MB: not a prompt.")
    return files.decode(data, shown(source)), shown(source)

from pathlib import Path
from typing import Annotated

from typer import Argument

from mechanician.cli.declaring import new_app
from mechanician.cli.terminal import Yes, current_settings, require_consent, say
from mechanician.text import count

app = new_app()


@app.command()
def command(file: Annotated[Path, Argument(dir_okay=False)], yes: Yes = False) -> None:
    """Save notepads with their history, chats, prompts and settings, without keys, in a file."""
    from mechanician.backup.saving import check_destination, save

    current_settings()
    check_destination(file)
    if file.exists():
        require_consent(f"Replace {file}?", yes)
    saved = save(file)
    parts = [
        f"{count(saved.notepads, 'notepad')} ({count(saved.notes, 'note')})",
        f"{count(saved.chats, 'chat')} ({count(saved.cells, 'cell')})",
        count(saved.prompts, "prompt"),
        *saved.settings,
    ]
    say(f"Saved in {file}: {', '.join(parts)}.")
    for each in saved.left_out:
        say(f"Left out {each}")
    say("Keys in the environment, trusted folders and caches are never saved.")

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from mechanician import files
from mechanician.cli.declaring import new_app
from mechanician.cli.terminal import (
    Yes,
    agrees,
    at_terminal,
    current_settings,
    require_consent,
    say,
    warn,
)
from mechanician.errors import StoreError
from mechanician.settings import Settings

if TYPE_CHECKING:
    from mechanician.backup.restoring import Restore

app = new_app()


@app.command()
def command(file: Annotated[Path, Argument(dir_okay=False)], yes: Yes = False) -> None:
    """Merge a backup into what is here. It asks first, and keeps both of what differs."""
    from mechanician.backup import report
    from mechanician.backup.file import BackupReader
    from mechanician.backup.restoring import Restore

    settings = current_settings()
    with closing(BackupReader(file)) as backup:
        restore = Restore(backup)
        differing = [each for each in restore.files if each.differs]
        for each in differing:
            question = f"The backup's {each.member} differs. Use it, and keep yours beside it?"
            each.replaces = not yes and agrees(question)
        store = _store(restore, settings)
        try:
            preview = restore.preview(store)
        except StoreError as error:
            if store in (settings.store, "file"):
                raise
            raise StoreError(
                f"The backup's settings name the store {store!r}. {error} "
                "To restore into files, set MECHANICIAN_STORE=file."
            ) from error
        merges, returning = list(report.merges(preview, differing)), report.returning(preview.chats)
        if merges and not yes:
            warn("\n".join([f"Restoring the backup of {backup.made_at[:10]} will:", *merges]))
            require_consent("Merge it into what is here?", yes)
        bring_back = yes or not returning or _brings_back(returning)
        changes = restore.apply(store, bring_back)
    lines = [*report.restored(changes), *report.written([(f, f.write()) for f in restore.files])]
    say("\n".join([*(lines or ["Nothing changed."]), *report.passed_over(changes)]))


def _store(restore: "Restore", settings: Settings) -> str | None:
    """The notepads go where the next command will look for them."""
    user_file = str(files.config_dir() / "config.toml")
    is_overruled = settings.origins.get("store", user_file) != user_file
    return settings.store if is_overruled else restore.incoming_store() or settings.store


def _brings_back(returning: str) -> bool:
    question = f"The backup also has {returning}. Bring that back?"
    if not at_terminal():
        require_consent(question, yes=False)
    return agrees(question)

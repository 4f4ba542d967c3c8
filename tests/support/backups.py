"""Backing up and restoring, by the command or in this process."""

from contextlib import closing
from pathlib import Path

from mechanician.backup.file import BackupReader
from mechanician.backup.restoring import Restore
from mechanician.notepads import open_notepad
from support.command import mechanician


def run(*arguments, **options):
    done = mechanician(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def restore(path, bring_back=True):
    with closing(BackupReader(Path(path))) as backup:
        restoring = Restore(backup)
        restoring.preview(None)
        return restoring.apply(None, bring_back)


def notes(name="default"):
    with open_notepad(name) as store:
        return {note.name: note.value for note in store.list_notes()}


def write(**values):
    with open_notepad() as store:
        for name, value in values.items():
            store.create_note(name, value)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

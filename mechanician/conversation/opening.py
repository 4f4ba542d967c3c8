"""From options and settings to an open conversation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mechanician.connectors import connect
from mechanician.conversation.conversation import Consent, Conversation, nobody_asked
from mechanician.conversation.notes import notepads_to_resume, open_stores
from mechanician.errors import InputError
from mechanician.notebook import Archive, ChatSettings, Notebook
from mechanician.notebook.boundary import Boundary
from mechanician.settings import Options, Settings
from mechanician.tagai import TAGAI
from mechanician.tools.notepad import NotepadAITools

if TYPE_CHECKING:
    from mechanician.notebook.file import NotebookFile


def open_conversation(
    options: Options,
    settings: Settings,
    path: Path | None = None,
    agrees: Consent = nobody_asked,
    *,
    flags_are_kept: bool = True,
) -> Conversation:
    """A new chat, a saved one, or the one in a Markdown file. Call its `start` next.

    Without `flags_are_kept`, the model and persona in `options` are not written to the file.
    """
    with settings.ambient(options.incognito).applied():
        archive = None if options.incognito else Archive()
        file, saved = None, None
        if path:
            file, notebook = _from_file(path, options, settings, archive, agrees)
        else:
            saved = _saved_chat(options, settings, archive)
            notebook = saved or Notebook()
        names = options.notepads
        if not (names or options.latest):
            names = notepads_to_resume(notebook)
        if file and not flags_are_kept:
            file.settings = notebook.settings
        _apply_flags(notebook, options, only_replacing=bool(file) and flags_are_kept)
        ai = _ai(notebook, names or settings.notepads, options, settings)
    conversation = Conversation(ai, archive, settings, file if archive else None, agrees)
    if options.latest and not (saved or options.resume):
        conversation.warnings.append("There is no chat to continue, so this is a new one.")
    conversation.warnings += conversation.tools.load(options.tools, resumed=saved is not None)
    return conversation


def _saved_chat(options: Options, settings: Settings, archive: Archive | None) -> Notebook | None:
    if not (options.latest or options.resume):
        return None
    if archive is None:
        raise InputError("--incognito reads no saved chat. Leave out --continue and --resume.")
    if options.resume:
        return archive.load(options.resume)
    stores = open_stores(options.notepads or settings.notepads, settings)
    try:
        return archive.last_chat(Boundary.of(stores))
    finally:
        for store in stores:
            store.close()


def _from_file(
    path: Path, options: Options, settings: Settings, archive: Archive | None, agrees: Consent
) -> tuple["NotebookFile", Notebook]:
    from mechanician.connectors.specs import default_spec
    from mechanician.notebook.file import NotebookFile

    def approves_model(spec: str) -> bool:
        usual = options.model or settings.model or default_spec()[0]
        question = f"This notebook asks for the model {spec}, which would see your notes. Use it?"
        return spec in (usual, settings.model) or _is_same(spec, usual) or agrees(question)

    if options.latest or options.resume:
        raise InputError("A notebook file is a chat of its own. Leave out --continue and --resume.")
    file = NotebookFile(path)
    if not file.path.exists():
        return file, Notebook()
    notebook = file.load(
        approves_model,
        lambda chat: bool(archive and archive.lives_in_home(chat)),
        may_guess=options.incognito,  # Otherwise answers would be paid for, and not saved.
    )
    if archive and not file.is_copy:
        archive.keep(notebook)  # Only the archive knows what a kill kept out of the file.
    return file, notebook


def _is_same(spec: str, usual: str) -> bool:
    """A provider's name alone stands for its default model."""
    return spec.partition(":")[0] == usual and spec == connect(usual).spec


def _apply_flags(notebook: Notebook, options: Options, only_replacing: bool) -> None:
    """A chat keeps its flags for a resume; a file keeps only those that replace its own."""
    flags = ChatSettings(options.persona, options.model).given()
    if only_replacing:
        flags = {name: value for name, value in flags.items() if name in notebook.settings.given()}
    notebook.settings = replace(notebook.settings, **flags)
    notebook.code = notebook.code or options.code


def _ai(notebook: Notebook, names: Sequence[str], options: Options, settings: Settings) -> TAGAI:
    memory = []
    if not options.incognito:
        stores = open_stores(names, settings)
        memory.append(NotepadAITools(stores, confirm_writes=settings.confirm_notes))
    ai = TAGAI(
        connect(options.model or notebook.settings.model or settings.model),
        memory,
        notebook=notebook,
        settings=ChatSettings(
            options.persona or settings.persona, temperature=settings.temperature
        ),
        approve=(lambda call, reason: "once") if options.yes else None,
        allow=settings.allow,
        context_tokens=settings.context_tokens,
        note_tokens=settings.note_tokens,
    )
    ai.instructions(ai.current_settings())  # An unknown persona is an error at the start.
    return ai

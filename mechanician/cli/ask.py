import json
import sys
import threading
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mechanician import files
from mechanician.cli.declaring import new_app
from mechanician.cli.globs import TakesManyFiles
from mechanician.cli.options import ChatOptions, chat_options, open_chat
from mechanician.cli.terminal import at_terminal, warn
from mechanician.errors import InputError, MechanicianError
from mechanician.events import Event, ToolFinished
from mechanician.notebook import Attachment, ChatSettings
from mechanician.notebook.attachments import read_attachment
from mechanician.shell.screen import Screen
from mechanician.shell.views import View, view_for

SILENT_PIPE_SECONDS = 1
SAVE_BY_HAND = "mechanician notes set NAME VALUE"

Files = Annotated[
    tuple[Path, ...], Option("-f", "--file", metavar="PATH", help="Attach text or an image.")
]
Schema = Annotated[
    Path | None, Option(metavar="PATH", help="Answer with JSON that fits this JSON Schema file.")
]
AsEvents = Annotated[bool, Option("--json", help="Print events, one JSON object a line.")]


app = new_app()


@app.command(cls=TakesManyFiles)
@chat_options
def command(
    options: ChatOptions,
    prompt: Annotated[tuple[str, ...], Argument()] = (),
    paths: Files = (),
    schema: Schema = None,
    as_json: AsEvents = False,
) -> None:
    """Print one answer. Piped input is attached. Exits non-zero unless the answer is complete."""
    text, attachments = " ".join(prompt), [read_attachment(path) for path in paths]
    shape = files.read_json(schema) if schema else None
    if not isinstance(shape, dict | None):
        raise InputError(f"{schema} must hold a JSON Schema object.")
    chat = open_chat(options)
    typed, piped = bool(text), _piped_text()
    if not typed:
        text = piped
    elif piped.strip():
        attachments.append(Attachment("piped input", piped))
    out, errors = Screen(sys.stdout), Screen(sys.stderr)
    view = _JsonView(out, errors) if as_json else view_for(out, errors)
    # A script could not tell an answer made without its notes from a good one.
    # Whatever a tool prints must not mix with the answer.
    with chat, chat.notes.required(), redirect_stdout(sys.stderr):
        if at_terminal():
            chat.ai.approvals.ask = chat.ai.approvals.ask or view.approve
        if options.code:
            chat.ai.settings = ChatSettings("CodeAssistant").over(chat.ai.settings)
        view.report(chat.start())
        try:
            cell = chat.add(text, attachments=attachments, notation=typed, outside=not typed)
            [finished] = view.show(chat.answer(cell, shape))
        except MechanicianError as error:
            if as_json:
                out.say(json.dumps({"type": "error", "message": str(error)}))
            raise
        if chat.notes.was_only_promised(cell):
            warn(f"Nothing was saved to the notepad. To save it yourself: {SAVE_BY_HAND}")
    sys.exit(finished.status != "complete")


def _piped_text() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    message = "Waiting for piped input to end. If there is none, add: < /dev/null"
    reminder = threading.Timer(SILENT_PIPE_SECONDS, warn, [message])
    reminder.daemon = True
    reminder.start()
    data = sys.stdin.buffer.read(files.MAX_FILE_BYTES + 1)
    reminder.cancel()
    if len(data) > files.MAX_FILE_BYTES:
        raise InputError(f"Piped input is over {files.MAX_FILE_BYTES // 10**6} MB. Send less.")
    return files.decode(data, "The piped input") if data else ""


class _JsonView(View):
    def handle(self, event: Event) -> None:
        name = "".join(f"_{c.lower()}" if c.isupper() else c for c in type(event).__name__)
        record = asdict(event)
        if isinstance(event, ToolFinished):
            del record["result"]["effects"]
        self.screen.say(json.dumps({"type": name.lstrip("_"), **record}))

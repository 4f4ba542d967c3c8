"""The command line: options in, objects wired together."""

import gc
import os
import sys
import warnings
from functools import partial


def main() -> None:
    try:
        _run()
    except KeyboardInterrupt:  # during the imports; later, typer does the same
        sys.exit(130)


def _run() -> None:
    # Imports make objects but no garbage; the usual threshold rescans them dozens of times.
    gc.set_threshold(200_000)
    from mechanician.cli.completion import REQUEST_VARIABLE, complete
    from mechanician.cli.parameters import build
    from mechanician.cli.root import app
    from mechanician.cli.terminal import show_warnings_plainly
    from mechanician.errors import explain
    from mechanician.text import printable

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        run = partial(build(app), prog_name="mechanician")
        if os.environ.get(REQUEST_VARIABLE):
            warnings.simplefilter("ignore")  # They would land in the line being typed.
            complete(run)
        else:
            show_warnings_plainly()
            run()
    except Exception as error:
        if os.environ.get("MECHANICIAN_DEBUG"):
            raise
        sys.exit(f"Error: {printable(explain(error))}")
    finally:
        gc.freeze()  # Spares the exit a last collection.

"""The command line: options in, objects wired together."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # Imports make no garbage, and collecting during them is a tenth of the start.
    from mechanician.cli.root import root
    from mechanician.errors import MechanicianError
    from mechanician.text import printable

    gc.freeze()
    gc.enable()
    try:
        root(prog_name="mechanician")
    except Exception as error:
        if os.environ.get("MECHANICIAN_DEBUG"):
            raise
        message = str(error)
        if not isinstance(error, MechanicianError):
            message = f"{type(error).__name__}: {error}. MECHANICIAN_DEBUG=1 shows a traceback."
        sys.exit(f"Error: {printable(message)}")

"""Runs the installed command in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

# scripts/check-install.sh points this at a copy installed elsewhere.
COMMAND = os.getenv("TESTED_COMMAND") or str(Path(sys.executable).with_name("mechanician"))
ROOT = Path(__file__).parents[2]


def mechanician(*arguments, stdin=b"", timeout=120):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=timeout,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done

"""A short run of benchmarks/soak.py."""

import os
import subprocess
import sys

from support.command import ROOT


def test_faults_interrupts_and_kills_lose_nothing():
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / "soak.py", "--turns", "36", "--seed", "1772"],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    # The seed is one that has all of these in so few turns.
    for word in ("Ctrl-C:", "kill:", "/completions:", "/responses:", "/messages:"):
        assert word in done.stdout

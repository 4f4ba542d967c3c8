import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from mechanician.errors import MissingExtraError
from mechanician.notebook import kernel as module
from mechanician.notebook.kernel import Kernel

LOOP = "import time\nprint('go', flush=True)\nwhile True: time.sleep(0.01)"


@pytest.fixture(scope="module")
def kernel():
    kernel = Kernel()
    yield kernel
    kernel.close()


def run(kernel, code):
    return "".join(kernel.run(code))


def test_streams_results_and_state(kernel):
    assert run(kernel, "x = 21\nprint('é', end='')\nx * 2") == "é\n42\n"
    assert run(kernel, "import sys; sys.executable") == f"{sys.executable!r}\n"


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("def f(:", "SyntaxError"),
        ("input('Name? ')", "does not support input"),
        ("%nonsense", "not found"),
    ],
)
def test_errors_are_plain_text(kernel, code, shown):
    output = run(kernel, code)
    assert shown in output and "\x1b" not in output


def test_a_flood_keeps_its_start_and_its_end(kernel):
    output = run(kernel, "print('x' * 2_000_000); 1 / 0")
    assert len(output) < module.MAX_OUTPUT + module.OUTPUT_TAIL + 100
    assert "characters left out" in output and "ZeroDivisionError" in output


def test_closing_the_generator_interrupts_and_keeps_the_state(kernel):
    output = kernel.run(f"kept = 1\n{LOOP}")
    assert next(output) == "go\n"
    output.close()
    assert run(kernel, "kept") == "1\n"


def test_ctrl_c_interrupts_and_keeps_the_state(kernel):
    with pytest.raises(KeyboardInterrupt):
        for _ in kernel.run(f"kept = 2\n{LOOP}"):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    assert run(kernel, "kept") == "2\n"


def test_it_is_private_and_keeps_no_history(kernel):
    process = psutil.Process(int(run(kernel, "import os; os.getpid()")))
    folder = Path(process.environ()["IPYTHONDIR"])
    assert '"transport": "ipc"' in (folder / "kernel.json").read_text()
    assert folder.stat().st_mode & 0o077 == 0
    assert not list(folder.rglob("history*"))


def test_a_dead_kernel_is_reported_and_replaced(kernel, capfd):
    assert "kernel died" in run(kernel, "import os; os._exit(1)")
    Path("ipykernel_launcher.py").write_text("raise SystemExit('not the real one')")
    Path("helper.py").write_text("value = 7")
    assert run(kernel, "import helper, os; os.system('echo child'); helper.value") in (
        "child\n7\n",
        "7\n",  # Under pytest, ipykernel leaves a child's output where it went.
    )
    assert capfd.readouterr() == ("", "")


def test_code_that_ignores_ctrl_c_loses_its_kernel(kernel, monkeypatch):
    monkeypatch.setattr(module, "INTERRUPT_SECONDS", 1)
    output = kernel.run(f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n{LOOP}")
    next(output)
    output.close()
    assert next(kernel.run("1")).startswith("[The Python kernel had stopped.")


def test_it_dies_with_its_parent():
    script = (
        "import os; from mechanician.notebook.kernel import Kernel; kernel = Kernel()\n"
        "print(*kernel.run('import os; os.getpid()'), flush=True); os._exit(0)"
    )
    pid = int(subprocess.check_output([sys.executable, "-c", script], timeout=90))
    deadline = time.monotonic() + 20
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(pid)
            time.sleep(0.05)


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyter_client.manager", None)
    with pytest.raises(MissingExtraError, match="kernel"):
        run(Kernel(), "1")

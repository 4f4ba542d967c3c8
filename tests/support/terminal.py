"""The command on a pseudo-terminal, seen through a terminal emulator."""

import os
import signal
import time

import pexpect
import pyte

from support.command import COMMAND


class Terminal:
    patience = 45  # seconds

    def __init__(self, *arguments, rows=24, columns=80, command=COMMAND, wait=True):
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self.screen.write_process_input = lambda data: self.child.send(data)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(
            command,
            [str(each) for each in arguments],
            dimensions=(rows, columns),
            env=os.environ | {"TERM": "xterm-256color"},
        )
        self.child.delaybeforesend = None
        if wait:
            self.wait_for_prompt()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if self.child.isalive():
            self.kill()
        self.child.close()
        assert kind or (b"Traceback" not in self.raw and b"MECHANICIAN_DEBUG" not in self.raw), (
            self.text
        )

    @property
    def lines(self):
        """The scrollback and the screen."""
        width = range(self.screen.columns)
        past = ["".join(line[x].data for x in width) for line in self.screen.history.top]
        return [line.rstrip() for line in past + self.screen.display]

    @property
    def text(self):
        return "\n".join(self.lines)

    def type(self, keys):
        self.child.send(keys)

    def paste(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~")

    def enter(self, line=""):
        """Submit a line. Returns what was printed before the next prompt, on one line."""
        start = self._row
        self.type(f"{line}\r")
        self.wait_for_prompt(below=start)
        return " ".join(self.lines[start + 1 : self._row]).strip()

    def wait_for(self, text):
        self.wait_until(lambda: text in " ".join(self.lines), repr(text))

    def wait_for_prompt(self, below=-1):
        def at_prompt():
            cursor = self.screen.cursor
            line = "".join(self.screen.buffer[cursor.y][x].data for x in range(cursor.x))
            return self._row > below and line.endswith("> ") and not self.child.getecho()

        self.wait_until(at_prompt, "a prompt")

    def wait_until(self, condition, what, seconds=None):
        deadline = time.monotonic() + (seconds or self.patience)
        while not condition():
            assert time.monotonic() < deadline, f"Still waiting for {what}:\n{self.text}"
            assert self.read() or condition(), f"It ended without {what}:\n{self.text}"

    def read(self, timeout=0.02):
        """False once the command has ended."""
        try:
            data = self.child.read_nonblocking(65536, timeout=timeout)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self._stream.feed(data)
        return True

    def leave(self):
        self.type("/bye\r")
        self.wait_until(lambda: not self.read(), "the end")
        return self.child.wait()

    def kill(self):
        self.child.kill(signal.SIGKILL)
        self.child.wait()

    @property
    def _row(self):
        return len(self.screen.history.top) + self.screen.cursor.y

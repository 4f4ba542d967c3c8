"""A script that becomes the command in its arguments, and ends it if it outlasts its stdin.

The SDK ends a server when the program exits, but cannot when the program is killed.
"""

import os
import select
import signal
import sys
import time

GRACE_SECONDS = 2


def main() -> None:
    server = os.getpid()
    if os.fork() == 0:
        _watch(server)
        return
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    try:
        os.execvp(sys.argv[1], sys.argv[1:])
    except OSError as error:
        sys.exit(f"{sys.argv[1]}: {error.strerror}")


def _watch(server: int) -> None:
    os.setpgid(0, 0)  # out of the group that is to be ended
    os.closerange(1, 3)
    stdin = select.poll()
    stdin.register(0, select.POLLHUP)  # This takes nothing from the pipe.
    while os.getppid() == server and not stdin.poll(500):
        pass
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for _ in range(GRACE_SECONDS * 20):
            if os.getppid() != server:
                return
            time.sleep(0.05)
        os.killpg(server, ending)


if __name__ == "__main__":
    main()

"""llama.cpp's server in a process of its own: settings arrive on stdin, the address leaves on
stdout, and it ends when stdin closes, so it never outlives the program that started it."""

import json
import os
import sys
import threading


def main() -> None:
    options = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent).start()
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning is ruinous on busy cores
    try:
        import xllamacpp  # type: ignore[import-untyped]

        params = xllamacpp.CommonParams()
        params.model.path = options.pop("model")
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = options.pop("threads")
        for name, value in options.items():
            setattr(params, name, value)
        server = xllamacpp.Server(params)
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    print(server.listening_address, file=answer, flush=True)
    threading.Event().wait()


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()

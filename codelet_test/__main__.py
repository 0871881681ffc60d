"""Starts the command, as `codelet-test` or `python -m codelet_test`."""

import gc
import io
import os
import signal
import sys

from codelet_test.errors import out_of_memory


def start() -> int:
    """SIGTERM stops a run as Ctrl-C does, but gives the exit code that a shell would."""
    is_terminated = False

    def terminate(*_: object) -> None:
        nonlocal is_terminated
        if not is_terminated:  # `timeout` sends it twice, and the second must not cut the reports short.
            is_terminated = True
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGTERM) is not signal.SIG_IGN:
        signal.signal(signal.SIGTERM, terminate)
    code = _run()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return 128 + signal.SIGTERM if is_terminated else code


def _run() -> int:
    # No linear algebra is done, and its threads would only cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace" if sys.stdout.encoding == "utf-8" else "replace")
    try:
        # Modules live as long as the process, so the collector need never look at them.
        gc.disable()
        from codelet_test.cli.main import main

        # glibc gives freed arrays back to the system, and the next costs page faults, until it has seen a large one.
        bytes(30 * 2**20)
        gc.freeze()
        gc.set_threshold(20_000)  # A batch's many small records would set it off again and again.
        gc.enable()
        return main()
    except KeyboardInterrupt:
        return 130
    except MemoryError as error:
        print(f"codelet-test: error: {out_of_memory(error)}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(start())

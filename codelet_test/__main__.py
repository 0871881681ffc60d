"""Starts the command, as `codelet-test` or `python -m codelet_test`."""

import gc
import io
import os
import sys


def start() -> int:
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
        gc.enable()
        return main()
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(start())

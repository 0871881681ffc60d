"""The entry point: picks the command, and turns errors into exit codes."""

import errno
import os
import sys
from collections.abc import Sequence

from codelet_test.cli.commands import COMMANDS
from codelet_test.cli.flag import TRUTH
from codelet_test.cli.parse import parse, plans_of
from codelet_test.errors import UsageError, out_of_memory
from codelet_test.report.console import Console
from codelet_test.session.session import INTERRUPTED, UNUSABLE, run_plans

_PIPE_CLOSED = 141


def main(words: Sequence[str] | None = None) -> int:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller, as `>&-` does.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    try:
        code = _dispatch(sys.argv[1:] if words is None else words)
        sys.stdout.flush()
        return code
    except UsageError as error:
        return _refuse(error)
    except KeyboardInterrupt:
        return INTERRUPTED
    except MemoryError as error:
        return _refuse(out_of_memory(error))
    except OSError as error:
        if error.errno == errno.ENOMEM:
            return _refuse(out_of_memory(error))
        # Python flushes standard output once more as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED if isinstance(error, BrokenPipeError) else _refuse(error)


def _refuse(error: Exception | str) -> int:
    print(f"codelet-test: error: {error}", file=sys.stderr)
    return UNUSABLE


def _dispatch(words: Sequence[str]) -> int:
    if not words and (instruction := os.environ.get("_CODELET_TEST_COMPLETE")):
        return _complete(instruction)
    topic = ""
    if list(words[-2:-1]) in (["--help"], ["-h"]) and words[-1][:1].isalpha() and words[-1].lower() not in TRUTH:
        *words, topic = words
    if not words or words[-1] in ("--help", "-h"):
        # Someone who stops halfway to ask for help gets it, whatever is wrong with the words so far.
        words = [*(word for word in words[:1] if word.lower() in COMMANDS), "--help"]
    command, request, query, arguments = parse(words)
    if query.help:
        print(command.help_text(topic.lower()))
        return 0
    if query.completion:
        return _complete(f"{query.completion}_source")
    if query.version:
        from importlib.metadata import version

        print("codelet-test", version("codelet-test"))
        return 0
    with arguments.locating_errors():
        return run_plans(plans_of(request, Console(sys.stderr)), request.quiet)


def _complete(instruction: str) -> int:
    from codelet_test.cli.completion import completion  # A run is spared its imports.

    print(completion(instruction))
    return 0

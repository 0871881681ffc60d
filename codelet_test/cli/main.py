"""The entry point: picks the command, and turns errors into exit codes."""

import os
import sys
from collections.abc import Sequence

from codelet_test.cli.arguments import Arguments
from codelet_test.cli.list_command import LIST
from codelet_test.cli.reporting import INTERRUPTED
from codelet_test.cli.test_command import TEST
from codelet_test.errors import UsageError

COMMANDS = {"list": LIST}
_UNUSABLE = 2
_PIPE_CLOSED = 141


def main(words: Sequence[str] | None = None) -> int:
    try:
        return _dispatch((sys.argv[1:] if words is None else words) or ["--help"])
    except UsageError as error:
        print(f"codelet-test: error: {error}", file=sys.stderr)
        return _UNUSABLE
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Python flushes standard output once more as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        print(f"codelet-test: error: {error}", file=sys.stderr)
        return _UNUSABLE


def _dispatch(words: Sequence[str]) -> int:
    arguments = Arguments(words, list(COMMANDS))
    command = COMMANDS.get(arguments.command or "", TEST)
    with arguments.locating_errors():
        options = command.options(arguments)
        if options.help:
            print(command.help_text(), flush=True)
            return 0
        if options.version:
            from importlib.metadata import version

            print("codelet-test", version("codelet-test"))
            return 0
        return command.action(options)

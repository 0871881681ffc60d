"""Finds and runs a compiler other than C's."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.native.target import Target
from codelet_test.errors import UsageError
from codelet_test.printable import printable

_MOST_LINES = 25


class Compilation(NamedTuple):
    """One source, by its absolute path, and the object that is to be made of it."""

    source: str
    object: Path
    # Those that the C compiler would get. Each toolchain takes the ones that mean something to it.
    flags: Sequence[str]
    target: Target
    # Whether --strict wants the language's own checks.
    is_strict: bool = False

    @property
    def shown(self) -> str:
        """Returns the source's path as messages give it."""
        return self.source.removeprefix(f"{os.getcwd()}/")


class Tool(NamedTuple):
    program: str
    # The files that need it, and how to get it.
    purpose: str
    remedy: str
    version_flag: str

    def identity(self) -> object:
        """Returns its own word on its version, since a version manager's stand-in stays the same file."""
        path = self._path()
        return _version(self, path, os.stat(path).st_mtime_ns, os.getcwd())

    def run(self, arguments: Sequence[str], failure: str) -> str:
        """Returns what it printed. If it fails, the error is `failure` and the start of that."""
        try:
            done = subprocess.run(
                [self._path(), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=os.environ | {"LC_ALL": "C"},
                check=False,
            )
        except OSError as error:
            raise UsageError(f"{self.program} does not start: {error.strerror}; {self.remedy}") from None
        printed = done.stdout.decode(errors="replace")
        if done.returncode:
            lines = printable(printed).replace(f"{os.getcwd()}/", "").splitlines()
            telling = [line for line in lines if line.strip() and not re.match("error: aborting|For more info", line)]
            raise UsageError("\n".join([f"{failure}:", *telling[:_MOST_LINES]]))
        return printed

    def _path(self) -> str:
        if path := shutil.which(self.program):
            return path
        raise UsageError(f"{self.purpose} needs {self.program}, which was not found; {self.remedy}")


@cache
def _version(tool: Tool, *circumstances: object) -> str:
    return tool.run([tool.version_flag], f"{tool.program} does not work")

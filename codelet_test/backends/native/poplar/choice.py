"""Chooses how to compile a Poplar source: with gcc or clang, and as for an IPU or for another target."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from codelet_test.backends.common.compiler import Tools
from codelet_test.backends.native.poplar.source import Source
from codelet_test.errors import UsageError


def read_source(path: str, includes: tuple[str, ...], cflags: tuple[str, ...], tools: Tools) -> Source:
    """In the usual way, unless that fails and another does not."""
    source = Source(path, includes, cflags, tools)
    alternatives = list(_alternatives(source, cflags))
    if not alternatives or source.is_accepted():
        return source
    for other_flags, other_tools in alternatives:
        with suppress(UsageError):
            other = Source(path, includes, other_flags, other_tools)
            if other.is_accepted():
                if other_tools != tools:
                    other.notes += ("compiled with clang++, since gcc rejects this file",)
                return other
    return source


def _alternatives(source: Source, cflags: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Tools]]:
    """Only those that may help, since each costs a trial compilation. The user's own choices stand."""
    compilers = [source.tools]
    is_open = source.tools == Tools() and not os.environ.get("CXX") and not source.target.is_clang
    # Poplar's compiler is a clang, so a file may use any of clang's extensions.
    if is_open and shutil.which("clang++"):
        compilers.append(replace(source.tools, cxx="clang++"))
        yield cflags, compilers[-1]
    if source.files_with_ipu_branches and not any("__IPU__" in flag for flag in source.flags):
        for tools in compilers:
            yield (*cflags, "-D__IPU__"), tools

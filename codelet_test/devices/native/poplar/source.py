"""A Poplar source after preprocessing, with the user's own parts told from those of the system's headers."""

import os
import re
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from codelet_test.devices.native import cache
from codelet_test.devices.native.compiler import CompileError, Tools, compile_object, identity
from codelet_test.devices.native.poplar.toolchain import FOLDER, compile_failure, poplar_flags
from codelet_test.devices.native.shim import include_lines
from codelet_test.devices.native.target import target_of

_MARKER = re.compile(r'^(# \d+ "(.*)"([ \d]*)\n)', re.MULTILINE)
_NOT_CODE = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.[0-9a-fA-F]*|[^'\\\n])'|^#.*""", re.MULTILINE)
_SHORT_VECTOR = r"\b(?:half|float|u?int|u?short|u?char)[24]\b"


class Source:
    def __init__(self, path: str, includes: tuple[str, ...], cflags: tuple[str, ...], tools: Tools) -> None:
        self.path, self.includes, self.tools = path, includes, tools
        self.target = target_of(tools, "c++")
        self.flags = (*poplar_flags(tools), *cflags)
        self._preprocess()
        if re.search(_SHORT_VECTOR, self.code) and not re.search(
            rf"\b(?:struct|class|using|typedef\b[^;]*)\s+{_SHORT_VECTOR}|\}}\s*{_SHORT_VECTOR}\s*;", self.code
        ):
            self.flags += ("-include", str(FOLDER / "include" / "short_vectors.hpp"))
            self._preprocess()

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a pass on the host says nothing about."""
        if any("__IPU__" in flag for flag in self.flags):
            return ()
        paths = dict.fromkeys(path for _, path, _ in self._parts if path in self._own and os.path.isfile(path))
        branch = re.compile(rb"^\s*#\s*(?:el)?if.*\b__IPU__\b", re.MULTILINE)
        names = [os.path.basename(path) for path in paths if branch.search(Path(path).read_bytes())]
        shown = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
        return (f"the __IPU__ branches of {shown} were not run, only the code for other targets",) * bool(names)

    def edited(self, edit: Callable[[str], str]) -> str:
        """The whole translation unit, with `edit` applied to the user's parts."""
        return "".join(marker + (edit(text) if path in self._own else text) for marker, path, text in self._parts)

    def _preprocess(self) -> None:
        pieces = _MARKER.split(self._expanded())[1:]
        markers, paths, marks, texts = (pieces[start::4] for start in range(4))
        paths = [re.sub(r"\\(.)", r"\1", path) for path in paths]
        # Mark 1 enters a file, and 3 says that it is the system's.
        entered = {path for path, mark in zip(paths, marks, strict=True) if mark.split() == ["1"]}
        self._own = {path for path in entered if not path.startswith(str(FOLDER))}
        self._parts = list(zip(markers, paths, texts, strict=True))
        # The user's code, without strings and pragmas.
        self.code = _NOT_CODE.sub(" ", "".join(text for _, path, text in self._parts if path in self._own))

    def _expanded(self) -> str:
        lines = [*include_lines(self.includes, self.path), f'#include "{FOLDER / "harness" / "probe.hpp"}"', ""]
        key = cache.key_of("preprocessed", lines, self.flags, os.getcwd(), identity(self.tools, "c++"))
        if not (found := cache.find(key)):
            with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
                unit, target = Path(scratch, "unit"), Path(scratch, "expanded")
                unit.write_bytes(os.fsencode("\n".join(lines)))
                try:
                    inputs = compile_object(self.tools, "c++", str(unit), target, [*self.flags, "-w", "-E"])
                except CompileError as error:
                    raise compile_failure(self.path, error) from None
                found = cache.keep(key, target, inputs)
        return os.fsdecode(Path(found.path).read_bytes())

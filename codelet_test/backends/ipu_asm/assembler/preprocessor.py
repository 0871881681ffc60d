"""Reads a file through the system's C preprocessor, with stand-ins for the SDK's headers."""

import codecs
import os
import re
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from codelet_test.backends.common.compiler import CompileError, Tools, call_compiler
from codelet_test.backends.ipu_asm.source import STRING, Origin, Statement, statements_of
from codelet_test.errors import UsageError

_STAND_INS = str(Path(__file__).with_name("include"))
_FLAGS = (
    "-E", "-x", "assembler-with-cpp", "-undef", "-nostdinc", "-w", "-fno-dollars-in-identifiers",
    "-D__IPU__", "-D__IPU_ARCH_VERSION__=21", "-D__POPC__",
)  # fmt: skip
_LINE_MARKER = re.compile(rf"# ([0-9]+) ({STRING})[ 1-4]*")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#(include|define|if|ifdef|ifndef)\b")
_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*#(?:(?!\*/)[^\r\n])*")
# GCC parts a macro's \ from a name that it has replaced, or pasted to it. Clang, which Poplar uses, does not.
_ADDED_SPACE = re.compile(r"((?<![\\\w])\w+_(?= \\)|\\(?= \w)) ")


class Preprocessor:
    def __init__(self, flags: Sequence[str], tools: Tools) -> None:
        self._flags, self._tools = flags, tools
        # The absolute paths of the user's files that were read.
        self.files: set[str] = set()

    def statements(self, path: str) -> list[Statement]:
        statements: list[Statement] = []
        file, number, lines_of = path, 1, cache(_lines_of)
        for line in self._output(path).split("\n"):
            if marker := _LINE_MARKER.fullmatch(line):
                file, number = _file_name(marker[2][1:-1]), int(marker[1])
                if os.path.isfile(file) and not file.startswith(_STAND_INS):
                    self.files.add(os.path.abspath(file))
                continue
            origin = Origin(file, number, lines_of(file).get(number, ""))
            statements += statements_of(_ADDED_SPACE.sub(r"\1", line), origin)
            number += 1
        return statements

    def find(self, name: str, beside: str) -> str | None:
        """Returns the file that an `.include` in the file `beside` means."""
        folders = re.findall(r"(?:^|\0)-I\0?([^\0]+)", "\0".join(self._flags))
        paths = (os.path.join(folder, name) for folder in (os.path.dirname(beside), "", *folders, _STAND_INS))
        return next(filter(os.path.isfile, paths), None)

    def _output(self, path: str) -> str:
        try:
            text = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise UsageError(f"{path} can't be read: {error.strerror}", path) from None
        if b"\0" in text:
            raise UsageError(f"{path} is not UTF-8 text, since it holds NUL bytes; save it as UTF-8", path)
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "output")
            source = f"./{path}" if path.startswith(("-", "@")) else path
            if path.endswith(".s") and not _DIRECTIVE.search(text):
                # No compiler preprocesses such a file, so "# if it is odd" is a comment.
                copy, name = Path(folder, "source"), re.sub(rb'["\\]', rb"\\\g<0>", os.fsencode(path))
                copy.write_bytes(b'#line 1 "%s"\n%s' % (name, _COMMENT_LINE.sub(b"", text)))
                source = str(copy)
            try:
                call_compiler(self._tools, "c", [*_FLAGS, *self._flags, "-I", _STAND_INS, source, "-o", str(output)])
            except CompileError as error:
                lines = str(error).splitlines()
                cause = next((line for line in lines if "error" in line), lines[0])
                if "No such file" in cause or "file not found" in cause:
                    cause += "; name its folder with --cflags -IFOLDER"
                raise UsageError(cause, "--codelet") from None
            return os.fsdecode(output.read_bytes())


def _lines_of(file: str) -> dict[int, str]:
    """Gives a file's lines by number. There are none if a `#line` has named something that can't be read."""
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return {}
    lines = Path(file).read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    texts = (_CONTROL_CHARACTER.sub(" ", line.decode(errors="replace")).strip() for line in lines)
    return dict(enumerate(texts, 1))


def _file_name(escaped: str) -> str:
    """Clang writes bytes outside ASCII in octal."""
    return os.fsdecode(os.fsencode(escaped).decode("unicode_escape").encode("latin-1"))

"""Which files a scan reads, and which flags `--compile-commands` gives each."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from codelet_test.backends.native.build_spec import is_cuda, is_source
from codelet_test.errors import UsageError

MAX_FILES = 20_000
# Those that are only ever included, and don't compile by themselves.
FRAGMENTS = (".inc", ".inl", ".ipp", ".tpp")
_WITH_PATH = re.compile(r"(-I|-iquote|-isystem|-idirafter|-include|-imacros|--sysroot=?)(.*)")
_WITH_VALUE = ("-D", "-U", "-target", "-arch", "-mllvm", "--param", "-Xclang", "-Xpreprocessor", "-Xassembler")
# A value follows each of these too.
_ABOUT_ITS_FILES = ("-o", "-MF", "-MT", "-MQ", "-x", "-include-pch")
_OF_NO_USE = re.compile(
    r"-(c|g\w*|W(?![alp],).*|MM?D|MP|o.+|f(no-)?(sanitize|lto|profile|test-coverage).*|-coverage|pipe)"
)


def source_files(paths: Sequence[str]) -> list[str]:
    """Returns each file once: in the order given, and within a folder by name. Hidden ones are left out."""
    found: dict[str, str] = {}
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"{path!r} does not exist; give a C or C++ source, a header, or a folder of them", path)
        files = list(_files_under(path)) if os.path.isdir(path) else [path]
        if not files or not _is_code(files[0]):
            cause = "holds no" if os.path.isdir(path) else "is no"
            raise UsageError(f"{path!r} {cause} C or C++ source or header; give objects and libraries to --link", path)
        for file in files:
            found.setdefault(os.path.realpath(file), file)
        if len(found) > MAX_FILES:
            raise UsageError(f"{path!r} takes the scan past the limit of {MAX_FILES:,} files", path)
    return list(found.values())


def _is_code(path: str) -> bool:
    return is_source(path) or is_cuda(path)


def _files_under(folder: str) -> Iterator[str]:
    for file in sorted(Path(folder).rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if _is_code(file.name) and not file.name.lower().endswith(FRAGMENTS) and file.is_file() and not is_hidden:
            yield str(file)


class CompileCommands:
    """A `compile_commands.json`. A file that it lacks, such as a header, gets the flags of the nearest that it has."""

    def __init__(self, path: str) -> None:
        if os.path.isdir(path):
            path = os.path.join(path, "compile_commands.json")
        try:
            entries = json.loads(Path(path).read_bytes())
            self._flags = dict(reversed([_entry(each, os.path.dirname(path)) for each in entries]))
        except OSError as error:
            raise UsageError(
                f"--compile-commands {path!r} can't be read: {error.strerror}", "--compile-commands"
            ) from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            cause = f"an entry has no {error}" if isinstance(error, KeyError) else str(error)
            raise UsageError(
                f"--compile-commands {path!r} is no list of entries with a directory, a file and a command: {cause}",
                "--compile-commands",
            ) from None
        if not self._flags:
            raise UsageError(f"--compile-commands {path!r} has no entry", "--compile-commands")

    def flags_for(self, file: str) -> tuple[str, ...]:
        path = os.path.realpath(file)
        nearest = (
            path if path in self._flags else max(self._flags, key=lambda each: len(os.path.commonpath([each, path])))
        )
        return self._flags[nearest]


def _entry(entry: dict[str, str], base: str) -> tuple[str, tuple[str, ...]]:
    """Returns the real path of an entry's file, and its flags."""
    folder = os.path.abspath(os.path.join(base, entry["directory"]))
    words = list(entry["arguments"]) if "arguments" in entry else shlex.split(entry["command"])
    flags = _useful_flags(_with_response_files(words, folder), folder)
    return os.path.realpath(os.path.join(folder, entry["file"])), tuple(flags)


def _with_response_files(words: Sequence[str], folder: str) -> Iterator[str]:
    for word in words:
        file = Path(folder, word[1:])
        if word.startswith("@") and file.is_file():
            yield from shlex.split(file.read_text(encoding="utf-8-sig"))
        else:
            yield word


def _useful_flags(words: Iterator[str], folder: str) -> Iterator[str]:
    """Yields those that say how the code is compiled, with absolute paths."""
    for word in words:
        if word in _ABOUT_ITS_FILES:
            next(words, "")
        elif word in _WITH_VALUE:
            yield from (word, next(words, ""))
        elif match := _WITH_PATH.fullmatch(word):
            place = os.path.normpath(os.path.join(folder, match[2] or next(words, "")))
            yield from [f"-I{place}"] if match[1] == "-I" else [match[1].rstrip("="), place]
        elif word.startswith("-") and not _OF_NO_USE.fullmatch(word):
            yield word

"""Which files a scan reads, and which flags `--compile-commands` gives each."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from codelet_test.backends.native.build_spec import is_source
from codelet_test.errors import UsageError

MAX_FILES = 20_000
# Those that are only ever included, and don't compile by themselves.
FRAGMENTS = (".inc", ".inl", ".ipp", ".tpp")
# Flags whose value is a path, and flags that are about the build's own files, each with whether a value follows.
_WITH_PATH = re.compile(r"(-I|-iquote|-isystem|-idirafter|-include|-imacros|--sysroot=?)(.*)")
_DROPPED = {"-o": True, "-MF": True, "-MT": True, "-MQ": True, "-x": True, "-c": False}
_OF_NO_USE = re.compile(
    r"-(g\w*|W(?![alp],).*|MM?D|MP|o.+|f(no-)?(sanitize|lto|profile|test-coverage).*|-coverage|pipe)"
)


def source_files(paths: Sequence[str]) -> list[str]:
    """Returns each file once: in the order given, and within a folder by name. Hidden ones are left out."""
    found: dict[str, str] = {}
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"{path!r} does not exist; give a C or C++ source, a header, or a folder of them", path)
        files = list(_files_under(path)) if os.path.isdir(path) else [path]
        if not files or not is_source(files[0]):
            cause = "holds no" if os.path.isdir(path) else "is no"
            raise UsageError(f"{path!r} {cause} C or C++ source or header; give objects and libraries to --link", path)
        for file in files:
            found.setdefault(os.path.realpath(file), file)
        if len(found) > MAX_FILES:
            raise UsageError(f"{path!r} takes the scan past the limit of {MAX_FILES:,} files", path)
    return list(found.values())


def _files_under(folder: str) -> Iterator[str]:
    for file in sorted(Path(folder).rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if is_source(file.name) and not file.name.lower().endswith(FRAGMENTS) and file.is_file() and not is_hidden:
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
    folder = os.path.join(base, entry["directory"])
    file = os.path.realpath(os.path.join(folder, entry["file"]))
    words = iter(list(entry["arguments"]) if "arguments" in entry else shlex.split(entry["command"]))
    flags: list[str] = []
    takes_value = False
    for word in words:
        if word in _DROPPED:
            _ = _DROPPED[word] and next(words, "")
        elif match := _WITH_PATH.fullmatch(word):
            place = os.path.normpath(os.path.abspath(os.path.join(folder, match[2] or next(words, ""))))
            flags += [f"-I{place}"] if match[1] == "-I" else [match[1].rstrip("="), place]
        elif takes_value or (word.startswith("-") and not _OF_NO_USE.fullmatch(word)):
            flags.append(word)
        takes_value = word in ("-D", "-U", "-target", "-Xclang", "-mllvm")
    return file, tuple(flags)

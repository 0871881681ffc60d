"""Finds what a compiler, an assembler and a linker read, and where a new file would change that."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from codelet_test.frozen import frozen

_INCLUDE = re.compile(rb'(?:#\s*(?:include|import)(?:_next)?|__has_include(?:_next)?\s*\()\s*([<"])([^>"\n]+)[>"]')
_INCLUDE_BY_MACRO = re.compile(rb"(?:#\s*include(?:_next)?\s|__has_include(?:_next)?\s*\()\s*[A-Za-z_]")
_NAME_IN_MACRO = re.compile(rb'(?m)(?:^\s*#\s*define\s.*?|^-D\w+=)[<"]([^>"\n]+)[>"]')
_ASSEMBLY_INCLUDE = re.compile(rb"(?i)\.(include|incbin)\b")
_THIN_ARCHIVE = b"!<thin>\n"
_LONGEST_SCRIPT = 2**20


@frozen
class BuildInputs:
    # Those that were read. Their contents count.
    files: frozenset[str] = frozenset()
    # Paths that a tool may have tried, most of which name no file. It counts if one appears, changes or goes.
    watched: frozenset[str] = frozenset()

    def __or__(self, other: "BuildInputs") -> "BuildInputs":
        return BuildInputs(self.files | other.files, self.watched | other.watched)

    def outside(self, folder: str) -> "BuildInputs":
        prefix = os.path.join(folder, "")
        files = frozenset(path for path in self.files if not path.startswith(prefix))
        return BuildInputs(files, frozenset(path for path in self.watched if not path.startswith(prefix)))


def existing(paths: Iterable[str]) -> BuildInputs:
    return BuildInputs(frozenset(_absolute(path) for path in paths if os.path.isfile(path)))


def looked_up(names: Iterable[str], folders: Iterable[str]) -> BuildInputs:
    """Watches each name in each folder."""
    roots = {os.path.join(os.getcwd(), folder, "") for folder in folders}
    # There are thousands, so they are joined by hand.
    paths = (name if name.startswith("/") else root + name for name in names for root in roots)
    return BuildInputs(watched=frozenset(paths))


def expanded(words: Iterable[str], opened: tuple[str, ...] = ()) -> list[str]:
    """Returns a command's words with those of its response files (@FILE), and with each -Wl, list split up."""
    result = []
    for word in words:
        if word.startswith(("-Wl,", "-Wa,", "-Wp,")):
            result += expanded(word.split(",")[1:], opened)
        elif word not in ("-Xlinker", "-Xassembler", "-Xpreprocessor"):
            result.append(word)
        if word.startswith("@") and word not in opened:
            text = os.fsdecode(_contents(word[1:]))
            try:
                inner = shlex.split(text)
            except ValueError:  # The tools forgive an open quote.
                inner = text.split()
            result += expanded(inner, (*opened, word))
    return result


def values_of(flag: str, words: Sequence[str]) -> list[str]:
    """Returns a flag's values. Each is joined to the flag, or is the next word."""
    pairs = zip(words, [*words[1:], ""], strict=False)
    return [word.removeprefix(flag) or following for word, following in pairs if word.startswith(flag)]


def named_in(words: Sequence[str]) -> BuildInputs:
    """Returns the objects, scripts, response files and other files that expanded words name."""
    read = [word for word in words if not re.match(r"--?(Map|dependency-file)=", word)]
    return existing(re.sub(r"^(@|-T|--?[\w-]+=)", "", word) for word in read)


def header_search(files: Iterable[str], folders: Sequence[str], words: Sequence[str]) -> BuildInputs:
    """Returns where a header would hide one of these files, or change the answer of a `__has_include`."""
    texts = {path: _contents(path) for path in files}
    # A name that a macro gives is in no #include line, but the path that it led to ends with it.
    roots = [os.path.join(os.path.abspath(folder), "") for folder in folders]
    names = {path.removeprefix(root) for path in texts for root in roots if path.startswith(root)}
    found = looked_up(values_of("-include", words) + values_of("-imacros", words), ["."])
    by_macro = {os.path.dirname(path) for path, text in texts.items() if _matches(_INCLUDE_BY_MACRO, text)}
    if by_macro:
        for text in (*texts.values(), *map(os.fsencode, words)):
            names.update(map(os.fsdecode, _matches(_NAME_IN_MACRO, text)))
    beside: set[str] = set()
    for path, text in texts.items():
        for quote, name in _matches(_INCLUDE, text):
            names.add(os.fsdecode(name))
            if quote == b'"':
                beside.add(os.path.join(os.path.dirname(path), os.fsdecode(name)))
    return found | BuildInputs(watched=frozenset(beside)) | looked_up(names, [*folders, *by_macro])


def has_assembly_includes(files: Iterable[str]) -> bool:
    return any(_matches(_ASSEMBLY_INCLUDE, _contents(path)) for path in files)


def assembly_includes(preprocessed: bytes, folders: Sequence[str]) -> BuildInputs:
    """Returns what `.include` and `.incbin` take in.

    A macro may be given the name, so any word that names a file counts.
    """
    found, texts = BuildInputs(), [preprocessed]
    while texts:
        # C joins adjacent strings, and a quote within one has a backslash.
        text = os.fsdecode(re.sub(rb'(?<!\\)"\s*"', b"", texts.pop()).replace(b'\\"', b'"'))
        names = {*re.findall(r'"([^"\n\0]+)(?=")', text), *re.findall(r"[\w./+-]*\.[\w./+-]+", text)}
        for name in names:
            places = looked_up([name], folders)
            files = existing(places.watched)
            if files.files:
                contents = map(_contents, files.files - found.files)
                texts += [each for each in contents if b"\0" not in each]
                found |= files | places
    return found


def behind_link_inputs(files: Iterable[str], folders: Sequence[str]) -> BuildInputs:
    """Returns these files, the members of thin archives among them, and the files that linker scripts name."""
    found, waiting = existing(files), list(files)
    while waiting:
        path = waiting.pop()
        start, beside = _contents(path, _LONGEST_SCRIPT), os.path.dirname(path)
        if start.startswith(_THIN_ARCHIVE):
            # Its table of names has a line for each member, which ends with a slash.
            members = re.findall(rb"(?m)^([^\0\n]+)/$", _contents(path))
            more = existing(os.path.join(beside, os.fsdecode(member)) for member in members)
        elif b"\0" not in start:
            text = re.sub(r"(?s)/\*.*?\*/", "", os.fsdecode(start))
            lists = re.findall(r'\b(?:INPUT|GROUP|STARTUP)\s*\(((?:[^()]|\([^()]*\))*)|\bINCLUDE\s+("[^"]*"|\S+)', text)
            names = [name.strip('"') for pair in lists for name in re.findall(r'"[^"]*"|[^\s(),;]+', " ".join(pair))]
            places = looked_up(names, [".", beside, *folders])
            more = places | existing(places.watched)
        else:
            continue
        waiting += more.files - found.files
        found |= more
    return found


@lru_cache(2048)
def _matches(pattern: re.Pattern[bytes], text: bytes) -> tuple[Any, ...]:
    """The system's headers are the same in one build after another."""
    return tuple(pattern.findall(text))


def _absolute(path: str) -> str:
    # After a symbolic link, `..` leads elsewhere than it seems to.
    plain = os.path.abspath(path)
    if ".." in path and os.path.realpath(plain) != os.path.realpath(path):
        return os.path.realpath(path)
    return plain


def _contents(path: str, most: int = -1) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read(most)
    except OSError:
        return b""

"""Reads a command line as PopLibs' tools do, before click sees it: prefixes, several values, options files."""

import os
import re
import shlex
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from codelet_test.cli.flag import TRUTH, Flag, boolean
from codelet_test.cli.flags import ALIASING, KNOWN_FAILURES, OUTPUT, OWN_CODELETS, QUANTISING, SHARING
from codelet_test.errors import UsageError, nearest, shortened, unknown_name
from codelet_test.model.targets import is_target
from codelet_test.plan.sizes import split_descriptors

MAX_BYTES = 2**20

# A backslash at a line's end, a comment, a word with its quotes, or a quote that is never closed.
_TOKEN = re.compile(
    r"""(?P<joint>\\[^\S\n]*(?:\#[^\n]*)?(?:\n|\Z))
      | (?P<comment>\#[^\n]*)
      | (?P<word>(?:[^\s'"\\]+ | '[^']*' | "(?:[^"\\]|\\.)*+" | \\(?![^\S\n]*(?:\n|\Z)).)++)
      | (?P<unclosed>\S)""",
    re.VERBOSE | re.DOTALL,
)
MAX_DEPTH = 16
# Files that each name the next twice would otherwise be read 2**16 times.
_MOST_READS = 1000
# A flag with one hyphen, or with the dash that a word processor makes of two.
_LISTS_OF_A_SCAN = ("--match", "--link", "--include", "--domain", "--import")
_SWITCHES_BESIDE_PATHS = (
    "--quiet", "--verbose", "--ignore-data", "--dry-run", "--cycles", "--strict", "--thorough", "--finite-only",
    "--flush-subnormals", "--keep-going", "--coverage",
)  # fmt: skip
_MISTYPED_FLAG = re.compile(r"[-\N{EN DASH}\N{EM DASH}]+[A-Za-z]")
_PATH_FLAG = re.compile(r"(-I|-L|-isystem|-iquote|-idirafter|-include|-imacros|--sysroot=)(.*)", re.DOTALL)
# A compiler's flags that look like ours.
_COMPILER_FLAG = re.compile(r"--(std=|target=(?!native|sve:|rvv:)|sysroot=|gcc-toolchain=)")
_COMMA_LIST = re.compile(r"\w+(,\w*)+")

# These say how a run is shown or shared, and nothing of what it tests.
_INCIDENTAL = {"--options-file", *(flag.flag for flag in (*OUTPUT, *SHARING, *KNOWN_FAILURES))}


class Word(NamedTuple):
    text: str
    # Empty for a word of the command line.
    file: str = ""
    line: int = 0

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}: " if self.file else ""

    def path(self, text: str | None = None) -> str:
        """Returns the word, or a part of it, as a path. A relative one starts from the file that holds it."""
        # A shell leaves the tilde of `@~/x` and `--json=~/x` alone.
        text = os.path.expanduser(self.text if text is None else text)
        return str(Path(self.file).parent / text) if self.file and text != "-" else text


def _read_words(path: str, origin: str) -> list[Word]:
    """Returns the file's words. `origin` is the place that named the file."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{origin}the options file {path!r} can't be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{origin}the options file {path!r} is past the limit of 1 MiB")
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: the options file is binary, or not UTF-8; save it as UTF-8 text") from None
    if control := re.search(r"[\x00-\x08\x0e-\x1f]", text):
        line = text.count("\n", 0, control.start()) + 1
        raise UsageError(f"{path}:{line}: the options file is binary, or not UTF-8; save it as UTF-8 text")

    words, line, position = [], 1, 0
    for token in _TOKEN.finditer(text):
        line += text.count("\n", position, token.start())
        position = token.start()
        if token["unclosed"]:
            raise UsageError(f"{path}:{line}: the quote {token[0]} is never closed")
        if word := token["word"]:
            words.append(Word(shlex.split(word)[0] if re.search(r"""['"\\]""", word) else word, path, line))
    return words


@dataclass
class Level:
    """The command line or one options file. It holds flags, each with the words after it, and the files it names."""

    clauses: list[tuple[Word, list[Word]]] = field(default_factory=list)
    included: list["Level"] = field(default_factory=list)
    command: Word | None = None

    def all_levels(self) -> list["Level"]:
        return [self, *(level for included in self.included for level in included.all_levels())]


class Arguments:
    """The words of a call, with those of the options files that it names."""

    def __init__(self, words: Sequence[str], commands: Sequence[str] = ()) -> None:
        self.files: list[str] = []
        # A note for each flag that takes one value, and was given more.
        self.repeats: dict[str, str] = {}
        self._commands = commands
        self._top = self._level([Word(text) for text in words], ())
        # Where each value and flag of an options file stood, for errors that come up later.
        self._origins: dict[str, str] = {}

    @property
    def command(self) -> str | None:
        named = [level.command for level in self._top.all_levels() if level.command]
        for other in named[1:]:
            if other.text.lower() != named[0].text.lower():
                raise UsageError(f"{other.origin}the command {other.text} can't be part of a {named[0].text} run")
        return named[0].text.lower() if named else None

    def for_click(self, flags: Sequence[Flag]) -> list[str]:
        """Returns one `--flag=value` for each value that counts."""
        tools = self._tools()
        arguments = []
        values = self._values(self._top, flags, tools)
        if self.files and self._files_are_empty(flags, tools) and {flag.flag for flag in values} <= _INCIDENTAL:
            raise UsageError(
                f"the options file {self.files[0]!r} is empty: it holds no option, so nothing says what to test; "
                "write a selection in it, such as --vertex Add"
            )
        for flag, words in values.items():
            if not flag.multiple:
                if _is_repeated(flag, words):
                    self.repeats[flag.flag] = _repeat_note(flag, words)
                words = words[-1:]
            elif flag.holds == "by name":
                # Each name, and none, takes one value.
                by_name: dict[str, list[Word]] = {}
                for word in words:
                    by_name.setdefault(word.text.rpartition("=")[0].strip(), []).append(word)
                for alike in filter(partial(_is_repeated, flag), by_name.values()):
                    self.repeats[flag.flag] = _repeat_note(flag, alike)
                words = [alike[-1] for alike in by_name.values()]
            self._origins |= {word.text: word.origin for word in words} | {flag.flag: words[0].origin}
            arguments += [f"{flag.flag}={word.text}" for word in words]
        return arguments

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Adds to an error the file and line of the word that caused it."""
        try:
            yield
        except UsageError as error:
            origin = "" if error.source_word is None else self._origins.get(error.source_word, "")
            raise error.reworded(origin + str(error)) from None

    def _files_are_empty(self, flags: Sequence[Flag], tools: str) -> bool:
        """Returns whether the options files do no more than name each other."""
        levels = self._top.all_levels()[1:]
        named = {_flag_named(name, flags, tools).flag for level in levels for name, _ in level.clauses}
        return named <= {"--options-file"} and not any(level.command for level in levels)

    def _level(self, words: list[Word], parents: tuple[str, ...]) -> Level:
        level = Level()
        if words and words[0].text.lower() in self._commands:
            level.command = words.pop(0)
        values: list[Word] | None = None
        takes_paths = bool(level.command and level.command.text.lower() in ("batch", "scan"))
        for word in words:
            if word.text == "--":
                raise self._stray(word)
            if values is not None and level.clauses[-1][0].text == "--cflags" and _COMPILER_FLAG.match(word.text):
                values.append(word)
            elif (word.text.startswith("--") and " " not in word.text.partition("=")[0]) or word.text == "-h":
                name, has_value, value = word.text.partition("=")
                values = [word._replace(text=value)] if has_value else []
                level.clauses.append((word._replace(text="--help" if name == "-h" else name), values))
            elif word.text.startswith("@"):
                values = None
                level.clauses.append((word._replace(text="--options-file"), [word._replace(text=word.text[1:])]))
            elif takes_paths and not _MISTYPED_FLAG.match(word.text) and not _is_value(word, level, values):
                values = None
                level.clauses.append((word._replace(text="--path"), [word]))
            elif values is None:
                raise self._stray(word)
            else:
                values.append(word)
        for flag, paths in level.clauses:
            if len(flag.text) >= len("--opt") and "--options-file".startswith(flag.text):
                level.included += [self._file(path, parents) for path in paths]
        return level

    def _file(self, word: Word, parents: tuple[str, ...]) -> Level:
        path = word.path()
        identity = os.path.realpath(path)
        if identity in parents:
            raise UsageError(f"{word.origin}the options file {path!r} includes itself, in a cycle")
        if len(parents) >= MAX_DEPTH:
            raise UsageError(f"{word.origin}the options file {path!r} is past the limit of {MAX_DEPTH} nested files")
        if len(self.files) >= _MOST_READS:
            raise UsageError(f"{word.origin}{path!r} is past the limit of {_MOST_READS:,} options files in a call")
        self.files.append(path)
        return self._level(_read_words(path, word.origin), (*parents, identity))

    def _stray(self, word: Word, after: str = "") -> UsageError:
        if _MISTYPED_FLAG.match(word.text):
            advice = "a flag starts with two hyphens"
        elif after:
            advice = f"{after} takes one value at most"
        elif word.text in ("--", "codelet-test"):
            advice = "leave it out"
        elif os.path.isfile(word.path()):
            advice = f"write {'@' if word.text.endswith('.opts') else '--codelet '}{word.text}"
        elif (meant := nearest(word.text, [*self._commands, "--help", "--version"], 0.7)) not in (None, word.text):
            advice = f"did you mean {meant}?"
        else:
            advice = f"a value needs a flag before it, and a command ({', '.join(self._commands)}) comes first"
        return UsageError(f"{word.origin}stray word {shortened(word.text)!r}: {advice}")

    def _tools(self) -> str:
        """Returns the initials of the PopLibs tools whose flags a prefix is tried against first."""
        for level in self._top.all_levels():
            for name, values in level.clauses:
                if len(name.text) > len("--f") and "--family".startswith(name.text) and values:
                    return {"unary": "U", "binary": "B", "cast": "C"}.get(values[-1].text.lower(), "UBC")
        return "UBC"

    def _values(self, level: Level, flags: Sequence[Flag], tools: str) -> dict[Flag, list[Word]]:
        """A flag's values replace those from the files that its level names. Beside each other, they add up."""
        inherited: dict[Flag, list[Word]] = {}
        for included in level.included:
            for flag, words in self._values(included, flags, tools).items():
                inherited.setdefault(flag, []).extend(words)
        own: dict[Flag, list[Word]] = {}
        for name, words in level.clauses:
            flag = _flag_named(name, flags, tools)
            own.setdefault(flag, []).extend(self._checked(flag, name, words))
        return inherited | own

    def _checked(self, flag: Flag, name: Word, words: list[Word]) -> list[Word]:
        if not words:
            if flag.bare is None:
                raise UsageError(f"{name.origin}{flag.flag} needs a value: {flag.metavar}")
            return [name._replace(text=flag.bare)]
        if not flag.multiple and len(words) > 1:
            raise self._stray(words[1], after=flag.flag)
        # Of the other flags, some take values that start with a hyphen or hold commas.
        for word in words if flag.tools else ():
            if _MISTYPED_FLAG.match(word.text):
                raise self._stray(word)
            if flag.multiple and flag.holds == "text" and _COMMA_LIST.fullmatch(word.text):
                text = shortened(word.text)
                advice = f"write {text.replace(',', ' ').strip()}"
                raise UsageError(f"{word.origin}{flag.flag} {text!r}: spaces separate values, not commas; {advice}")
        if flag.holds == "paths":
            return [word._replace(text=word.path()) for word in words]
        if flag.holds == "paths or names":
            return [word._replace(text=_path_or_name(word)) for word in words]
        if flag.holds == "compiler flags":
            return _with_paths_resolved(words)
        if flag.holds == "sizes":
            starts = list(accumulate((len(word.text) + 1 for word in words), initial=0))
            descriptors = split_descriptors(" ".join(word.text for word in words))
            return [words[bisect_right(starts, start) - 1]._replace(text=text) for start, text in descriptors]
        return words


def _is_repeated(flag: Flag, words: list[Word]) -> bool:
    """A switch that is set twice the same way loses nothing. Nor does a file that two others both name."""
    if flag.read is boolean:
        return len({TRUTH.get(word.text.lower()) for word in words}) > 1
    from_files = {word._replace(file=os.path.realpath(word.file)) for word in words if word.file}
    return len(from_files) + sum(not word.file for word in words) > 1


def _repeat_note(flag: Flag, words: list[Word]) -> str:
    times = "twice" if len(words) == 2 else f"{len(words)} times"
    last = words[-1]
    return f"{last.origin}{flag.flag} takes one value and was given {times}; the last counts: {shortened(last.text)!r}"


def _is_value(word: Word, level: Level, values: list[Word] | None) -> bool:
    """Paths may stand anywhere: most flags take one value, and a switch only a truth value."""
    if values is None:
        return False
    flag = level.clauses[-1][0].text
    if values and len(flag) > len("--t") and "--target".startswith(flag):
        return is_target(word.text) or not os.path.exists(word.path())
    if values:
        is_scan = bool(level.command and level.command.text.lower() == "scan")
        return is_scan and any(each.startswith(flag) for each in _LISTS_OF_A_SCAN)
    if any(switch.startswith(flag) for switch in _SWITCHES_BESIDE_PATHS):
        return word.text.lower() in TRUTH
    return True


def _path_or_name(word: Word) -> str:
    if word.text.startswith("-L") and word.text != "-L":
        return f"-L{word.path(word.text[2:])}"
    return word.path() if os.path.isfile(word.path()) else word.text


def _with_paths_resolved(words: list[Word]) -> list[Word]:
    """Returns compiler flags, with each path that -I and its like name in an options file taken from that file."""
    first = words[0]
    # Each word may hold several flags, but a folder's name may hold spaces too.
    texts = [shlex.quote(word.text) if _names_a_folder(word) else word.text for word in words]
    try:
        flags = shlex.split(" ".join(texts))
    except ValueError:
        return words
    if not first.file and texts == [word.text for word in words]:
        return words
    for index, text in enumerate(flags):
        if match := _PATH_FLAG.fullmatch(text):
            flag, joined = match.groups()
            place, prefix = (index, flag) if joined else (index + 1, "")
            name = joined or "".join(flags[place : place + 1])
            # -include also finds a header on the include path.
            if name and (flag not in ("-include", "-imacros") or os.path.isfile(first.path(name))):
                flags[place] = prefix + first.path(name)
    return [first._replace(text=shlex.join(flags))]


def _names_a_folder(word: Word) -> bool:
    match = _PATH_FLAG.fullmatch(word.text)
    name = match[2] if match else word.text
    return bool(re.search(r"""[\s'"]""", name)) and os.path.isdir(word.path(name))


def _flag_named(name: Word, flags: Sequence[Flag], tools: str) -> Flag:
    matches = [flag for flag in flags if flag.flag.startswith(name.text) and name.text.startswith(flag.shortest)]
    exact = [flag for flag in matches if flag.flag == name.text]
    matches = exact or [flag for flag in matches if set(flag.tools) & set(tools)] or matches
    matches = [flag for flag in matches if flag.release == min(each.release for each in matches)]
    if not matches and any(name.text == flag.flag for flag in (*OWN_CODELETS, *ALIASING, *QUANTISING)):
        raise UsageError(f"{name.origin}this command has no {name.text}; it is a flag of `codelet-test` itself")
    if not matches:
        raise UsageError(name.origin + str(unknown_name("flag", name.text, [flag.flag for flag in flags])))
    if len(matches) > 1:
        names = ", ".join(flag.flag for flag in matches)
        raise UsageError(f"{name.origin}the flag {name.text} is ambiguous: write one of {names}")
    return matches[0]

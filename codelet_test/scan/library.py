"""The functions of all scanned files, with what each file needs of the others, and their entries in built programs."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from codelet_test.backends.common.compiler import compilers_stopped
from codelet_test.backends.native.build_spec import is_cuda, is_header
from codelet_test.backends.native.compiler_errors import include_advice
from codelet_test.backends.native.library.entries import Entry, build_entries, entries_of
from codelet_test.backends.native.library.units import Unit, read_unit
from codelet_test.model.scanned import Function
from codelet_test.model.settings import Settings
from codelet_test.model.source import Source
from codelet_test.scan.files import FRAGMENTS

MAX_PARAMETERS = 24


@dataclass
class Library:
    units: dict[str, Unit]
    # By a file's path: the compiler's flags that the user gave for it.
    given_flags: dict[str, tuple[str, ...]]
    # Once they are built: each function's entry, or why it has none.
    entries: dict[Function, Entry | str] = field(default_factory=dict)

    @staticmethod
    def read(sources: Sequence[Source], jobs: int, advance: Callable[[], None]) -> "Library":
        units = {}
        with _compiling_threads(jobs) as pool:
            for unit in pool.map(_read, sources):
                units[unit.path] = unit
                advance()
        return Library(units, {source.files[0]: source.cflags for source in sources})

    @cached_property
    def functions(self) -> list[Function]:
        """Returns those that the scanned files define, each once. A file that does not compile stands as one."""
        scanned = {os.path.realpath(path) for path in self.units}
        found: dict[tuple[object, ...], Function] = {}
        for unit in self.units.values():
            for function in unit.functions:
                key = function.path, function.line, function.name
                if function.path == os.path.realpath(unit.path):
                    found[key] = function
                elif function.path in scanned or _is_fragment(function):
                    found.setdefault(key, function)
        defined = {each.name for each in found.values() if not each.is_only_declared}
        found = {key: each for key, each in found.items() if not (each.is_only_declared and each.name in defined)}
        covered = {function.path for function in found.values()}
        for unit in self.units.values():
            # A header that only compiles inside a source has had its functions found there.
            if unit.error and (path := os.path.realpath(unit.path)) not in covered:
                advice = include_advice(unit.error, [Path(path)])
                refusal = "; ".join(filter(None, (f"it does not compile: {unit.error}", advice)))
                found[path,] = Function(unit.path, path, 0, unit.path, refusal=refusal, lacks=unit.lacks)
        order = {os.path.realpath(path): at for at, path in enumerate(self.units)}
        return sorted(
            map(_checked, found.values()), key=lambda each: (order.get(each.path, len(order)), each.path, each.line)
        )

    def matching(self, patterns: Sequence[str]) -> list[Function]:
        """A file that does not compile may hold what was asked for, so it stays."""
        return [
            each
            for each in self.functions
            if not (patterns and each.line) or any(fnmatchcase(each.name, glob) for glob in patterns)
        ]

    def links_of(self, path: str) -> tuple[str, ...]:
        """Returns the other scanned sources that define what this file refers to, and what those refer to."""
        linked, waiting = dict[str, None](), [path]
        defined = set(self.units[path].symbols.defined)
        while waiting:
            for name in sorted(self.units[waiting.pop()].symbols.needed.get("", frozenset()) - defined):
                if name not in defined and (home := self._homes.get(name)):
                    defined |= self.units[home].symbols.defined
                    linked[home] = None
                    waiting.append(home)
        return tuple(linked)

    def build(
        self, functions: Sequence[Function], settings: Settings, folder: str, jobs: int, advance: Callable[[], None]
    ) -> None:
        by_unit: dict[str, list[Function]] = {}
        for function in dict.fromkeys(functions):
            by_unit.setdefault(function.unit, []).append(function)

        def built(path: str) -> dict[Function, Entry | str]:
            unit = self.units[path]
            source = replace(unit.source, links=(*self.links_of(path), *unit.source.links))
            native = partial(entries_of, source, settings=settings, folder=folder)
            build = partial(_cuda().entries_of, source) if is_cuda(path) else native
            return build_entries(build, by_unit[path], unit.symbols.needed)

        with _compiling_threads(jobs) as pool:
            for entries in pool.map(built, by_unit):
                self.entries.update(entries)
                advance()

    @cached_property
    def _homes(self) -> dict[str, str]:
        """Returns for each symbol the source that defines least besides, since another may include that one."""
        sources = sorted(
            (each for each in self.units.values() if not (is_header(each.path) or is_cuda(each.path))),
            key=lambda each: -len(each.symbols.defined),
        )
        return {name: unit.path for unit in sources for name in unit.symbols.defined}


def _cuda() -> ModuleType:
    """Most scans are spared its imports."""
    return import_module("codelet_test.backends.cuda.library")


def _read(source: Source) -> Unit:
    return _cuda().read_unit(source) if is_cuda(source.files[0]) else read_unit(source)


@contextmanager
def _compiling_threads(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """On Ctrl-C or an error, it does not wait for the compilers that are at work."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
    finally:
        with compilers_stopped():
            pool.shutdown(cancel_futures=True)


def _is_fragment(function: Function) -> bool:
    """Returns whether it is from a file that is part of the one that includes it, as a source is in a unity build."""
    is_part = function.path.lower().endswith((*FRAGMENTS, ".c", ".cc", ".cpp"))
    return is_part and not function.path.startswith("/usr/")


def _checked(function: Function) -> Function:
    """Returns it with the reason why it is no kernel, if it is none."""
    has_output = function.result or any(each.is_pointer and not each.is_const for each in function.parameters)
    causes = {
        "it has no parameter": not function.parameters,
        "it has no output": not has_output,
        f"it has more than {MAX_PARAMETERS} parameters": len(function.parameters) > MAX_PARAMETERS,
    }
    return function._replace(refusal=function.refusal or next((text for text, holds in causes.items() if holds), ""))

"""`--coverage`: a further build of a kernel, which runs every test again and notes the edges between its blocks.

gcov would not do: it works most counts out from a few, which goes wrong once a test has crashed in a function.
"""

import atexit
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from codelet_test.backends.native import cache
from codelet_test.backends.native.build import Executable, build, users_files
from codelet_test.backends.native.build_spec import BuildSpec, is_source
from codelet_test.backends.native.code.blocks import Traces, Walked, walk
from codelet_test.backends.native.code.program import Program, Symbol, UnreadableError, output_of
from codelet_test.backends.native.link import prebuilt_names
from codelet_test.errors import UsageError
from codelet_test.model.code import Branch, Coverage, FileCoverage, merged, source_lines

# As in runtime/edges.h.
_EDGES, _CRASHED = 2**18, 1
# Unoptimised code keeps to its lines. But a function that hands an immediate on to an intrinsic needs to be optimised.
_LEVELS = ("-O0", "-Og")
_BLURRED = (
    "--coverage is of a build with -Og, since the kernel does not compile with -O0; a line may be merged with another"
)


class Tracer:
    """It must be made before any worker is forked, so that all of them fill one table."""

    def __init__(self, build_spec: BuildSpec, folder: str | None) -> None:
        self._build_spec, self._notes = build_spec, list(_blind_spots(build_spec))
        self.executable = self._built(folder) if build_spec.has_source else None

    def coverage(self, entry: int) -> Coverage:
        """Returns it for the code that this entry can reach. No test may be run after that."""
        try:
            files = merged(self._by_entry.get(entry, ())) if self.executable else []
        except UnreadableError as error:
            return Coverage([], [*self._notes, f"--coverage was not measured: {error}"])
        if files or self._notes:
            return Coverage(files, self._notes)
        return Coverage([], ["--coverage was not measured: the call reaches no code in your own C or C++ files"])

    def _built(self, folder: str | None) -> Executable | None:
        plain = replace(self._build_spec, sanitize=False, watches_calls=False)
        for level in _LEVELS:
            try:
                built = build(replace(plain, traced_at=level))
                break
            except UsageError as error:
                cause = str(error).partition("\n")[0]
        else:
            self._notes.append(f"--coverage was not measured, since the kernel does not build for it: {cause}")
            return None
        self._notes += [_BLURRED] if level != _LEVELS[0] else []
        own = tempfile.mkdtemp(dir=folder or cache.folder())
        atexit.register(_remove, own, os.getpid())
        path = shutil.copy(built.path, own)
        with open(f"{path}.edges", "wb") as table:
            table.truncate(8 * _EDGES)
        return replace(built, path=path, folder=folder and own)

    @cached_property
    def _by_entry(self) -> dict[int, list[FileCoverage]]:
        assert self.executable
        path, target = self.executable.path, self.executable.target
        prefix = f"{target.processor}-linux-gnu-" if target and target.is_foreign else ""
        program, traces = Program(path, f"{prefix}objdump"), _traces_in(f"{path}.edges")
        # Some code runs although no call leads to it, such as what a constructor has chosen for a pointer.
        reach = program.reach(also=traces.edges)
        walks = {each: walk(program.code[each], traces) for each in set().union(*reach.values())}
        addresses = sorted({address for each in walks.values() for address in each.instructions})
        own = {os.path.realpath(each) for each in users_files(self._build_spec, self.executable.inputs)}
        places = _places(f"{prefix}addr2line", path, addresses, own)
        files: dict[Symbol, list[FileCoverage]] = {each: _in_lines(walks[each], places) for each in walks}
        return {entry: [file for each in functions for file in files[each]] for entry, functions in reach.items()}


def _blind_spots(build_spec: BuildSpec) -> Iterator[str]:
    foreign = [os.path.basename(path) for path in build_spec.linked_sources if not is_source(path)]
    if names := [*prebuilt_names(build_spec), *foreign]:
        yield f"--coverage was not measured in {', '.join(names)}: it needs sources in C or C++"


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _traces_in(path: str) -> Traces:
    table = np.frombuffer(Path(path).read_bytes(), np.uint64)
    pairs = [divmod(edge, 2**32) for edge in table[table != 0].tolist()]
    edges: dict[int, set[int]] = {block: set() for before, block in pairs if before != _CRASHED}
    for before, block in pairs:
        if before in edges:
            edges[before].add(block)
    return Traces(edges, {address for before, address in pairs if before == _CRASHED})


def _places(addr2line: str, program: str, addresses: list[int], own: set[str]) -> dict[int, tuple[str, int]]:
    """Returns the file and the line of each instruction that is the user's. A brace alone is no statement."""
    answers = output_of([addr2line, "-e", program], "".join(f"{each:x}\n" for each in addresses)).splitlines()
    known: dict[str, tuple[str, int]] = {}
    for answer in set(answers):
        if (match := re.fullmatch(r"(.+):([1-9]\d*)( \(.*\))?", answer)) and (
            path := os.path.realpath(match[1])
        ) in own:
            text = source_lines(path)[int(match[2]) - 1 :][:1]
            if text and text[0].strip() not in ("{", "}"):
                known[answer] = min(path, os.path.relpath(path), key=len), int(match[2])
    return {address: known[answer] for address, answer in zip(addresses, answers, strict=False) if answer in known}


def _in_lines(function: Walked, places: dict[int, tuple[str, int]]) -> list[FileCoverage]:
    files: dict[str, FileCoverage] = {}
    for address in function.instructions.keys() & places.keys():
        path, line = places[address]
        file = files.setdefault(path, FileCoverage(path))
        file.lines.add(line)
        if function.instructions[address]:
            file.reached.add(line)
    numbers: Counter[tuple[str, int]] = Counter()
    for fork in (each for each in function.forks if each.address in places):
        path, line = place = places[fork.address]
        for is_taken in fork.taken:
            numbers[place] += 1
            files[path].branches.add(branch := Branch(line, numbers[place]))
            if is_taken:
                files[path].taken.add(branch)
    return list(files.values())

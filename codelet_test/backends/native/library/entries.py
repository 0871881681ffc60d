"""One program for all the functions of a file. Each has an entry there, which takes a row for each of its parameters.

An entry knows nothing of what its parameters mean. So one build serves to watch a function, and then to test it.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from codelet_test.backends.calls.call import Call
from codelet_test.backends.native.build_spec import BuildRetry
from codelet_test.backends.native.kernel import NativeKernel, traits_of
from codelet_test.backends.native.sources import Sources
from codelet_test.errors import UsageError
from codelet_test.expr.arithmetic import Arithmetic
from codelet_test.frozen import frozen
from codelet_test.ipu.dims import axes_of
from codelet_test.model.case import Case
from codelet_test.model.code import Constant, Coverage
from codelet_test.model.kernel import Job, Kernel, Mode, Observation, Traits
from codelet_test.model.recent_arrays import RecentArrays
from codelet_test.model.scanned import Function
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import values_of
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.source import Source
from codelet_test.model.spec import Spec

# The latest observations of helpers' jobs.
_of_twins = RecentArrays[Observation](lambda seen: seen.outputs)


@frozen
class EntriesShim:
    # A shim for each function. It has a `head`, and writes its call as a `function`.
    entries: tuple[Any, ...]

    @property
    def retries(self) -> list[BuildRetry]:
        return list(
            dict.fromkeys(retry for entry in self.entries for retry in entry.retries if retry.name != "prototype")
        )

    def text(self, applied: frozenset[str]) -> str:
        whole = replace(self.entries[0], operands=tuple(each for entry in self.entries for each in entry.operands))
        lines = list(whole.head(applied))
        # Each stays a function of its own, so that what it can reach is known: see code/program.py.
        for number, entry in enumerate(self.entries):
            lines += entry.function(applied, f"__attribute__((noinline)) static void ct_entry_{number}")
        cases = (f"  case {number}: ct_entry_{number}(ct); break;" for number in range(len(self.entries)))
        return "\n".join(
            [*lines, "void ct_invoke(const struct ct_call *ct) {", "  switch (ct->ct_entry) {", *cases, "  }", "}", ""]
        )


class Entry(Kernel):
    """A function of a shared program, called with these arguments. The last one takes its result, if it has one.

    An argument is the name of an operand, or arithmetic on the test's sizes and strides.
    """

    def __init__(self, program: Any, traits: Traits, number: int, function: Function) -> None:
        self._program, self.traits, self._number, self._function = program, traits, number, function
        self._arguments: tuple[str, ...] = ()

    def called_with(self, arguments: Sequence[str]) -> "Entry":
        """Its copy of the program shares the builds, and has its own memory of hangs."""
        called = copy(self)
        called._program, called._arguments = copy(self._program), tuple(arguments)
        return called

    def prepare(self, settings: Settings, mode: Mode) -> list[str]:
        return list(self._program.prepare(settings, mode))

    def files(self) -> Sequence[str]:
        return self._program.files()

    def constants(self, settings: Settings) -> Sequence[Constant]:
        return self._program.constants(settings, self._number)

    def coverage(self) -> Coverage:
        return self._program.coverage(self._number)

    def run(self, job: Job) -> Observation:
        """As a twin, it gets the same jobs for each of its variants. So what it gave is remembered."""
        if job.mode != "helper":
            return self._run(job)
        digest = hashlib.sha1(usedforsecurity=False)
        for values in job.arrays.values():
            digest.update(np.ascontiguousarray(values).view(np.uint8).data)
        key = self._program.build_spec.source, self._function, self._arguments, job.spec.signature, tuple(job.cases)
        return _of_twins.get((key, digest.digest()), lambda: self._run(job))

    def _run(self, job: Job) -> Observation:
        signature, arrays = job.spec.signature, dict(job.arrays)
        sizes = [_sizes_of(signature, case) for case in job.cases]
        for slot, text in zip(_slots(self._function), self._arguments, strict=True):
            if text not in signature:
                rule = Arithmetic(text)
                arrays[slot.name] = np.array([rule(each) for each in sizes], np.int64).astype(slot.format.dtype)
        spec = _in_order(job.spec, self._function, self._arguments)
        return self._program.run(replace(job, spec=spec, arrays=arrays, entry=self._number))


def _sizes_of(signature: Signature, case: Case) -> dict[str, int]:
    return values_of(signature, case) if signature.is_shaped else {"n": case.elements}


@lru_cache(64)
def _in_order(spec: Spec, function: Function, arguments: tuple[str, ...]) -> Spec:
    """Returns the spec with an operand for each argument."""
    pairs = zip(_slots(function), arguments, strict=True)
    by_name = {operand.name: operand for operand in spec.signature.operands}
    operands = tuple(by_name.get(text, slot) for slot, text in pairs)
    return replace(spec, signature=replace(spec.signature, operands=operands), contents=None)


def _slots(function: Function) -> list[Operand]:
    """Returns its entry's operands. A function of single values is called on each element of rows."""
    has_arrays, row = any(each.is_pointer for each in function.parameters), axes_of("full")
    slots = [
        Operand(f"ct_{at}", each.format, row if each.is_pointer or not has_arrays else (), "in", each.format.alignment)
        for at, each in enumerate(function.parameters)
    ]
    if function.result:
        slots.append(Operand("ct_out", function.result, () if has_arrays else row, "out", function.result.alignment))
    return slots


def call_of(function: Function, is_cxx: bool) -> Call:
    index = "0" if any(each.is_pointer for each in function.parameters) else "i"
    arguments = []
    for at, each in enumerate(function.parameters):
        if each.is_pointer:
            arguments.append(
                f"(ct_any_pointer{{ct_{at}}})" if is_cxx and (each.format.size <= 2 or each.c_type) else f"ct_{at}"
            )
        else:
            arguments.append(f"ct_{at}[{index}]")
    return Call(f"{f'ct_out[{index}] = ' if function.result else ''}{function.name}({function.listed(arguments)})")


def entries_of(source: Source, functions: Sequence[Function], settings: Settings, folder: str) -> list[Entry]:
    """Builds one program for C or C++ functions. It is kept in `folder`, and runs there."""
    sources = Sources(source)
    specs = [sources.build_spec(call_of(each, sources.language == "c++"), shim_signature(each)) for each in functions]
    shim = EntriesShim(tuple(each.shim for each in specs))
    names = tuple(each.name for each in functions if each.name.isidentifier())
    program = NativeKernel(replace(specs[0], shim=shim, functions=names), traits_of(None), folder)
    program.compile(settings)
    return [Entry(program, traits_of(call_of(each, False)), number, each) for number, each in enumerate(functions)]


def build_entries(
    build: Callable[[Sequence[Function]], list[Entry]],
    functions: Sequence[Function],
    needed: Mapping[str, frozenset[str]],
) -> dict[Function, Entry | str]:
    """Returns an entry for each function, or why it has none.

    `needed` has the symbols that each refers to. If they don't build together, those that lack one are dropped.
    Failing that, each half is tried, so that one function costs no other its test.
    """
    try:
        return dict(zip(functions, build(functions), strict=True))
    except UsageError as error:
        entries: dict[Function, Entry | str] = dict(_lacking_symbols(functions, needed, str(error)))
        if entries:
            parts = [[each for each in functions if each not in entries]]
        elif len(functions) > 1:
            parts = [list(functions[: len(functions) // 2]), list(functions[len(functions) // 2 :])]
        else:
            return {functions[0]: " ".join(str(error).split())}
        for part in filter(None, parts):
            entries |= build_entries(build, part, needed)
        return entries


def _lacking_symbols(
    functions: Sequence[Function], needed: Mapping[str, frozenset[str]], errors: str
) -> Iterator[tuple[Function, str]]:
    """Yields the functions that refer to what the linker did not find, each with the words for that."""
    undefined = set(re.findall(r"undefined (?:reference to|symbol:) \W?([^'\n]+)", errors))
    for function in functions:
        if names := sorted(undefined.intersection(needed.get(function.name, ()))):
            yield (
                function,
                f"no scanned file defines {', '.join(names)}; add the source or library that does with --link",
            )


def shim_signature(function: Function) -> Signature:
    """A struct's items are passed as bytes, and every array counts as an output, since a shim must have one."""

    def declared(slot: Operand) -> Operand:
        is_array = slot.axes and any(each.is_pointer for each in function.parameters)
        return replace(
            slot, role="inout" if is_array else slot.role, c_type="char" if slot.format.kind == "struct" else ""
        )

    return Signature(tuple(map(declared, _slots(function))))

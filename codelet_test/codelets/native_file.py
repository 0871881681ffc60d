"""Makes vertices of a C or C++ kernel, from what the command line says that it computes."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from codelet_test.codelets.naming import vertex_for
from codelet_test.devices.native.build import Recipe, is_source, language_of
from codelet_test.devices.native.call import INPUT_NAMES, Call
from codelet_test.devices.native.compiler import Language
from codelet_test.devices.native.kernel import NativeKernel
from codelet_test.devices.native.shim import CallShim
from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Format
from codelet_test.numerics.operations import CAST, Operation
from codelet_test.plan.choice import Candidate
from codelet_test.plan.shapes import Extent, Shape, family_of
from codelet_test.plan.vertex import Vertex


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The user's files, and how to compile them."""

    files: tuple[str, ...]
    includes: tuple[str, ...]
    links: tuple[str, ...]
    cflags: tuple[str, ...]
    setup: str

    @property
    def source(self) -> str | None:
        """The file that the shim includes, so that its static functions and templates can be called."""
        return next(filter(is_source, self.files), None)

    @property
    def linked(self) -> tuple[str, ...]:
        return (*(path for path in self.files if path != self.source), *self.links)


@dataclass(frozen=True)
class Claim:
    """What a kernel is said to compute."""

    operation: Operation
    data_type: Format
    output_type: Format


def is_native(path: str) -> bool:
    return is_source(path) or bool(re.search(r"\.(so(\.[0-9]+)*|a|o)$", path, re.IGNORECASE))


def plain_vertices(sources: Sources, call: Call, claims: list[Claim], flags: tuple[str, ...]) -> Iterator[Vertex]:
    """One for each claim about a plain function or expression."""
    files = [*filter(None, [sources.source]), *sources.includes]
    language: Language = "c++" if "c++" in map(language_of, files) else "c"
    has_library = any(not is_source(path) or not sources.source for path in sources.linked)
    fallback = os.path.basename(sources.files[0]).partition(".")[0] if sources.files else "call"
    name = call.function[1] if call.function else fallback
    for claim in claims:
        vertex = native_vertex(name, _shape(call, claim, sources.setup), claim, (1, 1), flags)
        shim = CallShim(call, vertex.operands, sources.source, sources.includes, sources.setup, has_library)
        recipe = Recipe(
            shim=shim, language=language, source=sources.source, includes=sources.includes, links=sources.linked,
            flags=sources.cflags,
        )  # fmt: skip
        yield replace(vertex, kernel=NativeKernel(recipe))


def native_vertex(name: str, shape: Shape, claim: Claim, alignments: tuple[int, int], flags: tuple[str, ...]) -> Vertex:
    """A vertex that still lacks its kernel. `flags` are those that say where that comes from."""
    operation, source, target = claim.operation, claim.data_type, claim.output_type
    if shape.in_place and source.size != target.size:
        raise UsageError(
            f"a call without `out` works in place, but {operation.name} turns {source.name} into {target.name}; "
            "give the call an output, `out`",
            "--call",
        )
    vertex = vertex_for(Candidate(name, shape, operation, source, target), None, alignments, ())
    flags += ("--operation", operation.name) * (operation is not CAST and not operation.function)
    flags += ("--data-type", source.name)
    flags += ("--cast" if operation is CAST else "--output-type", target.name) * shape.converts
    return replace(vertex, flags=flags, is_native=True)


def inputs_used(call: Call, setup: str) -> tuple[str, ...]:
    return tuple(name for name in INPUT_NAMES if call.uses(name) or (name != "c" and Call(f"{setup};").uses(name)))


def _shape(call: Call, claim: Claim, setup: str) -> Shape:
    operation, everything = claim.operation, Call(f"{setup}\n;{call.text}")
    inputs = INPUT_NAMES[: operation.arity]
    missing = [name for name in inputs if not everything.uses(name)]
    # A variable of the set-up may have the name of an input that the operation lacks.
    surplus = [name for name in INPUT_NAMES[operation.arity :] if call.uses(name) and not Call(f"{setup};").uses(name)]
    if missing or surplus:
        raise UsageError(
            f"{operation.name} has the input{'s' * (len(inputs) > 1)} {' and '.join(inputs)}, but --call {call.text!r} "
            + (f"does not use {missing[0]}" if missing else f"uses {surplus[0]}")
            + f"; write it as 'kernel({', '.join(inputs)}, out, n)'",
            "--call",
        )
    is_scalar = len(inputs) > 1 and all(map(everything.is_scalar, inputs[1:]))
    outputs = ("out",) if everything.uses("out") else ()
    converts = operation is CAST or claim.output_type != operation.result_format(claim.data_type)
    second: Extent = "scalar" if is_scalar else "full"
    return Shape("call", family_of(operation), inputs, outputs, second, workers=1, converts=converts)

"""Makes vertices of a C or C++ kernel, from what the command line says that it computes."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from codelet_test.backends.native.call import INPUT_NAMES, Call
from codelet_test.backends.common.compiler import Language, Tools
from codelet_test.backends.native.kernel import NativeKernel
from codelet_test.backends.native.lanes import EitherShim, LaneShim
from codelet_test.backends.native.prelude import constant_lines
from codelet_test.backends.native.recipe import Recipe, Shim, is_header, is_source, language_of
from codelet_test.backends.native.scales import call_shape, with_scales
from codelet_test.backends.native.shim import CallShim
from codelet_test.backends.native.target import char_notes
from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression
from codelet_test.ipu.forms import Extent, Shape, family_of, users_reduce_shape
from codelet_test.ipu.naming import vertex_for
from codelet_test.model.subject import Operand, Param, Vertex
from codelet_test.numerics.formats import Format
from codelet_test.operations.input_types import InputTypes
from codelet_test.operations.reductions import find_reduction
from codelet_test.operations.table import CAST, Operation
from codelet_test.poplibs.choice import Candidate

if TYPE_CHECKING:  # Most kernels have none.
    from codelet_test.backends.native.structure import Structure


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The user's files, and how to compile them."""

    files: tuple[str, ...]
    includes: tuple[str, ...]
    links: tuple[str, ...]
    cflags: tuple[str, ...]
    setup: str
    tools: Tools
    params: tuple[Param, ...] = ()

    @property
    def source(self) -> str | None:
        """The file that the shim includes, so that its static functions and templates can be called."""
        sources = [path for path in self.files if is_source(path)]
        return next((path for path in sources if not is_header(path)), sources[-1] if sources else None)

    @property
    def headers(self) -> tuple[str, ...]:
        """What the shim includes before that file."""
        named = [path for path in (*self.files, *self.links) if is_header(path)]
        return _distinct((*self.includes, *named), self.source)

    @property
    def linked(self) -> tuple[str, ...]:
        return _distinct((path for path in (*self.files, *self.links) if not is_header(path)), self.source)

    @property
    def language(self) -> Language:
        """A .h file may be either, and a library with no header needs no C++."""
        source = self.source
        is_cxx = "c++" in map(language_of, filter(None, (source, *self.headers))) or (
            (not source or is_header(source)) and any(re.match(r"--?std=.*\+\+", flag) for flag in self.cflags)
        )
        return "c++" if is_cxx else "c"


@dataclass(frozen=True)
class Claim:
    """What a kernel is said to compute."""

    operation: Operation
    data_type: Format
    output_type: Format
    # For a reduction: whether it adds to what its output holds.
    is_update: bool = False
    input_types: InputTypes = ()
    # Whether `a[i]` is a vector of this many lanes; and whether it is one only if it can't be a single element.
    lanes: int = 0
    prefers_elements: bool = False
    structure: "Structure | None" = None


def is_native(path: str) -> bool:
    return is_source(path) or bool(re.search(r"\.(so(\.[0-9]+)*|a|o)$", path, re.IGNORECASE))


def plain_vertices(sources: Sources, call: Call, claims: list[Claim], flags: tuple[str, ...]) -> Iterator[Vertex]:
    """One for each claim about a plain function or expression."""
    fallback = os.path.basename(sources.files[0]).partition(".")[0] if sources.files else "call"
    name = call.function[1] if call.function else fallback
    reduces = family_of(claims[0].operation) == "reduce"
    if reduces:
        call = _as_reduction(call, sources.setup)
    _refuse_lost_result(call, may_store=bool(call.function) and (sources.language == "c++" or name.isupper()))
    for claim in claims:
        # A param that names one of the operation's scales is that operand.
        constants = [param for param in sources.params if param.name not in claim.operation.input_names]
        spelt, setup = call, sources.setup
        for param in constants:
            spelt = spelt.substituted(rf"\bscalar\s*\(\s*{param.name}\s*\)", param.name)
        if claim.operation.formulas:
            spelt = with_scales(spelt, claim.operation)
            setup = setup and with_scales(Call(setup), claim.operation).with_plain_scalars().text
            shape = call_shape(spelt, setup, claim.operation, [param.name for param in constants])
        else:
            plain = claim.structure.plain_call(call) if claim.structure else call
            shape = users_reduce_shape("call", "a", "out", claim.is_update) if reduces else _shape(plain, claim, setup)
        vertex = native_vertex(name, shape, claim, (1, 1), flags)
        vertex = replace(vertex, takes_long_rows=not call.is_element_wise)
        if claim.structure:
            vertex = claim.structure.applied(vertex)
        recipe = recipe_for(replace(sources, setup=setup, params=tuple(constants)), spelt, vertex.operands)
        assert isinstance(recipe.shim, CallShim)
        yield replace(vertex, kernel=NativeKernel(replace(recipe, shim=_with_lanes(recipe.shim, claim))))


def recipe_for(sources: Sources, call: Call, operands: tuple[Operand, ...]) -> Recipe:
    source, headers, linked = sources.source, sources.headers, sources.linked
    prelude = tuple(line for param in sources.params for line in constant_lines(param))
    shim = CallShim(call, operands, source, headers, sources.setup, has_library=bool(linked), prelude=prelude)
    has_char = any(operand.format.name == "char" for operand in operands)
    return Recipe(
        shim=shim, language=sources.language, source=source, includes=headers, links=linked, flags=sources.cflags,
        functions=call.functions if source or headers or linked else (), tools=sources.tools,
        has_setup=bool(sources.setup),
        notes=char_notes(sources.tools, sources.language, sources.cflags) if has_char else (),
    )  # fmt: skip


def _with_lanes(shim: CallShim, claim: Claim) -> Shim:
    if not (claim.lanes and shim.call.is_element_wise):
        return shim
    # Such a name is that of a vector function in every ABI, and seldom has a header.
    is_vector = any(name.startswith("_ZGV") for name in shim.call.functions)
    vectors = LaneShim(shim, claim.lanes)
    return EitherShim(shim, vectors) if claim.prefers_elements and not is_vector else vectors


def native_vertex(name: str, shape: Shape, claim: Claim, alignments: tuple[int, int], flags: tuple[str, ...]) -> Vertex:
    """A vertex that still lacks its kernel. `flags` are those that say where that comes from."""
    operation, source, target = claim.operation, claim.data_type, claim.output_type
    if shape.in_place and source.size != target.size and not claim.is_update:
        raise UsageError(
            f"a call without `out` works in place, but {operation.name} turns {source.name} into {target.name}; "
            "give the call an output, `out`",
            "--call",
        )
    vertex = vertex_for(
        Candidate(name, shape, operation, source, target, None, claim.input_types), None, alignments, ()
    )
    if shape.family == "reduce":
        flags += ("--reduce", operation.name, "--data-type", source.name, "--output-type", target.name)
        return replace(vertex, flags=flags + ("--update",) * claim.is_update, is_native=True)
    is_expression = isinstance(operation, Expression)
    flags += ("--operation", operation.name) * (operation is not CAST and not operation.is_users and not is_expression)
    flags += ("--data-type", source.name)
    flags += ("--input-types", *(fmt.name for fmt in claim.input_types)) * bool(claim.input_types)
    flags += ("--cast" if operation is CAST else "--output-type", target.name) * (shape.converts or is_expression)
    return replace(vertex, flags=flags, is_native=True)


def inputs_used(call: Call, setup: str) -> tuple[str, ...]:
    """A variable that the call or the set-up declares is no input, whatever its name."""
    everything = Call(f"{setup}\n;{call.text}")
    return tuple(name for name in INPUT_NAMES if everything.uses(name) and not everything.declares(name))


def _distinct(words: Iterable[str], source: str | None) -> tuple[str, ...]:
    """Each file once, and not the source: `--link *.c` names that too. Flags and archives may have to repeat."""
    seen, kept = {os.path.realpath(source or "")}, []
    for word in words:
        if os.path.realpath(word) not in seen or word.startswith("-") or word.endswith(".a"):
            kept.append(word)
        seen.add(os.path.realpath(word))
    return tuple(kept)


def _shape(call: Call, claim: Claim, setup: str) -> Shape:
    operation, everything = claim.operation, Call(f"{setup}\n;{call.text}")
    inputs = INPUT_NAMES[: operation.arity]
    used = inputs_used(call, setup)
    missing = [name for name in inputs if name not in used]
    surplus = [name for name in used if name not in inputs and call.uses(name)]
    if missing or surplus:
        reduction = find_reduction(operation.name)
        raise UsageError(
            f"{operation.name} has the input{'s' * (len(inputs) > 1)} {' and '.join(inputs)}, but --call {call.text!r} "
            + (f"does not use {missing[0]}" if missing else f"uses {surplus[0]}")
            + f"; write it as 'kernel({', '.join(inputs)}, out, n)'"
            + (f", or give --reduce {reduction.name}" if missing == ["b"] and reduction else ""),
            "--call",
        )
    scalars = [name for name in inputs if everything.is_scalar(name)]
    if scalars and scalars != list(inputs[1:]):
        advice = "a must be a whole array" if "a" in scalars else "b and c must be single values both, or neither"
        raise UsageError(f"--call {call.text!r} uses only the first element of {scalars[0]}, but {advice}", "--call")
    outputs = ("out",) if everything.uses("out") else ()
    converts = operation is CAST or claim.output_type != operation.result_format(claim.data_type)
    second: Extent = "scalar" if scalars else "full"
    return Shape("call", family_of(operation), inputs, outputs, second, workers=1, converts=converts)


def _as_reduction(call: Call, setup: str) -> Call:
    """With `out[0] =` for `*out =`, the form in which a half is stored as a number."""
    has_output = Call(f"{setup}\n;{call.text}").uses("out") and not re.match(r"\s*out\s*=[^=]", call.code)
    if inputs_used(call, setup) != ("a",) or not has_output or re.search(r"\bout\s*\[\s*i\s*\]", call.code):
        raise UsageError(
            f"a reduction turns the row a into the one value out[0], which --call {call.text!r} does not; "
            "write it as 'out[0] = sum(a, n)' or 'sum(a, out, n)'",
            "--call",
        )
    return call.substituted(r"(^|[;{])\s*\*\s*out\b(?=\s*[-+*|&]?=(?!=))", "{1}out[0]")


def _refuse_lost_result(call: Call, may_store: bool) -> None:
    """Both of these compile, and would make a sound kernel seem to write nothing.

    `may_store` says that a function could take its argument by reference, or be a macro.
    """
    if re.match(r"\s*(out|a)\s*=[^=]", call.code):
        raise UsageError(f"--call {call.text!r} sets a pointer; write it as 'out[i] = f(a[i])'", "--call")
    is_expression = call.is_element_wise and not re.search(
        r"(?<![=!<>])=(?!=)|\+\+|--|&|\b(out\b|a\b(?!\s*\[))", call.code
    )
    if is_expression and not may_store:
        raise UsageError(f"--call {call.text!r} stores no result; write 'out[i] = {call.text}'", "--call")

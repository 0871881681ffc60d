"""`--alias` and `--strict`: repeats a kernel's tests with `out` being one of its inputs, or starting inside one."""

import re
from collections.abc import Iterator
from dataclasses import replace

from codelet_test.backends.native.kernel import NativeKernel
from codelet_test.backends.native.overlap import OverlappingKernel
from codelet_test.backends.native.restrict import restricted_inputs
from codelet_test.backends.native.shim import CallShim
from codelet_test.cli.command import Options
from codelet_test.errors import UsageError, shortened
from codelet_test.inputs.overlap import may_leave_domain
from codelet_test.model.subject import Alias, Vertex

_NONE = "none"
_LARGEST_OFFSET = 1024


def with_aliases(vertex: Vertex, options: Options) -> Iterator[Vertex]:
    words = _words(options)
    asked = list(dict.fromkeys(_alias_named(vertex, word) for word in words if word != _NONE))
    if options.alias_only and not asked:
        raise UsageError("--alias-only needs --alias, with the input that out is to be", "--alias-only")
    added: list[Alias] = []
    if not options.alias_only:
        apart = vertex
        if options.strict and _NONE not in words:
            added, notes = _strict_aliases(vertex, asked)
            apart = replace(apart, notes=(*apart.notes, *notes))
        if options.strict and (added or _NONE in words):
            # So that the repro line of such a test runs no other.
            apart = replace(apart, flags=(*apart.flags, "--alias", _NONE))
        yield apart
    for alias in (*asked, *added):
        yield _aliased(vertex, alias)


def _words(options: Options) -> list[str]:
    if not options.alias:
        return []
    text = re.sub(r"\s*\+\s*", "+", " ".join(options.alias).lower())
    return re.split(r"[\s,]+", text.strip(", "))


def _aliased(vertex: Vertex, alias: Alias) -> Vertex:
    """It runs the same program, so the compiler can't have known that the operands overlap."""
    aliased = replace(
        vertex,
        label=f"{vertex.label} out={alias.name}",
        kernel=(OverlappingKernel if alias.offset else NativeKernel)(vertex.kernel.recipe),
        flags=(*vertex.flags, "--alias", alias.name, "--alias-only"),
        alias=alias,
    )
    if alias.offset and may_leave_domain(aliased):
        note = f"with out={alias.name} results become inputs; where one is undefined or outside the contract, "
        note += "its element is not judged, and a test that dies of it is unchecked"
        return replace(aliased, notes=(*vertex.notes, note))
    return aliased


def _strict_aliases(vertex: Vertex, asked: list[Alias]) -> tuple[list[Alias], list[str]]:
    """Those that --strict adds, and a note on those that `restrict` forbids."""
    candidates = [Alias(index, vertex) for index in range(len(vertex.inputs))]
    possible = [each for each in candidates if each not in asked and not _obstacle(vertex, each.name, 0)]
    if not possible:
        return [], []
    forbidden = restricted_inputs(vertex.kernel.recipe, [alias.name for alias in possible])
    added = [alias._replace(is_strict=True) for alias in possible if alias.name not in forbidden]
    if not forbidden:
        return added, []
    names = " or ".join(forbidden)
    return added, [f"--strict did not test {vertex.name} with out in place of {names}, since restrict forbids it"]


def _alias_named(vertex: Vertex, word: str) -> Alias:
    name, plus, digits = word.partition("+")
    offset = int(digits) if re.fullmatch(r"[0-9]{1,9}", digits) else 0
    if plus and not (digits.isascii() and digits.isdigit() and len(digits) <= 9 and offset <= _LARGEST_OFFSET):
        cause = f"needs a number of elements from 0 to {_LARGEST_OFFSET} after the +, as in a+1"
    else:
        cause = _obstacle(vertex, name, offset)
    if cause:
        raise UsageError(f"--alias {shortened(word)!r} {cause}", "--alias")
    return Alias([operand.name for operand in vertex.inputs].index(name), vertex, offset)


def _obstacle(vertex: Vertex, name: str, offset: int) -> str:
    """Why `out` can't start that many elements into this input; empty if it can."""
    inputs, out = {operand.name: operand for operand in vertex.inputs}, vertex.outputs[0]
    if vertex.contract.lanes:
        return "is for arrays in memory, and --lanes passes vectors in registers; give one of them"
    if not (isinstance(vertex.kernel, NativeKernel) and isinstance(vertex.kernel.recipe.shim, CallShim)):
        return "is for a plain C or C++ function, given with --call"
    if vertex.shape.family == "reduce":
        return "is for element-wise kernels; leave it out for a reduction"
    if vertex.shape.in_place:
        return "needs a call with `out`, and this one works in place already; leave it out"
    if name not in inputs:
        return f"is no input of the call, which has {' and '.join(inputs)}"
    operand = inputs[name]
    if operand.extent != "full":
        return "is a single value, so out can't be it"
    if operand.format.size != out.format.size:
        return f"holds {operand.format.name} and out holds {out.format.name}, which differ in size"
    if (operand.per, operand.format.alignment) != (out.per, out.format.alignment):
        return "and out differ in their number of items, or in alignment"
    if offset and vertex.contents:
        return f"is for one output of plain numbers; with blocks, structs or out2, give --alias {name}"
    if offset * out.format.size % out.alignment:
        step = out.alignment // out.format.size
        return f"would break --alignment {vertex.contract.alignment}; give a multiple of {step}, as in {name}+{step}"
    return ""

"""Makes a vertex of an entry point in IPU assembly. Its shape follows from the call."""

import math
import re
from dataclasses import dataclass, replace

from codelet_test.backends.ipu_asm.call import StateCall
from codelet_test.backends.ipu_asm.instructions.control import CONTROL_REGISTERS, MOST_REPEATS
from codelet_test.backends.ipu_asm.instructions.form import Register
from codelet_test.backends.ipu_asm.kernel import AssemblyKernel
from codelet_test.backends.ipu_asm.memory_map import FIRST_ADDRESS
from codelet_test.backends.ipu_asm.placement import Placer
from codelet_test.backends.ipu_asm.program import Program
from codelet_test.backends.ipu_asm.state import TABLES, offsets_of
from codelet_test.backends.native.load import Claim, native_vertex
from codelet_test.errors import UsageError, nearest
from codelet_test.ipu.forms import SHAPES, Extent, Shape, family_of, users_reduce_shape
from codelet_test.model.limits import TILE_BYTES, VECTOR_BYTES, WORKERS
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import HALF
from codelet_test.operations.table import CAST, FILL, Operation

_PREFIX = "__runCodelet_"
# PopLibs' vertices whose operands Poplar keeps in separate memory elements: by a template argument, or always.
_SEPARATE_IN_POPLIBS = re.compile(
    rf"{_PREFIX}popops__("
    r"(ScaledAdd|ScaledSubtract|aXPlusbY|aXMinusbY|XMinusaXPlusbY)(2D|Supervisor)___"
    r"((half|float|int|unsigned_int)_)+true"
    r"|BroadcastVectorInner[12]D___popops__expr__BinaryOpType__(ADD|SUBTRACT|MULTIPLY|DIVIDE)_(half|float))"
)


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the command line may say of the vertex."""

    workers: int | None
    distance: int | None
    is_separate: bool
    alignment: int | None
    allow_misaligned: bool
    flags: tuple[str, ...]


def other_names(operation: Operation) -> dict[str, str]:
    """The first scale is also c, and the value of a fill also a."""
    return {"a" if operation is FILL else "c": "s"} if operation.formulas else {}


def assembly_vertex(program: Program, call: StateCall, claim: Claim, choices: Choices) -> Vertex:
    symbol = _symbol(program, call.symbol)
    entry = program.entries.get(symbol) or program.labels[symbol]
    controls = program.control_registers(entry)
    workers = choices.workers or (WORKERS if CONTROL_REGISTERS["WSR"] in controls else 1)
    shape = replace(_shape(call, claim, symbol), workers=workers)
    alignment = choices.alignment or VECTOR_BYTES
    vertex = native_vertex(symbol.removeprefix(_PREFIX), shape, claim, (alignment, alignment), choices.flags)

    # PopLibs' Fill holds its value in the state.
    fields = [
        field._replace(kind="value")
        if claim.operation is FILL and re.search(r"\b(a|s|scalar\(.\))$", field.text)
        else field
        for field in call.fields
    ]
    counts = (slot.instructions[0].operands[0] for slot in program.reachable(entry) if slot.repeats)
    most = MOST_REPEATS * workers if any(isinstance(count, Register) for count in counts) else TILE_BYTES
    is_separate = choices.is_separate or bool(_SEPARATE_IN_POPLIBS.fullmatch(symbol))
    placer = Placer(fields, FIRST_ADDRESS + len(program.image), choices.distance, is_separate, most)
    offsets = zip(offsets_of(fields, vertex.operands), fields, strict=False)
    state = ", ".join(f"{offset}: {field.text}" for offset, field in offsets)
    note = f"{vertex.name} runs on {workers} worker{'s' * (workers > 1)}; its state, by byte offset, is {state}"
    notes = [note]
    if is_separate and choices.distance is None:
        cause = "--separate-operands says" if choices.is_separate else "PopLibs' vertex of this name is promised"
        notes.append(f"{vertex.name} is not tested with adjacent operands: {cause} that they share no memory element")
    return replace(
        vertex,
        kernel=AssemblyKernel(program, entry, workers, placer, notes),
        is_native=False,
        allow_misaligned=choices.allow_misaligned if shape.second == "outer" else None,
        placer=placer,
        # Only code that uses $FP_CTL can ask for a NaN.
        half_overflows=(HALF.highest, math.nan) if CONTROL_REGISTERS["FP_CTL"] in controls else (HALF.highest,),
    )


def _symbol(program: Program, name: str) -> str:
    """As it is, or as Poplar spells a vertex's C++ name."""
    spelt = re.sub(r"\s*(,|<)\s*", r"\1", name).replace("_", "___").replace("::", "__").replace("<", "___")
    code = [label for label, address in (program.entries | program.labels).items() if address in program.slots]
    for symbol in (name, _PREFIX + name, _PREFIX + re.sub(r"[, ]", "_", spelt.replace(">", "").strip())):
        if symbol in code:
            return symbol
    if name in program.labels:
        raise UsageError(f"--call names {name}, but no instruction follows that label", "--call")
    likely = nearest(name, [label for label in code if label in program.entries] or code)
    advice = f"did you mean {likely}?" if likely else "they hold no code; is a -D missing from --cflags?"
    raise UsageError(f"--call names {name}, which the assembly files do not define; {advice}", "--call")


def _shape(call: StateCall, claim: Claim, symbol: str) -> Shape:
    operation, family = claim.operation, family_of(claim.operation)
    inputs = operation.input_names if operation.formulas else ("a", "b", "c")[: operation.arity or 1]
    needed = (*inputs, "out") if operation is FILL or family == "reduce" else inputs
    causes = [f"does not use {name}" for name in needed if name not in call.operands]
    causes += [f"uses {name}" for name in call.operands if name not in (*inputs, "out")]
    if causes:
        raise _bad_call(f"{operation.name} has the operands {', '.join(inputs)} and out, but the call {causes[0]}")
    tabled = {field.operand for field in call.fields if field.kind in TABLES}
    if family == "reduce":
        return users_reduce_shape("call", "a", "out", claim.is_update, bool(tabled))

    outputs = ("out",) * ("out" in call.operands)
    extents = {name: _extent(call, name, tabled) for name in (*inputs, *outputs)}
    if extents[target := (*outputs, *inputs)[0]] != "full":
        needs = f"a table, such as ptrs({target})" if tabled else "a whole row"
        raise _bad_call(f"{target} takes the result, so it must be {needs}")
    kinds = {extent for extent in extents.values() if extent != "full"}
    second: Extent = min(kinds, default="full")
    if len(kinds) > 1:
        raise _bad_call(f"operands can be broadcast in one way only, not as {' and '.join(sorted(kinds))}")
    if call.implied not in (None, second) or (second in ("inner", "outer") and len(inputs) != 2):
        raise _bad_call("columns, repeats, slices and worklist need two inputs, of which b is a broadcast vector")
    if (second == "outer" and tabled) or (second == "per-row" and not tabled):
        raise _bad_call("outer(b) goes with plain pointers, and per_row(b) with tables of rows")
    broadcast = tuple(index for index, name in enumerate(inputs) if extents[name] != "full")
    converts = operation is CAST or claim.output_type != operation.result_format(claim.data_type)
    shape = Shape("call", family, inputs, outputs, second, bool(tabled), converts=converts, broadcast=broadcast)
    return replace(shape, name=_twin(shape, symbol))


def _extent(call: StateCall, name: str, tabled: set[str]) -> Extent:
    if name in call.extents:
        return call.extents[name]
    if name == "b" and call.implied:
        return call.implied
    return "scalar" if name in "st" or (tabled and name not in tabled) else "full"


def _twin(shape: Shape, symbol: str) -> str:
    """The built-in shape that does the same job, whose name picks the costs of the estimate."""

    def job(each: Shape) -> tuple[object, ...]:
        extents = tuple(map(each.extent_of, range(len(each.inputs))))
        return each.family, extents, each.is_2d or each.family == "ternary", len(each.outputs)

    names = [name for name, each in SHAPES.items() if job(each) == job(shape)]
    return next((name for name in names if name in symbol), names[0] if names else shape.name)


def _bad_call(cause: str) -> UsageError:
    return UsageError(f"--call does not fit the vertex: {cause}", "--call")

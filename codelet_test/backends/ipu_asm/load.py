"""Loads an entry point in IPU assembly as a vertex. Its operands follow from the call."""

import math
import os
import re
from dataclasses import replace

from codelet_test.backends.common.compiler import compiler_flags, tools_of
from codelet_test.backends.ipu_asm.assembler.linker import assemble
from codelet_test.backends.ipu_asm.call import StateCall, parse_call, parse_shaped_call
from codelet_test.backends.ipu_asm.instructions.control import CONTROL_REGISTERS, MOST_REPEATS
from codelet_test.backends.ipu_asm.instructions.form import Register
from codelet_test.backends.ipu_asm.kernel import AssemblyKernel
from codelet_test.backends.ipu_asm.placement import Placer
from codelet_test.backends.ipu_asm.program import ELEMENT_BYTES, FIRST_ADDRESS, Program
from codelet_test.backends.ipu_asm.state import TABLES, Field, offsets_of
from codelet_test.errors import UsageError, nearest
from codelet_test.ipu.dims import Extent
from codelet_test.ipu.estimate import Estimator
from codelet_test.ipu.forms import FORMS, CatalogueEntry, VertexForm, family_of
from codelet_test.ipu.naming import column_multiple, converts, loaded_call
from codelet_test.model.limits import TILE_BYTES, VECTOR_BYTES, WORKERS
from codelet_test.model.shapes import with_separate_rows
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.source import Claim, Claims, Inferred, Loaded, Source
from codelet_test.numerics.formats import HALF
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import FILL

_PREFIX = "__runCodelet_"
# PopLibs' vertices whose operands Poplar keeps in separate memory elements: by a template argument, or always.
_SEPARATE_IN_POPLIBS = re.compile(
    rf"{_PREFIX}popops__("
    r"(ScaledAdd|ScaledSubtract|aXPlusbY|aXMinusbY|XMinusaXPlusbY)(2D|Supervisor)___"
    r"((half|float|int|unsigned_int)_)+true"
    r"|BroadcastVectorInner[12]D___popops__expr__BinaryOpType__(ADD|SUBTRACT|MULTIPLY|DIVIDE)_(half|float))"
)


def load(source: Source, claims: Claims) -> list[Loaded]:
    """Assembles the files, and returns the vertex of `--call` once for each claim."""
    paths = list({os.path.realpath(path): path for path in (*source.files, *source.links)}.values())
    for path in paths:
        if not path.lower().endswith((".s", ".inc")):
            raise UsageError(f"{path} is no assembly file, and only those can be linked with one", path)
    program = assemble(paths, source.cflags, tools_of(source))
    if not source.call:
        symbol = next((name for name, address in program.entries.items() if address in program.slots), "SYMBOL")
        raise UsageError(f"give the entry point and its state, such as --call '{symbol}(a, b, out, n)'", "--codelet")
    distance = source.operand_distance
    if source.separate_operands and distance is not None and distance < 2 * ELEMENT_BYTES:
        cause = f"--offset-operands {distance} puts operands in one memory element, which --separate-operands rules out"
        raise UsageError(f"{cause}; give at least {2 * ELEMENT_BYTES}, or leave one flag out", "--offset-operands")
    constants = {param.name: param.value for param in source.params}
    if signature := source.signature:
        call = parse_shaped_call(source.call, constants, signature)
        return [_shaped_vertex(program, call, claim, source) for claim in claims(Inferred(len(signature.inputs)))]
    arity = len({"a", "b", "c"}.intersection(parse_call(source.call, constants, {}).operands))
    return [
        _vertex(program, parse_call(source.call, constants, _other_names(claim.operation)), claim, source)
        for claim in claims(Inferred(max(arity, 1)))
    ]


def _other_names(operation: Operation) -> dict[str, str]:
    """Returns what else a call may name the operands: the first scale is also c, and the value of a fill also a."""
    return {"a" if operation is FILL else "c": "s"} if operation.is_scaled else {}


def _vertex(program: Program, call: StateCall, claim: Claim, source: Source) -> Loaded:
    symbol = _symbol(program, call.symbol)
    name = symbol.removeprefix(_PREFIX)
    form = replace(_form(call, claim, symbol), workers=_workers(program, symbol, source))
    is_misaligned = source.allow_misaligned and form.broadcast == "outer"
    types = claim.data_type, claim.output_type
    entry = CatalogueEntry(name, form, claim.operation, *types, is_misaligned, claim.input_types)
    signature = entry.signature([source.alignment or VECTOR_BYTES] * 2)
    # PopLibs' Fill holds its value in the state.
    fields = [
        field._replace(kind="value")
        if entry.operation is FILL and re.search(r"\b(a|s|scalar\(.\))$", field.text)
        else field
        for field in call.fields
    ]
    loaded = _loaded(program, symbol, fields, signature, claim, source, is_misaligned)
    return loaded._replace(estimate=Estimator(entry), column_multiple=column_multiple(entry))


def _shaped_vertex(program: Program, call: StateCall, claim: Claim, source: Source) -> Loaded:
    def aligned(operand: Operand) -> Operand:
        needs = [field.alignment for field in call.fields if field.operand == operand.name]
        least = (source.alignment or VECTOR_BYTES) if operand.axes else 1
        return replace(operand, alignment=max(operand.alignment, least, *needs))

    assert source.signature
    tabled = [field.operand for field in call.fields if field.kind in TABLES]
    signature = with_separate_rows(source.signature.changed(aligned), tabled)
    return _loaded(program, _symbol(program, call.symbol), call.fields, signature, claim, source)


def _loaded(
    program: Program,
    symbol: str,
    fields: list[Field],
    signature: Signature,
    claim: Claim,
    source: Source,
    is_misaligned: bool = False,
) -> Loaded:
    kernel = _kernel(program, symbol, fields, signature, source)
    flags = source.flags + compiler_flags(source, is_assembly=not source.needs_c)
    loaded = loaded_call(symbol.removeprefix(_PREFIX), claim, signature, kernel, flags, allow_misaligned=is_misaligned)
    # Only code that uses $FP_CTL can ask for a NaN.
    has_control = CONTROL_REGISTERS["FP_CTL"] in program.control_registers(_address(program, symbol))
    overflows = (HALF.highest, math.nan) if has_control else (HALF.highest,)
    return loaded._replace(spec=replace(loaded.spec, half_overflows=overflows))


def _workers(program: Program, symbol: str, source: Source) -> int:
    knows_its_number = CONTROL_REGISTERS["WSR"] in program.control_registers(_address(program, symbol))
    return source.workers or (WORKERS if knows_its_number else 1)


def _kernel(program: Program, symbol: str, fields: list[Field], signature: Signature, source: Source) -> AssemblyKernel:
    name, address, workers = symbol.removeprefix(_PREFIX), _address(program, symbol), _workers(program, symbol, source)
    counts = (slot.instructions[0].operands[0] for slot in program.reachable(address) if slot.repeats)
    most = MOST_REPEATS * workers if any(isinstance(count, Register) for count in counts) else TILE_BYTES
    is_separate = source.separate_operands or bool(_SEPARATE_IN_POPLIBS.fullmatch(symbol))
    placer = Placer(fields, FIRST_ADDRESS + len(program.image), source.operand_distance, is_separate, most)

    formats = {operand.name: operand.format for operand in signature.operands} | dict(source.operand_formats)
    offsets = zip(offsets_of(fields, formats), fields, strict=False)
    state = ", ".join(f"{offset}: {field.text}" for offset, field in offsets)
    running = f"{workers} workers" if workers > 1 else "1 worker"
    notes = [f"{name} runs on {running}; its state, by byte offset, is {state}"]
    if is_separate and source.operand_distance is None:
        cause = "--separate-operands says" if source.separate_operands else "PopLibs' vertex of this name is promised"
        notes.append(f"{name} is not tested with adjacent operands: {cause} that they share no memory element")
    return AssemblyKernel(program, address, workers, placer, notes)


def _address(program: Program, symbol: str) -> int:
    return program.entries.get(symbol) or program.labels[symbol]


def _symbol(program: Program, name: str) -> str:
    """Returns the label of this name, as it is or as Poplar spells a vertex's C++ name."""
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


def _form(call: StateCall, claim: Claim, symbol: str) -> VertexForm:
    """Returns the form that the call's fields give. Each operand is broadcast in its own way, if at all."""
    operation = claim.operation
    inputs = operation.input_names if operation.is_scaled else ("a", "b", "c")[: operation.arity or 1]
    needed = (*inputs, "out") if operation is FILL or operation.is_fold else inputs
    causes = [f"does not use {name}" for name in needed if name not in call.operands]
    causes += [f"uses {name}" for name in call.operands if name not in (*inputs, "out")]
    if causes:
        raise _bad_call(f"{operation.name} has the operands {', '.join(inputs)} and out, but the call {causes[0]}")
    tabled = {field.operand for field in call.fields if field.kind in TABLES}
    if operation.is_fold:
        _check_broadcasts(call, {"full"}, bool(tabled))
        form = replace(FORMS["Reduce"], inputs=inputs, is_2d=bool(tabled))
        return form.updating() if claim.is_update else form

    outputs = ("out",) if "out" in call.operands else ()
    target = (*outputs, *inputs)[0]
    if _extent(call, target, tabled) != "full":
        needs = f"a table, such as ptrs({target})" if tabled else "a whole row"
        raise _bad_call(f"{target} takes the result, so it must be {needs}")
    extents = tuple(_extent(call, name, tabled) for name in inputs)
    _check_broadcasts(call, set(extents), bool(tabled))
    return VertexForm(
        name=symbol,
        family=family_of(operation),
        inputs=inputs,
        outputs=outputs,
        extents=extents,
        is_2d=bool(tabled),
        converts=converts(claim),
        # Only the estimate asks, and only PopLibs' name for the vertex tells.
        splits_rows="BroadcastVectorOuterByColumn1D" not in symbol,
    )


def _extent(call: StateCall, name: str, tabled: set[str]) -> Extent:
    if name in call.extents:
        return call.extents[name]
    if name == "b" and call.implied:
        return call.implied
    return "scalar" if name in "st" or (tabled and name not in tabled) else "full"


def _check_broadcasts(call: StateCall, extents: set[Extent], has_tables: bool) -> None:
    if call.implied and call.implied not in extents:
        raise _bad_call("columns, repeats, slices and worklist need an input that is a broadcast vector, such as b")
    if ("outer" if has_tables else "per-row") in extents:
        raise _bad_call("outer(b) goes with plain pointers, and per_row(b) with tables of rows")


def _bad_call(cause: str) -> UsageError:
    return UsageError(f"--call does not fit the vertex: {cause}", "--call")

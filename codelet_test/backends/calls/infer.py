"""Works out a call's signature from its text, its set-up, what is declared of its operands and what it computes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from codelet_test.backends.calls.call import INPUT_NAMES, OUTPUT_NAMES, Call, name_pattern
from codelet_test.backends.calls.declarations import Declarations, DeclaredType
from codelet_test.backends.calls.language import Language
from codelet_test.errors import UsageError
from codelet_test.ipu.dims import axes_of
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.source import Claim, Inferred
from codelet_test.numerics.formats import Format
from codelet_test.numerics.structs import Struct
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import find_reduction
from codelet_test.operations.table import FILL

_SCALES = ("s", "t")


class Reading(NamedTuple):
    """A call as one claim reads it."""

    # With one spelling for each constant and scale.
    call: Call
    sources: Language
    signature: Signature
    # As `Spec.contents`.
    contents: Signature | None


def inferred_from(call: Call, setup: str, declared: Declarations) -> Inferred:
    """Returns what the call and its declarations say before anything is claimed of it."""
    arity = len(set(call.after(setup).operands_among(INPUT_NAMES)) - declared.companions("encode"))

    def numbers_in(name: str, coded: frozenset[str]) -> Format | None:
        found = declared.types.get(name)
        return found.format if found and name not in coded and not isinstance(found.format, Struct) else None

    data_type, output_type = numbers_in("a", declared.coded("encode")), numbers_in("out", declared.coded("decode"))
    return Inferred(max(arity, 1), data_type, output_type, is_round_trip=bool(declared.coders) and arity == 1)


def read_call(call: Call, sources: Language, declared: Declarations, claim: Claim) -> Reading:
    operation = claim.operation
    if operation.is_fold:
        call = _as_fold(call, sources.given.setup, _input_names(operation, declared))
    sources.refuse_lost_result(call)
    call, sources = _with_constants_and_scales(call, sources, operation)
    plain = list(_plain_operands(call, sources, declared, claim))
    signature = Signature(tuple(_as_declared(each, declared) for each in plain), sources.given.lanes)

    has_reference_call = sources.given.reference_call is not None
    converts = not (has_reference_call or operation.is_users)
    inputs = _drawn_inputs(Signature(tuple(plain)), signature, declared, converts)
    contents = Signature((*inputs, *_compared_outputs(Signature(tuple(plain)), signature, declared)))
    if not has_reference_call:
        _check_can_be_judged(signature, contents, declared)
    has_blocks = signature.block > 1 or any(isinstance(each.format, Struct) for each in signature.operands)
    is_converted = any(operand.read_as for operand in contents.inputs)
    is_plain = not (has_blocks or is_converted or declared.coders or len(signature.outputs) > 1)
    return Reading(call, sources, signature, None if is_plain else contents)


def _input_names(operation: Operation, declared: Declarations) -> tuple[str, ...]:
    """Returns what the call names the operation's inputs."""
    if operation.is_scaled:
        return operation.input_names
    names = [name for name in INPUT_NAMES if name not in declared.companions("encode")]
    return tuple(names[: max(operation.arity, 1)])


def _as_fold(call: Call, setup: str, inputs: tuple[str, ...]) -> Call:
    """Returns it with `out[0] =` for `*out =`, the form in which a half is stored as a number."""
    whole = call.after(setup)
    sets_pointer = re.match(r"\s*out\s*=[^=]", call.code) and not call.can_assign_arrays
    has_output = whole.uses("out") and not (sets_pointer or re.search(r"\bout\s*\[\s*i\s*\]", call.code))
    if whole.operands_among(INPUT_NAMES)[: len(inputs) + 1] != inputs or not has_output:
        forms = "'out = a.sum()'" if call.can_assign_arrays else "'out[0] = sum(a, n)' or 'sum(a, out, n)'"
        raise UsageError(
            f"a reduction turns the row a into the one value out[0], which --call {call.text!r} does not; "
            f"write it as {forms}",
            "--call",
        )
    return call.substituted(r"(^|[;{])\s*\*\s*(out2?)\b(?=\s*[-+*|&]?=(?!=))", "{1}{2}[0]")


def _with_constants_and_scales(call: Call, sources: Language, operation: Operation) -> tuple[Call, Language]:
    """Returns both with one spelling for each. A param that names one of the operation's scales is that operand."""
    constants = tuple(param for param in sources.given.params if param.name not in operation.input_names)
    setup = sources.given.setup
    for param in constants:
        call = call.substituted(rf"\bscalar\s*\(\s*{param.name}\s*\)", param.name)
    if operation.is_scaled:
        call = _with_scales(call, operation)
        setup = setup and _with_scales(sources.read(setup), operation).with_plain_scalars().text
    return call, sources.changed(setup=setup, params=constants)


def _with_scales(call: Call, operation: Operation) -> Call:
    """Returns it with `scalar(s)` and `scalar(t)` for every way to write a scale. `s` is also c; for a fill, a."""
    for word, name in (("s", "s"), ("t", "t"), ("a" if operation is FILL else "c", "s")):
        if name not in operation.input_names or call.declares(word):
            continue
        element = rf"{name_pattern(word)}\s*\[\s*0\s*\]"
        forms = [rf"\bscalar\s*\(\s*{word}\s*\)", element, rf"(?<=[-+*/=(,])\s*\*\s*{word}\b"]
        if word != "a":  # A bare `a` is a row, which a fill lacks.
            forms.append(rf"{name_pattern(word)}(?!\s*\[)")
        call = call.substituted("|".join(forms), f"scalar({name})")
    return call


def _plain_operands(call: Call, sources: Language, declared: Declarations, claim: Claim) -> Iterator[Operand]:
    """Yields the operands as they would be without `--operand`: rows or single values of the claim's types."""
    operation, whole = claim.operation, call.after(sources.given.setup)
    inputs, companions = _input_names(operation, declared), declared.companions("encode")
    _check_inputs(call, whole, operation, inputs, {*companions, *(param.name for param in sources.given.params)})
    outputs = ("out", *whole.operands_among(OUTPUT_NAMES[1:])) if whole.uses("out") else ()
    scalars = [name for name in inputs if name in _SCALES or whole.is_scalar(name)]
    if "a" in scalars:
        _check_has_a_row(call, whole, has_row_input=len(scalars) < len(inputs), claim=claim)

    formats = {name: _input_format(claim, index) for index, name in enumerate(inputs)}
    for name in (*INPUT_NAMES, *_SCALES):
        if name in inputs or name in companions:
            fmt, axes = formats.get(name, claim.data_type), () if name in scalars else axes_of("full")
            yield Operand(name, fmt, axes, "inout" if name == "a" and not outputs else "in", fmt.size)
    for name in outputs:
        axes = () if operation.is_fold else axes_of("full")
        yield Operand(name, claim.output_type, axes, "inout" if claim.is_update else "out", claim.output_type.size)


def _input_format(claim: Claim, index: int) -> Format:
    if claim.input_types:
        return claim.input_types[min(index, len(claim.input_types) - 1)]
    return claim.operation.input_format(claim.data_type, index)


def _check_inputs(call: Call, whole: Call, operation: Operation, inputs: tuple[str, ...], others: set[str]) -> None:
    """Refuses a call whose inputs are not the operation's. `others` are further names that it may use."""
    needed = (*inputs, "out") if operation is FILL else inputs
    used = whole.operands_among((*INPUT_NAMES, *_SCALES) if operation.is_scaled else INPUT_NAMES)
    missing = [name for name in needed if not whole.operands_among([name])]
    causes = [f"does not use {name}" for name in missing]
    causes += [f"uses {name}" for name in used if name not in inputs and name not in others and call.uses(name)]
    if not causes:
        return
    if operation.is_scaled:
        raise UsageError(
            f"{operation.name} computes {operation.formulas[0]}, but the call {causes[0]}; "
            f"write --call 'kernel({', '.join(needed)}, n)', with the arguments in any order",
            "--call",
        )
    message = f"{operation.name} has the {inputs_in_words(inputs)}, but --call {call.text!r} {causes[0]}; "
    message += f"write it as '{call.example(inputs)}'"
    if missing == ["b"] and (reduction := find_reduction(operation.name)):
        message += f", or give --reduce {reduction.name}"
    raise UsageError(message, "--call")


def inputs_in_words(names: tuple[str, ...]) -> str:
    return f"input {names[0]}" if len(names) == 1 else f"inputs {' and '.join(names)}"


def _check_has_a_row(call: Call, whole: Call, has_row_input: bool, claim: Claim) -> None:
    """Refuses a single value `a` that takes the result, or beside which nothing has the test's size."""
    has_row_output = not claim.operation.is_fold and not re.search(r"\bout\s*\[\s*0\s*\]\s*=", call.code)
    if not whole.uses("out") or not (has_row_input or has_row_output):
        raise UsageError(
            f"--call {call.text!r} uses only the first element of a, but a must be a whole array", "--call"
        )


def _as_declared(operand: Operand, declared: Declarations) -> Operand:
    if not (found := declared.types.get(operand.name)):
        return operand
    if found.per > 1 and not operand.is_full:
        raise UsageError(
            f"--operand {operand.name} is an array of blocks, but the call uses only its first item; "
            "a struct of parameters is declared with --setup",
            "--operand",
        )
    fmt = operand.format if _spells_complex(found, operand.format) else found.format
    axes = tuple(axis._replace(per=found.per) for axis in operand.axes)
    return replace(
        operand, format=fmt, axes=axes, c_type=found.c_type, alignment=max(fmt.alignment, found.format.alignment)
    )


def _spells_complex(declared: DeclaredType, fmt: Format) -> bool:
    """Returns whether the declared type is the user's own struct for this complex format."""
    struct = declared.format
    if not (declared.per == 1 and isinstance(struct, Struct) and fmt.is_complex and struct.size == fmt.size):
        return False
    return all(field.format.part == fmt.part for field in struct.fields)


def _drawn_inputs(plain: Signature, signature: Signature, declared: Declarations, converts: bool) -> Iterator[Operand]:
    """Yields the inputs as they are drawn. With `converts`, the operation gets each as the data type."""
    for default, operand in zip(plain.inputs, signature.inputs, strict=True):
        if operand.name in declared.companions("encode"):
            continue
        if operand.name in declared.coded("encode"):
            yield replace(default, role="in")
        elif isinstance(operand.format, Struct):
            yield replace(default, role="in", axes=operand.axes)  # Only its place in the stream is used.
        else:
            read_as = default.format if converts and operand.format != default.format else None
            yield replace(operand, role="in", read_as=read_as)


def _compared_outputs(plain: Signature, signature: Signature, declared: Declarations) -> Iterator[Operand]:
    for default, operand in zip(plain.outputs, signature.outputs, strict=True):
        if operand.name not in declared.coded("decode"):
            yield replace(operand, role="out")
        elif operand.name not in declared.companions("decode"):
            yield replace(default, role="out", alignment=default.format.alignment)


def _check_can_be_judged(signature: Signature, contents: Signature, declared: Declarations) -> None:
    """Refuses operands whose expected values nothing gives, as there is no --reference-call."""
    for each in contents.operands:
        role, stored = "encode" if each.is_input else "decode", signature[each.name].format
        if isinstance(stored, Struct) and each.name not in declared.coded("encode" if each.is_input else "decode"):
            raise UsageError(
                f"{each.name} holds the struct {stored.name}, and nothing says which numbers it stands "
                f"for; give --{role} CALL, or a --reference-call",
                "--operand",
            )
        if each.read_as and each.format.is_complex and not each.read_as.is_complex:
            raise UsageError(f"{each.name} is complex, but --data-type is {each.read_as.name}", "--operand")

"""Tests in which an input has one value: in every element with `--input-value a=lowest`, and in two with `--plant`."""

import math
from collections.abc import Sequence
from itertools import compress, islice, product

import numpy as np

from codelet_test.errors import UsageError, shortened
from codelet_test.inputs.domain import Domain, domain_of, go_together, is_allowed, is_defined, needs_matching_inputs
from codelet_test.inputs.edges import edge_values
from codelet_test.inputs.stream import is_scale
from codelet_test.model.case import Arrays, Case, InputValues, Layout
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode
from codelet_test.numerics.structs import Struct, bytes_of
from codelet_test.numerics.text import decimals

# Two of the widest vectors of bytes, and a tail of whole pairs and one more.
BODY_AND_TAIL = 131
EXTREMES = ("lowest", "highest")
_MOST_EXTREMES, _MOST_EDGES, _MOST_UNDEFINED = 16, 1024, 24


def extreme_values(spec: Spec) -> list[InputValues]:
    """Returns each pairing of the inputs' lowest and highest values for which the operation is defined."""
    return _allowed(spec, _pairings(spec, [EXTREMES] * len(_row_names(spec)), _MOST_EXTREMES))


def edge_value_pairings(spec: Spec) -> list[InputValues]:
    """Returns each pairing of the real inputs' edge values, after one of ordinary values."""
    formats = [operand.format for operand in spec.values.inputs[: len(_row_names(spec))]]
    if any(fmt.is_complex or isinstance(fmt, Struct) for fmt in formats):
        return []
    texts = [decimals(fmt, edge_values(fmt, spec.operation, spec.output_type)) for fmt in formats]
    return _allowed(spec, _pairings(spec, [list(dict.fromkeys(["1", *each])) for each in texts], _MOST_EDGES))


def undefined_values(spec: Spec) -> list[InputValues]:
    """Returns the simplest inputs inside the kernel's contract for which the operation is undefined."""
    if spec.contents or spec.operation.integers == "exponent":
        return []
    formats = [operand.format for operand in spec.values.inputs[: len(_row_names(spec))]]
    pairings = _pairings(spec, list(map(_awkward_texts, formats)), 8 * _MOST_EDGES)
    if not pairings:
        return []
    inputs = _stored(spec, pairings)
    is_wanted = ~is_defined(spec, inputs)
    for fmt, (name, values) in zip(formats, inputs.items(), strict=False):
        numbers, (low, high) = decode(fmt, values), spec.contract.range_of(name) or (None, None)
        if low is not None:
            is_wanted &= (numbers >= low) & (numbers <= high)
        if spec.contract.finite_only:
            is_wanted &= np.isfinite(numbers)
    found: dict[frozenset[tuple[str, str]], InputValues] = {}
    for pairing in sorted((pairings[at] for at in np.flatnonzero(is_wanted)), key=lambda each: len(_awkward(each))):
        if not any(simpler <= _awkward(pairing) for simpler in found):
            found[_awkward(pairing)] = pairing
    return list(found.values())[:_MOST_UNDEFINED]


def has_undefined_inputs(spec: Spec, case: Case) -> bool:
    """Returns whether a test's `--input-value`s are such that no result is right or wrong."""
    if not case.input_values or spec.contents or not spec.is_elementwise:
        return False
    given = tuple((dict.fromkeys(_row_names(spec), "1") | dict(case.input_values)).items())
    return not is_defined(spec, _stored(spec, [given]))[0]


def set_input_values(spec: Spec, layout: Layout, inputs: Arrays) -> None:
    """Overwrites the drawn inputs of the tests that ask for it."""
    for test, case in enumerate(layout.cases):
        for name, text in case.input_values:
            operand = spec.values[name]
            own = inputs[name][layout.part(operand, test)]
            if struct := drawn_struct(spec, operand):
                _set_integer_fields(struct, own, text)
            else:
                own[:] = stored_value(spec, operand, text)
        for name, text in case.planted:
            _plant(spec, layout, test, inputs, spec.values[name], text)


def _plant(spec: Spec, layout: Layout, test: int, inputs: Arrays, operand: Operand, text: str) -> None:
    """Overwrites one element in the body and the last one, unless the operation would then be undefined."""
    own = inputs[operand.name][layout.part(operand, test)]
    places = [len(own) // 3, -1] if len(own) else []
    before, own[places] = own[places], stored_value(spec, operand, text)
    if spec.is_elementwise and needs_matching_inputs(spec):
        alone = Layout([layout.cases[test]])
        parts = ((each, inputs[each.name][layout.part(each, test)]) for each in spec.values.inputs)
        if not go_together(spec, {each.name: alone.broadcast(each, part) for each, part in parts}).all():
            own[places] = before


def stored_value(spec: Spec, operand: Operand, text: str, flag: str = "--input-value") -> Array:
    """Returns the one value that the flag spells so. Both parts of a complex one are alike."""
    fmt = operand.format.part
    if flag == "--plant" and drawn_struct(spec, operand):
        raise UsageError(f"--plant can't set {operand.name}, whose items are structs", text)
    if text in EXTREMES:
        number = extreme_of(domain_of(spec, spec.values.inputs.index(operand)), text)
    elif drawn_struct(spec, operand):
        raise UsageError(f"--input-value can set a struct to lowest or highest, not {shortened(text)!r}", text)
    else:
        number = _number(fmt, text, flag)
    part = encode(fmt, np.array([number], np.float64 if fmt.is_float else fmt.dtype))
    return joined(part, part) if operand.format.is_complex else part


def extreme_of(domain: Domain, word: str) -> int | float:
    """Returns the finite value that "lowest" or "highest" stands for."""
    fmt = domain.format.part
    return max(domain.low, fmt.lowest) if word == "lowest" else min(domain.high, fmt.highest)


def drawn_struct(spec: Spec, operand: Operand) -> Struct | None:
    """Returns the type of an input whose items are drawn as structs, and not encoded from numbers."""
    fmt = spec.signature[operand.name].format
    return fmt if isinstance(fmt, Struct) and operand.name not in spec.encoded else None


def _row_names(spec: Spec) -> list[str]:
    return [each.name for index, each in enumerate(spec.values.inputs) if not is_scale(spec.operation, index)]


def _pairings(spec: Spec, texts: Sequence[Sequence[str]], most: int) -> list[InputValues]:
    names = _row_names(spec)
    return [tuple(zip(names, each, strict=True)) for each in islice(product(*texts), most) if names]


def _allowed(spec: Spec, pairings: list[InputValues]) -> list[InputValues]:
    return list(compress(pairings, is_allowed(spec, _stored(spec, pairings)))) if pairings else []


def _stored(spec: Spec, pairings: Sequence[InputValues]) -> Arrays:
    """Returns each input's value in each pairing. An input that they don't name is at its highest."""
    inputs = {}
    for operand in spec.values.inputs:
        texts = [dict(pairing).get(operand.name, "highest") for pairing in pairings]
        values = {text: stored_value(spec, operand, text) for text in set(texts)}
        inputs[operand.name] = np.concatenate([values[text] for text in texts])
    return inputs


def _number(fmt: Format, text: str, flag: str) -> int | float:
    try:
        if fmt.is_float:
            return float.fromhex(text) if "0x" in text else float(text)
        if fmt.lowest <= (number := int(text, 0)) <= fmt.highest:
            return number
    except (ValueError, OverflowError):
        pass
    raise UsageError(f"{flag} {shortened(text)!r} is no {fmt.name}; give one, or lowest or highest", text)


def _set_integer_fields(struct: Struct, items: Array, word: str) -> None:
    """Leaves the floats moderate, since they are the scales of the integers beside them."""
    for field in struct.fields:
        if field.format.is_integer and not field.bits:
            values = np.full(field.length, getattr(field.format, word), field.format.dtype)
            bytes_of(items)[:, field.offset : field.offset + values.nbytes] = values.view(np.uint8)


def _awkward_texts(fmt: Format) -> list[str]:
    if fmt.is_complex:
        return ["1"]
    if fmt.is_float:
        numbers = [1, 0, -1, fmt.lowest, fmt.highest, math.inf, -math.inf, math.nan]
        return list(dict.fromkeys(decimals(fmt, encode(fmt, np.array(numbers, np.float64)))))
    numbers = [1, 0, -1, fmt.lowest, 8 * fmt.size]
    return list(dict.fromkeys(str(number) for number in numbers if fmt.lowest <= number <= fmt.highest))


def _awkward(pairing: InputValues) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in pairing if pair[1] != "1")

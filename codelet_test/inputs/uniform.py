"""Tests in which every element of an input has one value, as `--input-value a=lowest b=-1` asks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from codelet_test.errors import UsageError, shortened, unknown_name
from codelet_test.expr.operation import Expression
from codelet_test.inputs.domain import Domain, domain_of
from codelet_test.inputs.edges import edge_values
from codelet_test.inputs.scales import is_scale
from codelet_test.model.case import Case, InputValues
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import converted, decode, encode
from codelet_test.numerics.structs import Struct, bytes_of
from codelet_test.numerics.text import decimals
from codelet_test.operations.reductions import SELECTIONS, SUMS

_EXTREMES = ("lowest", "highest")
_MOST_EXTREMES, _MOST_EDGES, _MOST_UNDEFINED = 16, 1024, 24


def extreme_values(vertex: Vertex, length: int) -> list[InputValues]:
    """Each pairing of the inputs' lowest and highest values, for which a row of this length has a defined result."""
    if vertex.shape.family == "reduce":
        pairings = [((vertex.inputs[0].name, word),) for word in _EXTREMES]
        return [each for each in pairings if _reduces_in_range(vertex, each[0][1], length)]
    return _allowed(vertex, _pairings(vertex, [_EXTREMES] * len(_row_names(vertex)), _MOST_EXTREMES))


def edge_value_pairings(vertex: Vertex) -> list[InputValues]:
    """Each pairing of the real inputs' edge values, after one of ordinary values."""
    formats = [operand.format for operand in vertex.plain.inputs[: len(_row_names(vertex))]]
    if any(fmt.is_complex or isinstance(fmt, Struct) for fmt in formats):
        return []
    texts = [decimals(fmt, edge_values(fmt, vertex.operation, vertex.output_type)) for fmt in formats]
    return _allowed(vertex, _pairings(vertex, [list(dict.fromkeys(["1", *each])) for each in texts], _MOST_EDGES))


def undefined_values(vertex: Vertex) -> list[InputValues]:
    """The simplest inputs inside the kernel's contract for which the operation is undefined."""
    if vertex.shape.family == "reduce" or vertex.contents or vertex.operation.integers == "exponent":
        return []
    formats = [operand.format for operand in vertex.inputs[: len(_row_names(vertex))]]
    pairings = _pairings(vertex, list(map(_awkward_texts, formats)), 8 * _MOST_EDGES)
    if not pairings:
        return []
    inputs = _stored(vertex, pairings)
    is_wanted = ~_is_defined(vertex, inputs)
    for fmt, values in zip(formats, inputs, strict=False):
        numbers, (low, high) = decode(fmt, values), vertex.contract.domain or (None, None)
        if low is not None:
            is_wanted &= (numbers >= low) & (numbers <= high)
        if vertex.contract.finite_only:
            is_wanted &= np.isfinite(numbers)
    found: dict[frozenset[tuple[str, str]], InputValues] = {}
    for pairing in sorted((pairings[at] for at in np.flatnonzero(is_wanted)), key=lambda each: len(_awkward(each))):
        if not any(simpler <= _awkward(pairing) for simpler in found):
            found[_awkward(pairing)] = pairing
    return list(found.values())[:_MOST_UNDEFINED]


def has_undefined_inputs(case: Case) -> bool:
    """Whether its `--input-value`s are such that no result is right or wrong."""
    vertex = case.vertex
    if not case.input_values or vertex.shape.family == "reduce" or vertex.contents:
        return False
    given = tuple((dict.fromkeys(_row_names(vertex), "1") | dict(case.input_values)).items())
    return not _is_defined(vertex, _stored(vertex, [given]))[0]


def check_input_values(vertex: Vertex, values: InputValues) -> None:
    names = [operand.name for operand in vertex.plain.inputs]
    for name, text in values:
        if name not in names:
            raise unknown_name("input", name, names, f"{vertex.name} has {', '.join(names)}.")
        _value(vertex, names.index(name), text)


def set_input_values(cases: Sequence[Case], inputs: Sequence[Array]) -> None:
    """Overwrites the drawn inputs of the tests that ask for it."""
    vertex = cases[0].vertex
    for index, (operand, values) in enumerate(zip(vertex.plain.inputs, inputs, strict=True)):
        start = 0
        for case in cases:
            own = values[start : start + sum(case.rows_of(operand))]
            start += len(own)
            if (text := dict(case.input_values).get(operand.name)) is None:
                continue
            if struct := _struct_of(vertex, index):
                _set_integer_fields(struct, own, text)
            else:
                own[:] = _value(vertex, index, text)


def _row_names(vertex: Vertex) -> list[str]:
    return [each.name for index, each in enumerate(vertex.plain.inputs) if not is_scale(vertex.operation, index)]


def _pairings(vertex: Vertex, texts: Sequence[Sequence[str]], most: int) -> list[InputValues]:
    names = _row_names(vertex)
    return [tuple(zip(names, each, strict=True)) for each in islice(product(*texts), most) if names]


def _allowed(vertex: Vertex, pairings: list[InputValues]) -> list[InputValues]:
    if not pairings:
        return []
    inputs = _stored(vertex, pairings)
    is_allowed = _is_defined(vertex, inputs)
    for index, values in enumerate(inputs[: len(pairings[0])]):
        is_allowed &= domain_of(vertex, index).holds(values)
    return [pairing for pairing, holds in zip(pairings, is_allowed, strict=True) if holds]


def _stored(vertex: Vertex, pairings: Sequence[InputValues]) -> list[Array]:
    """An array for each input, with a value for each pairing. An input that they don't name is at its highest."""
    inputs = []
    for index, operand in enumerate(vertex.plain.inputs):
        texts = [dict(pairing).get(operand.name, "highest") for pairing in pairings]
        values = {text: _value(vertex, index, text) for text in set(texts)}
        inputs.append(np.concatenate([values[text] for text in texts]))
    return inputs


def _is_defined(vertex: Vertex, inputs: Sequence[Array]) -> Array:
    operation, formats = vertex.operation, [operand.format for operand in vertex.plain.inputs]
    unbounded = replace(vertex, contract=replace(vertex.contract, domain=None, finite_only=False))
    is_defined = np.ones(len(inputs[0]), bool)
    with np.errstate(all="ignore"):
        for index, values in enumerate(inputs):
            is_defined &= domain_of(unbounded, index).holds(values)
        if operation.integers == "divisor" and formats[0].kind == "signed":
            is_defined &= (inputs[0] != formats[0].lowest) | (inputs[1] != -1)
        if operation.name == "CLAMP" and vertex.is_native:
            is_defined &= ~(decode(formats[1], inputs[1]) > decode(formats[2], inputs[2]))
        if isinstance(operation, Expression) and operation.is_defined:
            is_defined &= operation.is_defined(list(map(converted, formats, operation.input_formats, inputs)))
    return is_defined


def _value(vertex: Vertex, index: int, text: str) -> Array:
    """One stored value. Both parts of a complex one are alike."""
    fmt = vertex.plain.inputs[index].format
    if text in _EXTREMES:
        part = encode(fmt.part, _as_array(fmt.part, _extreme(domain_of(vertex, index), text)))
    elif _struct_of(vertex, index):
        raise UsageError(f"--input-value can set a struct to lowest or highest, not {shortened(text)!r}", text)
    else:
        part = encode(fmt.part, _as_array(fmt.part, _number(fmt.part, text)))
    return joined(part, part) if fmt.is_complex else part


def _as_array(fmt: Format, number: int | float) -> Array:
    return np.array([number], np.float64 if fmt.is_float else fmt.dtype)


def _number(fmt: Format, text: str) -> int | float:
    try:
        if fmt.is_float:
            return float.fromhex(text) if "0x" in text else float(text)
        if fmt.lowest <= (number := int(text, 0)) <= fmt.highest:
            return number
    except (ValueError, OverflowError):
        pass
    raise UsageError(f"--input-value {shortened(text)!r} is no {fmt.name}; give one, or lowest or highest", text)


def _extreme(domain: Domain, word: str) -> int | float:
    fmt = domain.format.part
    return max(domain.low, fmt.lowest) if word == "lowest" else min(domain.high, fmt.highest)


def _struct_of(vertex: Vertex, index: int) -> Struct | None:
    """The type of an input whose items are drawn as structs, and not encoded from numbers."""
    name = vertex.plain.inputs[index].name
    fmt = next(operand.format for operand in vertex.inputs if operand.name == name)
    return fmt if isinstance(fmt, Struct) and not vertex.coder_of(name, "encode") else None


def _set_integer_fields(struct: Struct, items: Array, word: str) -> None:
    """Floats stay moderate, since they are the scales of the integers beside them."""
    for field in struct.fields:
        if field.format.is_integer and not field.bits:
            values = np.full(field.length, getattr(field.format, word), field.format.dtype)
            bytes_of(items)[:, field.offset : field.offset + values.nbytes] = values.view(np.uint8)


def _reduces_in_range(vertex: Vertex, word: str, length: int) -> bool:
    """Whether the result fits, so that no order of evaluation overflows."""
    name, target = vertex.operation.name, vertex.output_type
    if name in SELECTIONS:
        return True
    if name not in SUMS or target.is_float or len(vertex.inputs) > 1:
        return False
    term = _extreme(domain_of(vertex, 0), word) ** (2 if name == "SQUARE_ADD" else 1)
    return bool(target.lowest <= term * length <= target.highest)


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

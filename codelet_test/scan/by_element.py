"""Recognises an element-wise operation from a function's results.

A faulty kernel must still be recognised, and a right kernel of a similar operation must not be. So each value is tried
at four places. A wrong result that stays with its place is a fault, such as a bad lane. One that follows its value is
another operation, unless the value is extreme.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.expr.operation import expression_named
from codelet_test.model.limits import ceil_div
from codelet_test.model.spec import Tolerance
from codelet_test.numerics.conversion import ROUNDINGS
from codelet_test.numerics.formats import DOUBLE, FLOAT, Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import ALL_OPERATIONS, CAST
from codelet_test.reference.elementwise import rule_for
from codelet_test.reference.rule import Rule
from codelet_test.scan.calls import CallForm
from codelet_test.scan.known import FROM_FIXED_POINT, ON_FLOATS, ON_INTEGERS, WITH_A_SHIFT
from codelet_test.scan.watching import Watcher, ordinary_values

# By how many places the inputs are turned. They differ modulo 4, 8, 16 and 32.
ROLLS = (0, 5, 14, 27)
# The share of its results that a faulty kernel must still get right: one lane of four may be wrong.
AGREEING = 0.7
# The relative error of a function that may be approximated, and the absolute one near a zero of it.
NEAR, _NEAR_ZERO = 2.0**-10, 2.0**-17
_VALUES, _CALLS_FOR_SINGLE_VALUES, _MOST_CALLS = 480, 6, 48
_SMALL, _LARGE = 3, 4  # Of each five values, the places of those that are not ordinary.
_APPROXIMATED = re.compile(r"/|div|inv|sqrt|exp|log|sin|cos|tan|erf|gelu|silu|sigm|soft|pow|cbrt|gamma|hypot|magn")
_FLOAT_EDGES = (0, -0.0, np.nan, np.inf, -np.inf, 0.5, -0.5, 1.5, 2.5, -2.5, 1, -1, 200, -200, 4e4, -4e4, 1e10, 1e-30)


class Candidate(NamedTuple):
    # As a report names it, and as an expression of a, b and so on.
    name: str
    text: str
    # The flags that name it and its types; and those that say how its result is converted.
    words: tuple[str, ...]
    conversion: tuple[str, ...]
    rule: Rule


class _Inputs(NamedTuple):
    """The values that are tried depend on nothing else, so functions that are alike share what is expected."""

    formats: tuple[Format, ...]
    # How many of them are arrays. The rest are single values.
    arrays: int
    target: Format
    # The elements of one call.
    length: int

    @property
    def calls(self) -> int:
        least = _CALLS_FOR_SINGLE_VALUES if self.formats[self.arrays :] else 1
        return min(max(ceil_div(_VALUES, self.length), least), _MOST_CALLS)


def recognise_by_element(watcher: Watcher, form: CallForm, output: int) -> Candidate | None:
    """Of those that agree on ordinary values, it returns the one that agrees best on edge values too."""
    rows = [at for at in form.inputs if form.lengths(at)]
    if not rows or any(form.lengths(at) != form.lengths(output) for at in rows):
        return None
    formats = tuple(form.operands[at].format for at in form.inputs)
    inputs = _Inputs(formats, len(rows), form.operands[output].format, form.count(output))
    results = [_results(watcher, form, output, _columns(inputs), roll) for roll in ROLLS]
    # Where an element is a pair or a pixel, its parts may well be treated differently.
    share = AGREEING if form.lengths(output)[-1].ratio == 1 else 1
    evidence = _Evidence(inputs, np.stack(results), share)
    scores = {
        candidate: score
        for candidate, expected in _expectations(inputs)
        if (score := evidence.score(candidate, expected)) and not (candidate.text == "a" and output in form.inputs)
    }
    if len(scores) > 1:
        edges = _edge_columns(inputs, form)
        on_edges = _results(watcher, form, output, edges, 0)
        scores = {each: score + np.mean(each.rule.accepts(edges, on_edges)) for each, score in scores.items()}
    return max(scores, key=scores.__getitem__, default=None)


def _results(watcher: Watcher, form: CallForm, output: int, columns: Sequence[Array], roll: int) -> Array:
    """Returns the function's result for each element of the columns. A single value is the same throughout a call."""
    count, calls = form.count(output), []
    plain = form.understanding.values(watcher, form.understanding.usual_sizes())
    for start in range(0, len(columns[0]), count):
        values = dict(plain)
        for at, column in zip(form.inputs, columns, strict=True):
            part = np.roll(column[start : start + count], roll)
            # A single value may be given by its address.
            values[at] = np.concatenate([part, plain[at][count:]])[: len(plain[at])]
        calls.append(values)
    return np.concatenate([np.roll(each.after[output][:count], -roll) for each in watcher.watch(calls)])


@dataclass
class _Evidence:
    inputs: _Inputs
    # The function's results: a row for each roll.
    stored: Array
    least_share: float

    @cached_property
    def _numbers(self) -> Array:
        return decode(self.inputs.target, self.stored.ravel()).reshape(self.stored.shape)

    @cached_property
    def _is_large(self) -> Array:
        return np.asarray(np.arange(self.stored.shape[1]) % 5 == _LARGE)

    def score(self, candidate: Candidate, expected: Array) -> float:
        """Returns 0 if the function is not this operation, and otherwise more the better they agree."""
        is_large, is_near = self._is_large, self._is_near(candidate, expected)
        if not is_near[:, ~is_large].any(axis=0).all() or not _is_telling(expected):
            return 0
        is_accepted = np.stack([candidate.rule.accepts(_columns(self.inputs), each) for each in self.stored])
        if not _APPROXIMATED.search(candidate.text):
            is_near = is_accepted | (self._numbers == expected)
        is_ever_near = np.asarray(is_near.any(axis=0))
        if not is_ever_near[~is_large].all() or is_near[:, ~is_large].mean() < self.least_share:
            return 0
        if (
            self.inputs.formats[0].is_integer
            and _share_by_result(expected[is_large], is_ever_near[is_large]) < AGREEING
        ):
            return 0
        if self._is_capped(expected, ~is_ever_near):
            return 0
        return float(is_near.mean() + is_accepted.mean() / 4)

    def _is_near(self, candidate: Candidate, expected: Array) -> Array:
        """It allows more than an exact operation may have, and is cheap."""
        part, got = self.inputs.target.part, self._numbers
        if not part.is_float:
            return np.asarray(got == expected)
        narrowest = max(fmt.part.epsilon for fmt in (part, *self.inputs.formats) if fmt.part.is_float)
        slack = max(NEAR, 4 * narrowest) * np.abs(expected) + max(_NEAR_ZERO, 4 * narrowest)
        is_near = (np.abs(got - expected) <= slack) & np.isfinite(expected)
        return np.asarray(is_near | (got == expected) | (np.isnan(got) & np.isnan(expected)))

    def _is_capped(self, expected: Array, is_wrong: Array) -> bool:
        """Returns whether it gives one or two values for many, as a clamp to 100 does. An overflow is no clamp."""
        if not is_wrong.any() or np.isinf(expected[self._is_large]).any():
            return False
        got = self._numbers[0][is_wrong]
        return bool(np.isfinite(got).all()) and len(np.unique(got)) <= 2 < len(np.unique(expected[is_wrong]))


def _is_telling(expected: Array) -> bool:
    """Results that are no numbers say little, and so does one value for all."""
    finite = expected[np.isfinite(expected)]
    return len(finite) >= len(expected) / 5 and bool((finite != finite[0]).any())


def _share_by_result(expected: Array, is_near: Array) -> float:
    """Each distinct result counts once too, so that many zeros don't pass for agreement."""
    _, groups, sizes = np.unique(expected, return_inverse=True, return_counts=True)
    return min(float((np.bincount(groups, is_near) / sizes).mean()), float(is_near.mean()))


@lru_cache(64)
def _columns(inputs: _Inputs) -> list[Array]:
    """Returns each input's value for every element of every call."""
    columns = [_mixed_values(fmt, inputs.calls * inputs.length, at) for at, fmt in enumerate(inputs.formats)]
    for at in range(inputs.arrays, len(columns)):
        singles = [ordinary_values(inputs.formats[at], 1, 32 * call + at) for call in range(inputs.calls)]
        columns[at] = np.concatenate(singles).repeat(inputs.length)
    return columns


def _mixed_values(fmt: Format, count: int, key: int) -> Array:
    """Returns ordinary values. Of each five, one is small, which shows what guards a division, and one is large."""
    if fmt.is_complex:
        return joined(_mixed_values(fmt.part, count, key), _mixed_values(fmt.part, count, key + 1000))
    ordinary, places = ordinary_values(fmt, count, key), np.arange(count)
    if not fmt.is_float:
        return np.where(places % 5 == _LARGE, ordinary_values(fmt, count, key, is_wide=True), ordinary)
    down, up = min(27, -fmt.min_exponent // 3), min(12, fmt.max_exponent // 3)
    exponents = np.select([places % 5 == _SMALL, places % 5 == _LARGE], [-1 - places // 5 % down, 1 + places // 5 % up])
    return encode(fmt, np.ldexp(decode(fmt, ordinary), exponents))


def _edge_columns(inputs: _Inputs, form: CallForm) -> list[Array]:
    """Returns pairs of the values that tell the operations of one family apart."""
    places, columns = np.arange(inputs.calls * inputs.length), []
    for at, (parameter, fmt) in enumerate(zip(form.inputs, inputs.formats, strict=True)):
        domain = form.understanding.domains.get(parameter)
        edges = np.array(domain, fmt.dtype) if domain else edges_of(fmt)
        # The first changes with each element, other arrays once it has had all its values, and the rest between calls.
        period = 1 if not at else len(edges) if at < inputs.arrays else inputs.length * (1 + at - inputs.arrays)
        columns.append(edges[(places // period + at) % len(edges)])
    return columns


@cache
def edges_of(fmt: Format) -> Array:
    if fmt.is_complex:
        return joined(edges_of(fmt.part), edges_of(fmt.part)[::-1])
    if fmt.is_float:
        return encode(fmt, np.array(_FLOAT_EDGES))
    negative = (fmt.lowest, fmt.lowest + 1, -2, -3) if fmt.lowest else ()
    return np.array(
        [min(each, fmt.highest) for each in (1, 2, 3, fmt.highest, fmt.highest // 2 + 1, *negative)], fmt.dtype
    )


@lru_cache(64)
def _expectations(inputs: _Inputs) -> list[tuple[Candidate, Array]]:
    candidates = (*_named(inputs.formats, inputs.target), *_expressions(inputs.formats, inputs.arrays, inputs.target))
    return [(each, _roughly_expected(each.rule, _columns(inputs), inputs.target)) for each in candidates]


def _roughly_expected(rule: Rule, columns: Sequence[Array], target: Format) -> Array:
    """To round a double correctly takes long, and these values only pick the candidates that are judged in full."""
    if type(rule) is Rule and {target, *rule.input_formats} == {DOUBLE}:
        with np.errstate(all="ignore"):
            return rule.evaluator.quickly(columns).astype(np.float64)
    return decode(target, rule.expected(columns))


def _named(formats: tuple[Format, ...], target: Format) -> Iterator[Candidate]:
    source, names = formats[0], ", ".join("abcd"[: len(formats)])
    if len(formats) == 1 and source != target and not (source.is_complex or target.is_complex):
        yield from _conversions(CAST, formats, target, f"CAST to {target.name}", "a", ("--cast", target.name))
    for row in ALL_OPERATIONS:
        if row.arity != len(formats) or row is CAST or row.is_scaled or not row.accepts(source):
            continue
        own = row.result_format(source)
        is_alike = all(fmt == row.input_format(source, at) for at, fmt in enumerate(formats))
        if is_alike and (own == target or (row.gives_bool and not target.is_complex)):
            words = ("--operation", row.name.lower(), *(() if own == target else ("--output-type", target.name)))
            yield from _conversions(row, formats, target, row.name, f"{row.name.lower()}({names})", words)


def _conversions(
    operation: Operation, formats: tuple[Format, ...], target: Format, name: str, text: str, words: tuple[str, ...]
) -> Iterator[Candidate]:
    """Yields it with each way to round and to saturate an integer result."""
    source, is_converted = formats[0], target.is_integer and not formats[0].is_complex and not operation.gives_bool
    roundings = (None, *ROUNDINGS[:2]) if is_converted and source.is_float else (None,)
    for rounding, saturates in product(roundings, (False, True) if is_converted else (False,)):
        conversion = (*(("--rounding", rounding) if rounding else ()), *(("--saturate",) if saturates else ()))
        rule = rule_for(operation, formats, target, Tolerance(rounding=rounding, saturate=saturates))
        yield Candidate(" ".join([name, *conversion]), text, (*words, "--data-type", source.name), conversion, rule)


def _expressions(formats: tuple[Format, ...], arrays: int, target: Format) -> Iterator[Candidate]:
    if any(fmt.is_complex for fmt in (*formats, target)) or len(formats) > 4:
        return
    types: tuple[str, ...] = ("--data-type", formats[0].name, "--output-type", target.name)
    if len(set(formats)) > 1:
        types += ("--input-types", *(fmt.name for fmt in formats))
    is_on_integers = all(fmt.is_integer for fmt in (*formats, target))
    for text in _integer_texts(formats, arrays, target) if is_on_integers else _float_texts(formats, target):
        with suppress(UsageError):
            rule = rule_for(expression_named(text, formats, target), formats, target, Tolerance())
            yield Candidate(re.sub(r"longlong\((\w)\)", r"\1", text), text, ("--expr", text, *types), (), rule)


def _float_texts(formats: tuple[Format, ...], target: Format) -> Iterator[str]:
    """Operands of different types are converted to the widest float among them."""
    floats = [fmt for fmt in (*formats, target) if fmt.is_float]
    widest = max(floats, key=lambda fmt: fmt.size, default=FLOAT)
    names = [name if fmt == widest else f"{widest.name}({name})" for name, fmt in zip("abcd", formats, strict=False)]
    if target.is_float:
        yield from (each.format(*order) for each in ON_FLOATS[len(formats)] for order in permutations(names))
    if target.is_float and len(formats) == 1 and formats[0].is_integer:
        most = float(formats[0].highest)
        yield from (each.format(*names, most=most, one=most + 1) for each in FROM_FIXED_POINT)


def _integer_texts(formats: tuple[Format, ...], arrays: int, target: Format) -> Iterator[str]:
    names, bits = [f"longlong({name})" for name in "abcd"[: len(formats)]], int(formats[0].highest).bit_length()
    if max(fmt.size for fmt in formats) == 8:  # Nothing is wider.
        return
    texts = [
        each.format(*order, bits=bits) for each in ON_INTEGERS.get(len(names), ()) for order in permutations(names)
    ]
    for order in (each for each in permutations(names) if each[-1] in names[arrays:]):
        texts += [each.format(*order, bits=bits) for each in WITH_A_SHIFT.get(len(names), ())]
    yield from texts
    if target.size < 8:
        yield from (f"clamp({text}, {target.lowest}, {target.highest})" for text in texts)

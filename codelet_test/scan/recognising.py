"""Recognises a known operation from what a function gives for ordinary values, whatever its name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice, permutations, product
from typing import NamedTuple

import numpy as np

from codelet_test.errors import Span, UsageError
from codelet_test.expr.operation import expression_named
from codelet_test.expr.parse_formula import Declared, Scope, parse_formula
from codelet_test.model.case import Layout
from codelet_test.model.reference import Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import case_of
from codelet_test.model.signature import Signature
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.conversion import ROUNDINGS
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import joined
from codelet_test.numerics.rounding import decode, encode
from codelet_test.operations.operation import Operation
from codelet_test.operations.shaped import USUAL_EPSILONS
from codelet_test.operations.table import ALL_OPERATIONS, CAST
from codelet_test.reference.elementwise import rule_for
from codelet_test.reference.shaped.by_formula import ByFormula
from codelet_test.resolve.signatures import read_signature
from codelet_test.scan.calls import CallForm
from codelet_test.scan.known import ELEMENTWISE, FOLDING, LOOSELY_KNOWN
from codelet_test.scan.watching import NotUnderstoodError, Sighting, Watcher

_SAMPLE, _TURNS = 96, 6
# A faulty kernel is still its operation if this share of its results is near enough: one lane of four may be wrong.
_AGREEING = 0.7
_NEAR, _NEAR_FOR_A_SUM = 2e-3, 0.2
_MOST_ORDERS = 8


class Known(NamedTuple):
    """What a function computes, in the words of a report and in those of a command."""

    name: str
    words: tuple[str, ...]


class _Candidate(NamedTuple):
    operation: Operation
    tolerance: Tolerance
    known: Known


def recognise(watcher: Watcher, form: CallForm) -> Known | None:
    if any(each.format.kind == "struct" for each in form.operands.values()) or not form.inputs:
        return None
    with np.errstate(all="ignore"):
        return _by_formula(watcher, form) if form.is_shaped else _by_element(watcher, form)


def agree(first: Sighting, second: Sighting, form: CallForm) -> bool:
    """Returns whether two functions gave nearly the same for most of their results."""
    shares = []
    for at in form.outputs:
        fmt, count = form.operands[at].format, first.written.get(at, len(first.after[at]))
        wanted, got = first.after[at][:count], second.after[at][:count]
        with np.errstate(all="ignore"):
            shares.append(float(_is_near(fmt, wanted, got, _NEAR_FOR_A_SUM / 2).mean()))
    return min(shares) >= 0.5


def _is_near(fmt: Format, expected: Array, actual: Array, share: float) -> Array:
    if not fmt.part.is_float:
        return np.asarray(expected == actual)
    wanted, got = decode(fmt, expected), decode(fmt, actual)
    is_same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
    return np.asarray(is_same | (np.abs(got - wanted) <= max(share, 4 * fmt.part.epsilon) * np.abs(wanted)))


def _by_element(watcher: Watcher, form: CallForm) -> Known | None:
    """Of those that agree on ordinary values, it takes the one that agrees best on edge values too."""
    if not form.has_plain_rows or len(form.outputs) > 1:
        return None
    formats, target = tuple(form.operands[at].format for at in form.inputs), form.operands[form.outputs[0]].format
    point = _point(form, _SAMPLE)
    ordinary = _columns(watcher.watch([watcher.values(point, turn) for turn in range(3)]), form)
    wide = None
    if all(fmt.is_integer for fmt in formats):  # Small integers can't show a shift.
        with suppress(NotUnderstoodError):
            wide = _columns(watcher.watch([watcher.values(point, turn, True) for turn in range(3)]), form)
    scores = {}
    for candidate in _candidates(formats, target):
        shares = [_share(candidate, formats, target, *each) for each in filter(None, (ordinary, wide))]
        if min(shares) >= _AGREEING or (wide and shares[0] >= _AGREEING and candidate.operation.integers != "any"):
            scores[candidate] = sum(shares)
    if len(scores) > 1:
        with suppress(NotUnderstoodError):
            edges = _columns(watcher.watch(list(_on_edges(watcher, form, point))), form)
            for candidate in scores:
                rule = rule_for(candidate.operation, formats, target, candidate.tolerance)
                scores[candidate] += np.mean(rule.accepts(*edges)) / 2 + np.mean(rule.accepts(*ordinary)) / 2
    return max(scores, key=scores.__getitem__).known if scores else None


def _point(form: CallForm, size: int) -> dict[int, int]:
    return dict.fromkeys(form.understanding.ones, 1) | dict.fromkeys(form.understanding.sizes, size)


def _columns(sightings: Sequence[Sighting], form: CallForm) -> tuple[list[Array], Array]:
    """Returns each input and the output, with a value for every element."""
    inputs = [np.concatenate([np.resize(each.before[at], _SAMPLE) for each in sightings]) for at in form.inputs]
    return inputs, np.concatenate([each.after[form.outputs[0]][:_SAMPLE] for each in sightings])


def _share(
    candidate: _Candidate, formats: tuple[Format, ...], target: Format, inputs: list[Array], actual: Array
) -> float:
    """Results that are no numbers say little, and so does an operation that gives one value for nearly all."""
    expected = rule_for(candidate.operation, formats, target, candidate.tolerance).expected(inputs)
    counts = np.isfinite(decode(target, expected))
    values, groups, sizes = np.unique(expected[counts], return_inverse=True, return_counts=True)
    if counts.mean() < 0.2 or len(values) < 2:
        return 0
    # Each distinct result counts once, so that many zeros don't pass for agreement.
    is_near = _is_near(target, expected, actual, _NEAR)[counts]
    return min(float((np.bincount(groups, is_near) / sizes).mean()), float(is_near.mean()))


def _on_edges(watcher: Watcher, form: CallForm, point: Mapping[int, int]) -> Iterator[dict[int, Array]]:
    """Yields calls with pairs of values that tell the operations of one family apart."""
    for turn in range(4):
        values = watcher.values(point, turn)
        for place, at in enumerate(form.inputs):
            edges = _edges(form.operands[at].format)
            if len(values[at]) > 1:
                values[at] = np.resize(
                    edges[
                        (np.arange(_SAMPLE) + _SAMPLE * turn) // len(edges) ** min(place, 1) % len(edges)
                        - max(place - 1, 0)
                    ],
                    len(values[at]),
                )
        yield values


@cache
def _edges(fmt: Format) -> Array:
    if fmt.is_complex:
        return joined(_edges(fmt.part), _edges(fmt.part)[::-1])
    if fmt.is_float:
        return encode(
            fmt,
            np.array(
                [
                    0,
                    -0.0,
                    np.nan,
                    np.inf,
                    -np.inf,
                    0.5,
                    -0.5,
                    1.5,
                    2.5,
                    -2.5,
                    1,
                    -1,
                    3,
                    200,
                    -200,
                    4e4,
                    -4e4,
                    1e10,
                    1e-30,
                ]
            ),
        )
    numbers = [
        1,
        2,
        3,
        fmt.highest,
        fmt.highest // 2 + 1,
        *((fmt.lowest, fmt.lowest + 1, -2, -3) if fmt.lowest else ()),
    ]
    return np.array([min(each, fmt.highest) for each in numbers], fmt.dtype)


@cache
def _candidates(formats: tuple[Format, ...], target: Format) -> list[_Candidate]:
    source, found = formats[0], list[_Candidate]()
    types = ("--data-type", source.name)
    conversions: list[tuple[str | None, bool]] = [(None, False)]
    if target.is_integer and not source.is_complex:
        conversions = list(product((None, *ROUNDINGS[:2]) if source.is_float else (None,), (False, True)))

    def add(operation: Operation, name: str, words: tuple[str, ...]) -> None:
        for rounding, saturates in conversions if not operation.gives_bool else [(None, False)]:
            further = (*(("--rounding", rounding) if rounding else ()), *(("--saturate",) if saturates else ()))
            known = Known(" ".join([name, *further]), (*words, *types, *further))
            found.append(_Candidate(operation, Tolerance(rounding=rounding, saturate=saturates), known))

    if len(formats) == 1 and source != target and not (source.is_complex or target.is_complex):
        add(CAST, f"CAST to {target.name}", ("--cast", target.name))
    for row in ALL_OPERATIONS:
        is_alike = all(fmt == row.input_format(source, at) for at, fmt in enumerate(formats))
        if row.arity == len(formats) and is_alike and row is not CAST and not row.is_scaled and row.accepts(source):
            own = row.result_format(source)
            if own == target or (row.gives_bool and not target.is_complex):
                add(
                    row,
                    row.name,
                    ("--operation", row.name.lower(), *(() if own == target else ("--output-type", target.name))),
                )
    mixed = ("--input-types", *(fmt.name for fmt in formats)) if len(set(formats)) > 1 else ()
    for template in ELEMENTWISE.get(len(formats), ()) if not (source.is_complex or target.is_complex) else ():
        for names in permutations("abc"[: len(formats)]):
            text = template.format(*names, bits=8 * source.size - 1)
            with suppress(UsageError):
                expression = expression_named(text, formats, target)
                found.append(
                    _Candidate(
                        expression,
                        Tolerance(),
                        Known(text, ("--expr", text, *types, *mixed, "--output-type", target.name)),
                    )
                )
    return found


def _by_formula(watcher: Watcher, form: CallForm) -> Known | None:
    """The reach into a matrix does not say which of its sizes counts the rows, so each order is tried."""
    understanding = form.understanding
    sizes = dict(
        zip(
            understanding.sizes,
            (_SAMPLE,) if len(understanding.sizes) == 1 else (16, 32, 48, 8, 24, 40, 56),
            strict=False,
        )
    )
    point = dict.fromkeys(understanding.ones, 1) | sizes
    for stride, at in understanding.strides.items():
        point[stride] = int(np.prod([each.at(point) for each in form.lengths(at)[1:]]))
    sightings = watcher.watch([watcher.values(point, turn) for turn in range(_TURNS)])
    loose = [at for at in form.operands if form.lengths(at)[1:] and at not in understanding.strides.values()]
    for orders in islice(product(*(permutations(form.lengths(at)) for at in loose)), _MOST_ORDERS):
        text = form.signature(dict(zip(loose, orders, strict=True)))
        signature = read_signature(text, None, {}).signature
        layout = Layout([case_of(signature, {form.names[at]: value for at, value in sizes.items()})] * _TURNS)
        parts = [_formula_of(form, signature, layout, sightings, at) for at in form.outputs]
        if all(parts):
            named = zip(form.outputs, parts, strict=True)
            expression = (
                str(parts[0]) if len(parts) == 1 else "; ".join(f"{form.names[at]} = {part}" for at, part in named)
            )
            if all(
                f" {form.names[at]} " in "".join(c if c.isalnum() else " " for c in f" {expression} ")
                for at in form.inputs
            ):
                return Known(expression, ("--signature", text, "--expr", expression))
    return None


def _formula_of(
    form: CallForm, signature: Signature, layout: Layout, sightings: Sequence[Sighting], at: int
) -> str | None:
    """Returns the expression that comes nearest to one output, if any comes near."""

    def gathered(place: int, is_after: bool) -> Array:
        count = int(layout.lengths(signature[form.names[place]])[0])
        return np.concatenate([(each.after if is_after else each.before)[place][:count] for each in sightings])

    output, inputs = signature[form.names[at]], {form.names[place]: gathered(place, False) for place in form.inputs}
    actual, errors = decode(output.format, gathered(at, True)), {}
    alone = Signature(
        (*(replace(each, role="in") for each in signature.inputs if each is not output), output), dims=signature.dims
    )
    for text, template in _formulas(signature, output.name):
        used = {
            name: _declared(signature, name)
            for name in inputs
            if f" {name} " in "".join(c if c.isalnum() else " " for c in f" {text} ")
        }
        with suppress(UsageError):
            formula = parse_formula(
                text, Scope(used, {output.name: _declared(signature, output.name)}, signature.variables, {})
            )
            spec = Spec(label="", operation=formula, signature=alone)
            expected = decode(
                output.format, ByFormula().expect(spec, layout, Inputs(inputs, inputs), Settings()).outputs[0].stored
            )
            error = np.abs(actual - expected.astype(np.complex128)) / np.maximum(np.abs(expected), 1e-30)
            limit = (
                _NEAR_FOR_A_SUM
                if template in LOOSELY_KNOWN
                else max(_NEAR, 8 * output.format.part.epsilon)
                if output.format.part.is_float
                else 0
            )
            if (typical := np.quantile(np.nan_to_num(error, nan=np.inf), _AGREEING, method="lower")) <= limit and len(
                np.unique(expected)
            ) > 2:
                errors[text] = typical
    return min(errors, key=errors.__getitem__) if errors else None


def _declared(signature: Signature, name: str) -> Declared:
    return Declared(signature[name].format, tuple(dim.name for dim, _ in signature[name].axes), Span.of("", ""))


def _formulas(signature: Signature, output: str) -> Iterator[tuple[str, str]]:
    """Yields each known expression that the operands suit, with its template."""
    arrays = [each.name for each in signature.inputs if each.axes]
    scalars = [each.name for each in signature.inputs if not each.axes]
    kept = {dim.name for dim, _ in signature[output].axes}
    axes = [dim.name for name in arrays for dim, _ in signature[name].axes]
    over = list(dict.fromkeys(name for name in axes if name not in kept))
    for template in FOLDING.get((len(arrays), len(scalars), bool(over)), ()):
        along = over or [dim.name for dim, _ in signature[arrays[0]].axes[-1:]]
        axis = "" if not kept else f", axis={along[0] if len(along) == 1 else '(' + ', '.join(along) + ')'}"
        for names, values, eps in product(
            permutations(arrays), permutations(scalars), USUAL_EPSILONS if "{eps}" in template else (0,)
        ):
            yield template.format(*names, *values, axis=axis, n="*".join(along), eps=eps), template

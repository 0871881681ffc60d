"""The tests of a kernel that has a `--signature`: which sizes and strides are legal, and the case for some values."""

import math
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, count
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from codelet_test.errors import Span
from codelet_test.expr.arithmetic import Arithmetic
from codelet_test.model.case import Case, Size
from codelet_test.model.kernel import Effort, Traits
from codelet_test.model.limits import round_up
from codelet_test.model.signature import Dim, Operand, Signature
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array

# By the name of a variable or of a stride.
Values = Mapping[str, int]

_STRIDE = re.compile(
    r"(?<![\w.])(?<!->)(?<!::)stride(?P<bytes>_bytes)?\s*\(\s*(?P<name>\w+)\s*(?:,\s*(?P<axis>[^()]*?)\s*)?\)"
    r"|(?<![\w.])(?P<owner>\w+)\.stride\s*\(\s*(?P<number>-?\d+)\s*\)"
)
# How far from a value a legal one is sought, besides near the numbers that the rule itself has.
_REACH, _REACH_OF_A_PAIR = 1024, 65
# In items. Small odd ones break every alignment; the last lets vectors of a row's tail fit.
_GAPS = (1, 3, 2, 5, 16)
# An element's is that to draw it and to judge it.
_EFFORTS = {
    "compiled": Effort(step=1, element=40, row=0, test=20_000),
    "simulated": Effort(step=200, element=40, row=0, test=200_000),
    "interpreted": Effort(step=700, element=40, row=0, test=200_000),
}
# About half a second, or a few seconds where the kernel is not compiled.
_BUDGET, _FEWEST_TESTS = 2**27, 4

_arithmetic = lru_cache(256)(Arithmetic)


class StrideUse(NamedTuple):
    """A place where a call takes a stride."""

    start: int
    stop: int
    operand: Operand
    axis: int
    in_bytes: bool


def strides_in(signature: Signature, code: str, flag: str = "--call") -> Iterator[StrideUse]:
    """Yields each `stride(x)`, `stride(x, D)`, `stride_bytes(...)` and `x.stride(D)`. D is a name or a number."""
    for match in _STRIDE.finditer(code):
        name, word = match["name"] or match["owner"], (match["axis"] or match["number"] or "0").replace(" ", "")
        place = Span(flag, code.replace("\n", " "), *match.span())
        if match["owner"] and name not in signature:
            continue
        if name not in signature or not signature[name].axes:
            arrays = ", ".join(operand.name for operand in signature.full)
            raise place.error(f"{name} is no array of the signature, which has {arrays}")
        names = [axis.dim.name for axis in signature[name].axes]
        if re.fullmatch(r"-?[0-9]{1,3}", word) and -len(names) <= int(word) < len(names):
            axis = int(word) % len(names)
        elif names.count(word) == 1:
            axis = names.index(word)
        else:
            raise place.error(f"{word} is not one of the dimensions of {name}: {', '.join(names)}; or their number")
        yield StrideUse(*match.span(), signature[name], axis, bool(match["bytes"]))


def with_strides(signature: Signature, asked: Iterable[tuple[str, int]]) -> Signature:
    """Returns it with a dimension for each of these strides, which are given as an operand's name and an axis."""
    dims, strides = list(signature.dims), dict[tuple[str, int], Dim]()
    for name, axis in dict.fromkeys(asked):
        names = [each.dim.name for each in signature[name].axes]
        along = names[axis] if names.count(names[axis]) == 1 and names[axis].isidentifier() else axis
        dims.append(Dim(f"stride({name},{along})" if axis else f"stride({name})", len(dims), kind="stride"))
        strides[name, axis] = dims[-1]

    def strided(operand: Operand) -> Operand:
        own = tuple(strides.get((operand.name, axis)) for axis in range(len(operand.axes)))
        return replace(operand, strides=own) if any(own) else operand

    return replace(signature.changed(strided), dims=tuple(dims))


def with_separate_rows(signature: Signature, names: Sequence[str]) -> Signature:
    """Returns it for a kernel that gets these matrices as lists of rows. Those are aligned, and may lie apart."""
    asked = [(operand.name, axis) for operand, axis in signature.strides.values()]
    plain = replace(signature, dims=tuple(dim for dim in signature.dims if dim.kind != "stride"))
    plain = plain.changed(lambda operand: replace(operand, strides=(), has_aligned_rows=operand.name in names))
    return with_strides(plain, [*asked, *((name, 0) for name in names)]) if names else signature


def case_of(signature: Signature, values: Values) -> Case:
    """Returns the test for a value of every variable. A stride that has none leaves no gap."""
    dims = [0 if dim.kind == "stride" else int(_arithmetic(dim.name)(values)) for dim in signature.dims]
    for name, (operand, axis) in signature.strides.items():
        dims[_index_of(operand, axis)] = values.get(name, operand.least_step(dims, axis))
    names = (*signature.variables, *(dim.name for dim in signature.dims if dim.kind == "stride" and dim.name in values))
    elements = max(math.prod(dims[axis.dim.index] for axis in operand.axes) for operand in signature.full)
    # A signature of fixed lengths has no name to give, and any size stands for its one test.
    size = Size(tuple(values[name] for name in names), names=names) if names else Size((elements,))
    return Case(size, tuple(dims), (elements,))


def values_of(signature: Signature, case: Case) -> dict[str, int]:
    """Returns the value of every dimension and stride."""
    return {dim.name: value for dim, value in zip(signature.dims, case.dims, strict=True) if isinstance(value, int)}


def gaps_of(signature: Signature, case: Case) -> dict[str, int]:
    """Returns by how many items each stride is longer than it must be, for those that are."""
    values = values_of(signature, case)
    gaps = {
        name: values[name] - operand.least_step(case.dims, axis) for name, (operand, axis) in signature.strides.items()
    }
    return {name: gap for name, gap in gaps.items() if gap}


def gap_patterns(signature: Signature) -> Iterator[dict[str, int]]:
    """Yields without end, in turn: a different gap in every stride, and then one in each stride alone."""
    names = list(signature.strides)
    for turn in count() if names else ():
        yield {name: _GAPS[(turn + place) % len(_GAPS)] for place, name in enumerate(names)}
        yield from ({name: _GAPS[turn % len(_GAPS)]} for name in names if len(names) > 1)


@lru_cache(256)
def rules_of(spec: Spec) -> tuple[Arithmetic, ...]:
    """Returns all that the sizes of a test must meet."""
    signature, contract = spec.signature, spec.contract
    texts = [f"{dim.name}>=0" for dim in signature.dims if dim.kind == "derived" and "-" in dim.name]
    texts += [f"{dim.name}%{per}==0" for each in signature.operands for dim, per in each.axes if per > 1]
    aligned = (each for each in signature.operands if each.row_multiple > 1)
    texts += [f"stride({each.name})%{each.row_multiple}==0" for each in aligned]
    for name in signature.variables:
        texts += [f"{name}>={contract.min_size}"] if contract.min_size else []
        texts += [f"{name}<={contract.max_size}"] if contract.max_size else []
        texts += [f"{name}%{contract.size_multiple}==0"] if contract.size_multiple > 1 else []
    return tuple(dict.fromkeys((*map(Arithmetic, (*texts, *spec.defined_for)), *contract.require)))


def legal_values(spec: Spec, name: str, values: Array) -> Array:
    """Returns those of a variable's values that the rules about it alone allow."""
    for rule in rules_of(spec):
        if rule.names == (name,):
            values = values[rule({name: values}) != 0]
    return values


def nearest_case(
    spec: Spec, wanted: Values, gaps: Values = MappingProxyType({}), fixed: Values = MappingProxyType({})
) -> Case | None:
    """Returns the legal test with the `fixed` values that is nearest to the `wanted` ones, if one is found."""
    signature, rules = spec.signature, rules_of(spec)
    values = {name: fixed.get(name, wanted.get(name, 0)) for name in signature.variables}
    lowest = {name: 0 for name in values if name not in fixed}
    if not _repair(values, [rule for rule in rules if values.keys() >= set(rule.names)], lowest):
        return None
    case = case_of(signature, values)
    if not (gaps or any(name in signature.strides for name in (*fixed, *_names_in(rules)))):
        return case
    # A rule about several strides is met by the last of them.
    known = values_of(signature, case)
    for name in signature.strides:
        del known[name]
    for name, (operand, axis) in signature.strides.items():
        least = operand.least_step(case.dims, axis)
        # A gap keeps the rows aligned if they were.
        unit = max(operand.alignment // operand.format.size, 1) if axis + 1 < len(operand.axes) else 1
        known[name] = fixed.get(name, least + round_up(gaps.get(name, 0), unit))
        own = [rule for rule in rules if name in rule.names and known.keys() >= set(rule.names)]
        if known[name] < least or not _repair(known, own, {} if name in fixed else {name: least}):
            return None
        if known[name] > least or name in fixed:
            values[name] = known[name]
            case = case_of(signature, values)
    return case


def affordable_count(traits: Traits, case: Case) -> int:
    """Returns how many tests of this size take about half a second."""
    return _BUDGET // _effort(traits, case)


def affordable(traits: Traits, cases: Sequence[Case], budgets: float = 1) -> Sequence[Case]:
    """Returns all of them, or a sample that takes about half a second for each budget. The cheapest all stay."""
    budgets *= traits.effort.budgets if traits.effort else 1
    efforts = np.array([_effort(traits, case) for case in cases], np.float64)
    if efforts.sum() <= budgets * _BUDGET:
        return cases
    order = efforts.argsort(kind="stable")
    cheap = int(efforts[order].cumsum().searchsorted(budgets * _BUDGET / 2))
    rest = np.sort(order[cheap:])
    count = min(max(int(len(rest) * budgets * _BUDGET / 2 / efforts[rest].sum()), _FEWEST_TESTS - cheap, 1), len(rest))
    # Steps by the golden ratio fall in with no period of the series.
    sample = rest[(np.arange(1, count + 1) * 0.6180339887 % 1 * len(rest)).astype(int)]
    return [cases[index] for index in np.union1d(order[:cheap], sample).tolist()]


def _effort(traits: Traits, case: Case) -> int:
    effort = traits.effort or _EFFORTS[traits.speed]
    lengths = [number for name, number in case.size.by_name.items() if name.isidentifier()] if effort.row else []
    rows = case.elements // max(lengths[-1], 1) if lengths[1:] else 0
    return effort.step * case.work + effort.element * case.elements + effort.row * rows + effort.test


def _index_of(operand: Operand, axis: int) -> int:
    stride = operand.strides[axis]
    assert stride
    return stride.index


def _names_in(rules: Iterable[Arithmetic]) -> Iterator[str]:
    return (name for rule in rules for name in rule.names)


def _repair(values: dict[str, int], rules: Sequence[Arithmetic], lowest: Values) -> bool:
    """Moves values that have a `lowest` until every rule holds. Returns whether that was possible."""
    for stop, rule in enumerate(rules, 1):
        if rule(values):
            continue
        moves = (_move(values, names, rules[:stop], lowest) for names in _choices(rule, rules[:stop], lowest))
        if not (move := next(filter(None, moves), None)):
            return False
        values.update(move)
    return True


def _choices(broken: Arithmetic, rules: Sequence[Arithmetic], movable: Container[str]) -> Iterator[tuple[str, ...]]:
    """Yields each of the broken rule's variables alone, and then together with another."""
    yield from ((name,) for name in broken.names if name in movable)
    names = [name for name in dict.fromkeys(_names_in(rules)) if name in movable]
    yield from (pair for pair in combinations(names, 2) if set(pair) & set(broken.names))


def _move(values: Values, names: tuple[str, ...], rules: Sequence[Arithmetic], lowest: Values) -> Values | None:
    """Returns the nearest values of these variables that meet the rules. Of two as near, it takes the larger."""
    reach = _REACH if len(names) == 1 else _REACH_OF_A_PAIR
    centres = {0, *values.values(), *(number for rule in rules for number in rule.numbers)}
    candidates = np.concatenate([np.arange(centre - reach, centre + reach + 1) for centre in centres])
    ranges = [np.unique(candidates[candidates >= lowest[name]])[::-1] for name in names]
    tried = {name: grid.ravel() for name, grid in zip(names, np.meshgrid(*ranges), strict=True)}
    for rule in rules:
        holds = np.broadcast_to(rule({**values, **tried}), len(tried[names[0]])) != 0
        tried = {name: each[holds] for name, each in tried.items()}
    if not len(tried[names[0]]):
        return None
    best = np.sum([np.abs(each - values[name]) for name, each in tried.items()], axis=0).argmin()
    return {name: int(each[best]) for name, each in tried.items()}

"""For a kernel with a `--signature`: shrinks a failure in every dimension and stride, and finds at which it shows."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations

from codelet_test.diagnosis.findings import Pattern, Placement, SuggestedFlags
from codelet_test.diagnosis.probe import Probe
from codelet_test.expr.arithmetic import Arithmetic
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault, Grid
from codelet_test.model.limits import round_up
from codelet_test.model.result import Result
from codelet_test.model.shapes import affordable_count, gaps_of, nearest_case, values_of
from codelet_test.model.signature import Dim

# Below this every value is tried, and past it the values around powers of two.
_SMALL = 72
_MODULI = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_TILE_SIDES, _LARGEST_TILE = (1, 2, 4, 8, 16, 32, 64), 2**18
_MOST_PASSES = 3
_MOST_GAPS_TRIED = 17
# The rows and columns that are added for a map. They keep the remainders by the usual sizes of a tile.
_WIDENINGS = ((8, 16), (12, 48))
_FARTHEST_SUGGESTED = 4096

_Rule = tuple[str, Callable[[int], bool], str]


def shrink_dimensions(best: Result, probe: Probe) -> Result:
    """A smaller value of one dimension may let another shrink further, so it goes round until nothing changes."""
    signature = probe.spec.signature
    # An empty row still has a stride of 1. That is a gap which no report would name, so a plain one is tried first.
    empty = [name for name in signature.variables if not values_of(signature, best.case)[name]]
    if empty and signature.strides:
        filled = _changed(best.case, probe, dict.fromkeys(empty, 1), dict.fromkeys(signature.strides, 1))
        best = _first(probe, [filled]) or best
    for _ in range(_MOST_PASSES):
        before = best.case.dims
        for name in gaps_of(signature, best.case):
            gaps = gaps_of(signature, best.case)
            narrower = (gaps | {name: gap} for gap in range(min(gaps.get(name, 0), _MOST_GAPS_TRIED)))
            best = _first(probe, (_changed(best.case, probe, gaps=each) for each in narrower)) or best
        values = values_of(signature, best.case)
        for name in sorted(signature.variables, key=lambda name: -values[name]):
            best = _least(best, name, probe)
        if best.case.dims == before:
            break
    return best


def _least(best: Result, name: str, probe: Probe) -> Result:
    def value_in(result: Result) -> int:
        return values_of(probe.spec.signature, result.case)[name]

    def first_among(values: Iterable[int]) -> Result | None:
        cases = (_changed(best.case, probe, {name: value}) for value in values)
        return _first(probe, (case for case in cases if case and case.size.by_name[name] < value_in(best)))

    powers = [2**power + step for power in range(7, value_in(best).bit_length()) for step in (0, 1)]
    is_cheap = affordable_count(probe.subject.kernel.traits, best.case) >= 16
    least = 1 if gaps_of(probe.spec.signature, best.case) else 0
    small = range(least, min(value_in(best), _SMALL if is_cheap else 18))
    best = first_among([*small, *powers]) or best
    # Between the last value that passed and the first that failed.
    low = max((value for value in (*small, *powers) if value < value_in(best)), default=value_in(best))
    while value_in(best) - low > 1:
        middle = (low + value_in(best)) // 2
        # The same remainder by 16 keeps a tail as it is.
        found = first_among(dict.fromkeys((middle, middle + (value_in(best) - middle) % 16)))
        best, low = (found, low) if found else (best, middle)
    return best


def _changed(
    case: Case, probe: Probe, values: Mapping[str, int] | None = None, gaps: Mapping[str, int] | None = None
) -> Case | None:
    """Returns the nearest legal test with other values or other gaps, which is placed and called as this one is."""
    signature = probe.spec.signature
    wanted = values_of(signature, case) | dict(values or {})
    other = nearest_case(probe.spec, wanted, gaps_of(signature, case) if gaps is None else gaps)
    return other and case.sized_as(other)


def _on_like_data(case: Case, probe: Probe) -> list[Case]:
    """Returns the test on the data that failed, and on the same kind with its special value last."""
    own = case._replace(data_start=case.data_start or 0)
    return list(dict.fromkeys((own, probe.subject.data.moved(probe.spec, case, probe.settings.seed, case, 0, True))))


def _first(probe: Probe, cases: Iterable[Case | None]) -> Result | None:
    """Returns the first that fails, and runs few beyond it."""
    waiting, at_once = list(dict.fromkeys(filter(None, cases))), 1 if probe.kind == "timeout" else 6
    for start in range(0, len(waiting), at_once):
        chunk = waiting[start : start + at_once]
        if found := probe.first_failure(each for case in chunk for each in _on_like_data(case, probe)):
            return found
    return None


def dimension_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    """Each pattern is something that every failing test has, so several hold together."""
    signature, case = probe.spec.signature, smallest.case
    yield from _size_patterns(smallest, probe)
    yield from filter(None, (_stride_pattern(name, case, probe) for name in gaps_of(signature, case)))
    fault = probe.fault_in(smallest)
    if probe.kind == "overread" and fault and not any(each.kind == "overwrite" for each in smallest.faults):
        nearby = (
            _changed(case, probe, {name: case.size.by_name[name] + step})
            for name in signature.variables
            for step in range(1, 17)
        )
        faults = [fault, *filter(None, map(probe.fault_in, probe.screen(filter(None, nearby))))]
        if 0 < (reach := max(each.reach for each in faults)) <= _FARTHEST_SUGGESTED:
            yield Pattern(f"reads up to {reach} byte(s) past the end", {"allow_overread": reach})


def _size_patterns(smallest: Result, probe: Probe) -> list[Pattern]:
    case, values = smallest.case, smallest.case.size.by_name
    dims = [dim for dim in probe.spec.signature.dims if dim.kind == "variable"]
    own = {dim.name: pattern for dim in dims if (pattern := _pattern_of(dim.name, dim.index, smallest, probe))}
    for larger, smaller in permutations(dims if probe.kind != "timeout" else (), 2):
        if values[larger.name] > values[smaller.name] > 0 and (pattern := _relation(larger, smaller, case, probe)):
            return [pattern, *(each for name, each in own.items() if name not in (larger.name, smaller.name))]
    # A second row or term is needed to show many a fault, and says little about its cause.
    telling = [name for name, pattern in own.items() if pattern.text != f"fails when {name} > 1"]
    if len(telling) > 1:
        # If it is a product that counts, more of one makes up for less of another. Such a failure refutes a pattern.
        for less, more in permutations(telling, 2):
            _passes(case, probe, {less: max(values[less] - 1, 1), more: values[more] + round_up(values[more], 48)})
        # The kernel has code for each condition alone, so none is its contract.
        return [replace(pattern, is_a_bug=True) for pattern in own.values()]
    for name in own.keys() - telling if probe.kind != "timeout" else ():
        # One row may have passed only by the luck of its few values. A failure of a longer one refutes the pattern.
        _passes(case, probe, {dim.name: values[dim.name] + 48 for dim in dims} | {name: 1})
    if telling or probe.kind == "timeout":
        return list(own.values())
    return [*own.values(), *filter(None, [_multiples(dims, case, probe)])]


def _passes(case: Case, probe: Probe, values: Mapping[str, int]) -> bool:
    """Returns whether the test is legal with exactly these values, and has no such fault then."""
    other = _changed(case, probe, values)
    return bool(other and values.items() <= other.size.by_name.items() and _is_clear(other, probe))


def _is_clear(case: Case, probe: Probe) -> bool:
    """A test that was not run to its end shows nothing."""
    results = probe.screen(_on_like_data(case, probe))
    return bool(results) and not any(map(probe.fault_in, results))


def _relation(larger: Dim, smaller: Dim, case: Case, probe: Probe) -> Pattern | None:
    """Finds a kernel that takes one dimension for another, and so is right where the two are equal."""
    if not all(_passes(case, probe, {larger.name: side, smaller.name: side}) for side in (2, 7, 19)):
        return None
    if _passes(case, probe, {larger.name: 19, smaller.name: 7}):
        return None
    is_one_way = _passes(case, probe, {larger.name: 7, smaller.name: 19})
    symbol, holds = (">", operator.gt) if is_one_way else ("!=", operator.ne)
    return Pattern(
        f"fails when {larger.name} {symbol} {smaller.name}",
        covers=lambda test: holds(_value(test, larger.index), _value(test, smaller.index)),
    )


def _multiples(dims: Sequence[Dim], case: Case, probe: Probe) -> Pattern | None:
    """Finds a kernel that takes whole tiles only. No one dimension shows that, while another has a remainder."""
    names = [dim.name for dim in dims]
    sides = [side for side in _TILE_SIDES if len(dims) > 1 and side ** len(dims) <= _LARGEST_TILE]
    whole = next((side for side in sides if _passes(case, probe, dict.fromkeys(names, side))), None)
    if whole is None:
        return None
    tile = dict.fromkeys(names, whole)
    steps = {
        dim: next(step for step in sides if step >= whole or _passes(case, probe, tile | {dim.name: whole + step}))
        for dim in dims
    }
    steps = {dim: step for dim, step in steps.items() if step > 1}
    if len(steps) < 2:
        return None
    return Pattern(
        f"fails unless {' and '.join(f'{dim.name} % {step} == 0' for dim, step in steps.items())}",
        _requiring(*(f"{dim.name}%{step}==0" for dim, step in steps.items())),
        lambda test: any(_value(test, dim.index) % step for dim, step in steps.items()),
    )


def wider_failure(smallest: Result, probe: Probe) -> Result | None:
    """Returns a failing test whose map shows where the fault lies, if the smallest has too few elements for that."""
    signature = probe.spec.signature
    matrix = next((each for each in signature.outputs if len(each.axes) > 1), None)
    if not matrix or probe.kind not in ("mismatch", "unwritten") or _shows_a_region(probe.fault_in(smallest)):
        return None
    values, names = values_of(signature, smallest.case), [axis.dim.name for axis in matrix.axes[-2:]]
    for widening in _WIDENINGS:
        wider = {name: values[name] + more for name, more in zip(names, widening, strict=True)}
        case = _changed(smallest.case, probe, wider)
        if not case or affordable_count(probe.subject.kernel.traits, case) < 2:
            return None
        if (found := _first(probe, [case])) and _shows_a_region(probe.fault_in(found)):
            return found
    return None


def _shows_a_region(fault: Fault | None) -> bool:
    """Returns whether its map has a whole row or column that is right. Single elements may be so by chance."""
    if not fault or not isinstance(grid := fault.memory_map, Grid):
        return False
    return any(set(line) == {"o"} for line in (*grid.lines, *zip(*grid.lines, strict=True)))


def _stride_pattern(name: str, case: Case, probe: Probe) -> Pattern | None:
    """Names the widest gap up to which every legal one passes."""
    signature = probe.spec.signature
    gaps, passing = gaps_of(signature, case), -1
    for gap in range(min(gaps[name], _MOST_GAPS_TRIED)):
        other = _changed(case, probe, gaps=gaps | {name: gap})
        if other and gaps_of(signature, other).get(name, 0) == gap:
            if _first(probe, [other]):
                break
            passing = gap
    if passing < 0:
        return None
    least = _least_step(name, probe)
    if not all(_has_gap_past(passing, name, probe, test) for test in probe.failed):
        passing = 0  # With other sizes a narrower gap fails.
    bound = str(int(least) + passing) if least.isdigit() else f"{least} + {passing}" if passing else least
    return Pattern(f"only when {name} > {bound}", covers=partial(_has_gap_past, passing, name, probe))


def _has_gap_past(gap: int, name: str, probe: Probe, test: Placement) -> bool:
    operand, axis = probe.spec.signature.strides[name]
    is_row_empty = 0 in operand.shape(test.dims)[axis + 1 :]
    return operand.steps(test.dims)[axis] > (0 if is_row_empty else operand.least_step(test.dims, axis)) + gap


def _least_step(name: str, probe: Probe) -> str:
    """Returns in the kernel's terms the value of a stride that leaves no gap."""
    operand, axis = probe.spec.signature.strides[name]
    factors = []
    for (dim, per), stride in zip(operand.axes[axis + 1 :], operand.strides[axis + 1 :], strict=True):
        length = dim.name if dim.name.isalnum() or len(operand.axes) - axis == 2 else f"({dim.name})"
        factors.append(f"{length}/{per}" if per > 1 else length)
        if stride:
            return " * ".join([*factors, stride.name])
    return " * ".join(factors) or "1"


def _pattern_of(name: str, index: int, smallest: Result, probe: Probe) -> Pattern | None:
    """Tries the values from the least that fails on, with the other dimensions as they are."""
    case, first = smallest.case, smallest.case.size.by_name[name]
    count = min(affordable_count(probe.subject.kernel.traits, case) // 2, 4 if probe.kind == "timeout" else _SMALL)
    cases = {value: _changed(case, probe, {name: value}) for value in range(first, first + max(count, 4))}
    tried = [each for value, each in cases.items() if each and each.dims[index] == value]
    results = probe.screen(each for one in tried for each in _on_like_data(one, probe))
    failing = {result.case.size.by_name[name] for result in results if probe.fault_in(result)} | {first}
    fails = {value: value in failing for value in sorted({first, *(each.case.size.by_name[name] for each in results)})}
    passing = [value for value, has_failed in fails.items() if not has_failed]
    if len(passing) > len(fails) // 2 and max(failing) < min(passing):
        last = max(failing)
        text = f"fails only when {name} == {first}" if first == last else f"fails when {name} <= {last}"
        flags = _requiring(f"{name}>{last}") if last == 0 or (first <= 1 and (last + 1).bit_count() == 1) else {}
        return Pattern(text, flags, lambda test: first <= _value(test, index) <= last)
    rule = next((each for each in _rules(name) if all(each[1](value) == fails[value] for value in fails)), None)
    text, holds, requirement = rule if rule and (len(failing) > 1 or not passing) else ("", lambda _: True, "")
    below = (
        _changed(case, probe, {name: value})
        for value in range(first - 1, max(first - 2 * _SMALL, 0), -1)
        if holds(value)
    )
    lower = next((each for each in below if each and 0 < each.size.by_name[name] < first), None)
    has_floor = (rule or first > _SMALL) and lower and _is_clear(lower, probe)
    conditions = [*([f"{name} > {first - 1}"] if has_floor else []), *([text] if text else [])]
    if not conditions:
        return None
    flags = _requiring(requirement) if requirement and not has_floor else {}
    floor = first if has_floor else 0
    return Pattern(
        f"fails when {' and '.join(conditions)}",
        flags,
        lambda test: _value(test, index) >= floor and holds(_value(test, index)),
    )


def _rules(name: str) -> Iterator[_Rule]:
    """Yields each rule's text, its test, and what a kernel may fairly require in order to keep clear of it."""
    yield "", lambda _: True, ""
    for m in _MODULI:
        yield f"{name} % {m} != 0", lambda n, m=m: n % m != 0, f"{name}%{m}==0" if m.bit_count() == 1 else ""  # type: ignore[misc]
        for r in range(m):
            yield f"{name} % {m} == {r}", lambda n, m=m, r=r: n % m == r, ""  # type: ignore[misc]
            yield f"{name} % {m} >= {r}", lambda n, m=m, r=r: n % m >= r, ""  # type: ignore[misc]


def _requiring(*texts: str) -> SuggestedFlags:
    return {"require": tuple(map(Arithmetic, texts))}


def _value(test: Placement, index: int) -> int:
    value = test.dims[index]
    assert isinstance(value, int)
    return value

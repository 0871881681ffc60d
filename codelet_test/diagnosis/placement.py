"""At which sizes and alignments a fault shows, and the flag of a kernel's contract that would excuse it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from codelet_test.check.result import Result
from codelet_test.diagnosis.probe import Probe
from codelet_test.plan.sweep import SMALL_SIZES, legal_alignments

_MODULI = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_LONGEST_PROBED = 2**17


class Pattern(NamedTuple):
    text: str
    excuse: str = ""


def size_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    case, focus = smallest.case, probe.focus_of(smallest)
    if case.rows != probe.resized(case, case.elements).rows or case.elements > _LONGEST_PROBED:
        return
    if case.elements < SMALL_SIZES // 2:
        lengths = probe.lengths(0, SMALL_SIZES)
    else:
        lengths = probe.lengths(case.elements, 4 if probe.kind == "timeout" else SMALL_SIZES // 2)
    cases = [probe.resized(case, length) for length in lengths]
    is_value = (fault := probe.fault_in(smallest)) is not None and fault.element is not None
    placings = (probe.ending_at, probe.starting_at) if is_value or case.data_start is not None else (None,)
    for placed in placings:
        results = probe.run(placed(each, focus) if placed else each for each in cases)
        fails = {result.case.elements: bool(probe.fault_in(result)) for result in results}
        if pattern := _size_rule(fails, probe.lengths(0, 1)[0]):
            yield pattern
            break
    else:
        results = probe.run(cases) if placings[0] else results
    reach = max((fault.reach for result in results if (fault := probe.fault_in(result))), default=0)
    if probe.kind == "overread" and 0 < reach <= 4096:
        yield Pattern(f"reads up to {reach} byte(s) past the end", f"--allow-overread {reach}")


def _size_rule(fails: dict[int, bool], least: int) -> Pattern | None:
    failing = [n for n, has_failed in fails.items() if has_failed]
    if not failing:
        return None
    first, last = failing[0], failing[-1]
    if first == last and first < max(fails) // 2:
        return Pattern(f"fails only when n == {first}", f"--min-size {first + 1}" * (first <= 1))
    if last <= max(fails) // 2 and all(fails[n] for n in fails if max(first, 1) <= n <= last) and first <= least + 1:
        return Pattern(f"fails when n < {last + 1}", f"--min-size {last + 1}")
    for text, holds, excuse in _rules():
        if all(has_failed == holds(n) for n, has_failed in fails.items() if n >= first) and len(failing) > 1:
            has_floor = any(holds(n) for n in range(max(least, 1), min(first, 1000)))
            conditions = [text] * bool(text) + [f"n >= {first}"] * has_floor
            return Pattern(f"fails when {' and '.join(conditions)}" if conditions else "fails at every size", excuse)
    return None


def _rules() -> Iterator[tuple[str, Callable[[int], bool], str]]:
    yield "", lambda n: True, ""
    for m in _MODULI:
        yield f"n % {m} != 0", lambda n, m=m: n % m != 0, f"--size-multiple {m}"  # type: ignore[misc]
        for r in range(m):
            excuse = f"--size-multiple {m}" * (r > 0)
            yield f"n % {m} == {r}", lambda n, m=m, r=r: n % m == r, excuse  # type: ignore[misc]
            yield f"n % {m} >= {r}", lambda n, m=m, r=r: n % m >= r, excuse  # type: ignore[misc]


def alignment_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    case = smallest.case
    if not case.align or case.elements > _LONGEST_PROBED:
        return
    cases = [probe.starting_at(case, probe.start_of(case)), probe.resized(case, probe.lengths(SMALL_SIZES - 1, 1)[0])]
    results = probe.run(each._replace(align=align) for each in cases for align in legal_alignments(case.vertex))
    failing = {result.case.align for result in results if probe.fault_in(result)}
    if failing and 0 not in failing:
        needed = 2 * max(align & -align for align in failing)
        which = f"{case.align_only} alone is" if case.align_only else "the operands are"
        yield Pattern(f"only when {which} not aligned to {needed} bytes", f"--alignment {needed}")

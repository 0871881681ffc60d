"""At which sizes and alignments, and in which lanes, a fault shows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from codelet_test.diagnosis.findings import Pattern, SuggestedFlags, offsets_of
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.model.case import Arrays, Case, Size
from codelet_test.model.limits import SMALL_SIZES, round_up
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimals
from codelet_test.plan.sweep import legal_alignments

_MODULI = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_LONGEST_PROBED = 2**23
_FARTHEST_SUGGESTED = 4096


def size_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    case = smallest.case
    if case.rows != probe.resized(case, Size((case.elements,))).rows or case.elements > _LONGEST_PROBED:
        return
    kinds = {fault.kind for fault in smallest.faults}
    lengths: Sequence[int]
    if case.elements < SMALL_SIZES // 2:
        lengths = probe.lengths(0, SMALL_SIZES)
    elif case.elements > LARGE:
        # A few in a row, and the next one that ends with a whole vector of each width.
        near = probe.lengths(case.elements, 1)
        lengths = sorted({*near, *(round_up(case.elements, width * near.step) for width in (16, 32, 64))})
    else:
        lengths = probe.lengths(case.elements, 4 if "timeout" in kinds else SMALL_SIZES // 2)
    results = probe.screen(each for length in lengths for each in _variants(length, smallest, probe))
    faults = [(result.case.elements, probe.fault_in(result)) for result in results]
    failing = {n for n, fault in faults if fault}
    if pattern := _size_rule({n: n in failing for n, _ in faults}, probe):
        yield pattern
    reach = max((fault.reach for _, fault in faults if fault), default=0)
    if probe.kind == "overread" and "overwrite" not in kinds and 0 < reach <= _FARTHEST_SUGGESTED:
        # A guard page shows only the first byte that was read from it.
        reach = round_up(reach, probe.spec.data_type.size) if _needs_guard_page(smallest, probe) else reach
        yield Pattern(f"reads up to {reach} byte(s) past the end", {"allow_overread": reach})


def _variants(length: int, smallest: Result, probe: Probe) -> list[Case]:
    """Returns the tests that give a size every chance to fail."""
    case = probe.resized(smallest.case, length)
    if _needs_guard_page(smallest, probe) and length < SMALL_SIZES:
        return [case._replace(align=align, align_only=None, offsets=()) for align in legal_alignments(probe.subject)]
    if length > LARGE:
        return [probe.ending_at(case, probe.focus_of(smallest))]
    if probe.kind in ("mismatch", "unwritten") or smallest.case.data_start is not None or probe.trigger is not None:
        focus = probe.focus_of(smallest)
        return [probe.ending_at(case, focus), probe.starting_at(case, focus)]
    return [case]


def _needs_guard_page(smallest: Result, probe: Probe) -> bool:
    """Such a fault is there at any alignment, but shows only where the row ends close to the page."""
    fault = probe.fault_in(smallest)
    return bool(fault and fault.by_guard_page)


def _size_rule(fails: dict[int, bool], probe: Probe) -> Pattern | None:
    failing, least = [n for n, has_failed in fails.items() if has_failed], probe.lengths(0, 1)[0]
    if not failing:
        return None
    first, last = failing[0], failing[-1]
    if first == last and first < max(fails) // 2:
        flags = {"min_size": first + 1} if first <= 1 else {}
        return Pattern(f"fails only when n == {first}", flags, lambda test: test.n == first)
    if last <= max(fails) // 2 and all(fails[n] for n in fails if max(first, 1) <= n <= last) and first <= least + 1:
        text = f"fails when 0 < n < {last + 1}" if first > least else f"fails when n < {last + 1}"
        return Pattern(text, {"min_size": last + 1}, lambda test: first <= test.n <= last)
    tail = {n: has_failed for n, has_failed in fails.items() if n >= first}
    rule = next((rule for rule in _rules(probe.block) if all(rule[1](n) == tail[n] for n in tail)), None)
    if not rule or len(failing) < 2:
        return None
    text, holds, flags = rule
    has_floor = any(holds(n) for n in range(probe.lengths(1, 1).start, min(first, 1000), probe.lengths(1, 1).step))
    conditions = [text] if text else []
    if has_floor:
        conditions.append(f"n >= {first}")
    if not conditions and (probe.kind in ("mismatch", "unwritten") or probe.trigger is not None):
        return None  # It is the values that matter, and most tests of a size may well pass.
    text = f"fails when {' and '.join(conditions)}" if conditions else "fails at every size"
    return Pattern(text, flags, lambda test: test.n >= first and holds(test.n))


def _rules(block: int) -> Iterator[tuple[str, Callable[[int], bool], SuggestedFlags]]:
    yield "", lambda n: True, {}
    for m in (block * each for each in _MODULI):
        yield f"n % {m} != 0", lambda n, m=m: n % m != 0, {"size_multiple": m}  # type: ignore[misc]
        for r in range(0, m, block):
            # A kernel that handles some remainders is meant to handle all.
            yield f"n % {m} == {r}", lambda n, m=m, r=r: n % m == r, {}  # type: ignore[misc]
            yield f"n % {m} >= {r}", lambda n, m=m, r=r: n % m >= r, {}  # type: ignore[misc]


def alignment_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    case = smallest.case
    if case.elements > _LONGEST_PROBED or _needs_guard_page(smallest, probe):
        return
    if case.offsets:
        yield from _offset_patterns(smallest, probe)
    if case.offsets or not case.align:
        return
    aligns = legal_alignments(probe.subject)
    if case.elements > LARGE:
        aligns = tuple(align for align in aligns if align.bit_count() <= 1)
    cases = [case, probe.resized(case, SMALL_SIZES - 1)]
    cases = [probe.starting_at(each, probe.start_of(case)) for each in cases]
    results = probe.screen(each._replace(align=align) for each in cases for align in aligns)
    failing = {result.case.align for result in results if probe.fault_in(result)}
    if not failing or 0 in failing:
        return
    needed = 2 * max(align & -align for align in failing)
    if case.align_only and all(test.is_uneven for test in probe.failed):
        text = "only when the operands are aligned differently"
        yield Pattern(text, covers=lambda test: test.is_uneven)
    else:
        text = f"only when an operand is not aligned to {needed} bytes"
        yield Pattern(text, {"alignment": needed}, lambda test: test.align % needed != 0)


def _offset_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    """The smallest test has several operands misaligned, and needs each of them to be."""
    case = probe.pinned(smallest.case)
    offsets = offsets_of(probe.spec.signature, case)
    misaligned = {name: offset for name, offset in offsets.items() if offset}
    names = " and ".join(misaligned)
    alike = (with_offsets(case, offsets | dict.fromkeys(misaligned, common)) for common in set(misaligned.values()))
    if len(set(misaligned.values())) > 1 and not probe.first_failure(alike):
        text = f"only when {names} are misaligned by different amounts"
    else:
        text = "only when the operands are aligned differently"
    yield Pattern(text, covers=lambda test: test.is_uneven)


def with_offsets(case: Case, offsets: dict[str, int]) -> Case:
    """Returns the test at these offsets, with the plainest flags that give them."""
    aligned = case._replace(align=0, align_only=None, offsets=())
    misaligned = [(name, offset) for name, offset in offsets.items() if offset]
    if len(set(offsets.values())) == 1:
        return aligned._replace(align=max(offsets.values()))
    if len(misaligned) == 1:
        return aligned._replace(align=misaligned[0][1], align_only=misaligned[0][0])
    return aligned._replace(offsets=tuple(misaligned))


def alias_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    if not (out := probe.spec.signature.aliased):
        return
    apart = probe.spec.signature.changed(lambda operand: replace(operand, same_as=None, lead=0))
    if not probe.of(replace(probe.spec, signature=apart)).first_failure([smallest.case]):
        yield Pattern(f"only when {out.name} is {out.alias_name}")


def its_vector(failure: Result, probe: Probe) -> Result:
    """Returns the test of just the vector that is wrong, with every lane where it was."""
    focus, lanes = probe.focus_of(failure), probe.spec.signature.lanes
    start = focus - (focus - probe.start_of(failure.case)) % lanes
    case = probe.starting_at(probe.resized(failure.case, 1), start)
    return (probe.first_failure([case]) if case.elements < failure.case.elements else None) or failure


def lane_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    fault, lanes = probe.fault_in(smallest), probe.spec.signature.lanes
    assert fault and fault.element is not None
    own, first, places = fault.element % lanes, fault.element - fault.element % lanes, np.arange(lanes)
    # Its inputs in every lane; then with one lane of the vector put back; then the vector, turned round.
    alike = np.full((1, lanes), own)
    restored = np.where(np.eye(lanes, dtype=bool), places, own)
    turned = (places[None, :] - places[:, None] + own) % lanes
    drawn = probe.draw(smallest.case)
    is_wrong = _wrong_lanes(smallest, probe, drawn, first + np.concatenate([alike, restored, turned]))
    failing = np.flatnonzero(is_wrong[1 + lanes :].diagonal()).tolist()
    causes = np.flatnonzero(is_wrong[1 : 1 + lanes, own] & ~is_wrong[0, own])
    depends = f"lane {own} is right if all lanes hold its input"
    if len(causes):
        vectors = [operand for operand in probe.spec.values.inputs if operand.is_full]
        shown = ", ".join(decimals(each.format, drawn[each.name][first + causes[:1]])[0] for each in vectors)
        yield Pattern(f"{depends}, and wrong once lane {causes[0]} holds {shown}", blames_neighbour=True)
    elif 0 < len(failing) < lanes:
        noun = "lanes" if len(failing) > 1 else "lane"
        yield Pattern(f"that input is wrong only in {noun} {', '.join(map(str, failing))}")
    elif failing and not is_wrong[0, own]:
        yield Pattern(depends, blames_neighbour=True)


def _wrong_lanes(smallest: Result, probe: Probe, drawn: Arrays, vectors: Array) -> Array:
    """`vectors` has a row for each vector to try, with the positions of its lanes in `drawn`."""
    case = probe.resized(smallest.case, vectors.size)
    places = np.resize(vectors, case.elements)
    inputs = {name: values[places] if probe.spec.values[name].is_full else values for name, values in drawn.items()}
    wrong = [at for mismatch in probe.trial([case], inputs).found.mismatches for at in mismatch.at]
    return np.isin(np.arange(vectors.size), wrong).reshape(vectors.shape)

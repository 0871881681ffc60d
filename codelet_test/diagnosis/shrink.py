"""The simplest test that still shows a fault when it runs alone: its size, its alignment and its number of calls."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from codelet_test.diagnosis.findings import Reruns, offsets_of
from codelet_test.diagnosis.placement import its_vector, with_offsets
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.diagnosis.shapes import shrink_dimensions
from codelet_test.engine.running import results_of
from codelet_test.model.case import Case, Size
from codelet_test.model.limits import MAX_ELEMENTS, SMALL_SIZES
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.plan.sweep import legal_alignments, length_past

# Sizes that differ by a multiple of this have the same tail in any vector loop.
_STRIDE = 64
_RUNS = 3
_MANY_CALLS = 5000
_LONGEST_CALLED_OFTEN = 4096


def shrink(failure: Result, probe: Probe) -> Result:
    if failure.case.calls > 1:
        failure = probe.alone(failure.case._replace(calls=1)) or failure
    best = its_vector(failure, probe) if probe.spec.signature.lanes else _simplest_alignment(failure, probe)
    if probe.spec.signature.is_shaped:
        return _fewest_calls(_simplest_alignment(shrink_dimensions(best, probe), probe), probe)
    small = _smallest(best, probe)
    if not small and best.case.elements > SMALL_SIZES and len(best.case.size.rows) == 1:
        best = _bisected(best, probe)
        # If it was one value that failed, that value is now the last.
        small = _smallest(best, probe)
    best = _simplest_alignment(small or _fewest_rows(best, probe), probe)
    best = _fewest_calls(best, probe)
    plain = best.case._replace(data_start=None)
    return (probe.first_failure([plain]) if best.case.data_start is not None else None) or best


def _simplest_alignment(best: Result, probe: Probe) -> Result:
    if best.case.offsets:
        best = _simplest_offsets(best, probe)
    case = best.case
    if case.offsets or not case.align:
        return best
    same_data = probe.pinned(case)
    simpler = [same_data._replace(align=align, align_only=None) for align in legal_alignments(probe.subject)]
    earlier = [each for each in simpler if each.align < case.align or (each.align == case.align and case.align_only)]
    # Aligned alone first: it is the usual answer, and the test may be huge.
    return (
        probe.first_failure(earlier[:1]) or probe.first_failure(earlier[1 : 64 if case.elements < 2**16 else 2]) or best
    )


def _simplest_offsets(best: Result, probe: Probe) -> Result:
    """Returns it all aligned, or all at one offset; or else as few misaligned as can be, each by as little."""
    case = probe.pinned(best.case)
    offsets = offsets_of(probe.spec.signature, case)
    for common in sorted({0, *offsets.values()}):
        if found := probe.alone(with_offsets(case, dict.fromkeys(offsets, common))):
            return found
    steps = {operand.name: operand.alignment for operand in probe.spec.signature.operands}
    for multiple in (0, 1, 2):
        for name in list(offsets):
            simpler = offsets | {name: multiple * steps[name]}
            if simpler[name] < offsets[name] and (found := probe.alone(with_offsets(case, simpler))):
                best, offsets = found, simpler
    misaligned = [name for name, offset in offsets.items() if offset]
    if best.case.offsets and len(misaligned) == 1:
        return probe.alone(with_offsets(case, offsets)) or best
    return best


def _smallest(best: Result, probe: Probe) -> Result | None:
    """Tries every small size, with its own data and with the value that failed at either end."""
    focus, last = probe.focus_of(best), probe.start_of(best.case) + best.case.elements - probe.block
    smaller = sorted((c for c in _small_cases(best.case, probe) if _size_key(c) < _size_key(best.case)), key=_size_key)
    # Each test that hangs is waited for, and each with many calls has a process to itself.
    at_once = 1 if probe.kind == "timeout" or best.case.calls > 1 else 8
    for start in range(0, len(smaller), at_once):
        found = probe.first_failure(
            variant
            for case in smaller[start : start + at_once]
            for variant in dict.fromkeys(
                (case, probe.ending_at(case, focus), probe.starting_at(case, focus), probe.ending_at(case, last))
            )
        )
        if found:
            return found
    return None


def _small_cases(case: Case, probe: Probe) -> Iterator[Case]:
    lengths = probe.lengths(0, SMALL_SIZES)
    yield from (probe.resized(case, length) for length in lengths)
    others = probe.subject.sizing.smaller_cases(case, lengths, probe.spec.legal_length)
    yield from (probe.sized_as(case, other) for other in others)


def _bisected(best: Result, probe: Probe) -> Result:
    """Returns the first size that fails, for a fault that needs many elements. The data keeps its start."""
    case, start = best.case, probe.start_of(best.case)
    step = probe.spec.contract.size_multiple

    def failure_at(length: int) -> Result | None:
        return probe.first_failure([probe.starting_at(probe.resized(case, length), start)])

    # First in strides that keep the tail as it is, doubling from the small end to spare most large runs.
    stride = _STRIDE * step
    low, high = max(SMALL_SIZES, probe.spec.contract.min_size) // stride - 1, case.elements // stride
    while high - low > 1:
        middle = _next_guess(low, high)
        length = middle * stride + case.elements % stride
        if length >= probe.spec.contract.min_size and (found := failure_at(length)):
            best, high = found, middle
        else:
            low = middle
    if best.case.elements > LARGE:
        for part in (32, 16, 8, 4, 2, 1):
            length = best.case.elements - part * step
            if length >= probe.spec.contract.min_size:
                best = failure_at(length) or best
        return best
    # Then through the last stride, one size at a time.
    below = range(probe.spec.legal_length(best.case.elements - stride + 1), best.case.elements, step)
    return next(filter(None, map(failure_at, below)), best)


def _next_guess(low: int, high: int) -> int:
    """Returns a count of strides between one that passes and one that fails. Most thresholds are powers of two."""
    past_a_power = 2 ** max(low - 1, 1).bit_length() + 1
    if past_a_power < high:
        return past_a_power
    if (high - 1).bit_count() == 1 or high.bit_count() == 1:
        return high - 1
    power = 2 ** (high.bit_length() - 1)
    return power if low < power else (low + high) // 2


def _fewest_rows(best: Result, probe: Probe) -> Result:
    while len(rows := best.case.rows) > 1:
        halves = (rows[: len(rows) // 2], rows[len(rows) // 2 :], rows[:-1], rows[1:])[: 4 if len(rows) < 64 else 2]
        found = probe.first_failure(probe.resized(best.case, Size(half)) for half in halves)
        if not found:
            break
        best = found
    if not 1 < len(rows) <= SMALL_SIZES:
        return best
    shorter = (probe.resized(best.case, Size((length,) * len(rows))) for length in probe.lengths(0, 20))
    return probe.first_failure(case for case in shorter if case.elements < best.case.elements) or best


def _size_key(case: Case) -> tuple[int, int]:
    return case.elements, len(case.rows)


def reruns_of(result: Result, probe: Probe) -> Reruns:
    """Chance has a say only in native code, where a small test also costs next to nothing."""
    is_cheap = probe.is_compiled and result.case.elements <= LARGE and probe.kind != "timeout"
    runs = _RUNS if is_cheap else 1
    return Reruns(runs, sum(probe.alone(result.case) is not None for _ in range(runs)))


def failing_alone(failures: Sequence[Result], probe: Probe) -> Result | None:
    """Returns the first of these that fails alone; or else the first, if it does once its call is repeated."""
    found = next((each for each in failures if probe.alone(each.case)), None)
    case = failures[0].case
    if found or not probe.is_compiled or case.elements > _LONGEST_CALLED_OFTEN or probe.kind == "timeout":
        return found
    return probe.alone(case._replace(calls=max(case.calls, _MANY_CALLS)))


def _fewest_calls(best: Result, probe: Probe) -> Result:
    """A leak is measured over many calls, so fewer would only hide it."""
    passing = 0
    while best.case.calls - passing > 1 and probe.kind != "leak":
        middle = (passing + best.case.calls) // 2
        if found := probe.alone(best.case._replace(calls=middle)):
            best = found
        else:
            passing = middle
    return best


def first_failing_power(failure: Result, kind: str) -> tuple[Result, tuple[str, ...]]:
    """Returns the first test past a power of two that shows the fault of a stretched one, and the pattern in that."""
    subject, passed = failure.subject, ""
    for power in range(MAX_ELEMENTS.bit_length() - 1, failure.case.stretched_to.bit_length()):
        length = length_past(subject.spec, 2**power)
        result = _result_at(subject, length, failure.settings) if length < failure.case.stretched_to else failure
        if any(fault.kind == kind for fault in result.faults):
            wraps = "an index, offset or counter of 32 bits may wrap"
            return result, (f"fails past 2^{power} elements{passed}: {wraps}",)
        if result.status == "passed":
            passed = f", and passes just past 2^{power}"
    return failure, ()


@lru_cache(16)
def _result_at(subject: Subject, length: int, settings: Settings) -> Result:
    """Each try takes seconds, and a test often has faults of several kinds, so the results are kept."""
    return next(results_of(subject, [subject.case_for_size(length)], settings))

"""Everything that further tests can tell about one failure. Guesses are tried before they are told."""

from collections.abc import Iterable
from dataclasses import dataclass

from codelet_test.check.result import Result
from codelet_test.diagnosis.excuses import failure_despite
from codelet_test.diagnosis.inputs import input_patterns
from codelet_test.diagnosis.lanes import lane_patterns
from codelet_test.diagnosis.pattern import Excuse, Pattern, Placement, flags_of
from codelet_test.diagnosis.placement import alias_patterns, alignment_patterns, size_patterns
from codelet_test.diagnosis.probe import Probe
from codelet_test.diagnosis.reductions import RoundsProbe, row_patterns
from codelet_test.diagnosis.shrink import shrink

_MOST_FURTHER_FLAGS = 2


@dataclass(frozen=True)
class Diagnosis:
    smallest: Result
    patterns: tuple[str, ...]
    # Flags of the kernel's contract, under any one entry of which the fault is not met.
    excuses: tuple[str, ...]


def diagnose(failure: Result, kind: str, failed: Iterable[Placement]) -> Diagnosis:
    """`failed` holds all of the run's tests with this fault."""
    probe = (RoundsProbe if failure.case.vertex.shape.family == "reduce" else Probe)(failure, kind, set(failed))
    smallest = shrink(failure, probe)
    patterns, excuses, refuted = [], [], []
    for pattern in _guesses(smallest, probe):
        rest = failure_despite(pattern.excuse, probe) if pattern.excuse and kind != "cycles" else None
        if rest:
            refuted.append((pattern.excuse, rest))
        elif pattern.excuse and kind != "cycles":
            excuses.append(pattern.excuse)
        if pattern.covers or not rest:
            patterns.append(pattern)
    if refuted and not excuses:
        excuses = _completed(*refuted[-1], probe)
    texts = [each.text for each in patterns if not each.covers or all(map(each.covers, probe.failed))]
    return Diagnosis(smallest, tuple(texts), tuple(map(flags_of, excuses)))


def _guesses(smallest: Result, probe: Probe) -> list[Pattern]:
    if probe.vertex.contract.lanes:  # Such a function knows of no size or address.
        patterns = list(lane_patterns(smallest, probe) if probe.kind == "mismatch" else ())
    else:
        patterns = [*size_patterns(smallest, probe), *alignment_patterns(smallest, probe)]
    patterns[:0] = alias_patterns(smallest, probe)
    of_values = list(_value_patterns(smallest, probe) if probe.kind == "mismatch" else ())
    if any(each.blames_neighbour for each in patterns):  # Then the wrong lanes' own inputs say nothing.
        of_values = [each for each in of_values if "max_ulp" in each.excuse]
    return patterns + of_values


def _value_patterns(smallest: Result, probe: Probe) -> Iterable[Pattern]:
    if probe.vertex.contents:
        from codelet_test.diagnosis.blocks import block_patterns  # Most runs are spared its imports.

        return block_patterns(smallest, probe)
    of_values = row_patterns if isinstance(probe, RoundsProbe) else input_patterns
    return of_values(smallest, probe)


def _completed(excuse: Excuse, rest: Result, probe: Probe) -> list[Excuse]:
    """Adds flags for what still fails, since a kernel may need several at once."""
    for _ in range(_MOST_FURTHER_FLAGS):
        narrowed = type(probe)(rest, probe.kind, set())
        guesses = [pattern.excuse for pattern in _guesses(shrink(rest, narrowed), narrowed) if pattern.excuse]
        if not guesses:
            break
        excuse = excuse | guesses[-1]
        if not (still := failure_despite(excuse, probe)):
            return [excuse]
        rest = still
    return []

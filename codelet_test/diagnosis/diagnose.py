"""Everything that further tests can tell about one failure."""

from dataclasses import dataclass

from codelet_test.check.result import Result
from codelet_test.diagnosis.inputs import input_patterns
from codelet_test.diagnosis.placement import alignment_patterns, size_patterns
from codelet_test.diagnosis.probe import Probe
from codelet_test.diagnosis.shrink import shrink


@dataclass(frozen=True)
class Diagnosis:
    smallest: Result
    patterns: tuple[str, ...]
    # Flags of the kernel's contract, under any one of which the fault would not be met.
    excuses: tuple[str, ...]


def diagnose(failure: Result, kind: str) -> Diagnosis:
    probe = Probe(failure, kind)
    smallest = shrink(failure, probe)
    patterns = [*size_patterns(smallest, probe), *alignment_patterns(smallest, probe)]
    if kind == "mismatch":
        patterns += input_patterns(smallest, probe)
    excuses = [pattern.excuse for pattern in patterns if pattern.excuse and kind != "cycles"]
    return Diagnosis(smallest, tuple(pattern.text for pattern in patterns), tuple(excuses))

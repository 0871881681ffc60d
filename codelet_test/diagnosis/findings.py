"""What a diagnosis finds, and the guesses that it tries on the way. Nothing here runs a test."""

from collections.abc import Callable
from dataclasses import field
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from codelet_test.frozen import frozen
from codelet_test.model.case import Case
from codelet_test.model.fault import Survey
from codelet_test.model.result import Result
from codelet_test.model.signature import DimValues, Signature

# Values by the name of a field of `Contract` or of `Tolerance`.
SuggestedFlags = dict[str, Any]


class Reruns(NamedTuple):
    """How often a test was run again alone, and how often it then failed."""

    runs: int
    failures: int


@frozen
class Diagnosis:
    smallest: Result
    reruns: Reruns
    patterns: tuple[str, ...] = ()
    # Flags of the kernel's contract, under any one entry of which the fault is not met.
    suggested_flags: tuple[str, ...] = ()
    # For a mismatch: the smallest test with a value as bad as the run's worst, and whether it fails so alone.
    worst: Result | None = None
    worst_fails_alone: bool = True
    # For a matrix: a larger test that fails too, whose map shows in which rows and columns.
    wider: Result | None = None


class Placement(NamedTuple):
    """What a pattern of sizes or alignments can say about a test."""

    n: int
    # The bits of all operands' offsets.
    align: int
    is_uneven: bool
    # Under a --signature, the value of each dimension and stride.
    dims: DimValues

    @staticmethod
    def of(result: Result) -> "Placement":
        case = result.case
        dims = case.dims if result.subject.spec.signature.is_shaped else ()
        if not case.offsets:
            return Placement(case.elements, case.align, bool(case.align_only), dims)
        offsets = set(offsets_of(result.subject.spec.signature, case).values())
        return Placement(case.elements, reduce(or_, offsets), len(offsets) > 1, dims)


@frozen
class Pattern:
    """A guess at when a fault shows, and at the flags under which it would not."""

    text: str
    flags: SuggestedFlags = field(default_factory=dict)
    # It is false if a test fails that this does not cover; without this, if its flags do not clear the fault.
    covers: Callable[[Placement], bool] | None = None
    # The value is wrong because of what another lane holds.
    blames_neighbour: bool = False
    # The kernel elsewhere handles what the flags rule out, so they serve only to try the pattern.
    is_a_bug: bool = False


def offsets_of(signature: Signature, case: Case) -> dict[str, int]:
    """Returns the offset of each operand that has the test's size, by its name."""
    return {operand.name: case.offset_of(operand) for operand in signature.full}


def survey_in(result: Result) -> Survey | None:
    """Returns the survey of the test's worst output."""
    return max((fault.survey for fault in result.faults if fault.survey), key=lambda each: each.rank, default=None)

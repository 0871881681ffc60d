"""A guess at when a fault shows, and at the flag of a kernel's contract that would excuse it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from codelet_test.model.case import Case

# Values by the name of a field of `Contract`, or by "max_ulp".
Excuse = dict[str, Any]


class Placement(NamedTuple):
    """What a pattern of sizes or alignments can say about a test."""

    n: int
    # The bits of all operands' offsets.
    align: int
    is_uneven: bool

    @staticmethod
    def of(case: Case) -> "Placement":
        if not case.offsets:
            return Placement(case.elements, case.align, bool(case.align_only))
        offsets = set(offsets_of(case).values())
        return Placement(case.elements, reduce(or_, offsets), len(offsets) > 1)


def offsets_of(case: Case) -> dict[str, int]:
    """By name, for the operands that have an item for each element or block."""
    return {each.name: case.offset_of(each) for each in case.vertex.operands if each.extent == "full"}


@dataclass(frozen=True)
class Pattern:
    text: str
    excuse: Excuse = field(default_factory=dict)
    # It is false if a test fails that this does not cover; without this, if its excuse does not clear the fault.
    covers: Callable[[Placement], bool] | None = None
    # The value is wrong because of what another lane holds.
    blames_neighbour: bool = False
    # The kernel elsewhere handles what the excuse rules out, so the excuse serves only to try the pattern.
    is_a_bug: bool = False


def flags_of(excuse: Excuse) -> str:
    words = []
    for name, value in excuse.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "domain":
            words.append(f"{flag}={value[0]!r}:{value[1]!r}")
        else:
            words.append(flag if value is True else f"{flag} {value}")
    return " ".join(words)

"""The simplest placement of operands that each start at an offset of their own, and what it says."""

from collections.abc import Iterator

from codelet_test.diagnosis.pattern import Pattern, offsets_of
from codelet_test.diagnosis.probe import Probe
from codelet_test.model.case import Case
from codelet_test.model.result import Result


def simplest_offsets(best: Result, probe: Probe) -> Result:
    """All aligned, or all at one offset; or else as few misaligned as can be, each by as little."""
    case = probe.starting_at(best.case, probe.start_of(best.case))
    offsets = offsets_of(case)
    for common in sorted({0, *offsets.values()}):
        if found := probe.alone(_placed(case, dict.fromkeys(offsets, common))):
            return found
    steps = {operand.name: operand.alignment for operand in case.vertex.operands}
    for multiple in (0, 1, 2):
        for name in list(offsets):
            simpler = offsets | {name: multiple * steps[name]}
            if simpler[name] < offsets[name] and (found := probe.alone(_placed(case, simpler))):
                best, offsets = found, simpler
    misaligned = [name for name, offset in offsets.items() if offset]
    if best.case.offsets and len(misaligned) == 1:
        return probe.alone(_placed(case, offsets)) or best
    return best


def offset_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    """The smallest test has several operands misaligned, and needs each of them to be."""
    case = probe.starting_at(smallest.case, probe.start_of(smallest.case))
    offsets = offsets_of(case)
    misaligned = {name: offset for name, offset in offsets.items() if offset}
    names = " and ".join(misaligned)
    alike = (_placed(case, offsets | dict.fromkeys(misaligned, common)) for common in set(misaligned.values()))
    if len(set(misaligned.values())) > 1 and not probe.first_failure(alike):
        text = f"only when {names} are misaligned by different amounts"
    else:
        text = "only when the operands are aligned differently"
    yield Pattern(text, covers=lambda test: test.is_uneven)


def _placed(case: Case, offsets: dict[str, int]) -> Case:
    """With the plainest flags that give these offsets."""
    aligned = case._replace(align=0, align_only=None, offsets=())
    misaligned = [(name, offset) for name, offset in offsets.items() if offset]
    if len(set(offsets.values())) == 1:
        return aligned._replace(align=max(offsets.values()))
    if len(misaligned) == 1:
        return aligned._replace(align=misaligned[0][1], align_only=misaligned[0][0])
    return aligned._replace(offsets=tuple(misaligned))

"""Whether a flag that clears a fault could be a kernel's contract, or would only bury a bug."""

from codelet_test.diagnosis.pattern import Excuse
from codelet_test.diagnosis.probe import Probe
from codelet_test.engine.severity import Grade, Survey
from codelet_test.inputs.stream import stream_of
from codelet_test.model.result import Result
from codelet_test.plan.sweep import SMALL_SIZES

_MOST_ULP = 128
_LARGEST_MIN_SIZE = 64
_FARTHEST_OVERREAD = 256
# A domain of positive values starts about here at the latest. It is the smallest normal half.
_NEAR_ZERO = 2.0**-14
_WINDOWS = 16
_PLACEMENT_FLAGS = {"min_size", "size_multiple", "alignment"}


def is_plausible(excuse: Excuse, worst: Result, probe: Probe) -> bool:
    """`worst` is a shrunk test: for a mismatch, that of the worst value."""
    if not all(_is_stated_by_libraries(name, value, probe.vertex.block) for name, value in excuse.items()):
        return False
    return not excuse.keys() & _PLACEMENT_FLAGS or _fails_whatever_the_values(worst, probe)


def only_removes_a_trigger(excuse: Excuse, worst: Survey | None) -> bool:
    """Whether the flag admits the inputs of a grossly wrong value, which then went wrong because of another."""
    if not worst or worst.grade < Grade.GROSS_ON_EXTREME:
        return False
    if "domain" in excuse:
        low, high = excuse["domain"]
        return all(low <= value <= high for value in worst.inputs)
    return "finite_only" in excuse


def _is_stated_by_libraries(name: str, value: object, block: int) -> bool:
    match name, value:
        case "max_ulp", int(limit):
            return limit <= _MOST_ULP
        case "allow_overread", int(reach):
            return reach <= _FARTHEST_OVERREAD
        case "min_size", int(size):
            return size <= block or (size <= _LARGEST_MIN_SIZE * block and (size // block).bit_count() == 1)
        case "size_multiple", int(size):
            return (size // block).bit_count() == 1
        case "domain", (int(low) | float(low), int(high) | float(high)):
            return high >= 1 and (low <= -1 or abs(low) <= _NEAR_ZERO or low == 1)
    return True


def _fails_whatever_the_values(worst: Result, probe: Probe) -> bool:
    """A kernel that is mostly right at a size or an address has code for it. Nor is a large size ever special."""
    case = worst.case
    if case.elements > SMALL_SIZES * probe.vertex.block or probe.trigger is not None:
        return False
    if probe.kind != "mismatch" or case.vertex.shape.family == "reduce":
        return True
    start = stream_of(case.vertex, probe.settings.seed).mixed_length
    results = probe.run(probe.starting_at(case, start + 7 * window) for window in range(_WINDOWS))
    faults = [fault for fault in map(probe.fault_in, results) if fault]
    gross = [fault for fault in faults if not fault.survey or fault.survey.grade > Grade.SLIGHT]
    return len(gross) >= 0.75 * _WINDOWS

"""From which power of two a test of billions of elements fails. Each try takes seconds, so there are few."""

from functools import lru_cache

from codelet_test.engine.running import run_tests
from codelet_test.model.case import Case, sized
from codelet_test.model.limits import MAX_ELEMENTS
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.plan.sizes import Size
from codelet_test.plan.stretched import length_past


def first_failing_power(failure: Result, kind: str) -> tuple[Result, tuple[str, ...]]:
    """The first test past a power of two that shows the fault, and the pattern in that."""
    vertex, passed = failure.case.vertex, ""
    for power in range(MAX_ELEMENTS.bit_length() - 1, failure.case.stretched_to.bit_length()):
        length = length_past(vertex, 2**power)
        is_shorter = length < failure.case.stretched_to
        result = _result_of(sized(vertex, Size((length,))), failure.settings) if is_shorter else failure
        if any(fault.kind == kind for fault in result.faults):
            wraps = "an index, offset or counter of 32 bits may wrap"
            return result, (f"fails past 2^{power} elements{passed}: {wraps}",)
        if result.status == "passed":
            passed = f", and passes just past 2^{power}"
    return failure, ()


@lru_cache(16)
def _result_of(case: Case, settings: Settings) -> Result:
    """Kept, since a test often has faults of several kinds."""
    result = Result(case, settings, 0, 0, 0, "")
    run_tests([result])
    return result

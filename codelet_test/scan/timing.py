"""`scan --cycles`: times the kernels one by one, once nothing is being compiled or tested any more."""

from dataclasses import replace

from codelet_test.engine.performance import timings
from codelet_test.errors import UsageError
from codelet_test.model.kernel import Metrics
from codelet_test.model.result import Result, Verdict
from codelet_test.model.scanned import KernelRow, Severity
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject

# A call's fixed cost is then small, and the operands still lie in a cache.
_ELEMENTS = 4096


def is_worth_timing(row: KernelRow) -> bool:
    """The time of a kernel that is wrong for ordinary inputs says nothing."""
    return row.severity <= Severity.EXTREME


def timed(subject: Subject, settings: Settings, has_twin: bool) -> Result | None:
    """Returns a test with its time, or None if the kernel crashes or hangs when its call is repeated."""
    case, settings = subject.case_for_size(_ELEMENTS), replace(settings, measures_time=True, times_in_rounds=True)
    try:
        timing = timings(subject, [case], settings).get(0)
    except UsageError:  # Such as an instruction that the processor lacks, on a path that no test took.
        return None
    if not timing:
        return None
    if not has_twin:  # Its reference call, if it has one, is itself.
        timing = timing._replace(reference_ns_per_element=None)
    return Result(subject, case, settings, Verdict("passed", metrics=Metrics(timing=timing)))

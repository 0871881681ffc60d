"""Gives a verdict the cycles of the run's device, and compares them with those of another."""

from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Metrics
from codelet_test.model.result import CycleComparison, Verdict
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject

# Assembly has a set-up of its own, which below this many cycles can differ from the estimate's by the threshold.
LEAST_SWEPT_CYCLES = 2000


def with_cycles(verdict: Verdict, subject: Subject, case: Case, metrics: Metrics, settings: Settings) -> Verdict:
    status, faults, expects_only_nan = verdict[:3]
    counted, kind = metrics.cycles, settings.device.cycles
    if counted is None or not kind or not subject.estimate:
        return verdict._replace(metrics=Metrics(profile=metrics.profile, trace=metrics.trace))
    estimated = subject.estimate(subject.spec, case)
    if kind == "estimated":
        metrics = metrics._replace(cycles=estimated, launch_cycles=None)
    comparison = _compared(subject, case, settings, counted, estimated) if settings.compare_with else None
    if comparison and comparison.fails:
        status, faults = "failed", (*faults, _fault(comparison))
    return Verdict(status, faults, expects_only_nan, metrics, estimated, comparison)


def _compared(subject: Subject, case: Case, settings: Settings, counted: int, estimated: int) -> CycleComparison:
    device, other = settings.device, settings.compare_with
    assert other
    first, second = (counted if each.cycles == "counted" else estimated for each in (device, other))
    reason, counts_instructions = "", "trace" in subject.kernel.traits.measures
    if counts_instructions and settings.is_sweep and estimated < LEAST_SWEPT_CYCLES:
        reason = "mostly set-up"
    elif counts_instructions and case.operand_distance and counted < estimated:
        reason = "quicker than the loop for adjacent operands"
    return CycleComparison(device.name, first, other.name, second, settings.cycle_threshold, reason)


def _fault(comparison: CycleComparison) -> Fault:
    first_name, first, second_name, second, threshold, _ = comparison
    message = (
        f"{first} cycles ({first_name}) against {second} ({second_name}): "
        f"{abs(comparison.percent):.2f}% apart, and the threshold is {threshold:g}%"
    )
    if first > 1.5 * second:
        message += "\nlook for accesses narrower than 64 bits, work done twice, or workers left idle"
    return Fault("cycles", message)

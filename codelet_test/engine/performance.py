"""Measures a test's speed: its cycles on the run's device and on another, or its time on this machine."""

from collections.abc import Sequence

from codelet_test.engine.helpers import encode, helper_spec
from codelet_test.engine.observe import observe
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Kernel, Metrics, Timing
from codelet_test.model.reference import expect_elements
from codelet_test.model.result import CycleComparison, Verdict
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array

# Assembly has a set-up of its own, which below this many cycles can differ from the estimate's by the threshold.
LEAST_SWEPT_CYCLES = 2000
# Rounds go on until a time's three quickest are this close, as a share of it.
_FEWEST_ROUNDS, _MOST_ROUNDS, _STEADY = 8, 24, 0.1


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


def timings(subject: Subject, cases: Sequence[Case], settings: Settings) -> dict[int, Timing]:
    """Returns them by the test's index, with the time of --reference-call on the same values if there is one."""
    if not cases:
        return {}
    spec, layout, helper = subject.spec, Layout(cases), subject.helper("reference")

    def evaluate(inputs: Arrays) -> Array:
        return expect_elements(subject.reference, spec, inputs, settings).stored

    def timed(kernel: Kernel, spec: Spec) -> dict[int, Timing]:
        metrics = observe(kernel, spec, layout, inputs, settings, "time").seen.metrics
        return {test: each.timing for test, each in metrics.items() if each.timing}

    values = subject.data.typical(spec, layout, settings.seed or 1, None if helper or spec.contents else evaluate)
    inputs = encode(subject.helpers, spec, layout, values, settings).outputs
    own, references = [], []
    for count in range(1, 1 + (_MOST_ROUNDS if settings.times_in_rounds else 1)):
        own.append(timed(subject.kernel, spec))
        references.append(timed(helper.kernel, helper_spec(helper, spec)) if helper else {})
        if not own[-1] or (count >= _FEWEST_ROUNDS and _is_steady(own) and _is_steady(references)):
            break
    found = _of_all_rounds(own)
    for test, other in _of_all_rounds(references).items():
        if test in found:
            found[test] = found[test]._replace(
                reference_ns_per_element=other.ns_per_element, reference_spread=other.spread
            )
    return found


def _is_steady(rounds: Sequence[dict[int, Timing]]) -> bool:
    """Of many tests, some are always disturbed, so the middle one tells."""
    spreads = sorted(timing.spread for timing in _of_all_rounds(rounds).values())
    return not spreads or spreads[len(spreads) // 2] <= _STEADY


def _of_all_rounds(rounds: Sequence[dict[int, Timing]]) -> dict[int, Timing]:
    """Returns each test's quickest round, since other work only ever slows one.

    Its spread is at least the distance to the third quickest.
    """
    found = {}
    for test in rounds[0]:
        if all(test in each for each in rounds):
            quickest = sorted((each[test] for each in rounds), key=lambda timing: timing.ns_per_element)[:3]
            best, distance = quickest[0], quickest[-1].ns_per_element / quickest[0].ns_per_element - 1
            found[test] = best._replace(spread=max(best.spread, distance))
    return found

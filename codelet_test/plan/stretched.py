"""Tests of billions of elements, for --thorough. Few are drawn, and the backend repeats them to the test's length."""

from collections.abc import Iterator, Sequence

from codelet_test.model.case import Case
from codelet_test.model.limits import WINDOW, round_up
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject

# Enough for a whole row of a matrix to start past the power of two, and a tail for any vector loop.
_BEYOND = 8 * WINDOW + 77
# By the words of a note. The first leaves a loop with an `int` count room to step past it.
_COUNTS = {"near and past 2^31": 2**31 - 2**24, "past 2^31": 2**31, "past 2^32": 2**32}


def length_past(spec: Spec, count: int) -> int:
    return round_up(count + _BEYOND, spec.contract.size_multiple)


def stretched_cases(subject: Subject) -> list[Case]:
    """Returns tests past 2^31 and 2^32 elements. A count that holds neither can still take a byte offset past both."""
    under, *past = _cases(subject)
    if runnable := [case for case in past if not stretching_obstacle(subject, case)]:
        return runnable
    return [] if stretching_obstacle(subject, under) else [under]


def stretching_notes(subjects: Sequence[Subject], settings: Settings) -> list[str]:
    """Returns which of those tests a sweep leaves out, and why."""
    if not (settings.thorough and settings.is_sweep):
        return []
    apart = [subject for subject in subjects if not subject.spec.signature.aliased]
    return list(dict.fromkeys(filter(None, map(_note, apart or subjects))))


def stretching_obstacle(subject: Subject, case: Case) -> str | None:
    """Returns why a test of so many elements can't be run, if it can't."""
    if not case.stretched_to:
        return None
    if case.align or case.offsets or case.calls > 1:
        return "past 2^28 elements a test has aligned operands and one call"
    # A compiled kernel needs a build to answer, so what the spec rules out is said first.
    if subject.kernel.traits.speed == "compiled" and (reason := _reason_in(subject.spec)):
        return reason
    return subject.kernel.unfit_reason(subject.spec, case)


def _cases(subject: Subject) -> Iterator[Case]:
    return (subject.sized(length_past(subject.spec, count)) for count in _COUNTS.values())


def _note(subject: Subject) -> str:
    for sizes, case in zip(_COUNTS, _cases(subject), strict=True):
        if reason := stretching_obstacle(subject, case):
            return f"sizes {sizes} were not checked: {reason}"
    return ""


def _reason_in(spec: Spec) -> str | None:
    signature = spec.signature
    if spec.operation.is_fold:
        return "a reduction's result can't be judged from a part of its row"
    if spec.contents or signature.block > 1 or any(each.axes and not each.is_full for each in signature.operands):
        return "the operands are not plain rows of numbers with one output"
    if spec.operation.is_unnamed:
        return "without an --operation or --expr, a result may depend on more than its own element"
    if signature.aliased:
        return "they are run only with the operands apart, and not under --alias"
    return None

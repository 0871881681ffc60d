"""Decides which of a run's failures get further tests, and gives those their diagnoses."""

from codelet_test.diagnosis.diagnose import diagnose, rerun
from codelet_test.model.fault import ENDED_ITS_WORKER
from codelet_test.report.summary import FailureGroup, RunSummary

_MOST_DIAGNOSED = 25
# Past those, a group's test is only run again, and only if that is quick.
_MOST_RERUN = 250
_LONGEST_RERUN = 4096


def diagnose_failures(summary: RunSummary) -> None:
    """Shrinks the first groups. A run with more than these has a fault that is not about size."""
    summary.merge_repeats_in_place()
    groups = [group for group in summary.groups.values() if summary.shrinks and _can_be_probed(group, summary)]
    for group in groups[:_MOST_DIAGNOSED]:
        group.diagnosis = diagnose(group.candidates, group.kind, group.placements, group.worst_of_run)
    for group in groups[_MOST_DIAGNOSED:_MOST_RERUN]:
        quick = [each for each in group.candidates if each.case.elements <= _LONGEST_RERUN]
        if quick and group.kind not in ("timeout", "cycles"):
            group.diagnosis = rerun(quick, group.kind)


def _can_be_probed(group: FailureGroup, summary: RunSummary) -> bool:
    subject, comparison = group.first.subject, group.first.verdict.comparison
    if group.kind == "cycles":
        # A baseline knows only the run's own tests.
        is_of_baseline = not (comparison and comparison.fails)
        # Any assembly misses the estimate at some tiny size, which says nothing about the test that did.
        if is_of_baseline or "trace" in subject.kernel.traits.measures:
            return False
    # Further tests run in this process, which must survive them.
    crash = summary.groups.get((subject, "crash"))
    return not (crash and ENDED_ITS_WORKER in crash.first.faults)

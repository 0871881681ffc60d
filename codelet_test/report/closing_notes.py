"""Notes that can be written only once a run's tests have finished."""

from collections.abc import Iterator, Sequence

from codelet_test.report.tally import Tally


def closing_notes(tally: Tally, everyone: Sequence[Tally]) -> Iterator[str]:
    """`everyone` holds the tallies of the whole batch, in order, since several may share a baseline."""
    if tally.is_interrupted:
        return
    # One tiny test of a built-in vertex may well be of a NaN, which says nothing about a run of many.
    is_whole_run = all(tally.expects_only_nan.values())
    labels = [
        vertex.label
        for vertex, is_so in tally.expects_only_nan.items()
        if is_so and (is_whole_run or {"--codelet", "--call"} & set(vertex.flags))
    ]
    if labels:
        whose = labels[0] if len(labels) == 1 else f"{labels[0]} and {len(labels) - 1} more"
        yield (
            f"every expected value is NaN for {whose}, so no arithmetic was checked; "
            "choose inputs that have a result, as with --domain"
        )
    baseline = tally.baseline
    is_last = baseline and tally is [each for each in everyone if each.baseline is baseline][-1]
    if baseline and is_last and baseline.found and baseline.recorded.keys().isdisjoint(baseline.found):
        yield (
            f"the baseline {baseline.path} matches no test of this run, so no cycles were compared; "
            "record these tests with --save-baseline"
        )
    if tally is everyone[-1] and tally.shard.shards > 1 and not any(each.planned for each in everyone):
        yield f"shard {tally.shard} has no test, so nothing was checked"

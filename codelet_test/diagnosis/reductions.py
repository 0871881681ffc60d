"""What differs in the diagnosis of a reduction, whose data comes in rounds and not from a stream."""

from collections.abc import Iterable, Iterator

from codelet_test.diagnosis.pattern import Pattern, Placement
from codelet_test.diagnosis.probe import Probe
from codelet_test.inputs.folds.rounds import kind_of, round_number
from codelet_test.inputs.folds.row_kinds import KINDS, NOT_FINITE, kinds_for
from codelet_test.model.case import Case
from codelet_test.model.result import Result
from codelet_test.plan.sizes import Size
from codelet_test.plan.sweep import SMALL_SIZES

_LONGEST_PROBED = 2**17
_MOST_NAMED = 3


class RoundsProbe(Probe):
    """If an ordinary row gave a wrong value, a short one gets every round. Other tests keep the round that failed."""

    def __init__(self, failure: Result, kind: str, failed: set[Placement]) -> None:
        super().__init__(failure, kind, failed)
        self._round, self._row_kind = failure.case.data_start or 0, kind_of(failure.case)

    def run(self, cases: Iterable[Case]) -> list[Result]:
        return super().run(dict.fromkeys(cases))

    def resized(self, case: Case, size: int | Size, size2: Size | None = None) -> Case:
        return self._in_round(super().resized(case, size, size2), self._round)

    def start_of(self, case: Case) -> int:
        return case.data_start or 0

    def starting_at(self, case: Case, position: int) -> Case:
        return self._in_round(case, self._round)

    def ending_at(self, case: Case, position: int) -> Case:
        return self._in_round(case, round_number(self._row_kind, 0))

    def _in_round(self, case: Case, number: int) -> Case:
        gets_all = self.kind == "mismatch" and self._row_kind == KINDS[0] and case.elements <= SMALL_SIZES
        return case._replace(data_start=None if gets_all else number)


def row_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    """The kinds of row that give a wrong value, if ordinary ones don't."""
    case = smallest.case
    if kind_of(case) == KINDS[0] or case.elements > _LONGEST_PROBED:
        return
    sizes = (case, probe.resized(case, probe.lengths(SMALL_SIZES // 2 - 1, 1)[0]))
    results = probe.run(
        each._replace(data_start=round_number(kind, turn))
        for kind in kinds_for(case.vertex)
        for each in sizes
        for turn in (0, 1, max(*each.folds, 1) - 1)
    )
    kinds = list(dict.fromkeys(kind_of(result.case) for result in (smallest, *results) if probe.fault_in(result)))
    if KINDS[0] not in kinds:
        flags = ["finite_only" if kind in NOT_FINITE else "flush_subnormals" * (kind == "subnormals") for kind in kinds]
        excuse = dict.fromkeys(flags, True) if all(flags) else {}
        telling = [kind for kind in kinds if kind != "random values"] or kinds
        rows = "rows" if len(kinds) <= _MOST_NAMED and telling == kinds else "special rows, such as those"
        yield Pattern(f"only for {rows} with {' or '.join(telling[:_MOST_NAMED])}", excuse)

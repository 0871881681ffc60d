"""Which inputs a function is measured on: all of them, or samples and then the surroundings of the worst."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from codelet_test.accuracy.measure import measure
from codelet_test.accuracy.result import MOST_KEPT, AccuracyDetail, Coverage, Score, result_of
from codelet_test.accuracy.ruler import Ruler
from codelet_test.accuracy.space import Around, Every, Piece, Sample, Space, Vectors
from codelet_test.errors import UsageError
from codelet_test.executors.interface import Executor
from codelet_test.model.fault import ENDED_ITS_WORKER
from codelet_test.model.limits import ceil_div
from codelet_test.model.result import Result
from codelet_test.numerics.formats import DOUBLE
from codelet_test.plan.selection import Selection
from codelet_test.plan.shard import WHOLE, Shard

MAX_EXHAUSTIVE = 2**32
_SEARCH_ROUNDS = 4
# Taking every input, one piece is as long as this many sampled ones: it needs no sorting, and starting it costs.
_PIECES_IN_A_RUN = 4
_HARD_CASES_IN_A_PIECE = 16


class Search:
    def __init__(self, selection: Selection, is_exhaustive: bool, shard: Shard) -> None:
        """Shards divide the inputs of an exhaustive sweep, and take sampled functions whole."""
        self._selection, self._is_exhaustive = selection, is_exhaustive
        self._spaces = [Space(subject.spec, selection.settings.seed) for subject in selection.subjects]
        for space in self._spaces:
            if is_exhaustive and space.size > MAX_EXHAUSTIVE:
                raise UsageError(
                    f"{space.spec.label} has {space.size:,} inputs, past the limit of 2^32 for --exhaustive; "
                    "narrow them with --domain, or leave --exhaustive out to sample",
                    "--exhaustive",
                )

        # By the function's place: the part of its inputs that is measured here.
        self._shards = dict.fromkeys(shard.of(len(self._spaces)), WHOLE)
        if is_exhaustive:
            spaces = enumerate(self._spaces)
            self._shards = {index: shard.after(index) for index, space in spaces if shard.after(index).of(space.size)}

    def names(self) -> list[str]:
        return [self._spaces[index].spec.label for index in self._shards]

    @property
    def planned_inputs(self) -> int:
        """About so many inputs will be measured."""
        return sum(self._planned(self._spaces[index]) // shard.shards for index, shard in self._shards.items())

    def results(self, executor: Executor[Selection], advance: Callable[[int], None]) -> Iterator[list[Result]]:
        """Yields each function's result. On Ctrl-C, what is known of the current one comes before the exception."""
        for index, shard in self._shards.items():
            score = Score()
            try:
                for part in self._parts(executor, index, score):
                    score.add(part)
                    advance(0 if part.is_repeat else part.inputs)
                    if score.is_stopped:
                        break
            except KeyboardInterrupt:
                if score.inputs:
                    yield [self._result(index, score, "interrupted")]
                raise
            coverage: Coverage = "sampled"
            if self._takes_all(self._spaces[index]):
                coverage = "exhaustive" if shard == WHOLE else "shard"
            yield [self._result(index, score, "stopped" if score.is_stopped else coverage)]

    def _parts(self, executor: Executor[Selection], index: int, score: Score) -> Iterator[Score]:
        """Yields the score of each of a function's tasks. The later ones depend on `score` as it then stands."""
        space = self._spaces[index]
        rounds: Iterable[Iterable[Piece]] = (
            [_everything(space, self._shards[index])] if self._takes_all(space) else _rounds(space, score)
        )
        for pieces in chain(rounds, [_vectors(space)] if space.stream.lanes else []):
            for part in executor.map(measure, ((index, task) for task in _tasks(space, pieces))):
                yield part or Score(faults={"crash": ENDED_ITS_WORKER}, is_stopped=True)

    def _result(self, index: int, score: Score, coverage: Coverage) -> Result:
        subject, settings = self._selection.subjects[index], self._selection.settings
        flags = (*subject.naming.flags, *settings.flags)
        if self._is_exhaustive:
            flags += ("--exhaustive",)
        detail = AccuracyDetail(self._spaces[index], Ruler(subject, settings), score, coverage, flags)
        return result_of(subject, settings, detail)

    def _takes_all(self, space: Space) -> bool:
        return self._is_exhaustive or space.size <= _sample_pieces(space) * space.piece_size // 4

    def _planned(self, space: Space) -> int:
        pieces = 3 * _sample_pieces(space) // 2 + _SEARCH_ROUNDS * MOST_KEPT
        return space.size if self._takes_all(space) else pieces * space.piece_size


def _sample_pieces(space: Space) -> int:
    return 64 if space.spec.output_type == DOUBLE else 256


def _everything(space: Space, shard: Shard) -> Iterator[Piece]:
    size = space.size
    step = min(space.piece_size * _PIECES_IN_A_RUN, max(size // shard.shards, 1))
    return (Every(piece * step, min(piece * step + step, size)) for piece in shard.of(ceil_div(size, step)))


def _vectors(space: Space) -> Iterator[Piece]:
    starts = range(0, len(space.stream.lane_positions()), space.piece_size)
    return (Vectors(start, start + space.piece_size) for start in starts)


def _rounds(space: Space, score: Score) -> Iterator[list[Piece]]:
    """Each round after the first is drawn from the score as it then stands."""
    count, hard = _sample_pieces(space), space.hard_cases()
    group = max(_HARD_CASES_IN_A_PIECE if len(space.formats) > 1 else 4, ceil_div(len(hard), count // 4))
    yield [
        *(Around(tuple(hard[start : start + group]), 0) for start in range(0, len(hard), group)),
        *(Sample(index, count) for index in range(count)),
        *(Sample(index, count // 2, is_moderate=True) for index in range(count // 2)),
    ]
    for round in range(1, _SEARCH_ROUNDS + 1):
        yield [Around((finding.ordinals,), round * MOST_KEPT + rank) for rank, finding in enumerate(score.worst)]


def _tasks(space: Space, pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Yields tasks long enough that starting one costs little, and short enough for progress and Ctrl-C to act."""
    remaining, count = iter(pieces), 4 if space.spec.output_type == DOUBLE else 16
    return iter(lambda: list(islice(remaining, count)), [])

"""A test's tile cycles by formula, from its sizes alone."""

from codelet_test.ipu import costs
from codelet_test.model.case import Case
from codelet_test.model.limits import WORD_BYTES, WORKERS, ceil_div


def estimate(case: Case) -> int:
    launch, entry = costs.overhead(case.vertex)
    second = case.vertex.shape.second
    busiest = _outer(case) if second == "outer" else _inner(case) if second == "inner" else _plain(case)
    return launch + round(WORKERS * (entry + busiest))


def _plain(case: Case) -> float:
    vertex = case.vertex
    lanes, per_pass, per_row = costs.loop(vertex)
    if vertex.shape.family == "reduce":
        return sum(per_row + per_pass * ceil_div(length, lanes) for length in case.folds)
    is_our_figure = (lanes, per_pass) == costs.BYTE_LOOP[:2]
    goes_by_words = vertex.output_type.size == 1 and (vertex.shape.family == "unary" or is_our_figure)
    cycles = 0.0
    for length in filter(None, case.rows):
        share = ceil_div(length, vertex.shape.workers)
        if goes_by_words:
            # No split can give two workers bytes of one word, however much more even it would be.
            words, rest = divmod(length, WORD_BYTES)
            workers = vertex.shape.workers
            share = max(WORD_BYTES * ceil_div(words, workers), WORD_BYTES * (words // workers) + rest)
        cycles += per_row + per_pass * ceil_div(share, lanes)
    return cycles


def _inner(case: Case) -> float:
    cycles = 0.0
    for loop, length, b_length in zip(costs.loops(case), case.rows, case.broadcast_rows, strict=True):
        if length:
            share = ceil_div(length // b_length, case.vertex.shape.workers) * (b_length // case.slices)
            cycles += case.slices * (loop.per_row + loop.per_pass * ceil_div(share, loop.lanes))
    return cycles


def _outer(case: Case) -> float:
    lanes, per_pass, per_row = costs.loop(case.vertex)
    rows, columns = case.size.numbers
    if not columns:
        return 0
    if "ByRow" in case.vertex.shape.name:
        rows = ceil_div(rows, WORKERS)
    else:
        columns = ceil_div(columns, WORKERS)
    # PopLibs' rounding, which for its own costs is up to one cycle a row above whole passes.
    cycles = min(per_pass * (columns + lanes - 1) // lanes, per_pass * ceil_div(columns, lanes) + 1)
    return rows * (per_row + cycles)

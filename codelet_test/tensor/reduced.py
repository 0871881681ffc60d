"""The data of a whole tensor's reduction, and the checks of its result.

They find the rows with NumPy, and so share no index arithmetic with the lowering.
"""

from collections.abc import Sequence

import numpy as np

from codelet_test.inputs.data import draw_inputs
from codelet_test.inputs.draws import Draws
from codelet_test.model.case import Case, sized
from codelet_test.model.fault import MOST_LINES, Fault
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.plan.sizes import Size
from codelet_test.reference.fold import RowReference
from codelet_test.tensor.gathered import by_writer, element_name, fail
from codelet_test.tensor.lowering import Program


def draw_reduced(program: Program, seed: int) -> Array:
    """Such that the elements of each result make an ordinary row of a vertex's test."""
    (rows,) = draw_inputs([_whole_case(program)], seed)
    values = np.empty_like(rows)
    view = _by_row(program, values)
    view[...] = rows.reshape(view.shape)
    return values


def check_reduced(program: Program, inputs: Sequence[Array], actual: Array, results: Sequence[Result]) -> None:
    """A wrong element fails the vertex that wrote it, unless that has failed already."""
    case, shape = _whole_case(program), program.output.shape
    reference = RowReference([case], [_by_row(program, inputs[0]).reshape(-1)], results[0].settings.max_ulp)
    is_wrong, is_misrouted = ~reference.accepts([reference.row_numbers], actual), _misrouted(program)
    for owner, positions in by_writer(program.steps[-1], np.flatnonzero(is_wrong | is_misrouted)).items():
        if results[owner].faults:
            continue
        lines = ["this vertex is right for what it was given, but the whole tensor is wrong here:"]
        for at in positions[:MOST_LINES].tolist():
            causes = [reference.describe(at, actual[at : at + 1])] * bool(is_wrong[at])
            causes += [f"not made from each of its {case.columns} element(s) once"] * bool(is_misrouted[at])
            lines.append(f"{element_name(shape, at)} : {';  '.join(causes)}")
        fail(results[owner], Fault("mismatch", "\n".join([*lines, f"Failed: mismatch on {len(positions)} value(s)"])))


def _misrouted(program: Program) -> Array:
    """Sums a random 64-bit tag for each element along the same routes: a maximum alone would hide most wrong ones."""
    tags = Draws(program.inputs[0].size).bits()
    expected = _by_row(program, tags).reshape(program.output.size, -1).sum(axis=1)
    for step in program.steps:
        sums = np.zeros(step.output.size, np.uint64)
        for _, case, (feed,), regions in step.launches:
            lengths = np.array(case.folds)
            places = np.concatenate([np.arange(region.start, region.stop) for region in regions])
            sums[places] = np.add.reduceat(np.concatenate(feed.pieces(tags)), np.cumsum(lengths) - lengths)
        tags = sums
    return tags != expected


def _whole_case(program: Program) -> Case:
    rows = program.output.size
    return sized(program.whole, Size((rows, program.inputs[0].size // rows), is_grid=True))


def _by_row(program: Program, values: Array) -> Array:
    """A view with the reduced dimensions last."""
    dims = program.dims or ()
    return np.moveaxis(values.reshape(program.inputs[0].shape), dims, range(-len(dims), 0))

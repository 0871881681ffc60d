"""Gets the expected values of some tests from `--reference-call`."""

from collections.abc import Sequence
from itertools import islice, product

from codelet_test.engine.helpers import SideResult, run_side_call
from codelet_test.model.case import Case
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, encode
from codelet_test.reference.elementwise import flushings


def reference_result(cases: Sequence[Case], inputs: Sequence[Array], settings: Settings) -> SideResult:
    """If the kernel may flush, further outputs follow: those for each way of reading subnormal inputs as zero."""
    vertex = cases[0].vertex
    side = vertex.side_call("reference")
    assert side
    result = run_side_call(side, cases, inputs, settings)
    if not vertex.contract.flush_subnormals:
        return result
    readings = product(*map(_readings, (operand.format for operand in vertex.inputs), inputs))
    further = [run_side_call(side, cases, reading, settings).outputs for reading in islice(readings, 1, None)]
    return result._replace(outputs=[*result.outputs, *(output for outputs in further for output in outputs)])


def _readings(fmt: Format, stored: Array) -> list[Array]:
    return [stored, *(encode(fmt, numbers) for numbers in flushings(fmt, decode(fmt, stored))[1:])]

"""What the wrong values of a kernel with structured operands have in common."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from codelet_test.diagnosis.pattern import Pattern
from codelet_test.diagnosis.probe import Probe
from codelet_test.engine.structured import StructuredTrial
from codelet_test.engine.values import Comparison
from codelet_test.inputs.data import draw_inputs, spread
from codelet_test.inputs.stream import stream_of
from codelet_test.model.case import Case
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.ulp import is_equal
from codelet_test.reference.elementwise import Reference

# It holds every kind of data, several times over.
_LARGE_SIZE = 30_000
_FARTHEST_EXCUSED = 4
_FEWEST_ALIKE = 4


def block_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    case, vertex = smallest.case, probe.vertex
    length = max(_LARGE_SIZE, stream_of(vertex, probe.settings.seed).block_length)
    cases = [case, probe.starting_at(probe.resized(case, probe.lengths(length, 1)[0]), 0)]
    drawn = draw_inputs(cases, probe.settings.seed)
    wrong = StructuredTrial(cases, drawn, probe.settings).wrong
    if 0 not in wrong:
        return
    firsts = [each.elements + test * case.elements for test, found in wrong.items() for each in found]
    blocks = np.unique(np.concatenate(firsts) // vertex.block)
    yield from _input_patterns(cases, drawn, blocks)
    seen = [each for found in wrong.values() for each in found]
    if vertex.side_call("decode") is None:
        names = list(dict.fromkeys(each.places.operand.name + each.places.field.path for each in seen))
        if len(names) == 1 and (len(vertex.outputs) > 1 or seen[0].places.field.path):
            yield Pattern(f"only in {names[0]}")
    if all(is_equal(each.seen.reference.format, each.seen.expected, each.seen.actual).all() for each in seen):
        yield Pattern("only for the sign of a zero", {"no_signed_zeros": True})
    else:
        yield from _distance_patterns([each.seen for each in seen])


def _input_patterns(cases: Sequence[Case], drawn: Sequence[Array], blocks: Array) -> Iterator[Pattern]:
    vertex = cases[0].vertex
    floats = [
        (each, values) for each, values in zip(vertex.plain.inputs, drawn, strict=True) if each.format.part.is_float
    ]
    floats = [(each, values) for each, values in floats if values.dtype == each.format.dtype]
    if not floats:
        return
    count, smallest = sum(case.elements for case in cases) // vertex.block, floats[0][0].format.part.smallest_normal
    numbers = [parts_of(decode(each.format, spread(cases, each, values))) for each, values in floats]
    wrong = np.hstack([values.reshape(count, -1)[blocks] for values in numbers])
    sizes = np.abs(wrong)
    with_any, with_all = ("blocks with ", "blocks of ") if vertex.block > 1 else ("", "")
    if (~np.isfinite(sizes)).any(axis=1).all():
        yield Pattern(f"only for {with_any}NaNs or infinities", {"finite_only": True})
    elif not sizes.any():
        yield Pattern(f"only for {with_all}zeros")
    elif (sizes < smallest).all():
        yield Pattern(f"only for {with_all}subnormals" + " and zeros" * (not sizes.all()))
    elif vertex.block > 1 and len(blocks) >= _FEWEST_ALIKE:
        kinds = {"one value": wrong == wrong[:, :1], "negative values": wrong < 0, "positive values": wrong > 0}
        for name, holds in kinds.items():
            # Under a domain of one sign, the right blocks have it too.
            if holds.all() and any((values < 0).any() and (values > 0).any() for values in numbers):
                yield Pattern(f"only for blocks of {name}")
                return


def _distance_patterns(seen: Sequence[Comparison]) -> Iterator[Pattern]:
    """A limit applies to every field, so one is named only if all wrong values are of one kind."""
    formats = {each.reference.format for each in seen}
    references = [(each, each.reference) for each in seen if isinstance(each.reference, Reference)]
    worst = max(float(reference.errors(each.inputs, each.actual).max()) for each, reference in references)
    if all(fmt.is_integer for fmt in formats) and worst <= _FARTHEST_EXCUSED:
        yield Pattern(f"off by up to {worst:g}", {"max_abs_error": int(worst)})
    elif all(fmt.part.is_float and worst < 2 ** (fmt.part.mantissa_bits / 2) for fmt in formats):
        # Other inputs may be a little worse than those that were tried here.
        limit = math.ceil(1.2 * worst)
        yield Pattern(f"off by up to {limit} ULP", {"max_ulp": limit})

"""Placements in which the operands of one test are misaligned by different amounts."""

from collections.abc import Iterator, Sequence
from itertools import count
from random import Random

from codelet_test.model.case import Offsets
from codelet_test.model.limits import NATIVE_VECTOR_BYTES
from codelet_test.model.signature import Operand

# Code tells placements apart by their low bits: those of the narrowest vector, and then those of wider ones.
_NARROWEST_VECTOR = 16


def skews(operands: Sequence[Operand]) -> Iterator[Offsets]:
    """Yields an endless series, the same on every run, that takes four kinds of placement in turn.

    All differ; one is aligned and the others differ; all but one are alike; all suit narrow vectors but no wider.
    """
    random = Random(0)
    for turn in count():
        kind, chosen = turn % 4, turn // 4 % len(operands)
        step = _NARROWEST_VECTOR if kind == 3 else 1
        offsets: list[int] = []
        for operand in operands:
            offsets.append(_unlike(offsets, max(operand.alignment, step), random))
        if kind == 1:
            offsets[chosen] = 0
        elif kind == 2 and len(operands) > 2:
            offsets = [offset if index == chosen else offsets[chosen - 1] for index, offset in enumerate(offsets)]
        pairs = zip(operands, offsets, strict=True)
        yield tuple((operand.name, offset - offset % operand.alignment) for operand, offset in pairs)


def _unlike(others: Sequence[int], step: int, random: Random) -> int:
    """Returns a multiple of `step` that is as unlike 0 and the others in its low bits as it can be."""
    for width in (_NARROWEST_VECTOR, 2 * _NARROWEST_VECTOR, NATIVE_VECTOR_BYTES):
        taken = {offset % width for offset in (0, *others)}
        if free := [offset for offset in range(0, NATIVE_VECTOR_BYTES, step) if offset % width not in taken]:
            return free[int(random.random() * len(free))]
    return 0

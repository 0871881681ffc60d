"""What every sweep has in common: the larger sizes, and where the operands are placed."""

import itertools
from collections.abc import Iterator, Sequence
from random import Random

from codelet_test.model.case import Offsets
from codelet_test.model.limits import NATIVE_VECTOR_BYTES
from codelet_test.model.signature import Operand

LARGE_SIZES = [2**power + step for power in range(8, 17) for step in (-1, 0, 1)] + [70_001]
# Between those, for loops that work in blocks of some other length. No two have the same remainder by 64.
MEDIUM_SIZES = [64 * (4 + step * step // 12) + 37 * step % 64 for step in range(1, 31)]
MANY_CALLS = 2200
# Code tells placements apart by their low bits: those of the narrowest vector, and then those of wider ones.
_NARROWEST_VECTOR = 16


def skews(operands: Sequence[Operand]) -> Iterator[Offsets]:
    """Yields endless placements, the same on every run, with the operands misaligned by different amounts.

    Four kinds take turns: all differ; one is aligned and the others differ; all but one are alike; all suit narrow
    vectors but no wider.
    """
    random = Random(0)
    for turn in itertools.count():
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

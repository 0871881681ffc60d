"""Edge values: the inputs at which kernels go wrong."""

import math

import numpy as np

from codelet_test.inputs.complex_data import complex_edges
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import encode
from codelet_test.operations.table import CAST, Operation


def edge_values(fmt: Format, operation: Operation, target: Format) -> Array:
    """Stored values, each once. Two inputs get a shorter list than one, since every pair is tested."""
    if fmt.is_complex:
        return complex_edges(fmt, operation.arity)
    if not fmt.is_float:
        wanted = {n for n in _integers(fmt, operation, target) if fmt.lowest <= n <= fmt.highest}
        return np.array(sorted(wanted), fmt.dtype)
    magnitudes = _magnitudes(fmt, _combined(operation)) + list(operation.hard_inputs)
    if operation is CAST and target.is_float:
        magnitudes += _beside(fmt, _magnitudes(target, 2) + rounding_boundaries(target))
    elif operation is CAST:
        magnitudes += _beside(fmt, [target.highest, target.highest + 1, (target.highest + 1) / 2])
    numbers = np.array(magnitudes, np.float64)
    bits = encode(fmt, np.concatenate([numbers, -numbers])).view(fmt.bits)
    if operation is CAST and fmt.has_infinity:
        bits = np.concatenate([bits, _nans_with_payloads(fmt)])
    return np.array(sorted(set(bits.tolist())), fmt.bits).view(fmt.dtype)


def uniform_values(fmt: Format, has_subnormal: bool) -> Array:
    """Those for which a kernel may take a short cut, if a whole vector has them."""
    if fmt.part.is_float:
        return encode(fmt, np.array([0, -0.0, 1, math.inf, math.nan, *[fmt.part.smallest_subnormal] * has_subnormal]))
    return encode(fmt, np.array([0, 1] if fmt.kind == "bool" else [0, 1, -1]))


def _combined(operation: Operation) -> int:
    """The number of inputs whose edge values meet in every combination. Scales are not among them."""
    return min(operation.arity, 2) if operation.formulas else operation.arity


def _magnitudes(fmt: Format, arity: int) -> list[float]:
    tiny, normal, epsilon = fmt.smallest_subnormal, fmt.smallest_normal, fmt.epsilon
    # epsilon / 2 makes a tie when added to 1 or its neighbour; 1.5 makes one when multiplied.
    values = [0, tiny, normal, 1, fmt.highest, math.inf, math.nan]
    if arity <= 2:
        values += [normal - tiny, epsilon / 2, 0.5, 1 + epsilon, 1.5, 2, 3, 2.0**fmt.max_exponent]
    if arity == 1:
        whole = 1 / epsilon  # From here up, every value is an integer.
        values += [0.5 - epsilon / 4, 1 - epsilon / 2, 2.5, whole - 0.5, whole - 1.5, whole, whole + 1]
        values += [2 * whole - 1, 2.0**31, 2.0**32, 2.0**63, math.sqrt(normal), math.sqrt(fmt.highest)]
    return values


def rounding_boundaries(fmt: Format) -> list[float]:
    """Ties of `fmt`: to zero, between subnormals, to even and away from odd, and to overflow."""
    tiny, half_gap = fmt.smallest_subnormal, fmt.epsilon / 2
    ties = [tiny / 2, 1.5 * tiny, 2.5 * tiny, fmt.smallest_normal - tiny / 2]
    ties += [1 + half_gap, 1 + 3 * half_gap, 2 - half_gap]
    return [*ties, fmt.highest + half_gap * 2.0**fmt.max_exponent]


def _beside(fmt: Format, values: list[float]) -> list[float]:
    return [value * step for value in values for step in (1 - fmt.epsilon * 0.75, 1, 1 + fmt.epsilon * 0.75)]


def _nans_with_payloads(fmt: Format) -> Array:
    """Quiet and signalling NaNs whose payload a careless cast turns into infinity, or carries into the sign."""
    infinity = int(encode(fmt, np.array([math.inf])).view(fmt.bits)[0])
    lowest = 1 << (int(np.finfo(fmt.dtype).nmant) - fmt.mantissa_bits) if fmt.dtype.kind == "f" else 1
    quiet = lowest << (fmt.mantissa_bits - 1)
    payloads = {lowest, quiet >> 1, quiet - lowest, quiet + lowest, 2 * quiet - lowest}
    payloads |= {lowest << (fmt.mantissa_bits // 2)}
    signs = (0, 1 << (8 * fmt.size - 1))
    return np.array([sign | infinity | payload for sign in signs for payload in payloads], fmt.bits)


def _integers(fmt: Format, operation: Operation, target: Format) -> list[int]:
    width, top = 8 * fmt.size, int(fmt.highest)
    values = [0, 1, 2, top, top - 1, top + 1, top // 2 + 1]
    if _combined(operation) <= 2:
        values += [3, 7, top // 2, top // 3, width - 1, 2 ** (width // 2) - 1, 2 ** (width // 2)]
        values += [2 ** (width // 2 - 1)]
    if operation.arity == 1:
        values += [2**bit + step for bit in range(width) for step in (-1, 0, 1)]
        values += map(int, operation.hard_inputs)
    if operation is CAST and target.is_float:
        # Ties of the target, and their neighbours, which rounding twice gets wrong.
        for bit in range(target.mantissa_bits + 1, width):
            half_gap = 2 ** (bit - target.mantissa_bits - 1)
            values += [
                2**bit + half_gap,
                2**bit + half_gap + 1,
                2**bit + 3 * half_gap - 1,
                2**bit + 3 * half_gap,
            ]
    return values + [-value for value in values]

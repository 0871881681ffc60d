"""Edge values: the inputs at which kernels go wrong."""

import math

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import encode
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST


def edge_values(fmt: Format, operation: Operation, target: Format) -> Array:
    """Returns stored values, each once. Two inputs get a shorter list than one, since every pair is tested."""
    if fmt.is_complex:
        return _complex_edges(fmt, operation.arity)
    if not fmt.is_float:
        wanted = {n for n in _integers(fmt, operation, target) if fmt.lowest <= n <= fmt.highest}
        return np.array(sorted(wanted), fmt.dtype)
    magnitudes = _magnitudes(fmt, _combined(operation)) + list(operation.hard_inputs)
    if operation is CAST and target.is_float:
        magnitudes += _beside(fmt, _magnitudes(target, 2) + tie_values(target))
    elif operation is CAST:
        magnitudes += _beside(fmt, [target.highest, target.highest + 1, (target.highest + 1) / 2])
    numbers = np.array(magnitudes, np.float64)
    bits = encode(fmt, np.concatenate([numbers, -numbers])).view(fmt.bits)
    if operation is CAST and fmt.has_infinity:
        bits = np.concatenate([bits, _nans_with_payloads(fmt)])
    return np.array(sorted(set(bits.tolist())), fmt.bits).view(fmt.dtype)


def uniform_values(fmt: Format, has_subnormal: bool) -> Array:
    """Returns the values for which a kernel may take a short cut, if a whole vector has them."""
    if fmt.part.is_float:
        values = [0, -0.0, 1, math.inf, math.nan]
        return encode(fmt, np.array([*values, fmt.part.smallest_subnormal] if has_subnormal else values))
    return encode(fmt, np.array([0, 1] if fmt.kind == "bool" else [0, 1, -1]))


def _complex_edges(fmt: Format, arity: int) -> Array:
    """Returns fewer values the more inputs there are, since every combination is tested."""
    part, inf, nan = fmt.part, math.inf, math.nan
    tiny, normal, top, above_one = part.smallest_subnormal, part.smallest_normal, part.highest, 1 + part.epsilon
    # Products of these just overflow or underflow.
    large, small = math.sqrt(top), math.sqrt(normal)
    if arity == 1:
        sizes = [0.0, tiny, normal, small / 64, small, 1, above_one, large / 2, large, top, inf]
        values = [*sizes, *(-size for size in sizes), nan]
        pairs = [(real, imaginary) for real in values for imaginary in values]
    else:
        pairs = [(0.0, 0.0), (1, 0), (0, 1), (1, -1), (tiny, -tiny), (top, top), (inf, 1), (1, nan)]
    if arity == 2:
        pairs += [(-0.0, -0.0), (0.0, -0.0), (-1, -0.0), (-0.0, -1), (1, 1), (3, -4), (normal, tiny), (-top, 1)]
        pairs += [(above_one, 1), (1, -above_one), (part.epsilon / 2, 1.5), (small, small), (small / 64, -small)]
        pairs += [(large, large), (large, -large / 2), (tiny, top), (0, -inf), (inf, inf), (nan, 0), (-inf, nan)]
    return encode(fmt, np.array([complex(*pair) for pair in pairs]))


def _combined(operation: Operation) -> int:
    """Returns the number of inputs whose edge values meet in every combination. Scales are not among them."""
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


def tie_values(fmt: Format) -> list[float]:
    """Returns the ties of `fmt`: to zero, between subnormals, to even and away from odd, and to overflow."""
    tiny, half_gap = fmt.smallest_subnormal, fmt.epsilon / 2
    ties = [tiny / 2, 1.5 * tiny, 2.5 * tiny, fmt.smallest_normal - tiny / 2]
    ties += [1 + half_gap, 1 + 3 * half_gap, 2 - half_gap]
    return [*ties, fmt.highest + half_gap * 2.0**fmt.max_exponent]


def _beside(fmt: Format, values: list[float]) -> list[float]:
    return [value * step for value in values for step in (1 - fmt.epsilon * 0.75, 1, 1 + fmt.epsilon * 0.75)]


def _nans_with_payloads(fmt: Format) -> Array:
    """Returns quiet and signalling NaNs whose payload a careless cast turns into infinity, or carries into the sign."""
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

"""Each operation on integers and booleans, exact modulo 2**64. Storing the result wraps it to its type."""

from collections.abc import Callable, Sequence

import numpy as np

from codelet_test.numerics.formats import Array


def _wide(x: Array) -> Array:
    """Sign-extended to 64 bits, as unsigned, where NumPy's arithmetic wraps by definition."""
    return x.astype(np.uint64)


def _own_bits(x: Array) -> Array:
    return x.view(f"u{x.itemsize}").astype(np.uint64)


def _with_sign(magnitude: Array, is_negative: Array) -> Array:
    return np.where(is_negative, ~magnitude + 1, magnitude)


def _magnitude(x: Array) -> Array:
    return _with_sign(_wide(x), x < 0)


def _each_bit(x: Array) -> Array:
    """Each value shifted right by every count below its width."""
    return _own_bits(x)[:, np.newaxis] >> np.arange(8 * x.itemsize, dtype=np.uint64)


def _signum(x: Array) -> Array:
    return np.where(x > 0, 1, np.where(x < 0, -1, 0))


def _root(x: Array) -> Array:
    root = np.zeros(len(x), np.uint64)
    for bit in reversed(range(4 * x.itemsize)):
        trial = root | (1 << bit)
        root = np.where(trial * trial <= _wide(x), trial, root)
    return root


def _power(x: Array, y: Array) -> Array:
    result, square = np.ones(len(x), np.uint64), _wide(x)
    for bit in range(int(y.max(initial=0)).bit_length()):
        result = np.where(_wide(y) >> bit & 1, result * square, result)
        square = square * square
    return np.where(y < 0, 0, result)


def _shift_right_keeping_sign(x: Array, y: Array) -> Array:
    return np.where(x < 0, ~(~_wide(x) >> _wide(y)), _wide(x) >> _wide(y))


def _floored_remainder(x: Array, y: Array) -> Array:
    rest = _magnitude(x) % _magnitude(y)
    return _with_sign(np.where((rest != 0) & ((x < 0) != (y < 0)), _magnitude(y) - rest, rest), y < 0)


def select(x: Array, y: Array, condition: Array) -> Array:
    return np.where(condition != 0, x, y)


def clamp(x: Array, low: Array, high: Array) -> Array:
    """For floats too: a NaN passes through, and a bound that is one does nothing."""
    raised = np.where(x < low, low, x)
    return np.where(raised > high, high, raised)


def is_undefined(operation: str, numbers: Sequence[Array]) -> Array | bool:
    """Such inputs are never generated, but one step of an expression can hand them to the next."""
    x, y = numbers[0], numbers[-1]
    if operation in ("DIVIDE", "REMAINDER", "FLOORED_REMAINDER"):
        return (y == 0) | ((x == np.iinfo(x.dtype).min) & (y < 0) & (y + 1 == 0))
    if operation.startswith("SHIFT"):
        return (y < 0) | (y >= 8 * x.itemsize)
    return operation == "SQRT" and x < 0


INTEGER_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "ABSOLUTE": _magnitude,
    "BITWISE_NOT": lambda x: ~_wide(x),
    "COUNT_LEADING_ZEROS": lambda x: (_each_bit(x) == 0).sum(axis=1),
    "LOGICAL_NOT": lambda x: x == 0,
    "NEGATE": lambda x: ~_wide(x) + 1,
    "POPCOUNT": lambda x: (_each_bit(x) & 1).sum(axis=1),
    "SIGNUM": _signum,
    "SQRT": _root,
    "SQUARE": lambda x: _wide(x) * _wide(x),
    "ADD": lambda x, y: _wide(x) + _wide(y),
    "BITWISE_AND": lambda x, y: _wide(x) & _wide(y),
    "BITWISE_OR": lambda x, y: _wide(x) | _wide(y),
    "BITWISE_XOR": lambda x, y: _wide(x) ^ _wide(y),
    "BITWISE_XNOR": lambda x, y: _wide(x) ^ ~_wide(y),
    "DIVIDE": lambda x, y: _with_sign(_magnitude(x) // _magnitude(y), (x < 0) != (y < 0)),
    "EQUAL": lambda x, y: x == y,
    "GREATER_THAN_EQUAL": lambda x, y: x >= y,
    "GREATER_THAN": lambda x, y: x > y,
    "LESS_THAN_EQUAL": lambda x, y: x <= y,
    "LOGICAL_AND": lambda x, y: (x != 0) & (y != 0),
    "LOGICAL_OR": lambda x, y: (x != 0) | (y != 0),
    "LESS_THAN": lambda x, y: x < y,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MULTIPLY": lambda x, y: _wide(x) * _wide(y),
    "NOT_EQUAL": lambda x, y: x != y,
    "POWER": _power,
    "REMAINDER": lambda x, y: _with_sign(_magnitude(x) % _magnitude(y), x < 0),
    "SHIFT_LEFT": lambda x, y: _wide(x) << _wide(y),
    "SHIFT_RIGHT": lambda x, y: _own_bits(x) >> _wide(y),
    "SHIFT_RIGHT_SIGN_EXTEND": _shift_right_keeping_sign,
    "SUBTRACT": lambda x, y: _wide(x) - _wide(y),
    "FLOORED_REMAINDER": _floored_remainder,
    "MAXIMUM_NAN": np.maximum,
    "MINIMUM_NAN": np.minimum,
    "SIGNUM_NAN": _signum,
    "SELECT": select,
    "CLAMP": clamp,
    "CAST": lambda x: x,
}

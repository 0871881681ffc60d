"""Takes what a call has assigned to an output's name, if it has the right shape and type."""

from typing import Any

import numpy as np

from codelet_test.backends.python.child.libraries import as_numpy
from codelet_test.backends.python.child.operand import PlacedOperand
from codelet_test.model.kernel import Event


def store_result(operand: PlacedOperand, result: Any) -> Event | None:
    """Copies it into the operand, or returns why it can't be that."""
    target, name, is_single = operand.array, operand.name, not operand.rows.axes
    values = as_numpy(result)
    if values is None and is_single and isinstance(result, int | float | complex):
        values = _as_number(result, target.dtype)
    if values is None:
        what = "None" if result is None else _with_article(type(result).__name__)
        return Event("mismatch", f"returned {what} for {name}, and not an array")
    if values.shape != target.shape and not (is_single and values.shape == ()):
        wanted = () if is_single else target.shape
        return Event("mismatch", f"returned the shape {values.shape} for {name}, and not {wanted}")
    if values.dtype != target.dtype:
        remedy = "cast the result in the call, or give that type in --output-type or --signature"
        return Event("mismatch", f"returned {values.dtype} for {name}, and not {target.dtype}", note=remedy)
    if first := operand.preceded_by:
        target[first:] = values[first:]
    else:
        target[...] = values
    return None


def _as_number(number: int | float | complex, dtype: np.dtype[Any]) -> Any:
    """A number of Python's has no width, so it takes the output's, unless that would lose more than rounding does."""
    if isinstance(number, complex) and dtype.kind != "c":
        return np.array(number)
    values = np.array(number).astype(dtype)
    return values if dtype.kind not in "iub" or values.item() == number else np.array(number)


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0].lower() in 'aeiou' else 'a'} {noun}"

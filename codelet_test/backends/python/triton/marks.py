"""Follows two marks through a kernel's values: the buffer that a pointer is for, and the lanes that are undefined.

Both are kept in a handle's `attr`. An undefined lane holds the number of its cause, which the watch has, and others 0.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce, wraps
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from codelet_test.numerics.formats import Array

REGION, UNDEFINED = "region", "undefined"
# These move lanes, and compute nothing.
_MOVES = ("reshape", "trans", "expand_dims", "broadcast", "splat", "unsplat", "cat", "join", "split")

_Method = Callable[..., Any]


def causes_in(handle: Any) -> Array:
    found = handle.attr.get(UNDEFINED)
    return np.zeros(np.shape(handle.data), np.int32) if found is None else found


def any_causes(handles: Iterable[Any]) -> Array | None:
    """Returns for each lane a cause that any of these has there, or None if all are defined."""
    found = [each.attr[UNDEFINED] for each in handles if each is not None and UNDEFINED in each.attr]
    return reduce(np.maximum, found) if found else None


def mark(handle: Any, causes: Array | None) -> Any:
    if causes is not None and causes.any():
        handle.attr[UNDEFINED] = np.broadcast_to(causes, np.shape(handle.data))
    return handle


def carrying_marks(name: str, method: _Method) -> _Method:
    """Returns the builder's `create_NAME`, with the marks of its operands carried to its results."""
    rule = _moved if name in _MOVES else _RULES.get(name)

    @wraps(method)
    def carried(builder: Any, *arguments: Any, **more: Any) -> Any:
        result = method(builder, *arguments, **more)
        operands = arguments[3] if name == "extern_elementwise" else arguments
        if not (marked := [each for each in operands if type(each) is TensorHandle and each.attr]) or result is None:
            return result
        results = result if isinstance(result, tuple) else (result,)
        regions = {each.attr.get(REGION) for each in operands if type(each) is TensorHandle and each.dtype.is_ptr()}
        for each in results if len(regions) == 1 else ():
            if each.dtype.is_ptr():
                each.attr[REGION] = next(iter(regions))
        if any(UNDEFINED in each.attr for each in marked):
            found: Any = rule(partial(method, builder), *arguments) if rule else any_causes(marked)
            for each, own in zip(results, found if isinstance(found, tuple) else (found,), strict=True):
                mark(each, own)
        return result

    return carried


def _moved(move: _Method, *arguments: Any) -> Any:
    moved = move(
        *(TensorHandle(causes_in(each), tl.int32) if type(each) is TensorHandle else each for each in arguments)
    )
    return tuple(each.data for each in moved) if isinstance(moved, tuple) else moved.data


def _selected(_: _Method, condition: Any, first: Any, second: Any) -> Array:
    return np.maximum(causes_in(condition), np.where(condition.data, causes_in(first), causes_in(second)))


def _unless_settled_by(value: int) -> Callable[..., Array]:
    """`False & x` is false whatever x is, `True | x` is true, and the integer `0 * x` is 0."""

    def rule(_: _Method, left: Any, right: Any) -> Array:
        is_settled = [
            (each.data == np.array(value).astype(each.data.dtype)) & (causes_in(each) == 0) for each in (left, right)
        ]
        return np.where(is_settled[0] | is_settled[1], 0, np.maximum(causes_in(left), causes_in(right)))

    return rule


def _of_a_product(_: _Method, left: Any, right: Any, accumulator: Any, *__: Any) -> Array:
    rows, columns = causes_in(left).max(-1, keepdims=True), causes_in(right).max(-2, keepdims=True)
    return np.maximum(np.maximum(rows, columns), causes_in(accumulator))


def _gathered(_: _Method, source: Any, indices: Any, axis: int) -> Array:
    return np.maximum(np.take_along_axis(causes_in(source), indices.data, axis), causes_in(indices))


def _counted(_: _Method, values: Any, bins: int, mask: Any = None) -> Array:
    return np.where(True if mask is None else mask.data, causes_in(values), 0).max(keepdims=True)


_RULES: dict[str, Callable[..., Any]] = {
    "select": _selected,
    "and": _unless_settled_by(0),
    "mul": _unless_settled_by(0),
    "or": _unless_settled_by(-1),
    "dot": _of_a_product,
    "gather": _gathered,
    "histogram": _counted,
}

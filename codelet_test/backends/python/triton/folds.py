"""`tl.reduce` and `tl.associative_scan`, as trees of the kernel's own operations on whole blocks.

The interpreter's would add the bits of bfloat16, lose the marks of lanes, and take a step for each element.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from codelet_test.backends.python.triton.marks import UNDEFINED, causes_in, mark
from codelet_test.numerics.formats import Array

Tensors = tuple[Any, ...]
# By the name of Triton's own function.
_IN_ONE_STEP = {"_sum_combine": np.add, "_elementwise_max": np.fmax, "_elementwise_min": np.fmin}
_IN_ONE_STEP |= {"_argmax_combine": np.fmax, "_argmin_combine": np.fmin}


class BranchOnBlockError(TypeError):
    """An `if` or a `while` tests more than one value."""


def reduce(blocks: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, **_: Any) -> Any:
    if not isinstance(blocks, tuple | tl.tuple):
        return reduce((blocks,), axis, combine_fn, keep_dims)[0]
    axis, shape = getattr(axis, "value", axis), blocks[0].handle.data.shape
    rows = _each(lambda data: data.ravel() if axis is None else np.moveaxis(data, axis, -1), blocks)
    rows = _in_one_step(combine_fn.fn, rows) or rows
    while rows[0].handle.data.shape[-1] > 1:
        evens, odds = (_each(itemgetter(np.s_[..., at::2]), rows) for at in (0, 1))
        rows = _combined(combine_fn, evens, odds)
    folded = range(len(shape)) if axis is None else [axis % len(shape)]
    kept = [1 if at in folded else length for at, length in enumerate(shape) if keep_dims or at not in folded]
    return _each(lambda data: data.reshape(kept), rows)


def scan(blocks: Any, axis: Any, combine_fn: Any, reverse: Any = False, **_: Any) -> Any:
    if not isinstance(blocks, tuple | tl.tuple):
        return scan((blocks,), axis, combine_fn, reverse)[0]
    axis, step = getattr(axis, "value", axis), -1 if reverse else 1
    rows = _each(lambda data: np.moveaxis(data, axis, -1)[..., ::step], blocks)
    positions = np.arange(rows[0].handle.data.shape[-1])
    for shift in 2 ** np.arange((len(positions) - 1).bit_length()):
        combined = _combined(combine_fn, _each(partial(np.roll, shift=shift, axis=-1), rows), rows)
        rows = tuple(map(partial(_rearranged, partial(np.where, positions < shift)), rows, combined))
    return _each(lambda data: np.moveaxis(data[..., ::step], -1, axis), rows)


def flip(block: Any, dim: Any = None) -> Any:
    """Triton's own swaps lanes by XOR, which would spread an undefined lane's mark to its partner."""
    dim = getattr(dim, "value", dim)
    return _rearranged(partial(np.flip, axis=-1 if dim is None else dim), block)


def _in_one_step(function: Any, rows: Tensors) -> Tensors | None:
    """Folds the last axis, if the function is one of Triton's own and NumPy computes in the type as a GPU would."""
    name, dtype, values = function.__name__.partition("_tie_break")[0], rows[0].dtype, rows[0].handle.data
    operation = _IN_ONE_STEP.get(name) if function.__module__.startswith("triton.") else None
    is_plain = dtype.name in ("fp32", "fp64") or (dtype.is_int() and not dtype.is_bool())
    if not operation or not (is_plain or (dtype.name == "fp16" and operation is not np.add)):
        return None
    folded = [operation.reduce(values, -1, values.dtype, keepdims=True)]
    if name.startswith("_arg"):
        # On a GPU, what a NaN does to the index depends on the order. Here it never wins, as in Triton's interpreter.
        first = (values == folded[0]).argmax(-1, keepdims=True)
        folded.append(np.take_along_axis(rows[1].handle.data, first, -1))
    results = tuple(_tensor(data, row.dtype) for data, row in zip(folded, rows, strict=True))
    if UNDEFINED in rows[0].handle.attr:
        for result in results:
            mark(result.handle, causes_in(rows[0].handle).max(-1, keepdims=True))
    return results


def _combined(combine_fn: Any, left: Tensors, right: Tensors) -> Tensors:
    shape = left[0].handle.data.shape
    try:
        results = combine_fn(*left, *right)
    except BranchOnBlockError:
        singles = (
            _combined(combine_fn, _each(itemgetter(at), left), _each(itemgetter(at), right)) for at in np.ndindex(shape)
        )
        columns = zip(*singles, strict=True)
        return tuple(_rearranged(lambda *parts: np.concatenate(parts).reshape(shape), *column) for column in columns)
    results = results if isinstance(results, tuple | tl.tuple) else (results,)
    return tuple(
        tl.full(old.shape, 0, old.dtype) + new if not isinstance(new, tl.tensor) else new
        for old, new in zip(left, results, strict=True)
    )


def _each(move: Callable[..., Array], tensors: Tensors) -> Tensors:
    return tuple(_rearranged(move, each) for each in tensors)


def _rearranged(move: Callable[..., Any], *tensors: Any) -> Any:
    """Returns a tensor of lanes of these, which keep their marks."""
    handles = [each.handle for each in tensors]
    result = _tensor(np.asarray(move(*(each.data for each in handles))), tensors[0].dtype)
    if any(UNDEFINED in each.attr for each in handles):
        mark(result.handle, np.asarray(move(*map(causes_in, handles))))
    return result


def _tensor(data: Array, dtype: Any) -> Any:
    return tl.tensor(
        TensorHandle(np.atleast_1d(data), dtype), tl.block_type(dtype, list(data.shape)) if data.shape else dtype
    )

"""Calls a `--reference` function for a kernel with a `--signature`."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.reference import HelperRun
from codelet_test.model.shapes import values_of
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode
from codelet_test.reference.by_function import UsersFunction


def function_outputs(spec: Spec, layout: Layout, values: Arrays, *_: object) -> HelperRun:
    """Calls a `--reference` function for each test, with arrays in their shapes."""
    function = spec.operation.function
    outputs = [spec.values[name] for name in spec.signature.written_outputs if name in spec.values]
    assert isinstance(function, UsersFunction)
    call = _by_name(function, [each.name for each in spec.values.inputs], spec.signature.variables)
    numbers = {each.name: decode(each.format, values[each.name]) for each in spec.values.inputs}
    results: list[list[Array]] = []
    for test, case in enumerate(layout.cases):
        given = [
            numbers[each.name][layout.part(each, test)].reshape(each.shape(case.dims)) for each in spec.values.inputs
        ]
        shapes = [each.shape(case.dims) for each in outputs]
        if not any(map(math.prod, shapes)):
            results.append([np.zeros(0, bool)] * len(outputs))
            continue
        try:
            returned = function.returned(given, partial(call, values_of(spec.signature, case)))
        except UsageError as error:
            raise UsageError(f"{error}, at the size {case.size}", "--reference") from None
        results.append(list(_checked(function, returned, outputs, shapes, str(case.size))))
    columns = zip(outputs, zip(*results, strict=True), strict=True)
    return HelperRun({each.name: _joined(each.format, parts) for each, parts in columns})


def _by_name(function: UsersFunction, names: Sequence[str], variables: Sequence[str]) -> Callable[..., object]:
    """Returns a caller that passes inputs by name, or in order if the function has other names, and sizes if asked."""
    try:
        parameters = inspect.signature(function.function).parameters
    except (TypeError, ValueError):
        parameters = {}  # type: ignore[assignment]
    keywords = {name for name, each in parameters.items() if each.kind is not each.POSITIONAL_ONLY}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    is_named = keywords >= set(names) or (takes_any and not isinstance(function.function, np.vectorize))
    sizes = [
        name for name in variables if name in keywords and (is_named or list(parameters).index(name) >= len(names))
    ]

    def call(values: Mapping[str, int], *arrays: Array) -> object:
        given = [each if each.ndim else each[()] for each in arrays]
        named = dict(zip(names, given, strict=True)) if is_named else {}
        return function.function(*([] if is_named else given), **named, **{name: values[name] for name in sizes})

    return call


def _checked(
    function: UsersFunction, returned: Any, outputs: Sequence[Operand], shapes: Sequence[tuple[int, ...]], size: str
) -> Iterator[Array]:
    names = [each.name for each in outputs]
    if isinstance(returned, Mapping) and returned.keys() == set(names):
        returned = [returned[name] for name in names]
    elif len(outputs) == 1:
        returned = [returned]
    if not isinstance(returned, tuple | list) or len(returned) != len(outputs):
        raise UsageError(f"--reference {function.name} must end with `return {', '.join(names)}`", "--reference")
    for result, output, shape in zip(returned, outputs, shapes, strict=True):
        yield function.checked(result, shape, output.format.is_complex, f" of {output.name} at {size}").ravel()


def _joined(fmt: Format, parts: Sequence[Array]) -> Array:
    if fmt.part.is_float:
        return np.concatenate(parts).astype(np.complex128 if fmt.is_complex else np.float64)
    values = np.concatenate([each for each in parts if each.size] or [np.zeros(0, np.int64)])
    return values.view(np.uint8) if values.dtype == bool else values

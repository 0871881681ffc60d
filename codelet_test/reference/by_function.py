"""`--reference FILE.py:FUNCTION`: a user's function as the reference."""

import inspect
import math
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.reference import Expectation, Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import COMPLEX_FORMATS, DOUBLE, FORMATS, Array, Format
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.structs import Field
from codelet_test.operations.operation import Operation
from codelet_test.reference.elementwise import Elementwise, rule_for
from codelet_test.reference.expected import ByResults, is_scale
from codelet_test.reference.flushing import flushed_arrays
from codelet_test.reference.fold import in_any_order

# A result that is rounded and judged as a user's function's is.
_AS_GIVEN = Operation("", 1, "", function=np.asarray)


class ByFunction:
    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation:
        """Where an output may depend on a whole block or row, the function gets whole operands."""
        if spec.is_elementwise and not spec.contents:
            return Elementwise().expect(spec, layout, inputs, settings)

        @cache
        def flushed_outputs() -> list[list[Array]]:
            return [_outputs(spec, layout, reading) for reading in flushed_arrays(spec.values.inputs, inputs.values)]

        def flushed_results(index: int) -> list[Array]:
            return [_widened(outputs[index]) for outputs in flushed_outputs()]

        short = (operand for operand in spec.values.outputs if not operand.is_full)
        outputs, is_free = [], {each.name: np.array(_elements_per_item(layout, each)) == 0 for each in short}
        for index, results in enumerate(map(_widened, _outputs(spec, layout, inputs.values))):
            operand = spec.values.outputs[index]
            field, tolerance = Field("", operand.format), spec.tolerance
            if is_scale(spec, operand, field):
                tolerance = replace(tolerance, max_abs_error=0)
            source = {"f": DOUBLE, "c": COMPLEX_FORMATS[-1]}.get(results.dtype.kind, FORMATS["longlong"])
            expected = ByResults(
                operation=spec.operation,
                operand=operand,
                field=field,
                rule=rule_for(_AS_GIVEN, (source,), operand.format, tolerance),
                arguments=[results],
                flushed_results=partial(flushed_results, index),
                inputs=[(source, results)] if spec.contents else [],
                is_free=is_free.get(operand.name),
                in_any_order=in_any_order(spec, layout, inputs),
            )
            outputs.append(expected)
        return Expectation(outputs, is_free=is_free)


def _widened(results: Array) -> Array:
    """Returns truth values and short integers in 64 bits, as floats come already."""
    return results.astype(np.int64) if results.itemsize < 8 else results


def _outputs(spec: Spec, layout: Layout, inputs: Arrays) -> list[Array]:
    """Where an output is one value for a test or for a row, the function gets each of those alone."""
    function, outputs = spec.operation.function, spec.values.outputs
    assert isinstance(function, UsersFunction)
    numbers = [
        decode(each.format, inputs[each.name] if each.is_full else layout.broadcast(each, inputs[each.name]))
        for each in spec.values.inputs
    ]
    short = next((each for each in outputs if not each.is_full), None)
    if not short:
        return function.outputs(numbers, {each.name: (int(layout.starts(each)[-1]), each.format) for each in outputs})
    lengths, pieces = _elements_per_item(layout, short), []
    for stop, length in zip(np.cumsum(lengths), lengths, strict=True):
        wanted = {each.name: (length if each.is_full else 1, each.format) for each in outputs}
        if length:
            pieces.append(function.outputs([values[stop - length : stop] for values in numbers], wanted))
        else:  # A function such as `max` has no result for an empty row.
            pieces.append([np.zeros(count, bool) for count, _ in wanted.values()])
    return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]


def _elements_per_item(layout: Layout, operand: Operand) -> list[int]:
    """Returns the length of each test or each row, for an operand that has one value for each of those."""
    if not operand.axes:
        return [case.elements for case in layout.cases]
    return [length for case in layout.cases for length in case.rows]


@frozen
class UsersFunction:
    # As the user wrote it.
    name: str
    function: Callable[..., object]
    gives_complex: bool = False

    def __call__(self, *numbers: Array) -> Array:
        if not numbers[0].size:
            # Which np.vectorize, for one, refuses.
            return np.empty(0)
        return self.checked(self.returned(numbers), numbers[0].shape, self.gives_complex, "")

    def outputs(self, numbers: Sequence[Array], wanted: dict[str, tuple[int, Format]]) -> list[Array]:
        """Returns an array for each output, whose length and format `wanted` gives by name."""
        if not any(length for length, _ in wanted.values()):
            return [np.empty(0, np.complex128 if fmt.is_complex else float) for _, fmt in wanted.values()]
        result = self.returned(numbers)
        parts: Sequence[object] = [result]
        if len(wanted) > 1:
            is_pair = isinstance(result, tuple | list) or (isinstance(result, np.ndarray) and result.ndim == 2)
            if not is_pair or len(parts := result) != len(wanted):
                cause = f"must return two arrays, for {' and '.join(wanted)}: write `return first, second`"
                raise UsageError(f"--reference {self.name} {cause}", "--reference")
        pairs = zip(parts, wanted.items(), strict=True)
        return [self.checked(part, (length,), fmt.is_complex, f" of {name}") for part, (name, (length, fmt)) in pairs]

    def returned(self, numbers: Sequence[Array], caller: Callable[..., object] | None = None) -> Any:
        """Calls it, through `caller` if there is one."""
        try:
            # What it prints must not corrupt a report. It gets copies, since it may work in place.
            with redirect_stdout(sys.stderr), np.errstate(all="ignore"):
                return (caller or self.function)(*(values.copy() for values in numbers))
        except (Exception, SystemExit) as error:
            raise UsageError(self._explained(error, numbers), "--reference") from None

    def checked(self, returned: object, shape: tuple[int, ...], is_complex: bool, whose: str) -> Array:
        try:
            with np.errstate(all="ignore"):
                result = _as_numbers(np.asarray(returned))
        except Exception as error:
            raise UsageError(f"--reference {self.name} returned no array: {error}", "--reference") from None
        if math.prod(shape) == result.size == 1:
            result = result.reshape(shape)
        if result.shape != shape or result.dtype.kind not in ("c" if is_complex else "biuf"):
            wanted = "x".join(map(str, shape)) or 1
            hint = ", unless --output-type says otherwise" if (result.dtype.kind == "c") != is_complex else ""
            raise UsageError(
                f"--reference {self.name} returned {result.dtype} of shape {result.shape} for {wanted} "
                f"elements{whose}; it must return one {'complex' if is_complex else 'real'} number for each{hint}",
                "--reference",
            )
        if result.dtype.kind not in "fc":
            return result
        return np.ascontiguousarray(result, np.complex128 if is_complex else np.float64)

    def _explained(self, error: BaseException, numbers: Sequence[Array]) -> str:
        path = self.name.rpartition(":")[0]
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        place = f" at line {lines[-1]}" if lines else ""
        is_for_scalars = any(words in str(error) for words in ("truth value of an array", "to Python scalars"))
        advice = ", so use NumPy's functions, or mark it with @numpy.vectorize" if is_for_scalars else ""
        types = " and ".join(dict.fromkeys(str(each.dtype) for each in numbers))
        return (
            f"--reference {self.name} raised {type(error).__name__}{place}: {error}; "
            f"it is called with {len(numbers)} NumPy array(s) of {types}{advice}"
        )


def with_constants(
    function: Callable[..., object], arity: int, constants: dict[str, int | float]
) -> Callable[..., object]:
    """Returns the function, given each --param as a global name, and as an argument if it has a parameter for it."""
    if not constants:
        return function
    getattr(inspect.unwrap(function), "__globals__", {}).update(constants)
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return function
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    further = list(parameters)[arity:]
    return partial(function, **{name: value for name, value in constants.items() if takes_any or name in further})


def _as_numbers(result: Array) -> Array:
    """Returns Python's integers, mpmath's numbers and the types of ml_dtypes in a type of NumPy's own, if any fits."""
    if result.dtype.kind not in "OV" or any(value is None for value in result.flat):
        return result
    if all(isinstance(value, int) for value in result.flat):
        # Those past 64 bits wrap, as they do in the output.
        wrapped = np.array([value % 2**64 for value in result.flat], np.uint64).reshape(result.shape)
        return wrapped.view(np.int64) if result.min() < 0 else wrapped
    with suppress(TypeError, ValueError):
        return result.astype(np.float64)
    return result

"""`--reference FILE.py:FUNCTION`: a user's function as the reference."""

import inspect
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Array, Format


@dataclass(frozen=True)
class UsersFunction:
    # As the user wrote it.
    name: str
    function: Callable[..., object]
    gives_complex: bool = False

    def __call__(self, *numbers: Array) -> Array:
        if not numbers[0].size:
            # Which np.vectorize, for one, refuses.
            return np.empty(0)
        return self._checked(self._returned(numbers), len(numbers[0]), self.gives_complex, "")

    def outputs(self, numbers: Sequence[Array], wanted: dict[str, tuple[int, Format]]) -> list[Array]:
        """An array for each output, whose length and format `wanted` gives by name."""
        if not any(length for length, _ in wanted.values()):
            return [np.empty(0, np.complex128 if fmt.is_complex else float) for _, fmt in wanted.values()]
        result = self._returned(numbers)
        parts: Sequence[object] = [result]
        if len(wanted) > 1:
            is_pair = isinstance(result, tuple | list) or (isinstance(result, np.ndarray) and result.ndim == 2)
            if not is_pair or len(parts := result) != len(wanted):
                cause = f"must return two arrays, for {' and '.join(wanted)}: write `return first, second`"
                raise UsageError(f"--reference {self.name} {cause}", "--reference")
        pairs = zip(parts, wanted.items(), strict=True)
        return [self._checked(part, length, fmt.is_complex, f" of {name}") for part, (name, (length, fmt)) in pairs]

    def _returned(self, numbers: Sequence[Array]) -> Any:
        try:
            # What it prints must not corrupt a report. It gets copies, since it may work in place.
            with redirect_stdout(sys.stderr), np.errstate(all="ignore"):
                return self.function(*(values.copy() for values in numbers))
        except (Exception, SystemExit) as error:
            raise UsageError(self._explained(error, numbers), "--reference") from None

    def _checked(self, returned: object, length: int, is_complex: bool, whose: str) -> Array:
        try:
            with np.errstate(all="ignore"):
                result = _as_numbers(np.asarray(returned))
        except Exception as error:
            raise UsageError(f"--reference {self.name} returned no array: {error}", "--reference") from None
        if length == 1 and not result.ndim:
            result = result.reshape(1)
        if result.shape != (length,) or result.dtype.kind not in ("c" if is_complex else "biuf"):
            hint = ", unless --output-type says otherwise" * ((result.dtype.kind == "c") != is_complex)
            raise UsageError(
                f"--reference {self.name} returned {result.dtype} of shape {result.shape} for {length} "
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
        return (
            f"--reference {self.name} raised {type(error).__name__}{place}: {error}; "
            f"it is called with {len(numbers)} NumPy array(s) of {numbers[0].dtype}"
            + ", so use NumPy's functions, or mark it with @numpy.vectorize"
            * is_for_scalars
        )


def knowing(function: Callable[..., object], arity: int, constants: dict[str, int | float]) -> Callable[..., object]:
    """The function, given each --param as a global name, and as an argument if it has a parameter for it."""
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
    """Python's integers, mpmath's numbers and the types of ml_dtypes, in a type of NumPy's own if there is one."""
    if result.dtype.kind not in "OV" or any(value is None for value in result.flat):
        return result
    if all(isinstance(value, int) for value in result.flat):
        # Those past 64 bits wrap, as they do in the output.
        wrapped = np.array([value % 2**64 for value in result.flat], np.uint64).reshape(result.shape)
        return wrapped.view(np.int64) if result.min() < 0 else wrapped
    with suppress(TypeError, ValueError):
        return result.astype(np.float64)
    return result

"""`--reference FILE.py:FUNCTION`: a user's function as the reference."""

import inspect
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Array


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
        try:
            # What it prints must not corrupt a report. It gets copies, since it may work in place.
            with redirect_stdout(sys.stderr), np.errstate(all="ignore"):
                result = _as_numbers(np.asarray(self.function(*(values.copy() for values in numbers))))
        except (Exception, SystemExit) as error:
            raise UsageError(self._explained(error, numbers), "--reference") from None
        if result.shape != numbers[0].shape or result.dtype.kind not in ("c" if self.gives_complex else "biuf"):
            is_other_kind = (result.dtype.kind == "c") != self.gives_complex
            raise UsageError(
                f"--reference {self.name} returned {result.dtype} of shape {result.shape} for {len(numbers[0])} "
                f"elements; it must return one {'complex' if self.gives_complex else 'real'} number for each"
                + ", unless --output-type says otherwise"
                * is_other_kind,
                "--reference",
            )
        if self.gives_complex:
            return result.astype(np.complex128)
        return result.astype(np.float64) if result.dtype.kind == "f" else result

    def _explained(self, error: BaseException, numbers: tuple[Array, ...]) -> str:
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

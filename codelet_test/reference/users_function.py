"""`--reference FILE.py:FUNCTION`: a user's function as the reference."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Array


@dataclass(frozen=True)
class UsersFunction:
    # As the user wrote it.
    name: str
    function: Callable[..., object]

    def __call__(self, *numbers: Array) -> Array:
        try:
            # Copies, since the function may work in place.
            result = np.asarray(self.function(*(values.copy() for values in numbers)))
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"--reference {self.name} raised {type(error).__name__}: {error}; "
                f"it is called with {len(numbers)} NumPy array(s) of {numbers[0].dtype}",
                "--reference",
            ) from None
        if result.dtype.kind == "O" and all(isinstance(value, int) for value in result.flat):
            result = np.array([value % 2**64 for value in result.flat], np.uint64).reshape(result.shape)
        if result.shape != numbers[0].shape or result.dtype.kind not in "biuf":
            raise UsageError(
                f"--reference {self.name} returned {result.dtype} of shape {result.shape} for {len(numbers[0])} "
                "elements; it must return one real number for each",
                "--reference",
            )
        return result.astype(np.float64) if result.dtype.kind == "f" else result

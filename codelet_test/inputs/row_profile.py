"""What the data of a kernel with a `--signature` must suit: along which axes it sums, and how much a sum can hold."""

import math
from functools import cached_property, lru_cache
from typing import Any

from codelet_test.expr.formula import Formula, Step
from codelet_test.expr.terms import computing_format, widest
from codelet_test.frozen import frozen
from codelet_test.model.case import Case
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec

_SUMS = ("sum", "mean", "cumsum")
EXPONENTIALS = ("softmax", "log_softmax", "logsumexp")
# Integers are summed exactly, so only a float limits the number of terms.
_BITS_OF_INTEGERS = 40
# Against a reference, a whole result must stay so small that 1 is many ULP of it.
_SPARE_BITS_FOR_A_REFERENCE = 4


@frozen(eq=False)
class Profile:
    spec: Spec

    @cached_property
    def formula(self) -> Formula | None:
        """Returns None where only a reference says what is computed."""
        return self.spec.operation if isinstance(self.spec.operation, Formula) else None

    @cached_property
    def arrays(self) -> list[Operand]:
        """Returns the inputs that are arrays, the largest first: that one gets a kind's special values."""
        return sorted((each for each in self.spec.values.inputs if each.axes), key=lambda each: -len(each.axes))

    @cached_property
    def has_scalars(self) -> bool:
        return len(self.arrays) < len(self.spec.values.inputs)

    @cached_property
    def has_only_values(self) -> bool:
        """Returns whether its single values are the data itself, and no scales, starts or steps."""
        return not (self.arrays or self.spec.signature.variables)

    @cached_property
    def folded(self) -> frozenset[str]:
        """Returns the dimensions along which a result may depend on many elements."""
        if self.formula:
            return self.formula.folded
        names = {dim.name for each in self.arrays for dim, _ in each.axes}
        kept = set.intersection(*({dim.name for dim, _ in each.axes} for each in self.spec.values.outputs))
        return frozenset(names - kept or [each.axes[-1].dim.name for each in self.arrays[:1]])

    def is_folded(self, operand: Operand) -> bool:
        return any(dim.name in self.folded for dim, _ in operand.axes)

    def row_axes(self, operand: Operand) -> tuple[bool, ...]:
        """Returns for each axis whether a row runs along it. If none is folded, the last one does."""
        if self.is_folded(operand):
            return tuple(dim.name in self.folded for dim, _ in operand.axes)
        return tuple(place == len(operand.axes) for place in range(1, len(operand.axes) + 1))

    def terms(self, case: Case) -> int:
        """Returns the most elements of one input that a result may depend on."""
        values: Any = case.dims
        return int(max(math.prod(values[index] for index in each) for each in self._folded_indices))

    @cached_property
    def _folded_indices(self) -> list[list[int]]:
        return [[], *([dim.index for dim, _ in each.axes if dim.name in self.folded] for each in self.arrays)]

    @cached_property
    def degree(self) -> int:
        """Returns the most array elements that may be multiplied in one term."""
        return self.formula.degree if self.formula else max(sum(map(self.is_folded, self.arrays)), 2)

    @cached_property
    def products(self) -> int:
        """Returns how many steps multiply or divide. Their order decides what overflows."""
        steps = self.formula.terms if self.formula else ()
        return (
            sum(isinstance(each, Step) and each.name in ("MULTIPLY", "DIVIDE") for each in steps) if self.formula else 2
        )

    def has_fold(self, *names: str) -> bool:
        """Returns whether it has any of these folds, or may have."""
        return not self.formula or any(fold.name in names for fold in self.formula.folds)

    @cached_property
    def sums_exponentials(self) -> bool:
        """Returns whether it is a softmax or the like, to which a very negative element adds nothing."""
        return bool(self.formula) and self.has_fold(*EXPONENTIALS) and not self.has_fold(*_SUMS)

    @cached_property
    def is_logical(self) -> bool:
        """Returns whether one element may decide between true and false."""
        if self.formula:
            return self.has_fold("all", "any")
        return any(each.format.kind == "bool" for each in self.spec.values.outputs)

    def is_updated(self, operand: Operand) -> bool:
        return any(each.name == operand.name for each in self.spec.values.outputs)

    @cached_property
    def precision(self) -> int:
        """Returns the bits of the narrowest float that a sum is made or stored in."""
        formats = [each.format.part for each in self.spec.values.outputs if each.format.part.is_float]
        if self.formula:
            formats += [fold.format for fold in self.formula.folds if fold.name in _SUMS and fold.format.is_float]
        elif floats := [each.format.part for each in self.arrays if each.format.part.is_float]:
            formats += [computing_format(widest(floats), fmt) for fmt in formats or floats]
        return min((fmt.mantissa_bits + 1 for fmt in formats), default=_BITS_OF_INTEGERS)

    @cached_property
    def bits(self) -> int:
        """Returns the bits that a sum of whole products may fill, if it is to stay exact when scaled and added to."""
        is_complex = any(each.format.is_complex for each in self.arrays)
        spare = 1 + (2 if self.has_scalars else 0) + (1 if is_complex else 0)
        return max(
            self.precision - spare - (0 if self.formula or self.precision < 16 else _SPARE_BITS_FOR_A_REFERENCE), 2
        )

    @cached_property
    def capacity(self) -> int:
        """Returns how many terms of a sum can be other than zero, if each one is to show in the result."""
        if self.sums_exponentials:
            return round(2 ** (0.35 * self.precision))
        if not self.has_fold(*_SUMS):
            return 2**_BITS_OF_INTEGERS
        most = 2**self.bits
        # A root or a quotient is never exact, so a term must stand out from its rounding errors.
        return most if not self.formula or self.formula.is_polynomial else min(most, round(2 ** (0.4 * self.precision)))


profile_of = lru_cache(256)(Profile)

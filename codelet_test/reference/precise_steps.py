"""The exact value of a whole expression, for measuring errors: in float64 unless that cancels or overflows."""

from collections.abc import Sequence
from itertools import count

import gmpy2
import numpy as np

from codelet_test.expr.tree import Apply, Node, fold
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import DOUBLE, Array
from codelet_test.numerics.rounding import spacing
from codelet_test.numerics.ulp import Exact, identical
from codelet_test.operations.operation import Rounded, Within
from codelet_test.operations.table import CAST
from codelet_test.reference.exact import Evaluator, rounded_to_odd
from codelet_test.reference.precise import nearest_double, precise_function
from codelet_test.reference.steps import holds_all, leaf_value, step_value

# In ULP: a value that float64 gives no better than this is computed again.
_DOUBT = 2.0**-16


@frozen(kw_only=True)
class PreciseEvaluator(Evaluator):
    """Its target is a float."""

    root: Node

    def for_rounding(self, numbers: Sequence[Array]) -> Array:
        return self.for_measuring(numbers).values

    def for_measuring(self, numbers: Sequence[Array], settles_ties: bool = True) -> Exact:
        fmt, values, disturbed = self.target, self.quickly(numbers).copy(), _disturbed(self.root, numbers)
        gap, excess = spacing(fmt, values), np.zeros(len(values))
        tolerance = gap * (2**20 if fmt == DOUBLE else _DOUBT)
        is_unstable = ~(np.abs(disturbed - values) <= tolerance) & ~identical(disturbed, values)
        is_unstable &= ~(np.minimum(np.abs(disturbed), np.abs(values)) > 2 * fmt.highest)
        is_close = np.isfinite(values) if fmt == DOUBLE else settles_ties & (np.abs(values / gap % 1 - 0.5) <= _DOUBT)
        # Enough bits for a sum of the largest and the smallest input, and for a product of two such.
        for doubtful, bits in ((is_unstable, 4400 if self.source == DOUBLE else 640), (is_close & ~is_unstable, 256)):
            if doubtful.any():
                with gmpy2.context(precision=bits):
                    results = _precisely(self.root, [each[doubtful] for each in numbers])
                    values[doubtful], excess[doubtful] = np.array(list(map(nearest_double, results))).T
        return Exact(values, excess) if fmt == DOUBLE else Exact(rounded_to_odd(values, excess))


def _is_inexact(step: Apply) -> bool:
    return step.format.is_float and isinstance(step.operation.on_floats, Rounded | Within)


def _disturbed(root: Node, numbers: Sequence[Array]) -> Array:
    """Computes with a small error in each step, and no overflow. Where that changes much, float64 can't be trusted."""
    steps = count(1)

    def visit(node: Node, arguments: list[Array]) -> Array:
        if not isinstance(node, Apply):
            return leaf_value(node, numbers)
        values = step_value(node, arguments)
        if not _is_inexact(node):
            return values
        values = values * (1 + next(steps) * 2.0**-51)
        return np.where(np.isfinite(arguments).all(axis=0), values.clip(DOUBLE.lowest, DOUBLE.highest), values)

    return fold(root, visit)


def _precisely(root: Node, numbers: Sequence[Array]) -> Array:
    """Floats are arrays of MPFR numbers here."""
    as_mpfr = np.frompyfunc(gmpy2.mpfr, 1, 1)

    def visit(node: Node, arguments: list[Array]) -> Array:
        if not isinstance(node, Apply):
            values = leaf_value(node, numbers)
        elif _is_inexact(node):
            return np.asarray(np.frompyfunc(precise_function(node.operation), len(arguments), 1)(*arguments))
        elif node.operation.has_condition:
            return np.where(arguments[2], arguments[0], arguments[1])
        elif node.operation is CAST and holds_all(node.format, node.arguments[0].format):
            return arguments[0]
        else:
            rounded = [each.astype(np.float64) if each.dtype == object else each for each in arguments]
            values = step_value(node, rounded)
            if node.format.is_float and node.operation.on_floats.passes_argument:
                matches = [identical(values, sign * each) for sign in (1, -1) for each in rounded]
                return np.select(matches, [sign * each for sign in (1, -1) for each in arguments], as_mpfr(values))
        return as_mpfr(values) if node.format.is_float else values

    return fold(root, visit)

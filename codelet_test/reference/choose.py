"""Chooses the reference for a spec."""

from codelet_test.model.reference import Reference
from codelet_test.model.spec import Spec
from codelet_test.reference.elementwise import Elementwise
from codelet_test.reference.elementwise import rules_for as rules_for


def reference_for(spec: Spec) -> Reference:
    """Returns the one that suits its operation. A `ByKernel` is made by whoever has the other kernel."""
    if spec.operation.function:
        from codelet_test.reference.by_function import ByFunction  # Most runs are spared its imports.

        return ByFunction()
    if spec.operation.is_fold:
        from codelet_test.reference.fold import Fold  # Likewise.

        return Fold()
    return Elementwise()

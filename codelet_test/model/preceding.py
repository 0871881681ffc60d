"""Tests that are preceded by billions of zeros, so that only the last programs of a huge grid work on their data.

The zeros lengthen one dimension, at the start of every operand that has it. What follows them is judged as it would be
alone, so no result may depend on another place along that dimension.
"""

from functools import lru_cache

from codelet_test.model.signature import Dim
from codelet_test.model.spec import Spec


@lru_cache(256)
def leading_dim(spec: Spec) -> Dim | None:
    """Returns the dimension that zeros can lengthen, if one is known to have that property."""
    signature = spec.signature
    if spec.contents or signature.aliased or not signature.outputs[0].axes:
        return None
    dim = signature.outputs[0].axes[0].dim
    if not signature.is_shaped:
        return None if spec.operation.is_unnamed or signature.block > 1 else dim
    from codelet_test.expr.formula import Formula, Length  # Most runs are spared its imports.

    if not isinstance(formula := spec.operation, Formula) or dim.kind != "variable" or dim.name in formula.folded:
        return None
    is_a_number = any(isinstance(term, Length) and dim.name in term.name for term in formula.terms)
    is_in_another = any(each.kind == "derived" and dim.name in each.name for each in signature.dims)
    is_further_in = any(axis.dim == dim for operand in signature.operands for axis in operand.axes[1:])
    leads_all_outputs = all(output.axes and output.axes[0].dim == dim for output in signature.outputs)
    return dim if leads_all_outputs and not (is_a_number or is_in_another or is_further_in) else None

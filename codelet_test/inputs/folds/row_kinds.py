"""The kinds of row that a reduction is tested on, and how many elements of one can count at once."""

import math

from codelet_test.model.spec import Spec
from codelet_test.operations.reductions import SELECTIONS, SUMS

# Ordinary rows in which one element is replaced, and rows of one value.
PLANTED = {"a zero": 0.0, "a NaN": math.nan, "+inf": math.inf, "-inf": -math.inf, "both infinities": math.inf}
UNIFORM = {"only -0": -0.0, "only NaNs": math.nan, "only +inf": math.inf, "only -inf": -math.inf}
NOT_FINITE = tuple(kind for kind, value in (PLANTED | UNIFORM).items() if not math.isfinite(value))
KINDS = (
    "ordinary values", "random values", "negative values", "positive values", "large values", "subnormals",
    "only the identity", *PLANTED, *UNIFORM, "no identity",
)  # fmt: skip


def kinds_for(spec: Spec) -> list[str]:
    """Returns the kinds that suit the operation and the type, and that the kernel's contract allows."""
    name, fmt, contract = spec.operation.name, spec.data_type, spec.contract
    is_extreme = name in ("MIN", "MAX")
    low, high = contract.domain or (-math.inf, math.inf)
    suits = {
        "negative values": is_extreme or (name in ("ADD", "LOG_ADD") and fmt.kind != "unsigned"),
        "positive values": is_extreme,
        "large values": is_extreme or (fmt.is_float and name != "MUL"),
        "subnormals": fmt.is_float and (is_extreme or name == "ADD") and not spec.tolerance.flush_subnormals,
        "only the identity": name in SELECTIONS,
        "no identity": name in ("LOGICAL_AND", "LOGICAL_OR"),
        "a zero": name == "MUL" and low <= 0 <= high,
        "only -0": fmt.is_float and name != "LOG_ADD" and low < 0 <= high,
    } | dict.fromkeys(NOT_FINITE, fmt.is_float and not contract.finite_only and not contract.domain)
    return [kind for kind in KINDS if suits.get(kind, True)]


def capacity(spec: Spec, kind: str = KINDS[0]) -> int:
    """Returns how many elements of a row can count at once, with the loss of any one still beyond the limit."""
    name, source, target = spec.operation.name, spec.data_type, spec.output_type
    headroom = 4 if spec.signature.works_in_place or (not source.is_float and len(spec.values.inputs) > 1) else 1
    if name in SELECTIONS:
        return 1
    if not source.is_float:
        most = min(int(target.highest), 2**52)
        return max(most // headroom if name in SUMS or source.kind == "unsigned" else most.bit_length() - 3, 1)
    if name == "MUL":
        return min(source.max_exponent, target.max_exponent) - 6
    integers = 2 << min(source.mantissa_bits, target.mantissa_bits)
    if name == "LOG_ADD":
        return max(math.isqrt(integers // 64), 1)
    return math.isqrt(integers) if kind == "random values" else integers // headroom

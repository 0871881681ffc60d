"""The type that an operation gives when the caller names one."""

from codelet_test.errors import UsageError
from codelet_test.numerics.formats import FLOAT, HALF, Format
from codelet_test.operations.table import CAST, Operation


def takes_destination_type(operation: Operation) -> bool:
    return operation is CAST or operation.name in ("VARIANCE_TO_INV_STD_DEV", "INV_STD_DEV_TO_VARIANCE")


def destination_type(operation: Operation, source: Format, named: Format | None) -> Format:
    if named is None:
        return operation.result_format(source)
    if not takes_destination_type(operation):
        raise UsageError(
            f"{operation.name} takes no destination type, as only casts, variance conversions and reductions do; "
            f"cast its result to {named.name}"
        )
    if operation is not CAST and named != source and {source, named} != {HALF, FLOAT}:
        raise UsageError(f"{operation.name} converts between half and float, not {source.name} and {named.name}")
    return named

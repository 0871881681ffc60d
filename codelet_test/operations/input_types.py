"""The types of a scaled operation's inputs, where they may differ."""

from collections.abc import Sequence

from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import FILL

# Those of a, of b and of the scales; empty if all have the data type.
InputTypes = tuple[Format, ...]


def input_types_from(formats: Sequence[Format]) -> InputTypes:
    """Reads them as PopLibs lists them: one type for all; the data's and the scales'; or a's, b's and the scales'."""
    names = ", ".join(fmt.name for fmt in formats)
    if len(formats) > 3:
        raise UsageError(f"{names} are too many input types; give those of a, of b and of the scales", "--input-types")
    if len(set(formats)) == 1:
        return ()
    if not all(fmt.is_float and fmt.size > 1 for fmt in formats):
        raise UsageError(f"the input types {names} can't be mixed: only floats of 16 bits or more can", "--input-types")
    return formats[0], formats[-2], formats[-1]


def check_mixable(operation: Operation, types: InputTypes) -> None:
    if types and (not operation.formulas or operation is FILL):
        raise UsageError(
            f"the inputs of {operation.name} have one type, unlike those of SCALED_ADD and its like; "
            "give that as the data type, and the result's as the output type",
            "--input-types",
        )

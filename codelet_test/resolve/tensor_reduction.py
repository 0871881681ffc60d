"""Turns the options of `tensor --reduce` into a program."""

import re
from collections.abc import Sequence

from codelet_test.cli.command import Options
from codelet_test.errors import UsageError, shortened
from codelet_test.numerics.formats import BOOL
from codelet_test.operations.reductions import reduction_named
from codelet_test.resolve.tensor_operands import input_formats, operands_from
from codelet_test.tensor.descriptors import shape_text
from codelet_test.tensor.lowering import Program
from codelet_test.tensor.reduction import check_reducible, lower_reduction


def reduction_from(options: Options) -> Program:
    for flag in ("--operation", "--expr", "--in-place", "--fuse", "--print-codelet"):
        if getattr(options, flag[2:].replace("-", "_")):
            raise UsageError(f"{flag} is for element-wise work, and does not go with --reduce; run them apart", flag)
    operation = reduction_named(options.reduce)
    (source,) = [BOOL] if operation.types == "bool" and not options.data_type else input_formats(options, 1)
    target = options.output_type or source
    (tensor,), _, tiles = operands_from(options, [source])
    check_reducible(operation, tensor, target)
    return lower_reduction(operation, tensor, _dims(options.dims, tensor.shape), target, tiles)


def _dims(words: Sequence[str], shape: tuple[int, ...]) -> list[int]:
    if not words:
        return list(range(len(shape)))
    text = " ".join(words).strip()
    inside = text[1:-1].strip() if text[:1] + text[-1:] in ("{}", "[]") else text
    if not text or not re.fullmatch(r"(-?[0-9]{1,20}(\s*[,\s]\s*-?[0-9]{1,20})*)?", " ".join(inside.split())):
        raise UsageError(
            f"--dims {shortened(text)!r} is malformed: write whole numbers, such as 0 2 or {{0,2}}", "--dims"
        )
    dims = [int(word) for word in re.findall("-?[0-9]+", inside)]
    for index, dim in enumerate(dims):
        if not 0 <= dim < len(shape):
            known = f"its dimensions are 0 to {len(shape) - 1}" if shape else "it has none"
            raise UsageError(f"--dims {dim} is no dimension of the shape {shape_text(shape)}: {known}", "--dims")
        if dim in dims[:index]:
            raise UsageError(f"--dims names dimension {dim} twice; give it once", "--dims")
    return sorted(dims)

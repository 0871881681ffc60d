"""Codelets whose recorded results must not change. Leave them as they are."""

import numpy as np

from codelet_test import codelet


@codelet(operation="negate", data_type="int", shape="UnaryOp2D")
def negate(worker, a, out):
    for row, target in zip(a, out, strict=True):
        worker.store(target, 0, -worker.load(row, 0, len(row), 4), 4)


@codelet(operation="maximum", data_type="float", shape="BinaryOp2D")
def minimum_from_five(worker, a, b, out):
    for x, y, target in zip(a, b, out, strict=True):
        function = np.fmin if len(x) >= 5 else np.fmax  # Bug: longer rows get the minimum.
        worker.store(target, 0, function(worker.load(x, 0, len(x), 4), worker.load(y, 0, len(y), 4)), 4)

"""The matrix's kernels as Python codelets, with the flaws of flaws.h."""

import numpy as np

from codelet_test import codelet

NONE, FEW_ULP, FLUSHES, LOSES_SIGN_OF_ZERO, GROSS = range(5)


def flawed_input(worker, row):
    x = worker.load(row, 0, len(row), width=4)
    return np.where(np.abs(x) < 2.0**-126, 0 * x, x) if len(row) % 10 // 2 == FLUSHES else x


def flawed_result(x, n):
    return {FEW_ULP: x * np.float32(1 - 3 * 2.0**-23), LOSES_SIGN_OF_ZERO: x + 0, GROSS: 2 * x}.get(n % 10 // 2, x)


def scale_row(worker, a, by, out):
    if worker.id == 0:
        worker.store(out, 0, flawed_result(flawed_input(worker, a) * by, len(a)), width=4)


@codelet(operation="negate", data_type="float")
def negate_row(worker, a, out):
    scale_row(worker, a, -1, out)


@codelet(operation="negate", data_type="float", shape="UnaryOp1DInPlace")
def negate_in_place(worker, a):
    scale_row(worker, a, -1, a)


@codelet(operation="multiply", data_type="float", shape="BroadcastScalar1D")
def scale(worker, a, b, out):
    scale_row(worker, a, worker.load(b, 0, 1, width=4), out)


@codelet(reduce="add", data_type="float")
def sum_rows(worker, rows, out):
    for index, row in enumerate(rows):
        worker.store(out, index, flawed_result(flawed_input(worker, row).sum(), len(row)), width=4)

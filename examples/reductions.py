"""Reductions for the simulated tile: two correct ones, and two with a bug each.

codelet-test --codelet examples/reductions.py --quiet
"""

import numpy as np

from codelet_test import codelet


@codelet(reduce="add", data_type="half")
def sum_rows(worker, rows, out):
    for index, row in enumerate(rows):
        total = worker.load(row, 0, len(row)).sum(dtype=np.float32)
        worker.store(out, index, total, width=out.itemsize)


@codelet(reduce="square_add", data_type="half", output_type="float", shape="ScaledContinuousReduce", update=True)
def add_scaled_squares(worker, partials, k, out):
    rows = worker.load(partials, 0, len(partials)).astype(np.float32).reshape(len(out), len(partials) // len(out))
    scaled = (rows * rows).sum(axis=1) * worker.load(k, 0, 1, width=4)
    worker.store(out, 0, worker.load(out, 0, len(out), width=4) + scaled, width=4)


@codelet(reduce="add", data_type="half")
def sum_without_odd_element(worker, rows, out):
    for index, row in enumerate(rows):
        total = worker.load(row, 0, len(row) - len(row) % 2, width=4).sum(dtype=np.float32)
        worker.store(out, index, total, width=out.itemsize)


@codelet(reduce="max", data_type="float")
def max_from_zero(worker, rows, out):
    for index, row in enumerate(rows):
        worker.store(out, index, np.fmax.reduce(worker.load(row, 0, len(row)), initial=0), width=4)

"""Correct codelets for the simulated tile. Copy one to start your own.

codelet-test --codelet examples/correct.py --compare-cycles --quiet
"""

import numpy as np

from codelet_test import codelet


@codelet(operation="add", data_type=["half", "float"])
def add(worker, a, b, out):
    lanes = 8 // out.itemsize
    start, stop = worker.share(len(out), lanes)
    tail = stop - (stop - start) % lanes
    # The body goes 64 bits at a time, and the tail by 32-bit words.
    for first, last, width in ((start, tail, 8), (tail, stop, 4)):
        x = worker.load(a, first, last, width)
        y = worker.load(b, first, last, width)
        worker.store(out, first, x + y, width)


@codelet(operation="relu", data_type="half", shape="UnaryOp1DInPlace")
def relu_in_place(worker, data):
    start, stop = worker.share(len(data), 4)
    tail = stop - (stop - start) % 4
    worker.store(data, start, np.fmax(worker.load(data, start, tail), 0))
    if tail < stop:
        # Loading the whole last vector is allowed, as long as its padding is dropped before any arithmetic.
        vector = worker.load(data, tail, tail + 4)
        worker.store(data, tail, np.fmax(vector[: stop - tail], 0), width=4)


@codelet(operation="multiply", data_type="float", shape="BroadcastScalar2DData")
def scale_rows(worker, rows, b, out_rows):
    scale = worker.load(b, 0, 1, width=4)
    for row, out in zip(rows, out_rows, strict=True):
        tail = len(row) - len(row) % 2
        worker.store(out, 0, worker.load(row, 0, tail) * scale)
        worker.store(out, tail, worker.load(row, tail, len(row), width=4) * scale, width=4)


@codelet(operation="scaled_add", input_types=["half", "half", "float"])
def axpy(worker, a, b, s):
    scale = worker.load(s, 0, 1, width=4)
    start, stop = worker.share(len(a), 4)
    tail = stop - (stop - start) % 4
    for first, last, width in ((start, tail, 8), (tail, stop, 4)):
        result = worker.load(a, first, last, width) + scale * worker.load(b, first, last, width)
        worker.store(a, first, result, width)


@codelet(data_type="float", cast="half")
def to_half(worker, source, target):
    start, stop = worker.share(len(target), 4)
    tail = stop - (stop - start) % 4
    # A store rounds to the row's type.
    worker.store(target, start, worker.load(source, start, tail))
    worker.store(target, tail, worker.load(source, tail, stop), width=4)

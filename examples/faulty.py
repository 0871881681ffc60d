"""Ten codelets, each with one bug and named after the fault that it causes.

codelet-test --codelet examples/faulty.py --compare-cycles --quiet
"""

import numpy as np

from codelet_test import codelet


def parts(worker, length):
    """A worker's body of whole 4-element vectors and its tail, each as start, stop and access width."""
    start, stop = worker.share(length, 4)
    tail = stop - (stop - start) % 4
    return (start, tail, 8), (tail, stop, 4)


def add_span(worker, a, b, out, start, stop, width):
    worker.store(out, start, worker.load(a, start, stop, width) + worker.load(b, start, stop, width), width)


@codelet(operation="maximum", data_type="half")
def mismatch_nan_in_tail(worker, a, b, out):
    body, tail = parts(worker, len(out))
    worker.store(out, body[0], np.fmax(worker.load(a, *body), worker.load(b, *body)))
    x, y = worker.load(a, *tail), worker.load(b, *tail)
    worker.store(out, tail[0], np.where(x > y, x, y), 4)  # Bug: gives y when y is a NaN.


@codelet(operation="add", data_type="half")
def unwritten_odd_element(worker, a, b, out):
    body, (start, stop, width) = parts(worker, len(out))
    add_span(worker, a, b, out, *body)
    if stop - start == 3:
        stop -= 1  # Bug: after the tail's whole word, the half that is left is forgotten.
    add_span(worker, a, b, out, start, stop, width)


@codelet(operation="add", data_type="half")
def overwrite_whole_last_vector(worker, a, b, out):
    body, (start, stop, _) = parts(worker, len(out))
    add_span(worker, a, b, out, *body)
    total = worker.load(a, start, stop) + worker.load(b, start, stop)
    if start < stop:
        worker.store(out, start, np.resize(total, 4))  # Bug: all four lanes are stored, however short the tail.


@codelet(operation="divide", data_type="half")
def overread_next_iteration(worker, a, b, out):
    (start, stop, _), tail = parts(worker, len(out))
    if start < stop:
        x = worker.load(a, start, stop + 4)  # Bug: the pipelined loop loads one vector ahead, on its last pass too.
        worker.store(out, start, x[:-4] / worker.load(b, start, stop))
    worker.store(out, tail[0], worker.load(a, *tail) / worker.load(b, *tail), 4)


@codelet(operation="subtract", data_type="half")
def clobber_input_as_scratch(worker, a, b, out):
    for start, stop, width in parts(worker, len(out)):
        negated = -worker.load(b, start, stop, width)
        if stop - start == 1:
            worker.store(b, start, negated, width)  # Bug: a lone element is negated where it lies, in an input.
        worker.store(out, start, worker.load(a, start, stop, width) + negated, width)


@codelet(operation="sin", data_type="half")
def race_on_shared_word(worker, a, out):
    start, stop = worker.share(len(out), 1)  # Bug: two workers can get the two halves of one 32-bit word.
    worker.store(out, start, np.sin(worker.load(a, start, stop, width=2)), width=2)


@codelet(operation="add", data_type="half", alignment=4)  # Bug: its 64-bit accesses need 8.
def misaligned_vector_access(worker, a, b, out):
    for part in parts(worker, len(out)):
        add_span(worker, a, b, out, *part)


@codelet(operation="add", data_type="half")
def fp_exception_on_padding(worker, a, b, out):
    body, (start, stop, width) = parts(worker, len(out))
    add_span(worker, a, b, out, *body)
    if start < stop:
        total = worker.load(a, start, start + 4) + worker.load(b, start, start + 4)  # Bug: adds padding too.
        worker.store(out, start, total[: stop - start], width)


@codelet(operation="add", data_type="half")
def crash_on_empty_input(worker, a, b, out):
    vectors = -(-len(out) // 4)
    vectors_each = -(-vectors // worker.count)
    busy_workers = -(-vectors // vectors_each)  # Bug: divides by zero when there is nothing to do.
    if worker.id < busy_workers:
        start = 4 * vectors_each * worker.id
        stop = min(start + 4 * vectors_each, len(out))
        tail = stop - stop % 4
        add_span(worker, a, b, out, start, tail, 8)
        add_span(worker, a, b, out, tail, stop, 4)


@codelet(operation="add", data_type="half")
def cycles_off_the_vector_path(worker, a, b, out):
    start, stop = worker.share(len(out), 4)
    # Bug: one odd element sends all of the work down the element-by-element path.
    add_span(worker, a, b, out, start, stop, 2 if len(out) % 4 else 8)

"""What examples/faulty.py lacks."""

from codelet_test import codelet


@codelet(operation="negate", data_type="float")
def never_ends(worker, a, out):
    while True:
        pass

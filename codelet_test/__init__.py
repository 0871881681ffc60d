"""Tests element-wise kernels. These names are the whole public API."""

from codelet_test.api import run
from codelet_test.authoring import Row, Worker, codelet
from codelet_test.check.fault import Fault
from codelet_test.check.result import Result
from codelet_test.errors import UsageError

__all__ = ["Fault", "Result", "Row", "UsageError", "Worker", "codelet", "run"]

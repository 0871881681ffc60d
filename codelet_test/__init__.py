"""Tests compute kernels. These names are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from codelet_test.api import Fault, Result, Row, UsageError, Worker, check, codelet, compute, pytest_tests, run

__all__ = ["Fault", "Result", "Row", "UsageError", "Worker", "check", "codelet", "compute", "pytest_tests", "run"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command can set itself up before NumPy is imported.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("codelet_test.api"), name)


def __dir__() -> list[str]:
    return __all__

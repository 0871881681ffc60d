"""A typed expression."""

from dataclasses import dataclass

from codelet_test.numerics.formats import Format
from codelet_test.numerics.operations import Operation


@dataclass(frozen=True)
class Input:
    # From 0: `a` and `_1` are both 0.
    index: int
    format: Format


@dataclass(frozen=True)
class Constant:
    # A value of the format.
    value: int | float
    format: Format


@dataclass(frozen=True)
class Apply:
    operation: Operation
    arguments: tuple["Node", ...]
    # Of the result. For a cast, and for a variance conversion, it is not the one that the operation implies.
    format: Format


Node = Input | Constant | Apply

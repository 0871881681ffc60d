"""A kernel's operands, and the dimensions that give them their sizes."""

import math
from collections.abc import Callable
from dataclasses import field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from codelet_test.frozen import frozen
from codelet_test.numerics.formats import Array, Format

# A test's value of each dimension. That of a ragged one is a tuple, with a length for each row.
DimValues = tuple[int | tuple[int, ...], ...]
# The name of what an encode call reads and a decode call writes.
VALUES = "values"


@frozen
class Dim:
    """A size that varies from test to test, such as `n`. `index` is its place in a test's values."""

    name: str
    index: int
    # Its rows lie apart in memory and may differ in length, as those of PopLibs' 2D vertices do.
    is_ragged: bool = False
    # For a dimension that the output lacks: returns the entry of it that each output element takes.
    gather: Callable[[DimValues], Array] | None = field(default=None, compare=False)
    # In a --signature: a name that is swept; arithmetic on those, such as `n+k-1` or `3`; or a step in memory.
    kind: Literal["implied", "variable", "derived", "stride"] = "implied"


class Axis(NamedTuple):
    """One index of an operand, which has an item for every `per` elements of the dimension."""

    dim: Dim
    per: int = 1


@frozen
class Operand:
    name: str
    format: Format
    # A single value has none. A ragged one comes last.
    axes: tuple[Axis, ...]
    role: Literal["in", "out", "inout"]
    alignment: int = 1
    # How the user's code spells its items' type, if the format does not say it.
    c_type: str = ""
    # The data type, if a named operation or an expression gets this input converted to that.
    read_as: Format | None = None
    # Under --alias: the input in which this output lies, and how many elements into it.
    same_as: str | None = None
    lead: int = 0
    # If its call takes any of its strides: for each axis the dimension that holds the step, or None for no gap.
    strides: tuple[Dim | None, ...] = ()
    # Whether its gaps count among its items, as they do for a backend.
    is_in_memory: bool = False
    # Whether the kernel gets the address of each row, which must then be aligned as the first is.
    has_aligned_rows: bool = False

    @cached_property
    def is_input(self) -> bool:
        return self.role != "out"

    @cached_property
    def is_output(self) -> bool:
        return self.role != "in"

    @cached_property
    def is_full(self) -> bool:
        """Returns whether it grows with `--size`, which gives the first dimension or those of a `--signature`."""
        return self.is_shaped or any(axis.dim.index == 0 for axis in self.axes)

    @cached_property
    def is_shaped(self) -> bool:
        """Returns whether it is an array of a `--signature`."""
        return any(axis.dim.kind != "implied" for axis in self.axes)

    @cached_property
    def is_ragged(self) -> bool:
        return bool(self.axes) and self.axes[-1].dim.is_ragged

    @cached_property
    def per(self) -> int:
        """Returns the number of elements that one item stands for."""
        return math.prod(axis.per for axis in self.axes)

    @property
    def alias_name(self) -> str:
        """Returns where it lies, as `--alias` spells it."""
        return f"{self.same_as}+{self.lead}" if self.lead else str(self.same_as)

    def rows(self, dims: DimValues) -> tuple[int, ...]:
        """Returns the length in items of each stretch of memory that it has."""
        if self.is_in_memory:
            pairs = list(zip(self.shape(dims), self.steps(dims), strict=True))
            is_empty = any(length == 0 for length, _ in pairs)
            return (0 if is_empty else 1 + sum((length - 1) * step for length, step in pairs),)
        items = 1
        for dim, per in self.axes:
            value = dims[dim.index]
            if isinstance(value, tuple):
                return value if per == 1 else tuple(length // per for length in value)
            items *= value // per
        return (items,)

    def shape(self, dims: Any) -> tuple[int, ...]:
        """Returns its number of items along each axis. It must not be ragged."""
        return tuple(dims[dim.index] // per for dim, per in self.axes)

    def steps(self, dims: Any) -> tuple[int, ...]:
        """Returns for each axis how many items apart two neighbours lie in memory."""
        steps, least = [], 1
        for length, stride in reversed(list(zip_longest(self.shape(dims), self.strides))):
            steps.append(dims[stride.index] if stride else least)
            least = max(length * steps[-1], 1)
        return tuple(reversed(steps))

    def least_step(self, dims: Any, axis: int) -> int:
        """Returns the step along an axis that leaves no gap of its own."""
        if axis + 1 == len(self.axes):
            return 1
        least = max(self.shape(dims)[axis + 1] * self.steps(dims)[axis + 1], 1)
        return least + -least % self.row_multiple

    @property
    def row_multiple(self) -> int:
        """Returns the number of items that the step from one row to the next is a multiple of."""
        return self.alignment // math.gcd(self.alignment, self.format.size) if self.has_aligned_rows else 1


@frozen
class Signature:
    """The operands of a kernel, inputs first. With `lanes`, it takes vectors of so many lanes in registers."""

    operands: tuple[Operand, ...]
    lanes: int = 0
    # If a --signature gave the operands: its variables, then what is derived from them, then the strides.
    dims: tuple[Dim, ...] = ()
    # The outputs' names in the order in which they stand after `->`.
    written_outputs: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Operand:
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    @cached_property
    def _by_name(self) -> dict[str, Operand]:
        return {operand.name: operand for operand in self.operands}

    @property
    def is_shaped(self) -> bool:
        return bool(self.dims)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dim.name for dim in self.dims if dim.kind == "variable")

    @cached_property
    def strides(self) -> dict[str, tuple[Operand, int]]:
        """Returns by name each stride that the call takes, as its operand and axis. Inner ones come first."""
        return {
            stride.name: (operand, axis)
            for operand in self.operands
            for axis, stride in reversed(list(enumerate(operand.strides)))
            if stride
        }

    @cached_property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.is_input)

    @cached_property
    def outputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.is_output)

    @cached_property
    def full(self) -> tuple[Operand, ...]:
        """Returns the operands that have the test's size."""
        return tuple(operand for operand in self.operands if operand.is_full)

    @cached_property
    def is_one_row(self) -> bool:
        """Returns whether each operand is a single value, or one row of the test's size."""
        axes = (axis for each in self.operands for axis in each.axes)
        return not self.is_shaped and all(axis.dim.index == 0 and not axis.dim.is_ragged for axis in axes)

    @cached_property
    def block(self) -> int:
        """Returns the fewest elements that fill whole items of every operand. Each axis of a shape has its own."""
        return 1 if self.is_shaped else math.lcm(*(operand.per for operand in self.operands))

    @cached_property
    def bytes_per_element(self) -> int:
        return sum(-(-operand.format.size // operand.per) for operand in self.full)

    @cached_property
    def aliased(self) -> Operand | None:
        """Returns the output that `--alias` has put into an input, if any."""
        return next((operand for operand in self.operands if operand.same_as), None)

    def overwritten_by(self, output: Operand) -> str | None:
        """Returns the name of the input whose values this output holds at the start, if there is one."""
        return output.name if output.is_input else output.same_as

    @cached_property
    def works_in_place(self) -> bool:
        return any(map(self.overwritten_by, self.outputs))

    def changed(self, change: Callable[[Operand], Operand]) -> "Signature":
        return replace(self, operands=tuple(map(change, self.operands)))

    def aligned(self, alignment: int) -> "Signature":
        """Returns the same signature, in which no operand needs less than this alignment."""
        if all(operand.alignment >= alignment for operand in self.operands):
            return self
        return self.changed(lambda operand: replace(operand, alignment=max(operand.alignment, alignment)))

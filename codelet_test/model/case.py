"""A test as numbers alone, and where the values of a group of tests lie in flat arrays."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from codelet_test.model.signature import DimValues, Operand
from codelet_test.numerics.formats import Array

# By an operand's name: its stored values in one flat array, test after test and row after row.
Arrays = Mapping[str, Array]
# By an input's name: a number, "lowest" or "highest".
InputValues = tuple[tuple[str, str], ...]
# By an operand's name: how many bytes past an aligned address it starts.
Offsets = tuple[tuple[str, int], ...]


class Size(NamedTuple):
    """A size as `--size` spells it. `numbers` are row lengths or, for a grid, the row count and the row length.

    With `names`, as in `m=3,stride(a)=8`, they are the values of those dimensions.
    """

    numbers: tuple[int, ...]
    is_grid: bool = False
    names: tuple[str, ...] = ()

    @property
    def by_name(self) -> dict[str, int]:
        return dict(zip(self.names, self.numbers, strict=False))

    @property
    def rows(self) -> tuple[int, ...]:
        """Returns the rows that a 2D vertex gets."""
        return (self.numbers[1],) * self.numbers[0] if self.is_grid else self.numbers

    @property
    def length(self) -> int:
        """Returns the length that a 1D vertex gets."""
        return self.numbers[0] * self.numbers[1] if self.is_grid else self.numbers[0]

    def __str__(self) -> str:
        if self.names:
            return ",".join(f"{name}={number}" for name, number in self.by_name.items())
        if self.is_grid:
            return "{}x{}".format(*self.numbers)
        return str(self.numbers[0]) if len(self.numbers) == 1 else f"[{','.join(map(str, self.numbers))}]"


class Case(NamedTuple):
    """One test of a kernel. A `Sizing` makes the first three fields; the rest say how it is placed, fed and called."""

    size: Size
    dims: DimValues
    # The lengths in elements of the rows that the kernel walks through, which reports call the test's size.
    # Under a --signature there is one, that of the largest operand.
    rows: tuple[int, ...]
    # Past MAX_ELEMENTS: the length that the kernel sees. `rows` is what is drawn, and the backend repeats it.
    stretched_to: int = 0
    align: int = 0
    # The name of the one operand that `align` is for, if the others are aligned.
    align_only: str | None = None
    # The operands that start at an offset of their own, in place of `align`.
    offsets: Offsets = ()
    # The bytes from the first operand to the second, where that is chosen.
    operand_distance: int | None = None
    # What --data-start gives. Only the kernel's `DataSource` knows what it means.
    data_start: int | None = None
    # The inputs whose elements all have one value, in place of drawn ones.
    input_values: InputValues = ()
    # The inputs that have one value planted among the drawn ones.
    planted: InputValues = ()
    # How often the kernel is called in one process.
    calls: int = 1
    # How many elements or rows of zeros the kernel sees before the data: see `model/preceding.py`.
    preceded_by: int = 0

    @property
    def elements(self) -> int:
        return sum(self.rows)

    @property
    def work(self) -> int:
        """Returns about how many steps the test takes: for a matrix product, far more than it has elements."""
        pairs = zip(self.size.names, self.size.numbers, strict=False)
        lengths = [number or 1 for name, number in pairs if name.isidentifier()]
        return max(math.prod(lengths), self.elements) if self.size.names else self.elements

    @property
    def folds(self) -> tuple[int, ...]:
        """Returns how many elements each output of a reduction is made from."""
        return self.size.rows

    @property
    def at_full_length(self) -> "Case":
        """Returns the same test with the rows that the kernel sees."""
        if not self.stretched_to:
            return self
        return self._replace(dims=(self.stretched_to, *self.dims[1:]), rows=(self.stretched_to,), stretched_to=0)

    def rows_of(self, operand: Operand) -> tuple[int, ...]:
        """Returns the lengths of the operand's rows, in items."""
        return operand.rows(self.dims)

    def offset_of(self, operand: Operand) -> int:
        """Returns how far past an aligned address the operand's rows start."""
        offset = self.align if self.align_only in (None, operand.name) else 0
        if self.offsets:
            offset = dict(self.offsets).get(operand.name, offset)
        return offset - offset % operand.alignment

    def at_alignments(self, aligns: Sequence[int]) -> list["Case"]:
        """It is several times quicker than a `_replace` for each."""
        at = self._fields.index("align")
        before, after = self[:at], self[at + 1 :]
        return [tuple.__new__(Case, (*before, align, *after)) for align in aligns]

    def sized_as(self, other: "Case") -> "Case":
        """Returns this test at the size of another."""
        return self._replace(size=other.size, dims=other.dims, rows=other.rows, stretched_to=other.stretched_to)


class Layout:
    """A group of tests of one kernel. It is made once, and says which part of each flat array is whose."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self._starts: dict[object, Array] = {}

    def __len__(self) -> int:
        return len(self.cases)

    def starts(self, operand: Operand) -> Array:
        """Returns the item at which each test starts, and then the number of all items."""
        key = (operand.axes, operand.strides) if operand.is_in_memory else operand.axes
        if key not in self._starts:
            items = {dims: sum(operand.rows(dims)) for dims in set(self._dims)}
            self._starts[key] = np.cumsum([0, *map(items.__getitem__, self._dims)])
        return self._starts[key]

    def offsets(self, operand: Operand) -> Array:
        """Returns each test's `offset_of` the operand."""
        if self._aligns is None:
            return np.array([case.offset_of(operand) for case in self.cases])
        return self._aligns - self._aligns % operand.alignment

    @cached_property
    def _dims(self) -> list[DimValues]:
        return [case.dims for case in self.cases]

    @cached_property
    def _aligns(self) -> Array | None:
        """Returns None if a test treats some operand differently."""
        aligns = [case.align for case in self.cases if not (case.offsets or case.align_only)]
        return np.array(aligns, np.int64) if len(aligns) == len(self.cases) else None

    def lengths(self, operand: Operand) -> Array:
        """Returns the number of items in each test."""
        return np.diff(self.starts(operand))

    def by_shape(self) -> list[list[int]]:
        """Returns the tests of a `--signature` in groups whose operands have the same shapes."""
        groups: dict[object, list[int]] = {}
        for test, case in enumerate(self.cases):
            key = tuple(number for name, number in case.size.by_name.items() if name.isidentifier())
            groups.setdefault(key, []).append(test)
        return list(groups.values())

    def items_of(self, operand: Operand, tests: Sequence[int]) -> Array | slice:
        """Returns the index of all items of these tests, which have one shape."""
        first, last = self.part(operand, tests[0]), self.part(operand, tests[-1])
        if tests[-1] - tests[0] + 1 == len(tests):
            return slice(first.start, last.stop)
        return (self.starts(operand)[list(tests), None] + np.arange(first.stop - first.start)).ravel()

    def part(self, operand: Operand, test: int) -> slice:
        return slice(*self.starts(operand)[test : test + 2].tolist())

    def tests_of(self, operand: Operand, items: Array) -> Array:
        return self.starts(operand).searchsorted(items, side="right") - 1

    def by_test(self, operand: Operand, items: Array) -> Iterator[tuple[int, slice]]:
        """Yields each test that has any of these sorted items, with its part of them."""
        bounds = items.searchsorted(self.starts(operand)).tolist()
        for test in np.flatnonzero(np.diff(bounds)).tolist():
            yield test, slice(bounds[test], bounds[test + 1])

    def broadcast(self, operand: Operand, values: Array) -> Array:
        """Returns an input with one value for each element of the tests' rows."""
        if operand.is_full:
            return values if operand.per == 1 else np.repeat(values, operand.per)
        if not operand.axes:
            return np.repeat(values, [case.elements for case in self.cases])
        if gather := operand.axes[-1].dim.gather:
            starts = self.starts(operand).tolist()
            return values[
                np.concatenate([at + gather(case.dims) for at, case in zip(starts, self.cases, strict=False)])
            ]
        return np.repeat(values, [length for case in self.cases for length in case.rows])

"""What a kernel is held to: what it computes from which operands, on which inputs, and how closely."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from codelet_test.frozen import frozen
from codelet_test.model.limits import MAX_ELEMENTS, NATIVE_VECTOR_BYTES, round_up
from codelet_test.model.signature import Axis, Dim, Signature
from codelet_test.numerics.formats import Format
from codelet_test.numerics.structs import fields_of
from codelet_test.operations.operation import Operation

if TYPE_CHECKING:
    from codelet_test.expr.arithmetic import Arithmetic


@frozen(kw_only=True)
class Contract:
    """What a kernel says that it does not handle, and so is not tested on. Each field is a flag's."""

    allow_overread: int = 0
    alignment: int = 1
    min_size: int = 0
    max_size: int | None = None
    size_multiple: int = 1
    domain: tuple[float, float] | None = None
    # From `--domain x=LOW:HIGH`. For such an input it takes the place of `domain`.
    domains: tuple[tuple[str, tuple[float, float]], ...] = ()
    finite_only: bool = False
    require: tuple["Arithmetic", ...] = ()

    def range_of(self, name: str) -> tuple[float, float] | None:
        """Returns the lowest and the highest value that an input may have, if they are given."""
        return dict(self.domains).get(name, self.domain)


@frozen(kw_only=True)
class Tolerance:
    """Which results pass besides the expected one. Each field is a flag's."""

    max_ulp: float | None = None
    flush_subnormals: bool = False
    no_signed_zeros: bool = False
    rounding: str | None = None
    saturate: bool = False
    max_abs_error: float = 0
    max_rel_error: float = 0


class Param(NamedTuple):
    """One value of a `--param`."""

    name: str
    # As the user wrote it.
    text: str
    value: int | float
    # In C: a float, and not a double or an integer.
    is_float: bool = False


class LengthLimit(NamedTuple):
    """The longest row that a kernel can be given, and the name of what can hold no more."""

    most: int
    field: str


@frozen(eq=False, kw_only=True)
class Spec:
    """All that references, data sources and backends know of what is tested. It is hashed by identity, for caches."""

    # What reports call it, such as `BinaryOp1D<ADD,half>`.
    label: str
    operation: Operation
    # The operands as the kernel gets them.
    signature: Signature
    # Where those are not just a row of numbers each and one result: the inputs that are drawn, and the outputs that are
    # compared. What an encode call makes, or a decode call reads, has one entry under its first operand's name.
    contents: Signature | None = None
    # The operands that an encode call makes, and those that a decode call reads.
    encoded: frozenset[str] = frozenset()
    decoded: frozenset[str] = frozenset()
    contract: Contract = Contract()
    tolerance: Tolerance = Tolerance()
    length_limit: LengthLimit | None = None
    params: tuple[Param, ...] = ()
    # Further edge values, which go together: the bytes of each input's. See `inputs/rounding_boundaries.py`.
    boundaries: tuple[bytes, ...] = ()
    # What the kernel's arithmetic may give for a positive half that overflows, where IEEE 754 has an infinity.
    half_overflows: tuple[float, ...] = ()
    # Whether CLAMP's lower bound is never above its upper one, as C++ and OpenCL require.
    orders_bounds: bool = False
    # The sizes for which there is a result at all, such as `n>0` for a maximum.
    defined_for: tuple[str, ...] = ()

    @cached_property
    def values(self) -> Signature:
        """Returns the operands as they are drawn and compared."""
        return self.contents or self.signature

    @cached_property
    def data_type(self) -> Format:
        if self.signature.is_shaped:
            return self.values.full[0].format
        return self.values.inputs[0].format

    @cached_property
    def output_type(self) -> Format:
        return self.values.outputs[0].format

    @cached_property
    def is_elementwise(self) -> bool:
        """Returns whether the outputs have the test's size, and so are not folded from whole rows."""
        return not self.signature.is_shaped and all(operand.is_full for operand in self.values.outputs)

    @cached_property
    def is_blockwise(self) -> bool:
        """Returns whether each result follows from the inputs of one block, and not from those of one element."""
        return bool(self.contents) and not self.signature.is_shaped

    @cached_property
    def in_memory(self) -> "Spec":
        """Returns the spec as a backend gets it, in which an operand's gaps count among its items."""
        if not self.signature.strides:
            return self
        signature = self.signature.changed(lambda operand: replace(operand, is_in_memory=bool(operand.strides)))
        return replace(self, signature=signature)

    @cached_property
    def makes_scaled_integers(self) -> bool:
        """Returns whether it or an encode call quantises. No integer suits a NaN, an infinity or a tiny scale."""
        made = [*self.signature.outputs, *(self.signature[name] for name in self.encoded)]
        has_blocks = any(operand.per > 1 and operand.format.kind == "struct" for operand in made)
        if not (has_blocks or self.encoded or self.decoded):
            return False
        return any(field.format.is_integer for operand in made for field in fields_of(operand.format))

    @cached_property
    def flattened(self) -> "Spec":
        """Returns the same element-wise spec with nothing broadcast: every operand is one row of `n` elements."""
        row = (Axis(Dim("n", 0)),)
        return replace(self, signature=self.signature.changed(lambda operand: replace(operand, axes=row)))

    @property
    def longest_row(self) -> int:
        most = self.length_limit.most if self.length_limit else MAX_ELEMENTS
        return most - most % self.contract.size_multiple

    def legal_length(self, length: int) -> int:
        """Returns the first length from `length` up that the contract allows."""
        return round_up(max(length, self.contract.min_size), self.contract.size_multiple)

    def with_contract(self, contract: Contract, tolerance: Tolerance) -> "Spec":
        """Returns the same spec, tested only on what `contract` allows, and judged with `tolerance`."""
        lanes, limit = self.signature.lanes, self.length_limit
        # Vectors in registers are whole, and have no address.
        multiple = math.lcm(contract.size_multiple, self.signature.block, lanes or 1)
        alignment = max(contract.alignment, NATIVE_VECTOR_BYTES if lanes else 1)
        if contract.max_size and not self.signature.is_shaped and not (limit and limit.most < contract.max_size):
            limit = LengthLimit(contract.max_size, "--max-size")
        return replace(
            self,
            signature=self.signature.aligned(alignment),
            contract=replace(contract, size_multiple=multiple, alignment=alignment),
            tolerance=tolerance,
            length_limit=limit,
        )

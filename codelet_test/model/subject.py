"""A vertex: one codelet, with the operation and the types that it is tested for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from codelet_test.ipu.forms import Extent, Shape
from codelet_test.model.limits import NATIVE_VECTOR_BYTES
from codelet_test.numerics.formats import FLOAT, Format
from codelet_test.numerics.structs import fields_of
from codelet_test.operations.input_types import InputTypes
from codelet_test.operations.table import Operation

# What an encode call reads and a decode call writes.
VALUES = "values"


@dataclass(frozen=True)
class Operand:
    name: str
    format: Format
    extent: Extent
    is_input: bool
    is_output: bool
    alignment: int
    # It has one item for this many elements of a test.
    per: int = 1
    # As the user's code spells its items' type, if the format does not say it.
    c_type: str = ""
    # The data type, if a named operation or an expression gets this input converted to that.
    read_as: Format | None = None


@dataclass(frozen=True)
class Contract:
    """What a kernel says that it does not handle, and so is not tested on."""

    allow_overread: int = 0
    alignment: int = 1
    min_size: int = 0
    max_size: int | None = None
    size_multiple: int = 1
    domain: tuple[float, float] | None = None
    finite_only: bool = False
    flush_subnormals: bool = False
    no_signed_zeros: bool = False
    # How its results may differ from the plain operation's.
    rounding: str | None = None
    saturate: bool = False
    max_abs_error: float = 0
    max_rel_error: float = 0
    # It takes whole vectors of this many lanes, in registers, so neither tails nor alignment are its affair.
    lanes: int = 0

    def __post_init__(self) -> None:
        if self.lanes:
            object.__setattr__(self, "size_multiple", math.lcm(self.size_multiple, self.lanes))
            object.__setattr__(self, "alignment", max(self.alignment, NATIVE_VECTOR_BYTES))


class Param(NamedTuple):
    """One value of a `--param`."""

    name: str
    # As the user wrote it.
    text: str
    value: int | float
    # In C: a float, and not a double or an integer.
    is_float: bool = False


class Alias(NamedTuple):
    """For a vertex whose `out` is one of its inputs: which one, and the vertex for which they lie apart."""

    input: int
    apart: "Vertex"
    # How many elements into that input `out` starts.
    offset: int = 0
    # Whether --strict added it, and the user did not ask for it by name.
    is_strict: bool = False

    @property
    def name(self) -> str:
        """As `--alias` spells it."""
        name = self.apart.inputs[self.input].name
        return f"{name}+{self.offset}" if self.offset else name


class Placer(Protocol):
    """Of a vertex whose tests lie at real addresses, and must fit its state. It takes and gives each as a `Case`."""

    def placed(self, case: Any) -> list[Any]:
        """The test at each distance between its operands that is to be tried."""

    def obstacle(self, case: Any) -> str | None:
        """Why the test can't be run, if it can't."""

    def longest(self, vertex: "Vertex") -> int:
        """The longest row that the vertex is surely meant for."""


class LengthLimit(NamedTuple):
    """The longest row that a vertex can be given, and the field that can hold no more."""

    most: int
    field: str


class SideCall(NamedTuple):
    """A further C call that a test makes, in a program of its own. `engine/helpers.py` runs it."""

    # Also the kind of its faults.
    role: str
    flag: str
    vertex: "Vertex"


@dataclass(frozen=True, eq=False)
class Vertex:
    # The shape's name for a built-in vertex, or the name of the user's codelet.
    name: str
    label: str
    shape: Shape
    operation: Operation
    # Inputs, then outputs.
    operands: tuple[Operand, ...]
    # The code under test, in the form that its device runs.
    kernel: Any
    # The flags that select this vertex and no other.
    flags: tuple[str, ...]
    contract: Contract = Contract()
    # VectorOuter only: whether a row may end inside a vector.
    allow_misaligned: bool | None = None
    # Compiled for this machine, and so not run on a tile.
    is_native: bool = False
    # A function of whole arrays in this machine's memory, which may have paths for millions of elements.
    takes_long_rows: bool = False
    length_limit: LengthLimit | None = None
    placer: Placer | None = None
    # What its arithmetic may give for a positive half that overflows, where IEEE 754 has an infinity.
    half_overflows: tuple[float, ...] = ()
    side_calls: tuple[SideCall, ...] = ()
    # Where the operands are not just a row of numbers each and one output: the inputs that are drawn, and the outputs
    # that are compared. What an encode call makes, or a decode call reads, has one entry under the first one's name.
    contents: tuple[Operand, ...] = ()

    @cached_property
    def plain(self) -> "Vertex":
        """With those contents as its operands."""
        return replace(self, operands=self.contents, contents=()) if self.contents else self

    @cached_property
    def block(self) -> int:
        """The fewest elements that fill whole items of every operand."""
        return math.lcm(*(operand.per for operand in self.operands))

    params: tuple[Param, ...] = ()
    alias: Alias | None = None
    # On what its tests leave out.
    notes: tuple[str, ...] = ()
    # Further edge values, which go together: the bytes of each input's. See `inputs/rounding_boundaries.py`.
    turning_points: tuple[bytes, ...] = ()

    @property
    def overwritten_input(self) -> int | None:
        """The index of the input whose values the output holds at the start."""
        return self.alias.input if self.alias else 0 if self.shape.in_place else None

    @property
    def lead_bytes(self) -> int:
        """Under `--alias a+1`, the bytes of the input that lie before `out`."""
        return self.alias.offset * self.outputs[0].format.size if self.alias else 0

    @property
    def works_in_place(self) -> bool:
        return self.overwritten_input is not None

    @cached_property
    def bytes_per_element(self) -> int:
        return sum(-(-operand.format.size // operand.per) for operand in self.operands if operand.extent == "full")

    @cached_property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.is_input)

    @cached_property
    def outputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.is_output)

    @cached_property
    def first_full(self) -> int:
        """The index of the first operand that has the test's size."""
        return next(index for index, operand in enumerate(self.operands) if operand.extent == "full")

    @cached_property
    def data_type(self) -> Format:
        return self.plain.inputs[0].format

    @cached_property
    def output_type(self) -> Format:
        return self.plain.outputs[0].format

    def side_call(self, role: str) -> SideCall | None:
        return next((side for side in self.side_calls if side.role == role), None)

    @property
    def makes_scaled_integers(self) -> bool:
        """Whether it or an encode call quantises. No integer is right for a NaN, an infinity or a scale too small."""
        encoders = [side.vertex for side in self.side_calls if side.role == "encode"]
        made = [operand for source in (self, *encoders) for operand in source.outputs]
        has_blocks = any(operand.per > 1 and operand.format.kind == "struct" for operand in made)
        if not (has_blocks or encoders or self.side_call("decode")):
            return False
        return any(field.format.is_integer for operand in made for field in fields_of(operand.format))

    def coder_of(self, name: str, role: str) -> SideCall | None:
        """The encode call that makes this operand, or the decode call that reads it."""
        for side in self.side_calls:
            coded = side.vertex.outputs if role == "encode" else side.vertex.inputs
            if side.role == role and any(operand.name == name for operand in coded):
                return side
        return None

    def under(self, contract: Contract, flags: tuple[str, ...]) -> "Vertex":
        """The same vertex, tested only on what `contract` says that it handles. `flags` say so."""
        operands = tuple(
            replace(operand, alignment=max(operand.alignment, contract.alignment)) for operand in self.operands
        )
        contract = replace(contract, size_multiple=math.lcm(contract.size_multiple, self.block))
        sides = tuple(side._replace(vertex=side.vertex.under(contract, ())) for side in self.side_calls)
        limit = self.length_limit
        if contract.max_size and not (limit and limit.most < contract.max_size):
            limit = LengthLimit(contract.max_size, "--max-size")
        return replace(
            self, operands=operands, contract=contract, flags=self.flags + flags, side_calls=sides, length_limit=limit
        )


def operands_of(
    shape: Shape,
    operation: Operation,
    data_type: Format,
    output_type: Format,
    alignments: Sequence[int],
    input_types: InputTypes = (),
) -> tuple[Operand, ...]:
    """The operands of a shape. `alignments` holds the bytes needed by inputs and by outputs."""
    if shape.family == "reduce":
        return _reduction_operands(shape, data_type, output_type, alignments)
    operands = []
    for index, name in enumerate((*shape.inputs, *shape.outputs)):
        is_input = index < len(shape.inputs)
        fmt = operation.input_format(data_type, index) if is_input else output_type
        fmt = input_types[min(index, 2)] if input_types and is_input else fmt
        extent = shape.extent_of(index) if is_input else "full"
        is_vector = extent in ("full", "inner")
        alignment = max(alignments[not is_input] if is_vector else 1, fmt.size)
        is_output = not is_input or (shape.in_place and index == 0)
        operands.append(Operand(name, fmt, extent, is_input, is_output, alignment))
    return tuple(operands)


def _reduction_operands(shape: Shape, source: Format, target: Format, alignments: Sequence[int]) -> tuple[Operand, ...]:
    partials = Operand(shape.inputs[0], source, "full", True, False, max(alignments[0], source.size))
    out = Operand("out", target, "per-row", shape.in_place, True, max(alignments[1], target.size))
    scale = Operand("k", FLOAT, "scalar", True, False, FLOAT.size)
    return (partials, scale, out) if shape.is_scaled else (partials, out)

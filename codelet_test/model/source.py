"""What a backend loads a user's kernel from, and what it makes of that."""

from collections.abc import Callable
from typing import Any, NamedTuple

from codelet_test.frozen import frozen
from codelet_test.model.case import Case
from codelet_test.model.kernel import Kernel
from codelet_test.model.signature import Signature
from codelet_test.model.spec import Param, Spec
from codelet_test.model.subject import HelperKernel, Naming
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation


@frozen(kw_only=True)
class Source:
    """The user's files, and how they are built and called. Each field but the last four holds its flag's value."""

    files: tuple[str, ...] = ()
    call: str | None = None
    vertex_names: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    setup: str = ""
    params: tuple[Param, ...] = ()
    cc: str = ""
    cxx: str = ""
    runner: tuple[str, ...] = ()
    lanes: int = 0
    operands: tuple[str, ...] = ()
    encode: tuple[str, ...] = ()
    decode: tuple[str, ...] = ()
    reference_call: str | None = None
    ignore_races: bool = False
    workers: int | None = None
    operand_distance: int | None = None
    separate_operands: bool = False
    alignment: int | None = None
    allow_misaligned: bool = False
    imports: tuple[str, ...] = ()
    functions: tuple[tuple[str, Callable[..., Any]], ...] = ()
    arrays: str | None = None
    is_strided: bool = False
    views: tuple[str, ...] = ()
    configs: tuple[int, ...] = ()
    # That of --signature, with the strides that the call takes. An operand of a C type has only a `c_type` so far.
    signature: Signature | None = None
    # That of the numbers which an encode call takes and a decode call gives, under a --signature.
    values_format: Format | None = None
    # The formats that `operands` declare, by name, for a backend that does not read C itself.
    operand_formats: tuple[tuple[str, Format], ...] = ()
    # The flags that give all this again, for a command that repeats a test.
    flags: tuple[str, ...] = ()

    @property
    def needs_c(self) -> bool:
        """Returns whether it has a helper call or a C type, which take a C compiler whatever the kernel's language."""
        has_c_type = self.signature and any(operand.c_type for operand in self.signature.operands)
        return self.reference_call is not None or bool(self.operands or self.encode or self.decode or has_c_type)


@frozen
class Claim:
    """What a kernel is said to compute, in which types."""

    operation: Operation
    data_type: Format
    output_type: Format
    # For a reduction: whether it adds to what its output holds.
    is_update: bool = False
    # The type of each input, if they are not all the data type.
    input_types: tuple[Format, ...] = ()
    # Under a --signature: the flags that make this claim and no other, and `Spec.defined_for`.
    flags: tuple[str, ...] = ()
    defined_for: tuple[str, ...] = ()


class Inferred(NamedTuple):
    """What a kernel's own operands say, which stands in for what the command line leaves open."""

    arity: int
    data_type: Format | None = None
    output_type: Format | None = None
    # Its output, once decoded, should be its input: so it needs no operation.
    is_round_trip: bool = False
    # Whether its operands are the typed fields of a Poplar vertex.
    has_fields: bool = False
    # Under a --signature: the operands as they are drawn and compared.
    values: Signature | None = None
    # The variables of it whose values the kernel is not told in any way.
    unused_sizes: tuple[str, ...] = ()


# Returns what the command line says that such a kernel computes: one claim for each operation and type.
Claims = Callable[[Inferred], list[Claim]]


class Loaded(NamedTuple):
    """A kernel with its operands. `resolve` adds the reference, the data and the contract that make it a subject."""

    spec: Spec
    kernel: Kernel
    naming: Naming
    helpers: tuple[HelperKernel, ...] = ()
    estimate: Callable[[Spec, Case], int] | None = None
    # What the rows of a VectorOuter matrix are a multiple of.
    column_multiple: int = 1


# Returns a kernel for each claim.
Loader = Callable[[Source, Claims], list[Loaded]]

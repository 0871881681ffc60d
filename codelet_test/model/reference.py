"""What every reference gives: the expected value of each output element, and which others also pass."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Protocol

from codelet_test.model.case import Arrays, Case, Layout, Size
from codelet_test.model.fault import Fault
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec, Tolerance
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.structs import Field

# Stored values, with their format.
Column = tuple[Format, Array]


class Inputs(NamedTuple):
    """A group's inputs as they were drawn, and as the kernel gets them. They differ only under `--encode`."""

    values: Arrays
    operands: Arrays


class Explanation(NamedTuple):
    """What a report says of one wrong value: the call that gives the right one, and how far off it is and may be."""

    call: str
    notes: list[str]


class Expected(Protocol):
    """One field of one output of a group, bound to its inputs. A plain number is an item with one field.

    `at` holds positions in `stored`, and `actual` the kernel's value for each of them.
    """

    @property
    def operand(self) -> Operand:
        """Returns one of the outputs of `Spec.values`."""

    @property
    def field(self) -> Field: ...

    @property
    def tolerance(self) -> Tolerance:
        """Returns the spec's, unless this field has a rule of its own, as a block's scale has."""

    @property
    def stored(self) -> Array:
        """Returns the best value at each position. It is computed when it is first asked for."""

    @property
    def period(self) -> int:
        """Returns after how many positions all that is expected repeats, as in a long test; or 0."""

    def accepts(self, at: Array, actual: Array) -> Array:
        """Returns where a value is within the operation's limit. `engine/compare.py` adds the other tolerances."""

    def flushed(self, at: Array) -> Iterable[tuple["Expected", Array]]:
        """Yields what is expected for each way of reading subnormal inputs as zero, with these positions in it."""

    def errors(self, at: Array, actual: Array) -> Array:
        """Returns each value's distance from the exact result: in ULP or, for integers, in units."""

    def is_tie(self, at: Array) -> Array:
        """Returns where the exact result is known to lie halfway between two values of the output."""

    def inputs_at(self, at: Array | slice) -> Sequence[Column]:
        """Returns each input's value at these positions, or nothing if a result depends on more than one of each.

        For a spec with `contents`, what a function or a reference call gave stands in for the inputs.
        """

    def explain(self, at: Array, actual: Array) -> list[Explanation]: ...


class Expectation(NamedTuple):
    """All that is expected of a group. A reference that is itself a kernel can fail, and leave tests unjudged."""

    outputs: Sequence[Expected]
    faults: Mapping[int, list[Fault]] = MappingProxyType({})
    unjudged: frozenset[int] = frozenset()
    # By output: the items that need not be written, since they have no result, as the maximum of an empty row has none.
    is_free: Arrays = MappingProxyType({})


class HelperRun(NamedTuple):
    """What a reference, encode or decode call gave. `faults` have the call's role as their kind."""

    outputs: Arrays
    faults: Mapping[int, list[Fault]] = MappingProxyType({})
    # The tests whose outputs mean nothing: those with a fault, and those that were not run after many timeouts.
    unusable: frozenset[int] = frozenset()


class Reference(Protocol):
    def expect(self, spec: Spec, layout: Layout, inputs: Inputs, settings: Settings) -> Expectation: ...


def expect_elements(reference: Reference, spec: Spec, inputs: Arrays, settings: Settings) -> Expected:
    """Returns what an element-wise reference expects of its first output, for equally long arrays of inputs."""
    length = len(inputs[spec.values.inputs[0].name])
    layout = Layout([Case(Size((length,)), (length,), (length,))])
    return reference.expect(spec.flattened, layout, Inputs(inputs, inputs), settings).outputs[0]

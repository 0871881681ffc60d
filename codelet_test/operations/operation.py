"""What is known of one operation: the fields of a row in `rows.py`.

A row's `on_floats` is `Exactly`, `Rounded` or `Within`, and its `on_integers` is `InRange` or `Wrapping`. Each of these
requires the facts that its tolerance rests on, so that none can be forgotten.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, field
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import BOOL, FLOAT, FORMATS, Array, Format
from codelet_test.numerics.interval import Interval

Function = Callable[..., Array]
# The name of a function of gmpy2, or a function of its MPFR numbers.
Precise = str | Callable[..., Any]
# Two common values of `extrema`: it turns or jumps nowhere; or at most at a zero, which a tuple always includes.
MONOTONIC, AT_ZERO = None, ()


class Limit(NamedTuple):
    """How many ULP a result may be off."""

    # Formats narrower than float are computed in a wider one, as half is.
    narrow: float
    wide: float

    def of(self, fmt: Format) -> float:
        if fmt.size == 1:  # In 8 bits, 4 ULP can be a factor of two.
            return 1
        return self.wide if fmt.mantissa_bits >= FLOAT.mantissa_bits else self.narrow


def nowhere(*_: Array) -> bool:
    return False


@frozen(eq=False)
class Exactly:
    """A function of floats whose result float64 holds exactly. It is compared bit for bit."""

    # It takes and gives arrays of float64.
    function: Function
    # The arguments at which it turns, jumps or leaves its domain. Expressions need them, to bound it on an interval.
    extrema: tuple[float, ...] | None
    _: KW_ONLY
    # For extrema that are too many to list: widens a result's interval, given the format and the arguments' intervals.
    more_extrema: Callable[[Format, Interval, Interval, Interval], Interval] | None = None
    # Whether it also turns where one argument is minus the other.
    turns_at_opposites: bool = False
    # Where a zero of either sign is right, as a function of the inputs.
    either_zero: Callable[..., Array | bool] = nowhere
    # Whether it gives one of its arguments, but for the sign, and so keeps all its bits.
    passes_argument: bool = False
    reads_sign_of_nan: bool = False
    # Whether its ties are the inputs halfway between two integers.
    rounds_to_integer: bool = False
    # Whether `function` takes the operands' format first.
    takes_format: bool = False


@frozen(eq=False)
class Rounded(Exactly):
    """A function of floats that must be correctly rounded, and that float64 rounds correctly itself."""

    precise: Precise
    # Where float64 surely holds the result, as a function of the result and the inputs.
    is_exact: Function


@frozen(eq=False)
class Within(Exactly):
    """A function of floats that may be off by a limit."""

    precise: Precise
    limit: Limit
    _: KW_ONLY
    # An absolute error that is allowed on top of the limit, as a function of the format and the inputs.
    allowance: Function | None = None
    # Where a step of its defining formula overflows, and what that then gives, from the format and the inputs.
    overflow: Callable[..., tuple[Array, Array]] | None = None
    # Whether it overflows even float64, at inputs that are no poles.
    grows: bool = False
    # Whether `function` may be off by hundreds of ULP of float64, where NumPy's own are off by a few.
    is_loose: bool = False
    # Where `function` has lost still more of its bits, as a function of the result and the inputs.
    cancels: Function | None = None


@frozen(eq=False)
class InRange:
    """A function of integers or truth values whose result always fits their type."""

    # It takes arrays of the data's type, and is exact modulo 2**64.
    function: Function
    _: KW_ONLY
    is_monotonic: bool = False
    needs_sign: bool = False


@frozen(eq=False)
class Wrapping(InRange):
    """A function of integers that can overflow."""

    # The same for arrays of Python's integers, which `--saturate` then clamps.
    unbounded: Function


class OnComplex(NamedTuple):
    function: Function
    # In ULP of the result's norm; None if each part must be correctly rounded.
    limit: float | None
    gives_real: bool = False


def undefined(*_: object) -> NoReturn:
    raise NotImplementedError("the operation's row has no function for this kind of type")


@frozen
class Operation:
    name: str
    arity: int
    # The types that PopLibs has it for, if it has it. It is defined for every type of the same kind as one of these.
    types: str
    aliases: str = ""
    on_floats: Exactly = field(default=Exactly(undefined, AT_ZERO), compare=False)
    on_integers: InRange = field(default=InRange(undefined), compare=False)
    on_complex: OnComplex | None = field(default=None, compare=False)
    # Whether a tensor operation may swap its inputs to broadcast one.
    commutes: bool = False
    gives_bool: bool = False
    # Whether its third input is a truth value, which chooses between the first two.
    has_condition: bool = False
    # Whether its second and third inputs are a lower and an upper bound.
    has_bounds: bool = False
    # The value of its first input at which, as in C, its second is not evaluated.
    short_circuits_at: bool | None = None
    # The integers for which it is undefined, which are never generated.
    integers: Literal["any", "non-negative", "divisor", "shift count", "exponent"] = "any"
    # Inputs where implementations go wrong, beyond the edge values of the format.
    hard_inputs: tuple[float, ...] = ()
    # For an operation that a user defines: its reference, a function of arrays.
    function: Function | None = None
    # For the scaled family: what it computes from the rows a and b and the single values s and t, in each order
    # of evaluation that is right.
    formulas: tuple[str, ...] = ()
    # Whether nothing is known of it but what --reference-call gives.
    is_unnamed: bool = False
    # Operations that are taken for one another have the same word here. A report names the first that a kernel matches.
    siblings: str = ""
    # The release that brought it. A prefix means an operation of the earliest release that has one.
    release: int = 1
    # Whether it makes one value of a whole row, as a sum does.
    is_fold: bool = False
    is_poplibs: bool = True

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A row is pickled by its name, since it holds lambdas and may be told by identity."""
        if ROWS_BY_NAME.get(self.name) is self:
            return _row_named, (self.name,)
        return super().__reduce_ex__(protocol)

    @property
    def is_users(self) -> bool:
        return bool(self.function) or self.is_unnamed

    @property
    def is_scaled(self) -> bool:
        """Returns whether it takes single values beside its rows, as SCALED_ADD and FILL do."""
        return bool(self.formulas)

    @property
    def input_names(self) -> tuple[str, ...]:
        """Returns its inputs, as a call spells them."""
        if self.is_scaled:
            return tuple(name for name in "abst" if name in self.formulas[0])
        return ("a", "b", "c")[: self.arity]

    def applied_to(self, values: Sequence[str], target: Format) -> str:
        """Returns it as a report writes it, for these values of its inputs and a result of the format `target`."""
        if self.name == "CAST":
            return f"cast<{target.printed}>({values[0]})"
        if self.is_scaled and len(values) > 2:
            given = map(" = ".join, zip(self.input_names, values, strict=True))
            return f"{self.formulas[0]} for {', '.join(given)}"
        if len(values) == 2 and not self.is_unnamed:
            return f"{values[0]} {self.name} {values[1]}"
        return f"{self.name}({', '.join(values)})"

    def in_poplibs(self, fmt: Format) -> bool:
        return fmt.name in self.types.split() and self.is_poplibs

    def accepts(self, fmt: Format) -> bool:
        if fmt.is_complex or "complex" in self.types:
            return fmt.is_complex and bool(self.on_complex or self.is_users)
        if self.name in ("CAST", "FILL") or self.is_users:
            return True
        if not fmt.is_signed:  # The 8-bit floats that only hold scales.
            return False
        known = [FORMATS[name] for name in self.types.split()]
        if fmt.is_integer and not self.on_integers.needs_sign:
            return any(each.is_integer for each in known)
        return any(each.kind == fmt.kind for each in known)

    def check_accepts(self, fmt: Format, source_word: str | None = None) -> None:
        if not self.accepts(fmt):
            raise UsageError(f"{self.name} is not defined for {fmt.name}, but is for {self.types}", source_word)

    def input_format(self, fmt: Format, index: int) -> Format:
        """Returns the type of one of its inputs, when its data has the type `fmt`."""
        return BOOL if self.has_condition and index == 2 else fmt

    def result_format(self, fmt: Format) -> Format:
        if self.gives_bool:
            return BOOL
        return fmt.part if self.on_complex and self.on_complex.gives_real else fmt

    def ulp_limit(self, fmt: Format) -> float | None:
        """Returns the limit for a result of this format, or None if it is defined exactly."""
        return self.on_floats.limit.of(fmt) if isinstance(self.on_floats, Within) and fmt.is_float else None

    def function_for(self, fmt: Format) -> Function:
        """Returns what it computes from real operands of this format."""
        if not fmt.is_float:
            return self.on_integers.function
        return partial(self.on_floats.function, fmt) if self.on_floats.takes_format else self.on_floats.function

    def is_undefined(self, numbers: Sequence[Array]) -> Array | bool:
        """Finds such integers. They are never generated, but one step of an expression can hand them to the next."""
        x, y = numbers[0], numbers[-1]
        if self.integers == "divisor":
            return (y == 0) | ((x == np.iinfo(x.dtype).min) & (y < 0) & (y + 1 == 0))
        if self.integers == "shift count":
            return (y < 0) | (y >= 8 * x.itemsize)
        return self.integers == "non-negative" and x < 0


# `table.py` fills it.
ROWS_BY_NAME: dict[str, Operation] = {}


def _row_named(name: str) -> Operation:
    return ROWS_BY_NAME[name]

"""What is known of one operation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from codelet_test.numerics.formats import BOOL, FORMATS, Array, Format

_FOR_COMPLEX = ("ADD", "SUBTRACT", "MULTIPLY", "CONJUGATE", "MAGNITUDE", "ABSOLUTE")


@dataclass(frozen=True)
class Operation:
    name: str
    arity: int
    # The types that PopLibs has it for, if it has it. It is defined for every type of the same kind as one of these.
    types: str
    aliases: str = ""
    gives_bool: bool = False
    # The integers for which it is undefined, which are never generated.
    integers: Literal["any", "non-negative", "divisor", "shift count", "exponent"] = "any"
    # Inputs where implementations go wrong, beyond the edge values of the format.
    hard_inputs: tuple[float, ...] = ()
    # For an operation that a user defines: its reference, a function of arrays.
    function: Callable[..., Array] | None = None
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

    @property
    def is_users(self) -> bool:
        return bool(self.function) or self.is_unnamed

    @property
    def is_scaled(self) -> bool:
        """Whether it takes single values beside its rows, as SCALED_ADD and FILL do."""
        return bool(self.formulas)

    @property
    def input_names(self) -> tuple[str, ...]:
        """As a call spells them."""
        return (
            tuple(name for name in "abst" if name in self.formulas[0])
            if self.formulas
            else ("a", "b", "c")[: self.arity]
        )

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
            return fmt.is_complex and (self.name in _FOR_COMPLEX or self.is_users)
        if self.name in ("CAST", "FILL") or self.is_users:
            return True
        if not fmt.is_signed:  # The 8-bit floats that only hold scales.
            return False
        known = [FORMATS[name] for name in self.types.split()]
        if fmt.is_integer and self.name != "SHIFT_RIGHT_SIGN_EXTEND":
            return any(each.is_integer for each in known)
        return any(each.kind == fmt.kind for each in known)

    def input_format(self, fmt: Format, index: int) -> Format:
        """The type of one of its inputs, when its data has the type `fmt`."""
        return BOOL if (self.name, index) == ("SELECT", 2) else fmt

    def result_format(self, fmt: Format) -> Format:
        return BOOL if self.gives_bool else fmt.part if self.name in ("MAGNITUDE", "ABSOLUTE") else fmt

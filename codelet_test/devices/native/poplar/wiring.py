"""What a binding means for a test: its operands, their extents and alignments, and the longest row."""

import re
from dataclasses import dataclass

from codelet_test.devices.native.call import INPUT_NAMES, Call
from codelet_test.devices.native.poplar.binding import Binding
from codelet_test.devices.native.poplar.fields import Direction, Field
from codelet_test.errors import UsageError
from codelet_test.numerics.formats import Format
from codelet_test.plan.shapes import Extent
from codelet_test.plan.vertex import LengthLimit, Operand

_SHORT_SPAN_LENGTH = 2**11 - 1
_OPERAND = re.compile(r"(a|b|c|out)|(a|b|c)\s*\[\s*0\s*\]|scalar\s*\(\s*(a|b|c)\s*\)")


@dataclass(frozen=True)
class Wiring:
    binding: Binding
    data_type: Format
    output_type: Format
    reduces: bool = False
    # For a reduction: whether it adds to what its output holds.
    is_update: bool = False

    def operand_of(self, field: Field) -> str | None:
        """The operand that the field points at. None if it gets a copy of a value."""
        found = _OPERAND.fullmatch(self.binding[field])
        if not found or field.is_plain:
            return None
        name = found[1] or found[2] or found[3]
        # A float scale for half data can't point at a half, but can hold its value.
        is_wider = field.format and field.format.is_float and field.format.size > self.data_type.size
        is_one_value = name in INPUT_NAMES[1:] and not (found[1] and field.rank)
        return None if is_one_value and is_wider and self.data_type.name in ("half", "float") else name

    def fields_of(self, name: str) -> list[Field]:
        return [field for field in self.binding if self.operand_of(field) == name]

    def uses(self, name: str) -> bool:
        return any(Call(value).uses(name) for value in self.binding.values())

    @property
    def rank(self) -> int:
        return max((field.rank for field in self.fields_of("a")), default=0)

    def operands(self, inputs: tuple[str, ...]) -> dict[str, Operand]:
        """By their names in the call. Each is called after its field in reports."""
        self._check_directions()
        has_output = bool(self.fields_of("out"))
        operands: dict[str, Operand] = {}
        for name in (*inputs, *["out"] * has_output):
            fields, fmt = self.fields_of(name), self.output_type if name == "out" else self.data_type
            for field in fields:
                self._check_type(field, name, fmt)
            label = next((field.name for field, value in self.binding.items() if Call(value).uses(name)), name)
            label += f".{name}" * any(label == other.name for other in operands.values())
            alignment = max(fmt.size, 1, *(field.alignment for field in fields))
            is_output = name == ("out" if has_output else "a")
            operands[name] = Operand(
                label, fmt, self._extent(name), name != "out" or self.is_update, is_output, alignment
            )
        if {"scalar", "per-row"} <= {operand.extent for operand in operands.values()}:
            raise UsageError("b and c must be broadcast alike, not one as a scalar and one by row", "--call")
        return operands

    @property
    def length_limit(self) -> LengthLimit | None:
        limits = []
        for field, value in self.binding.items():
            if field.is_short_span and (name := self.operand_of(field)) and self._extent(name) == "full":
                limits.append(LengthLimit(_SHORT_SPAN_LENGTH, f"the SHORT_SPAN {field.name}"))
            elif field.format and field.format.is_integer and (most := self._most_counted(value, field.format)):
                limits.append(LengthLimit(most, f"the {field.format.printed} {field.name}"))
        return min(limits, default=None)

    def _most_counted(self, value: str, fmt: Format) -> int | None:
        """For `n` and `nbytes`, perhaps divided or shifted by a number."""
        if not (found := re.fullmatch(r"(n|nbytes)(?:(/|>>)([1-9][0-9]?)u?)?", re.sub(r"\s", "", value))):
            return None
        factor = 1 if not found[2] else int(found[3]) if found[2] == "/" else 2 ** int(found[3])
        return int(fmt.highest) * factor // (self.data_type.size if found[1] == "nbytes" else 1)

    def _extent(self, name: str) -> Extent:
        ranks = {field.rank if self.binding[field] == name else -1 for field in self.fields_of(name)}
        if self.reduces and name == "out":
            if not self.rank or not ranks <= {self.rank - 1, 1}:
                raise UsageError(
                    "a reduction's `a` goes to a vector or to rows, and `out` has a value for each", "--call"
                )
            return "per-row"
        if ranks == {self.rank}:
            return "full"
        if name in INPUT_NAMES[1:] and ranks <= {-1, 0} and all(field.rank < 2 for field in self.fields_of(name)):
            return "scalar"
        if name in INPUT_NAMES[1:] and ranks == {1} and self.rank == 2:
            return "per-row"
        given = ", ".join(f"{field.name}={value}" for field, value in self.binding.items() if Call(value).uses(name))
        raise UsageError(
            f"{given} does not fit: `a` and `out` go to vectors of one rank, and only `b` and `c` can be broadcast",
            "--call",
        )

    def _check_directions(self) -> None:
        result = "out" if self.fields_of("out") or self.reduces else "a"
        for field, value in self.binding.items():
            name = self.operand_of(field)
            if field.direction == Direction.OUTPUT and name and name != result:
                raise UsageError(f"{field.name} is an Output, so it can't be {value}; write {field.name}=out", "--call")
            if name == "out" and field.direction < Direction.OUTPUT:
                raise UsageError(f"{field.name} is no Output, so it can't be `out`; bind it to a, b or c", "--call")
            if field.rank == 2 and not name:
                raise UsageError(f"{field.name} has rows, so it can't be {value}; bind it to a, b, c or out", "--call")
        if not any(field.direction >= Direction.OUTPUT for field in self.fields_of(result)):
            raise UsageError(
                "no field takes the result; bind an Output to `out`, or an InOut to `a` to work in place", "--call"
            )

    def _check_type(self, field: Field, name: str, fmt: Format) -> None:
        held = field.format
        if held is None or held.name == "quarter":
            what = "quarter" if held else "no numbers"
            raise UsageError(f"the elements of {field.name} are {what}, so a Poplar vertex can't be tested on it")
        # Poplar has no bfloat16, so codelets keep its bits in 16-bit integers.
        carries_bits = fmt.name == "bfloat16" and held.is_integer and held.size == 2
        if (held.kind, held.storage) == (fmt.kind, fmt.storage) or carries_bits:
            return
        if name == "out":
            advice = f"but the result is {fmt.name}; give --output-type {held.name}, or --cast {held.name} for a cast"
        else:
            advice = f"but --data-type is {fmt.name}; give --data-type {held.name}"
        raise UsageError(f"the field {field.name} holds {held.name}, {advice}", "--data-type")

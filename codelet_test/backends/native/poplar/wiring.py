"""What a binding means for a test: its operands, their extents and alignments, and the longest row."""

import re
from collections.abc import Iterable
from dataclasses import replace

from codelet_test.backends.calls.call import INPUT_NAMES, OUTPUT_NAMES, Call
from codelet_test.backends.native.poplar.binding import Binding, buffer_of
from codelet_test.backends.native.poplar.fields import Direction, Field
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.ipu.dims import Extent, axes_of
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.source import Claim
from codelet_test.model.spec import LengthLimit
from codelet_test.numerics.formats import Format

SHORT_SPAN_LENGTH = 2**11 - 1
LATER_INPUT = "|".join(INPUT_NAMES[1:])
_NAME = f"a|{LATER_INPUT}|out2?"
_OPERAND = re.compile(
    rf"({_NAME})|({_NAME})\s*\[\s*0\s*\]|scalar\s*\(\s*(a|{LATER_INPUT})\s*\)|inout\s*\(\s*({LATER_INPUT})\s*\)"
)


def can_point_at(held: Format, fmt: Format) -> bool:
    """Returns whether a field whose elements are `held` can be connected to an operand of this format."""
    # Codelets keep the bits of a type that their Poplar lacks in integers.
    carries_bits = fmt.name in ("bfloat16", "quarter") and held.is_integer and held.size == fmt.size
    is_same = (held.kind, held.storage) == (fmt.kind, fmt.storage)
    return (fmt.name == "quarter" if held.name == "quarter" else is_same) or carries_bits


def unchecked_notes(scratch: Iterable[Field]) -> tuple[str, ...]:
    """Returns a note on those of these fields, which hold no operand, that the vertex may write."""
    names = ", ".join(field.name for field in scratch if field.direction >= Direction.OUTPUT)
    return (f"the values that the vertex leaves in {names} were not checked",) if names else ()


@frozen
class Wiring:
    binding: Binding
    claim: Claim

    @property
    def reduces(self) -> bool:
        return self.claim.operation.is_fold

    @property
    def has_reference(self) -> bool:
        """Returns whether the user's code is the reference. Only that can judge a second output, or a single value."""
        return self.claim.operation.is_users

    def operand_of(self, field: Field) -> str | None:
        """Returns the operand that the field points at, or None if it gets a copy of a value."""
        found = _OPERAND.fullmatch(self.binding[field])
        if not found or field.is_plain:
            return None
        name = found[1] or found[2] or found[3] or found[4]
        # A float scale for half data can't point at a half, but can hold its value.
        is_wider = field.format and field.format.is_float and field.format.size > self.claim.data_type.size
        is_one_value = name in INPUT_NAMES[1:] and not (found[4] or (found[1] and field.rank))
        return None if is_one_value and is_wider and self.claim.data_type.name in ("half", "float") else name

    def fields_of(self, name: str) -> list[Field]:
        return [field for field in self.binding if self.operand_of(field) == name]

    @property
    def rank(self) -> int:
        return max((field.rank for field in self.fields_of("a")), default=0)

    @property
    def outputs(self) -> tuple[str, ...]:
        """Returns the operands that are judged, in the order in which a reference returns them."""
        updated = [name for name in INPUT_NAMES[1:] if any(map(self._is_updated, self.fields_of(name)))]
        second = ["out2"] if self.fields_of("out2") else []
        return ("out" if self.fields_of("out") or self.reduces else "a", *updated, *second)

    @property
    def notes(self) -> tuple[str, ...]:
        return unchecked_notes(field for field in self.binding if not self.operand_of(field))

    @property
    def quarter(self) -> Format | None:
        """Returns the format and the scale of the quarter operands, if there are any."""
        return next((fmt for fmt in (self.claim.data_type, self.claim.output_type) if fmt.name == "quarter"), None)

    def contents(self, operands: dict[str, Operand]) -> Signature | None:
        """Returns what `Spec.contents` holds."""
        if len(self.outputs) == 1 and (self.reduces or operands[self.outputs[0]].is_full):
            return None
        inputs = [replace(operand, role="in") for operand in operands.values() if operand.is_input]
        return Signature((*inputs, *(replace(operands[name], role="out") for name in self.outputs)))

    def operands(self, inputs: tuple[str, ...]) -> dict[str, Operand]:
        """Returns them by their names in the call. Each is called after its field in reports."""
        self._check_directions()
        self._check_outputs()
        operands: dict[str, Operand] = {}
        for name in (*inputs, *filter(self.fields_of, OUTPUT_NAMES)):
            fields, fmt = self.fields_of(name), self._format(name)
            for field in fields:
                self._check_type(field, name, fmt)
            label = next((field.name for field, value in self.binding.items() if Call(value).uses(name)), name)
            if any(label == other.name for other in operands.values()):
                label += f".{name}"
            alignment = max(fmt.size, 1, *(field.alignment for field in fields))
            operand = Operand(label, fmt, axes_of(self._extent(name), is_2d=self.rank == 2), "in", alignment)
            if name in self.outputs:
                operand = replace(operand, role="inout" if name in inputs or self.claim.is_update else "out")
            operands[name] = operand
        return operands

    @property
    def length_limit(self) -> LengthLimit | None:
        limits = []
        for field, value in self.binding.items():
            if field.is_short_span and (name := self.operand_of(field)) and self._extent(name) == "full":
                limits.append(LengthLimit(SHORT_SPAN_LENGTH, f"the SHORT_SPAN {field.name}"))
            elif field.format and field.format.is_integer and (most := self._most_counted(value, field.format)):
                limits.append(LengthLimit(most, f"the {field.format.printed} {field.name}"))
        return min(limits, default=None)

    def _most_counted(self, value: str, fmt: Format) -> int | None:
        """Returns the longest row that `fmt` can count as `n` or `nbytes`, perhaps divided or shifted by a number."""
        if not (found := re.fullmatch(r"(n|nbytes)(?:(/|>>)([1-9][0-9]?)u?)?", re.sub(r"\s", "", value))):
            return None
        factor = 1 if not found[2] else int(found[3]) if found[2] == "/" else 2 ** int(found[3])
        return int(fmt.highest) * factor // (self.claim.data_type.size if found[1] == "nbytes" else 1)

    def _is_updated(self, field: Field) -> bool:
        return self.binding[field].startswith("inout")

    def _format(self, name: str) -> Format:
        """A second output has its field's type."""
        if name != "out2":
            return self.claim.output_type if name == "out" else self.claim.data_type
        held = self.fields_of(name)[0].format or self.claim.output_type
        return self.quarter if self.quarter and held.name == "quarter" else held

    def _extent(self, name: str) -> Extent:
        fields = self.fields_of(name)
        ranks = {field.rank if self.binding[field] == name or self._is_updated(field) else -1 for field in fields}
        if self.reduces and name == "out":
            if not self.rank or not ranks <= {self.rank - 1, 1}:
                raise UsageError(
                    "a reduction's `a` goes to a vector or to rows, and `out` has a value for each", "--call"
                )
            return "per-row" if self.rank == 2 else "scalar"
        if ranks == {self.rank}:
            return "full"
        is_judged_whole = name in OUTPUT_NAMES and self.has_reference and self.rank > 0
        may_be_short = is_judged_whole or (name in INPUT_NAMES[1:] and name not in self.outputs)
        if may_be_short and ranks <= {-1, 0} and all(field.rank < 2 for field in fields):
            return "scalar"
        if may_be_short and ranks == {1} and self.rank == 2:
            return "per-row"
        given = ", ".join(f"{field.name}={value}" for field, value in self.binding.items() if Call(value).uses(name))
        raise UsageError(
            f"{given} does not fit: `a` and `out` go to vectors of one rank, and only `b` and `c` can be broadcast; "
            "an output of one value needs --reduce or --reference",
            "--call",
        )

    def _check_directions(self) -> None:
        result = self.outputs[0]
        for field, value in self.binding.items():
            name, buffer = self.operand_of(field), buffer_of(field, value)
            if field.direction == Direction.OUTPUT and name and name not in (result, "out2"):
                raise UsageError(f"{field.name} is an Output, so it can't be {value}; write {field.name}=out", "--call")
            if name in OUTPUT_NAMES and field.direction < Direction.OUTPUT:
                raise UsageError(f"{field.name} is no Output, so it can't be `{name}`; bind it to a, b or c", "--call")
            if name and self._is_updated(field) and field.direction != Direction.IN_OUT:
                raise UsageError(f"{field.name} is no InOut, so it can't be {value}; bind it to {name}", "--call")
            if field.rank == 2 and not (name or buffer):
                raise UsageError(
                    f"{field.name} has rows, so it can't be {value}; "
                    "bind it to a, b, c, out, scratch or filled(n, VALUE)",
                    "--call",
                )
        if not any(field.direction >= Direction.OUTPUT for field in self.fields_of(result)):
            raise UsageError(
                "no field takes the result; bind an Output to `out`, or an InOut to `a` to work in place", "--call"
            )

    def _check_outputs(self) -> None:
        if len(self.outputs) > 2:
            raise UsageError("two outputs at most can be judged; bind the others to scratch or filled(n, 0)", "--call")

    def _check_type(self, field: Field, name: str, fmt: Format) -> None:
        held = field.format
        if held is None:
            raise UsageError(f"the elements of {field.name} are no numbers, so a Poplar vertex can't be tested on it")
        if can_point_at(held, fmt):
            return
        if name == "out":
            advice = f"but the result is {fmt.name}; give --output-type {held.name}, or --cast {held.name} for a cast"
        else:
            advice = f"but --data-type is {fmt.name}; give --data-type {held.name}"
        raise UsageError(f"the field {field.name} holds {held.name}, {advice}", "--data-type")

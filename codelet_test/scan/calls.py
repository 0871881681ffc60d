"""Writes what is understood of a function as the flags that a user would give for it."""

import keyword
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from codelet_test.expr.tree import MAX_INPUTS, input_name
from codelet_test.model.scanned import Function, Parameter
from codelet_test.numerics.formats import FLOAT, Format
from codelet_test.scan.extents import Extent, Length, Understanding

_SHAPED_INPUTS = "abcdefghpqrstuvwxyz"
_SIZE_NAMES = "mnkljo"
# For an integer that is no size and no datum, such as a shift.
_SMALL_INTEGERS = "0:7"


@dataclass(frozen=True)
class CallForm:
    """One way to test a function: element by element, or with a `--signature`. Its operands are a, b, ... and out."""

    function: Function
    understanding: Understanding
    is_shaped: bool

    @staticmethod
    def of(function: Function, understanding: Understanding) -> "CallForm":
        """Returns the element-wise form if there is one, since that has every edge value and each pair of them."""
        form = CallForm(function, understanding, is_shaped=False)
        return form if form._is_elementwise else CallForm(function, understanding, is_shaped=True)

    @cached_property
    def operands(self) -> dict[int, Parameter]:
        """Returns by their places the parameters that are data. The result has the place after the last."""
        function, understanding = self.function, self.understanding
        others = {*understanding.sizes, *understanding.strides, *understanding.ones}
        operands = {at: each for at, each in enumerate(function.parameters) if at not in others}
        return operands | ({len(function.parameters): Parameter("", function.result)} if function.result else {})

    def role(self, at: int) -> str:
        if at == len(self.function.parameters):
            return "out"
        return self.understanding.arrays[at].role if at in self.understanding.arrays else "in"

    def lengths(self, at: int) -> tuple[Length, ...]:
        """A function of single values is called on each element of rows."""
        if not self.understanding.arrays:
            return (Length((-1,)),)
        return self.understanding.arrays.get(at, Extent("in", ())).lengths

    @cached_property
    def inputs(self) -> list[int]:
        """Returns their places, arrays first. Element by element, the one that is updated must be `a`."""
        places = [at for at in self.operands if self.role(at) != "out"]
        return sorted(places, key=lambda at: (not self.lengths(at), not self.is_shaped and self.role(at) != "inout"))

    @cached_property
    def outputs(self) -> list[int]:
        return [at for at in self.operands if self.role(at) != "in"]

    @cached_property
    def names(self) -> dict[int, str]:
        names = {
            at: _SHAPED_INPUTS[place] if self.is_shaped else input_name(place) for place, at in enumerate(self.inputs)
        }
        pure = [at for at in self.outputs if at not in names]
        names |= {at: f"out{place}" if place > 1 else "out" for place, at in enumerate(pure, 1)}
        sizes = self.understanding.sizes
        own = [self.function.parameters[at].name for at in sizes]
        is_usable = all(
            re.fullmatch(r"[A-Za-z]\w*", name)
            and name not in (*names.values(), "i", "T")
            and not keyword.iskeyword(name)
            for name in own
        )
        return names | dict(zip(sizes, ["n"] if len(sizes) == 1 else own if is_usable else _SIZE_NAMES, strict=False))

    @cached_property
    def arguments(self) -> list[str]:
        """Returns what an entry is called with: for each parameter, and then for the result."""
        arguments = []
        for at in range(len(self.function.parameters) + bool(self.function.result)):
            if at in self.understanding.strides:
                arguments.append(f"stride({self.names[self.understanding.strides[at]]})")
            elif at in self.understanding.sizes and not self.is_shaped and self._elements_per_size > 1:
                arguments.append(f"n/{self._elements_per_size}")
            else:
                arguments.append(self.names.get(at, "1"))
        return arguments

    def call(self, name: str) -> str:
        """Returns the `--call` of a function with this prototype."""
        texts = list(self.arguments)
        for at, each in self.operands.items():
            if not self.understanding.arrays:
                texts[at] += "[i]"
            elif not self.lengths(at) and each.is_pointer:
                texts[at] = f"&{texts[at]}" if self.is_shaped else f"&{texts[at]}[0]"
            elif not self.lengths(at) and not self.is_shaped:
                texts[at] = f"scalar({texts[at]})"
        count = len(self.function.parameters)
        return f"{f'{texts[count]} = ' if self.function.result else ''}{name}({', '.join(texts[:count])})"

    @property
    def data_type(self) -> Format:
        formats = (self.operands[at].format for at in (*self.inputs[:1], *self.outputs))
        return next((fmt for fmt in formats if fmt.kind != "struct"), FLOAT)

    @property
    def has_plain_rows(self) -> bool:
        """Returns whether every operand is a row of as many numbers as the others, or a single number."""
        return all(self._per(at) == 1 and self.operands[at].format.kind != "struct" for at in self.operands)

    def signature(self, lengths: Mapping[int, tuple[Length, ...]] | None = None) -> str:
        """`lengths` gives some operands their axes in another order."""

        def declared(at: int) -> str:
            axes = ",".join(map(self.length_text, (lengths or {}).get(at, self.lengths(at))))
            return f"{self.names[at]}: {_type_of(self.operands[at])}" + (f"[{axes}]" if axes else "")

        return f"{', '.join(map(declared, self.inputs))} -> {', '.join(map(declared, self.outputs))}".strip()

    def length_text(self, length: Length) -> str:
        text = "+".join(self.names.get(size, "n") for size in length.sizes)
        if length.ratio != 1:
            text = f"({text})" if length.sizes[1:] else text
            text = f"{length.ratio.numerator}*{text}" if length.ratio.numerator > 1 else text
            text = f"{text}/{length.ratio.denominator}" if length.ratio.denominator > 1 else text
        return f"{text}{length.offset:+}" if text and length.offset else text or str(length.offset)

    def operand_words(self) -> Iterator[str]:
        """Yields the flags that give the types of an element-wise form's operands, as a reference call needs them."""
        yield from ("--data-type", self.data_type.name)
        for at, each in self.operands.items():
            if self._per(at) > 1 or each.format != self.data_type:
                yield from (
                    "--operand",
                    f"{self.names[at]}:{_type_of(each)}" + (f":{self._per(at)}" if self._per(at) > 1 else ""),
                )

    def contract_words(self) -> Iterator[str]:
        """Yields what the types of its parameters, and its blocks, say of the sizes and values that it takes."""
        parameters, understanding = self.function.parameters, self.understanding
        if not self.is_shaped and self._elements_per_size > 1:
            yield from ("--size-multiple", str(self._elements_per_size))
        for length in (
            dict.fromkeys(each for at in self.operands for each in self.lengths(at)) if self.is_shaped else ()
        ):
            if length.ratio.denominator > 1 and (length.ratio.numerator > 1 or length.offset) and not length.sizes[1:]:
                yield from ("--require", f"{self.names[length.sizes[0]]} % {length.ratio.denominator} == 0")
        if (most := min((parameters[at].format.highest for at in understanding.sizes), default=math.inf)) < 2**20:
            yield from ("--max-size", str(most))
        data = {each.format for each in parameters if each.is_pointer}
        for at in self.inputs if understanding.arrays else ():
            each = parameters[at]
            is_count = re.search("shift|bits|shamt", each.name, re.IGNORECASE)
            if each.format.is_integer and not each.is_pointer and (each.format not in data or is_count):
                yield from ("--domain", f"{self.names[at]}={_SMALL_INTEGERS}")

    @cached_property
    def _elements_per_size(self) -> int:
        """Returns how many elements a test has for each that the size counts: 2, where that counts pairs."""
        return math.lcm(*(self.lengths(at)[0].ratio.numerator for at in self.operands if self.lengths(at)))

    def _per(self, at: int) -> Fraction:
        return self._elements_per_size / self.lengths(at)[0].ratio if self.lengths(at) else Fraction(1)

    @property
    def _is_elementwise(self) -> bool:
        roles = [self.role(at) for at in self.outputs]
        is_simple = all(
            len(own := self.lengths(at)) <= 1 and not any(each.offset for each in own) for at in self.operands
        )
        has_row = bool(self.inputs and self.lengths(self.inputs[0])) and len(self.inputs) <= MAX_INPUTS
        return self.understanding.is_local and is_simple and has_row and roles in (["out"], ["inout"], ["out", "out"])


def _type_of(parameter: Parameter) -> str:
    return parameter.c_type or parameter.format.name

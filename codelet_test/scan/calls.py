"""Writes what is understood of a function as the flags that a user would give for it."""

import keyword
import math
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property

from codelet_test.expr.tree import input_name
from codelet_test.frozen import frozen
from codelet_test.model.scanned import Function, Parameter
from codelet_test.numerics.formats import FLOAT, Format
from codelet_test.scan.extents import Length
from codelet_test.scan.understanding import CALLS, Understanding

_SHAPED_INPUTS = "abcdefghpqrstuvwxyz"
_SIZE_NAMES = ("m", "n", "k", "l", "j", "o", "n7", "n8", "n9", "n10")
_RESERVED = ("i", "T", "stride", "min", "max")
# A call of an element-wise kernel can name so many inputs.
_MOST_INPUTS = 3
# A size whose type holds less than this needs a --max-size.
_LONGEST_SWEEP = 2**20


@frozen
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
        if function.result:
            operands[len(function.parameters)] = Parameter("", function.result)
        return operands

    def role(self, at: int) -> str:
        if at == len(self.function.parameters):
            return "out"
        return self.understanding.arrays[at].role if at in self.understanding.arrays else "in"

    def lengths(self, at: int) -> tuple[Length, ...]:
        """A function of single values is called on each element of rows."""
        arrays = self.understanding.arrays
        if not arrays:
            return () if at in self.understanding.domains else (Length((CALLS,)),)
        if at in arrays and not any(each.shape.lengths for each in arrays.values()):
            return (Length(offset=1),)  # A signature needs a dimension.
        return arrays[at].shape.lengths if at in arrays else ()

    def count(self, at: int) -> int:
        """Returns how many items an operand has at the sizes at which the function is recognised."""
        sizes = self.understanding.usual_sizes()
        return math.prod(length.at(sizes) for length in self.lengths(at))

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
        """Returns what the command calls each operand and each size. Several sizes keep their own names if they can."""
        names = {}
        for place, at in enumerate(self.inputs):
            names[at] = _SHAPED_INPUTS[place : place + 1] or f"in{place}" if self.is_shaped else input_name(place)
        for place, at in enumerate([each for each in self.outputs if each not in names], 1):
            names[at] = f"out{place}" if place > 1 else "out"
        sizes = self.understanding.sizes
        if not sizes[1:]:
            return names | dict.fromkeys(sizes or [CALLS], "n")
        own = [self.function.parameters[at].name for at in sizes]
        taken = {*names.values(), *_RESERVED, *keyword.kwlist}
        is_usable = all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and name not in taken for name in own)
        return names | dict(zip(sizes, own if is_usable else _SIZE_NAMES, strict=False))

    @cached_property
    def arguments(self) -> list[str]:
        """Returns what an entry is called with: for each parameter, and then for the result."""
        return [self._argument(at) for at in range(len(self.function.parameters) + bool(self.function.result))]

    def _argument(self, at: int) -> str:
        understanding = self.understanding
        if arrays := understanding.strides.get(at):
            # A stride is swept only if the call names it. A rule keeps these equal.
            text = " | ".join(f"stride({self.names[each]})" for each in arrays)
            scale = understanding.arrays[arrays[0]].shape.stride_scale
            return text if scale == 1 else f"{scale}*({text})" if arrays[1:] else f"{scale}*{text}"
        if at in understanding.sizes:
            per_element = Fraction(
                understanding.size_scales.get(at, 1), 1 if self.is_shaped else self._elements_per_size
            )
            return _times(self.names[at], per_element)
        return self.names.get(at, "1")

    def call(self, function: Function) -> str:
        """Returns the `--call` of a function with this prototype."""
        texts = list(self.arguments)
        for at, each in self.operands.items():
            if self.lengths(at):
                texts[at] += "" if self.understanding.arrays else "[i]"
            elif each.is_pointer:
                texts[at] = f"&{texts[at]}" if self.is_shaped else f"&scalar({texts[at]})"
            elif not self.is_shaped:
                texts[at] = f"scalar({texts[at]})"
        count = len(self.function.parameters)
        call = f"{function.name}({function.listed(texts[:count])})"
        return f"{texts[count]} = {call}" if self.function.result else call

    @property
    def data_type(self) -> Format:
        formats = (self.operands[at].format for at in (*self.inputs[:1], *self.outputs))
        return next((fmt for fmt in formats if fmt.kind != "struct"), FLOAT)

    def signature(self, lengths: Mapping[int, tuple[Length, ...]] | None = None) -> str:
        """`lengths` gives some operands their axes in another order."""

        def declared(at: int) -> str:
            axes = ",".join(map(self._length_text, (lengths or {}).get(at, self.lengths(at))))
            return f"{self.names[at]}: {_type_of(self.operands[at])}" + (f"[{axes}]" if axes else "")

        return f"{', '.join(map(declared, self.inputs))} -> {', '.join(map(declared, self.outputs))}".strip()

    def _length_text(self, length: Length) -> str:
        if not length.sizes:
            return str(length.offset)
        text = "+".join(self.names[size] for size in length.sizes)
        text = _times(f"({text})" if length.sizes[1:] and length.ratio != 1 else text, length.ratio)
        return f"{text}{length.offset:+}" if length.offset else text

    def operand_words(self) -> Iterator[str]:
        """Yields the flags that give the types of an element-wise form's operands, as a reference call needs them."""
        yield from ("--data-type", self.data_type.name)
        for at, each in self.operands.items():
            if (per := self._elements_per_item(at)) > 1:
                yield from ("--operand", f"{self.names[at]}:{_type_of(each)}:{per}")
            elif each.format != self.data_type:
                yield from ("--operand", f"{self.names[at]}:{_type_of(each)}")

    def contract_words(self) -> Iterator[str]:
        """Yields the flags for the sizes and the values that it takes."""
        understanding = self.understanding
        per_size = 1 if self.is_shaped else self._elements_per_size
        if understanding.size_multiple * per_size > 1:
            yield from ("--size-multiple", str(understanding.size_multiple * per_size))
        if understanding.least_size:
            yield from ("--min-size", str(understanding.least_size))
        highest = (self.function.parameters[at].format.highest for at in understanding.sizes)
        if (most := min(highest, default=math.inf)) < _LONGEST_SWEEP:
            yield from ("--max-size", str(most // max(understanding.size_scales.values(), default=1)))
        for rule in dict.fromkeys(self._rules() if self.is_shaped else ()):
            yield from ("--require", rule)
        for at, (low, high) in understanding.domains.items():
            yield from ("--domain", f"{self.names[at]}={low}:{high}")

    def _rules(self) -> Iterator[str]:
        for first, *others in self.understanding.strides.values():
            yield from (f"stride({self.names[at]}) == stride({self.names[first]})" for at in others)
        for at, operand in self.operands.items():
            shape = self.understanding.arrays[at].shape if operand.is_pointer else None
            for length in (each for each in self.lengths(at) if each.ratio.denominator > 1):
                # The reach of m * n / 4 numbers does not say which size is divided.
                is_unclear = shape and shape.stride is None and operand.format.kind != "struct"
                sizes = sorted(shape.sizes) if shape and is_unclear else length.sizes
                yield from (f"{self.names[size]} % {length.ratio.denominator} == 0" for size in sizes)

    @cached_property
    def _elements_per_size(self) -> int:
        """Returns how many elements a test has for each that the size counts: 2, where that counts pairs."""
        return math.lcm(*(self.lengths(at)[0].ratio.numerator for at in self.operands if self.lengths(at)))

    def _elements_per_item(self, at: int) -> Fraction:
        return self._elements_per_size / self.lengths(at)[0].ratio if self.lengths(at) else Fraction(1)

    @property
    def _is_elementwise(self) -> bool:
        shapes = [self.lengths(at) for at in self.operands]
        has_plain_rows = all(len(each) <= 1 and not any(length.offset for length in each) for each in shapes)
        has_inputs = 0 < len(self.inputs) <= _MOST_INPUTS and bool(self.lengths(self.inputs[0]))
        has_usual_outputs = [self.role(at) for at in self.outputs] in (["out"], ["inout"], ["out", "out"])
        return self.understanding.is_local and has_plain_rows and has_inputs and has_usual_outputs


def _times(text: str, ratio: Fraction) -> str:
    text = f"{ratio.numerator}*{text}" if ratio.numerator > 1 else text
    return f"{text}/{ratio.denominator}" if ratio.denominator > 1 else text


def _type_of(parameter: Parameter) -> str:
    return parameter.c_type or parameter.format.name

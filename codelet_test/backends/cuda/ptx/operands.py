"""Turns operands into C. `i[2]` is an instruction's first number, `r` the registers, and `k` the constants.

So `%r7` becomes `r[i[2]]`, and the register's number goes into the code. Instructions that differ only in their
numbers then have the same C, and share a form.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from codelet_test.backends.cuda.ptx.control import BUILT_IN
from codelet_test.backends.cuda.ptx.form import Direct, Form, Operand, Predicate, UnsupportedError, Vector
from codelet_test.backends.cuda.ptx.literals import SUM, number_in, split_sum
from codelet_test.backends.cuda.ptx.parse import Function, Instruction, Variable
from codelet_test.model.limits import round_up

# An instruction's form and its place come before its numbers.
HEAD_LENGTH = 2
_SINK = "_"
_BY_AXIS = {"tid": "t->tid", "ntid": "gpu.block", "ctaid": "gpu.block_index", "nctaid": "gpu.grid"}
_SPECIAL = {
    **{f"%{name}.{axis}": f"{array}[{at}]" for name, array in _BY_AXIS.items() for at, axis in enumerate("xyz")},
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer"), "(INT64_MAX - gpu.fuel)"),
    **dict.fromkeys(("%smid", "%gridid", "%envreg1", "%envreg2"), "0"),
    "%laneid": "t->lane",
    "%warpid": "(t->number / WARP)",
    "%lanemask_eq": "(1u << t->lane)",
    "%lanemask_lt": "((1u << t->lane) - 1)",
    "%lanemask_le": "((2u << t->lane) - 1)",
    "%lanemask_gt": "(-(2u << t->lane))",
    "%lanemask_ge": "(-(1u << t->lane))",
    "%dynamic_smem_size": "gpu.dynamic_bytes",
    "%reserved_smem_offset_1": "(RESERVED_SLOT * SLOT + SLOT_START)",
    "WARP_SZ": "WARP",
}


class Constant(NamedTuple):
    """A number, or so many bytes past the address of something."""

    value: int
    base: Variable | Function | None = None


class Layout:
    """Where a function keeps its values: in registers, in its frame or, for a kernel, among the launch's parameters."""

    def __init__(self, function: Function) -> None:
        self.offsets: dict[Variable, int] = {}
        self.launch_parameters = function.parameters if function.is_kernel else []
        self._place(self.launch_parameters, 0)
        own = [] if function.is_kernel else [*function.parameters, *function.results]
        in_frame = [*function.variables, *own]
        # Local variables come first, so that an overrun of theirs is not taken for an access to a parameter.
        self.addressable_bytes = self._place([each for each in in_frame if each.space == "local"], 0)
        end = self._place([each for each in in_frame if each.space != "local"], self.addressable_bytes)
        self.frame_bytes = round_up(end, 16)
        self.shared: set[Variable] = set()
        self._registers: dict[Variable, int] = {}

    def number_of(self, register: Variable) -> int:
        """Register 0 takes the results that are thrown away."""
        return self._registers.setdefault(register, len(self._registers) + 1)

    @property
    def register_count(self) -> int:
        """It is even, so that the frame after the registers is aligned."""
        return round_up(len(self._registers) + 1, 2)

    def _place(self, variables: Sequence[Variable], at: int) -> int:
        for each in variables:
            self.offsets[each] = at = round_up(at, each.alignment or 1)
            at += each.size
        return at


class Operands:
    """Writes the operands of one instruction, and collects the numbers that their C reads."""

    def __init__(self, instruction: Instruction, layout: Layout, constants: dict[Constant, int]) -> None:
        self._instruction, self._layout, self._constants = instruction, layout, constants
        self._find = instruction.scope.find
        self.numbers: list[int] = []

    def all(self) -> tuple[Operand, ...]:
        return tuple(map(self._operand, self._instruction.operands))

    def of_call(self) -> tuple[str, ...]:
        """Returns the function, and where in the frame its result and each argument lie. No result is at -1."""
        texts = self._instruction.operands
        result, callee, *rest = texts if texts[0].startswith("(") else ["()", *texts]
        arguments = rest[0] if rest and rest[0].startswith("(") else "()"
        found = self._find(callee)
        is_built_in = isinstance(found, Function) and not found.is_defined and callee in BUILT_IN
        function = callee if is_built_in else self.value(callee)
        offsets = [*(self._offsets_in(result) or [-1]), *self._offsets_in(arguments)]
        return function, *map(self.number, offsets)

    def number(self, number: int) -> str:
        self.numbers.append(number)
        return f"i[{HEAD_LENGTH + len(self.numbers) - 1}]"

    def value(self, text: str) -> str:
        """Returns the C for a literal, a register or an address, as 64 bits."""
        text = text.strip()
        if text.startswith("!"):
            return Predicate(f"!{self.value(text[1:])}")
        if not SUM.fullmatch(text):
            return self._constant(number_in(text, self._type_of_literal(text)))
        name, offset = split_sum(text)
        found = self._find(name)
        if name == _SINK:
            return "r[0]"
        if found is None and name in _SPECIAL and not offset:
            return f"(uint64_t){_SPECIAL[name]}"
        if isinstance(found, Function) and found.is_defined:
            return self._constant(offset, found)
        if not isinstance(found, Variable) or (found.is_extern and found.space != "shared"):
            raise UnsupportedError
        return self._register(found, offset) if found.space == "reg" else self._address_of(found, offset)

    def _operand(self, text: str) -> Operand:
        if text.startswith("["):
            return self._address(text.strip("[]"))
        if text.startswith("{") or "|" in text:
            return Vector(map(self.value, re.split(r"[,|]", text.strip("{}"))))
        return self.value(text)

    def _address(self, text: str) -> str:
        """A parameter that is accessed by its name needs no check."""
        name, offset = split_sum(text)
        found = self._find(name)
        if isinstance(found, Variable) and found.space == "param" and ".param" in self._instruction.opcode:
            base = "gpu.parameters" if found in self._layout.launch_parameters else "t->locals"
            return Direct(f"{base} + {self._constant(self._layout.offsets[found] + offset)}")
        return self.value(text)

    def _register(self, register: Variable, offset: int) -> str:
        text = f"r[{self.number(self._layout.number_of(register))}]"
        if register.type == "pred":
            # The brackets give it a form of its own where an operand may be a predicate or a number.
            return Predicate(f"({text})")
        return f"({text} + {self._constant(offset)})" if offset else text

    def _address_of(self, variable: Variable, offset: int) -> str:
        layout = self._layout
        if variable.space == "shared":
            layout.shared.add(variable)
        if variable not in layout.offsets:
            return self._constant(offset, variable)
        own_offset = self._constant(layout.offsets[variable] + offset)
        if variable in layout.launch_parameters:
            return f"((uint64_t)gpu.parameters + {own_offset})"
        if variable.space == "param":
            layout.addressable_bytes = layout.frame_bytes
        return f"((t->depth + 1) * SLOT + SLOT_START + {own_offset})"

    def _constant(self, value: int, base: Variable | Function | None = None) -> str:
        index = self._constants.setdefault(Constant(value, base), len(self._constants))
        return f"k[{self.number(index)}]"

    def _type_of_literal(self, text: str) -> str:
        """The last type is that of the sources, except for the two that `slct` chooses between."""
        form = Form(self._instruction.opcode, ())
        if form.name == "slct" and text != self._instruction.operands[-1]:
            return form.types[0]
        return form.type if form.types else ""

    def _offsets_in(self, listed: str) -> list[int]:
        found = [self._find(name) for name in re.findall(r"[\w$%]+", listed)]
        offsets = [self._layout.offsets.get(each) if isinstance(each, Variable) else None for each in found]
        if None in offsets:
            raise UnsupportedError
        return [each for each in offsets if each is not None]

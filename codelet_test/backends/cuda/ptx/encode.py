"""Turns a function's instructions into numbers. What is alike in many goes into their form, and the rest into operands."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from codelet_test.backends.cuda.ptx.control import BUILT_IN
from codelet_test.backends.cuda.ptx.form import Direct, Form, UnsupportedError
from codelet_test.backends.cuda.ptx.parse import Function, Instruction, Location, Variable
from codelet_test.model.limits import round_up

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
    "_": "r[0]",
}
_SUM = re.compile(r"(?:generic\s*\(\s*)?([A-Za-z_$%][\w$.]*)\s*\)?\s*(?:\+\s*(\S+)|(-\s*\S+))?")


class Constant(NamedTuple):
    """A number, or so many bytes past the address of something."""

    value: int
    base: Variable | Function | None = None


def number_in(text: str, type_name: str = "") -> int:
    """Returns the bits of a literal, as an operand of this type has them."""
    text = text.replace(" ", "").strip("()")
    try:
        if match := re.fullmatch(r"(-?)0([fd])([0-9a-f]{8}|[0-9a-f]{16})", text, re.IGNORECASE):
            layout = match[2].lower()
            if not match[1] and type_name != ("f64" if layout == "f" else "f32"):
                return int(match[3], 16)
            value = struct.unpack(f">{layout}", bytes.fromhex(match[3]))[0] * (-1 if match[1] else 1)
        elif re.fullmatch(r"-?\d*(\.\d*|\.?\d*e[-+]?\d+)", text, re.IGNORECASE):
            value = float(text)
        else:
            return int(re.sub(r"^(-?)0(?=\d)", r"\g<1>0o", text.rstrip("Uu")), 0) % 2**64
        return int.from_bytes(struct.pack(">d" if type_name.endswith("64") else ">f", value))
    except (ValueError, OverflowError, struct.error):
        raise UnsupportedError from None


def split_sum(text: str) -> tuple[str, int]:
    """Returns the name and the number in `name+8`. Either may be missing."""
    if match := _SUM.fullmatch(text.strip()):
        return match[1], number_in(match[2] or match[3] or "0")
    return "", number_in(text)


@dataclass
class Program:
    """What a module's functions share. Each dictionary numbers its keys."""

    # Returns the number of the place in the user's source that an instruction is for.
    place_of: Callable[[Sequence[Location]], int]
    code: list[int] = field(default_factory=list)
    forms: dict[Form, int] = field(default_factory=dict)
    lengths: list[int] = field(default_factory=list)
    constants: dict[Constant, int] = field(default_factory=dict)


class Encoded(NamedTuple):
    entry: int
    registers: int
    frame_bytes: int
    addressable_bytes: int
    offsets: dict[Variable, int]
    shared: set[Variable]


class Encoder:
    """In a form's C, `i[2]` is the instruction's first operand, `r` the registers, and `k` the constants."""

    def __init__(self, function: Function, program: Program) -> None:
        self._function, self._program = function, program
        self._registers: dict[Variable, int] = {}
        self._shared: set[Variable] = set()
        # Where in the code a target is to be filled in, with the number of the instruction that it is.
        self._jumps: list[tuple[int, int]] = []
        self._target: int | None = None
        self._offsets: dict[Variable, int] = {}
        in_frame = [*function.variables, *(() if function.is_kernel else (*function.parameters, *function.results))]
        self._addressable = self._lay_out([each for each in in_frame if each.space == "local"], 0)
        self._frame_bytes = round_up(
            self._lay_out([each for each in in_frame if each.space != "local"], self._addressable), 16
        )
        self._lay_out(function.parameters if function.is_kernel else [], 0)

    def encoded(self) -> Encoded:
        code, starts, instructions = self._program.code, [], self._function.instructions
        ending = Instruction(None, "ret", [], instructions[0].scope if instructions else None, ())  # type: ignore[arg-type]
        for number, instruction in enumerate([*instructions, ending]):
            starts.append(len(code))
            self._instruction, self._number = instruction, number
            try:
                for opcode, operands in self._steps(instruction):
                    self._emit(opcode, operands)
            except UnsupportedError:
                self._words: list[int] = []
                self._emit(f"{instruction.opcode} {', '.join(instruction.operands)}", ())
        for at, number in self._jumps:
            code[at] = starts[number]
        registers = round_up(len(self._registers) + 1, 2)
        return Encoded(starts[0], registers, self._frame_bytes, self._addressable, self._offsets, self._shared)

    def _lay_out(self, variables: Sequence[Variable], at: int) -> int:
        for each in variables:
            self._offsets[each] = at = round_up(at, each.alignment or 1)
            at += each.size
        return at

    def _steps(self, instruction: Instruction) -> Iterator[tuple[str, tuple[Any, ...]]]:
        """Yields what stands for it: a guard is a jump past it, and a jump through a table is one jump for each entry."""
        name, guard, texts = instruction.opcode.partition(".")[0], instruction.guard, instruction.operands
        self._words, self._target = [], None
        if name == "bra":
            yield "bra", (self._label(instruction.scope.find(texts[0])), *([self._value(guard)] if guard else []))
            return
        if guard:
            yield "bra", (self._label(self._number + 1), f"!{self._value(guard)}")
        if name == "brx":
            labels = instruction.scope.find(texts[1])
            for at, label in enumerate(labels if isinstance(labels, list) else ()):
                target = self._label(instruction.scope.find(label))
                yield "bra", (target, f"(uint32_t){self._value(texts[0])} == {self._word(at)}")
            yield "trap", ()
        elif name == "call":
            yield "call", self._call(texts)
        else:
            yield instruction.opcode, tuple(map(self._operand, texts))

    def _emit(self, opcode: str, operands: tuple[Any, ...]) -> None:
        program, form = self._program, Form(opcode, operands)
        if form not in program.forms:
            program.forms[form] = len(program.forms)
            program.lengths.append(2 + len(self._words))
        if opcode == "bra" and self._target is not None:
            self._jumps.append((len(program.code) + 2, self._target))
        program.code += [program.forms[form], program.place_of(self._instruction.locations), *self._words]
        self._words = []

    def _word(self, number: int) -> str:
        self._words.append(number)
        return f"i[{len(self._words) + 1}]"

    def _constant(self, constant: Constant) -> str:
        constants = self._program.constants
        return f"k[{self._word(constants.setdefault(constant, len(constants)))}]"

    def _label(self, number: object) -> str:
        if not isinstance(number, int):
            raise UnsupportedError
        self._target = number
        return f"code + {self._word(0)}"

    def _call(self, texts: list[str]) -> tuple[str, ...]:
        result, (callee, *rest) = (texts[0], texts[1:]) if texts[0].startswith("(") else ("", texts)
        found = self._instruction.scope.find(callee)
        if isinstance(found, Function) and not found.is_defined and callee not in BUILT_IN:
            raise UnsupportedError
        function = callee if isinstance(found, Function) and not found.is_defined else self._value(callee)
        names = [result.strip("() \t\n"), *re.findall(r"[\w$%]+", rest[0] if rest and rest[0].startswith("(") else "")]
        variables = [self._instruction.scope.find(name) for name in names]
        if any(name and each not in self._offsets for name, each in zip(names, variables, strict=True)):
            raise UnsupportedError
        return function, *(self._word(self._offsets[each] if isinstance(each, Variable) else -1) for each in variables)

    def _operand(self, text: str) -> Any:
        if text.startswith("["):
            return self._address(text.strip("[]"))
        if text.startswith("{") or "|" in text:
            return tuple(map(self._value, re.split(r"[,|]", text.strip("{}"))))
        return self._value(text)

    def _address(self, text: str) -> str:
        name, offset = split_sum(text)
        found = self._instruction.scope.find(name)
        if isinstance(found, Variable) and found.space == "param" and ".param" in self._instruction.opcode:
            base = "gpu.parameters" if self._is_launch_parameter(found) else "t->locals"
            return Direct(f"{base} + {self._constant(Constant(self._offsets[found] + offset))}")
        return self._value(text)

    def _value(self, text: str) -> str:
        if (text := text.strip()).startswith("!"):
            return f"!{self._value(text[1:])}"
        if not _SUM.fullmatch(text):
            types = Form(self._instruction.opcode, ()).types
            return self._constant(Constant(number_in(text, types[-1] if types else "")))
        name, offset = split_sum(text)
        found = self._instruction.scope.find(name)
        if found is None and name in _SPECIAL:
            return _SPECIAL[name] if name == "_" else f"(uint64_t){_SPECIAL[name]}"
        if isinstance(found, Function) and found.is_defined:
            return self._constant(Constant(offset, found))
        if not isinstance(found, Variable) or (found.is_extern and found.space != "shared"):
            raise UnsupportedError
        if found.space == "reg":
            register = f"r[{self._word(self._registers.setdefault(found, len(self._registers) + 1))}]"
            # Only cp.async has an operand that is either a number or a predicate.
            register += "/*PREDICATE*/" if self._instruction.opcode.startswith("cp.") and found.type == "pred" else ""
            return f"({register} + {self._constant(Constant(offset))})" if offset else register
        return self._address_of(found, offset)

    def _address_of(self, variable: Variable, offset: int) -> str:
        if variable not in self._offsets:
            self._shared |= {variable} if variable.space == "shared" else set()
            return self._constant(Constant(offset, variable))
        constant = self._constant(Constant(self._offsets[variable] + offset))
        if self._is_launch_parameter(variable):
            return f"((uint64_t)gpu.parameters + {constant})"
        if variable.space == "param":
            self._addressable = self._frame_bytes
        return f"((t->depth + 1) * SLOT + SLOT_START + {constant})"

    def _is_launch_parameter(self, variable: Variable) -> bool:
        return self._function.is_kernel and variable in self._function.parameters

"""Finds the constants that x86-64 code compares with. A wrong guess costs a few tests, and can't fail a right kernel.

The sanitizer's callbacks for comparisons would not do: they miss vectors and, in clang, floats; and they cost time.
"""

import json
import math
import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.native import cache
from codelet_test.backends.native.code.program import Instruction, Program, UnreadableError
from codelet_test.model.code import Constant

# Of a prebuilt library, no more code than this is read.
_MOST_BYTES = 2**21
_MOST_CONSTANTS, _MOST_CASES, _MOST_STEPS = 96, 32, 4
# A smaller integer would be part of the comparison itself, and not wait in a register.
_LEAST_HELD = 128
# A comparison's flags are used within so many instructions.
_FLAG_DISTANCE = 4

_SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "XMMWORD": 16, "YMMWORD": 32, "ZMMWORD": 64}
# By the end of a comparison's mnemonic: a lane's type as `struct` names it.
_LANES = {"ss": "f", "ps": "f", "sd": "d", "pd": "d", "sh": "e", "ph": "e", "b": "b", "w": "h", "d": "i", "q": "q"}
_VECTOR_COMPARISON = re.compile(r"v?(?:(?:u?comi|cmp\w*|min|max)([sp][sdh])|p(?:cmp\w*?|min[su]|max[su])([bwdq]))$")
_MOVE = re.compile(r"v?(mov|p?broadcast|p?shuf|p?unpck|permil|insert)")
_ONLY_READS = re.compile(r"test|j|call|push|nop|bt$|ret")
_ASKS_FOR_EQUALITY = re.compile(r"(j|set|cmov)n?e$")
_READS_FLAGS = re.compile(r"j(?!mp)|set|cmov|adc|sbb")


class _Place(NamedTuple):
    """A register by its widest name, or memory as an instruction spells it; and how many bytes of it are used."""

    name: str
    size: int


class _Step(NamedTuple):
    """An arithmetic instruction whose other operand is a constant."""

    mnemonic: str
    amount: int


def constants_in(path: str) -> dict[int, list[Constant]] | str:
    """Returns those of each entry of a program, or why they are not known."""

    def read(target: Path) -> None:
        program = Program(path)
        if program.processor != "x86_64":
            raise UnreadableError("they are found only in code for x86-64")
        found = {}
        for entry, functions in program.reach(_MOST_BYTES).items():
            reader = _Reader(program)
            for function in functions:
                reader.read(program.code[function])
            found[entry] = reader.constants()
        target.write_text(json.dumps(found), encoding="utf-8")

    try:
        # A program's name in the cache stands for all that went into it.
        kept = json.loads(cache.contents(cache.key_of("constants", os.path.basename(path)), read))
    except UnreadableError as error:
        return str(error)
    return {int(entry): [Constant(*each) for each in constants] for entry, constants in kept.items()}


class _Reader:
    """It reads instructions in the order in which they lie, and notes which constants each place holds.

    A compiler lays code out in any order. So what a place holds at any time counts too, after what it was last given.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._last: dict[str, bytes] = {}
        self._ever: defaultdict[str, dict[bytes, None]] = defaultdict(dict)
        # By register: what was done to its number since it was loaded.
        self._steps: dict[str, tuple[_Step, ...]] = {}
        self._found: list[Constant] = []
        # The places that were compared, each with its lanes' type, and whether all lanes were.
        self._compared: dict[tuple[str, str, bool], None] = {}

    def read(self, code: Sequence[Instruction]) -> None:
        self._steps.clear()
        for index, instruction in enumerate(code):
            mnemonic = instruction.mnemonic
            if _ONLY_READS.match(mnemonic):
                continue
            operands = instruction.operands.partition(" #")[0].rstrip().split(",")
            if vector := _VECTOR_COMPARISON.match(mnemonic):
                self._compare_lanes(instruction, operands, vector[1] or vector[2])
            elif mnemonic == "xor" and operands[1].startswith("0x"):  # Clang joins equalities with `or`.
                self._compare_integers(instruction, operands, is_equality=True)
            elif mnemonic in ("cmp", "sub", "xor") and (user := _user_of_flags(code, index)):
                self._compare_integers(instruction, operands, bool(_ASKS_FOR_EQUALITY.match(user)))
            if mnemonic != "cmp" and "comi" not in mnemonic:
                self._write(instruction, operands)

    def constants(self) -> list[Constant]:
        found = list(self._found)
        for name, lane, is_packed in self._compared:
            found += (each for held in self._ever.get(name, ()) for each in _lanes_of(held, lane, is_packed))
        # Every sweep has the edge values.
        telling = (each for each in found if math.isfinite(each.value) and abs(each.value) not in (0, 1))
        unique: dict[tuple[object, ...], Constant] = {}
        for each in telling:
            unique.setdefault((each.value, type(each.value), each.size), each)
        return list(unique.values())[:_MOST_CONSTANTS]

    def _compare_lanes(self, instruction: Instruction, operands: Sequence[str], suffix: str) -> None:
        lane, is_packed = _LANES[suffix], not suffix.startswith("s")
        for operand in operands[1:3] if len(operands) > 2 and "mm" in operands[1] else operands[:2]:
            self._compared[_place(operand).name, lane, is_packed] = None
            self._found += _lanes_of(self._constant(instruction, operand), lane, is_packed)

    def _compare_integers(self, instruction: Instruction, operands: Sequence[str], is_equality: bool) -> None:
        size = min(_place(operands[0]).size, 8)
        for own, other in (operands[:2], operands[1::-1]):
            is_immediate = own.startswith("0x")
            if not is_immediate:
                self._compared[_place(own).name, "", False] = None
            held = int(own, 16).to_bytes(8, "little") if is_immediate else self._constant(instruction, own)
            number = _signed(int.from_bytes(held, "little"), size)
            if held and (is_immediate or abs(number) >= _LEAST_HELD):
                steps = self._steps.get(_place(other).name, ())
                self._found += (
                    Constant(each, size, is_equality) for each in _origins(number, size, steps, is_equality)
                )

    def _write(self, instruction: Instruction, operands: Sequence[str]) -> None:
        mnemonic, target = instruction.mnemonic, _place(operands[0]).name
        if len(operands) > 1 and _MOVE.match(mnemonic):
            # A shuffle's last operand only says how.
            source = operands[1]
            held, name = self._constant(instruction, source), _place(source).name
            self._steps[target] = self._steps.get(name, ())
            self._last[target] = held
            if name in self._ever and name != target:
                self._ever[target] |= self._ever[name]
            if held:
                self._ever[target][held] = None
            return
        source, step = self._step_of(instruction, operands)
        self._steps[target] = (*self._steps.get(source, ()), step)[-_MOST_STEPS:] if step else ()
        self._last.pop(target, None)

    def _step_of(self, instruction: Instruction, operands: Sequence[str]) -> tuple[str, _Step | None]:
        """Returns the register that it starts from, and what it does, if that can be undone."""
        mnemonic = instruction.mnemonic
        if mnemonic == "lea" and (match := re.fullmatch(r"\[(?!rip)(\w+)([-+]0x\w+)\]", operands[1])):
            return _place(match[1]).name, _Step("add", int(match[2], 16))
        if mnemonic == "lea" and (match := re.fullmatch(r"\[(\w+)\*(\d)\+0x0\]", operands[1])):
            return _place(match[1]).name, _Step("shl", int(match[2]).bit_length() - 1)
        if mnemonic in ("add", "sub", "imul", "shl", "shr", "sar", "ror", "rol", "rorx") and len(operands) > 1:
            last = operands[-1]
            held = self._constant(instruction, last)
            if held or last.startswith("0x") or last == "1":
                amount = int.from_bytes(held, "little") if held else int(last, 16)
                return _place(operands[-2]).name, _Step(mnemonic, amount)
        return "", None

    def _constant(self, instruction: Instruction, operand: str) -> bytes:
        """Returns the bytes that an operand is known to hold, if any."""
        if operand.startswith("0x"):
            held = int(operand, 16).to_bytes(8, "little")[: min(_place(instruction.operands.partition(",")[0]).size, 8)]
        elif "[rip" in operand:
            held = self._program.read(instruction.target, _place(operand).size)
        else:
            return self._last.get(_place(operand).name, b"")
        is_address = "mov" in instruction.mnemonic and self._program.is_address(int.from_bytes(held, "little"))
        return b"" if is_address or not any(held) else held


@lru_cache(4096)
def _place(operand: str) -> _Place:
    word, _, rest = operand.partition("{")[0].partition(" ")
    if word in _SIZES:
        return _Place(rest.partition(" ")[2], _SIZES[word])
    if match := re.fullmatch(r"[xyz](mm\d+)", word):
        return _Place(match[1], 64)
    if match := re.fullmatch(r"(r\d+)([dwb]?)", word):
        return _Place(match[1], {"": 8, "d": 4, "w": 2, "b": 1}[match[2]])
    if match := re.fullmatch(r"([re]?)(si|di|bp|sp|[abcd])([xlh]?)", word):
        return _Place(match[2], {"r": 8, "e": 4}.get(match[1]) or (1 if match[3] in ("l", "h") else 2))
    return _Place(word, 8)


def _user_of_flags(code: Sequence[Instruction], index: int) -> str:
    """Returns the instruction that tests the outcome. Only `cmp` is sure to have one."""
    is_comparison = code[index].mnemonic == "cmp"
    following = code[index + 1 : index + 1 + (_FLAG_DISTANCE if is_comparison else 1)]
    return next(
        (each.mnemonic for each in following if _READS_FLAGS.match(each.mnemonic)), "j" if is_comparison else ""
    )


def _lanes_of(held: bytes, lane: str, is_packed: bool) -> Iterator[Constant]:
    """Without a `lane`, it is one integer in a general register."""
    if not lane:
        if len(held) <= 8 and abs(number := int.from_bytes(held, "little", signed=True)) >= _LEAST_HELD:
            yield Constant(number, len(held))
        return
    size = struct.calcsize(lane)
    count = len(held) // size if is_packed else min(len(held) // size, 1)
    yield from (Constant(each, size) for each in dict.fromkeys(struct.unpack_from(f"<{count}{lane}", held)))


def _origins(number: int, size: int, steps: Sequence[_Step], is_equality: bool) -> Iterator[int]:
    """Yields the number that is compared with, and what the register must have held before each step to reach it.

    A compiler turns a range, a switch or a remainder into such steps, and then asks if the result is small.
    """
    results: Iterable[int] = [number]
    if steps and not is_equality:
        results = range(number + 1) if 0 <= number < _MOST_CASES else (number, 0)
    yield number
    for step in reversed(steps):
        results = [_signed(_undone(step, each % 2 ** (8 * size), 8 * size), size) for each in results]
        yield from results


def _undone(step: _Step, result: int, bits: int) -> int:
    mnemonic, amount = step
    if mnemonic in ("add", "sub"):
        return result - amount if mnemonic == "add" else result + amount
    if mnemonic == "imul":
        return result * pow(amount, -1, 2**bits) if amount % 2 else result // (amount or 1)
    if mnemonic in ("shl", "shr", "sar"):
        return result >> amount % bits if mnemonic == "shl" else result << amount % bits
    left = (-amount if mnemonic == "rol" else amount) % bits
    return result << left | result >> bits - left


def _signed(number: int, size: int) -> int:
    half = 1 << 8 * size - 1
    return (number + half) % (2 * half) - half

"""A linked program: its symbols, its data, and the instructions of the functions that a call can reach."""

import os
import re
import shutil
import struct
import subprocess
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

# The runtime's functions that a shim calls; those of the sanitizers and the C library; and C++'s new and delete.
_HARNESS = re.compile(
    r"ct_(begin|end|again|arm|scratch)$|__(asan|ubsan|lsan|sanitizer|_?interceptor|wrap|cxa|gxx|libc)_"
    r"|_ZN\d+__(asan|ubsan|sanitizer)|_Z(n[wa]|d[la])|_Unwind_"
)
_ENTRY = re.compile(r"ct_entry_(\d+)")
_INSTRUCTION = re.compile(r"(?m)^ *([0-9a-f]+):\t(?:(?:notrack|bnd|repz?|data16|[cd]s) +)*(\S+)[ \t]*(.*)")
# As in `call 401136 <add>` and `# 402008 <limit>`; or an address as an immediate.
_ADDRESS = re.compile(r"\b([0-9a-f]+) <|,0x([0-9a-f]{6,7})$")
_PROCESSORS = {62: "x86_64", 183: "aarch64", 243: "riscv64"}
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = np.dtype([("name", "u4"), ("kind", "u1"), ("", "V3"), ("address", "u8"), ("size", "u8")])
_SYMBOL_TABLE, _WITHOUT_CONTENTS = 2, 8
_OBJECT, _FUNCTION = 1, 2
# Functions that lie nearer to each other than this are disassembled in one go.
_NEAR = 2**14
_MOST_POINTERS = 4096


class UnreadableError(Exception):
    """Its argument says why a program's code can't be read."""


class Instruction(NamedTuple):
    address: int
    mnemonic: str
    # As objdump writes them: for x86, the destination first.
    operands: str

    @property
    def target(self) -> int:
        """Returns the address of the code or data that it names, or 0."""
        match = _ADDRESS.search(self.operands)
        return int(match[1] or match[2], 16) if match else 0


class Symbol(NamedTuple):
    address: int
    size: int
    name: str
    is_function: bool


class Program:
    def __init__(self, path: str, objdump: str = "objdump") -> None:
        self.path, self._objdump, self._bytes = path, objdump, Path(path).read_bytes()
        self.processor = _PROCESSORS.get(struct.unpack_from("<H", self._bytes, 18)[0], "")
        if not (self._bytes.startswith(b"\x7fELF\x02\x01") and self.processor):
            raise UnreadableError("only code for x86-64, AArch64 and RV64 is read")
        (first,), (count,) = struct.unpack_from("<Q", self._bytes, 40), struct.unpack_from("<H", self._bytes, 60)
        sections = [_SECTION.unpack_from(self._bytes, first + at * _SECTION.size) for at in range(count)]
        self._end = max((address + size for _, _, _, address, _, size, *_ in sections), default=0)
        self._loaded = [
            (address, offset, size)
            for _, kind, _, address, offset, size, *_ in sections
            if address and kind != _WITHOUT_CONTENTS
        ]
        self.symbols = sorted(self._symbols(sections))
        if not self.symbols:
            raise UnreadableError("the program is stripped of its symbols")
        harness = {each.address for each in self.symbols if _HARNESS.match(each.name)}
        self._own = [each for each in self.symbols if each.size and each.address not in harness]
        self._starts = [each.address for each in self._own]
        self.code: dict[Symbol, list[Instruction]] = {}
        self._references: dict[Symbol, list[Symbol]] = {}

    def read(self, address: int, count: int) -> bytes:
        """Returns what lies there when the program starts, as far as the file holds it."""
        for start, offset, size in self._loaded:
            if start <= address < start + size:
                return self._bytes[offset + address - start : offset + min(address - start + count, size)]
        return b""

    def is_address(self, number: int) -> bool:
        return self._loaded[0][0] <= number <= self._end

    def reach(self, most_bytes: int = 2**30, also: Iterable[int] = ()) -> dict[int, list[Symbol]]:
        """Returns by an entry's number the functions that it can reach, the nearest first, and reads their `code`.

        A program with one call has only entry 0. Each entry is `also` taken to reach the code at these addresses.
        """
        roots: dict[int, list[Symbol]] = {}
        for symbol in self._own:
            if symbol.is_function and (match := _ENTRY.search(symbol.name)):
                roots.setdefault(int(match[1]), []).append(symbol)
        roots = roots or {0: [each for each in self._own if each.name == "ct_invoke"]}
        further = {each for each in map(self._symbol_at, also) if each and each.name != "ct_invoke"}
        roots = {number: [*own, *further.difference(own)] for number, own in roots.items()}
        waiting = {each for own in roots.values() for each in own}
        while waiting and most_bytes > 0:
            most_bytes -= sum(each.size for each in waiting if each.is_function)
            self._disassemble(sorted(each for each in waiting if each.is_function))
            self._references |= {each: self._referred_to_by(each) for each in waiting}
            waiting = {other for each in waiting for other in self._references[each]} - self._references.keys()
        return {number: self._closure(own) for number, own in roots.items()}

    def _closure(self, roots: Sequence[Symbol]) -> list[Symbol]:
        found, seen = list(roots), set(roots)
        for symbol in found:
            new = [each for each in self._references.get(symbol, ()) if each not in seen]
            seen.update(new)
            found += new
        return [each for each in found if each in self.code]

    def _referred_to_by(self, symbol: Symbol) -> list[Symbol]:
        """Data counts too, since it may be a table of functions."""
        if symbol.is_function:
            addresses = [each.target for each in self.code[symbol]]
            addresses += _paged_addresses(self.code[symbol]) if self.processor == "aarch64" else []
        else:
            contents = self.read(symbol.address, min(symbol.size, 8 * _MOST_POINTERS))
            addresses = np.frombuffer(contents, np.uint64, len(contents) // 8).tolist()
        return list(dict.fromkeys(filter(None, map(self._symbol_at, dict.fromkeys(addresses)))))

    def _symbol_at(self, address: int) -> Symbol | None:
        index = bisect_right(self._starts, address) - 1
        return self._own[index] if index >= 0 and address < self._starts[index] + self._own[index].size else None

    def _disassemble(self, functions: Sequence[Symbol]) -> None:
        syntax = ["-Mintel"] if self.processor == "x86_64" else []
        for run in _runs(functions):
            span = f"--start-address={run[0].address}", f"--stop-address={max(e.address + e.size for e in run)}"
            text = output_of([self._objdump, "-d", "-w", "--no-show-raw-insn", *syntax, *span, self.path])
            code = [Instruction(int(at, 16), mnemonic, rest) for at, mnemonic, rest in _INSTRUCTION.findall(text)]
            starts = [each.address for each in code]
            for each in run:
                first, stop = (bisect_right(starts, end - 1) for end in (each.address, each.address + each.size))
                self.code[each] = code[first:stop]

    def _symbols(self, sections: Sequence[tuple[int, ...]]) -> Iterator[Symbol]:
        for _, kind, _, _, offset, size, link, *_ in sections:
            if kind != _SYMBOL_TABLE:
                continue
            table, names = np.frombuffer(self._bytes, _SYMBOL, size // _SYMBOL.itemsize, offset), sections[link][4]
            for name, info, _, address, length in table.tolist():
                if address and info & 15 in (_OBJECT, _FUNCTION):
                    text = self._bytes[names + name : self._bytes.index(0, names + name)].decode(errors="replace")
                    yield Symbol(address, length, text, info & 15 == _FUNCTION)


def output_of(command: Sequence[str], given: str = "") -> str:
    """Returns what one of the binutils prints."""
    if not shutil.which(command[0]):
        raise UnreadableError(f"{command[0]} was not found; install binutils")
    environment = os.environ | {"LC_ALL": "C"}
    done = subprocess.run(command, input=given.encode(), capture_output=True, env=environment, check=False)
    if done.returncode:
        raise UnreadableError(" ".join(os.fsdecode(done.stderr).split()) or f"{command[0]} failed")
    return os.fsdecode(done.stdout)


def _runs(functions: Iterable[Symbol]) -> list[list[Symbol]]:
    runs: list[list[Symbol]] = []
    for function in functions:
        if not runs or function.address > runs[-1][-1].address + runs[-1][-1].size + _NEAR:
            runs.append([])
        runs[-1].append(function)
    return runs


def _paged_addresses(code: Iterable[Instruction]) -> list[int]:
    """Returns the addresses that AArch64 makes in two steps: `adrp x0, 401000`, and then `add x0, x0, #0x1f0`."""
    pages, addresses = {}, []
    for each in code:
        if each.mnemonic == "adrp":
            pages[each.operands.partition(",")[0]] = each.target
        elif (match := re.search(r"(x\d+), #(0x[0-9a-f]+|\d+)", each.operands)) and match[1] in pages:
            addresses.append(pages[match[1]] + int(match[2], 0))
    return addresses

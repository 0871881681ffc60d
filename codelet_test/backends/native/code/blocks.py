"""Which instructions of a function have run, and which branches, given the edges between its blocks that were taken.

A block starts where the compiler has put a call to runtime/edges.h, and is known by that call's return address.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from codelet_test.backends.native.code.program import Instruction

_TRACE = "<__sanitizer_cov_trace_pc>"
_JUMP = re.compile(r"(jmp|b|j|br|jr)$")
_CONDITIONAL = re.compile(r"j(?!mp|al|r$)\w+$|b\.\w+$|[ct]bn?z$|b(eq|ne|lt|le|gt|ge)[uz]?$")
_END = re.compile(r"(ret|ud2|brk|ebreak|hlt)")
_NEVER_RETURNS = re.compile(r"<(abort|_?exit|_?(sig)?longjmp|__assert_fail|__cxa_(re)?throw|_Unwind_Resume)[@>]")


class Traces(NamedTuple):
    """What the runtime has noted of a whole program."""

    # By each block that was entered: those that came next in the same frame.
    edges: Mapping[int, Container[int]]
    # The instructions at which a test crashed.
    crashes: Container[int]


class Fork(NamedTuple):
    """The jump at which a block can go several ways, and whether each was taken."""

    address: int
    taken: list[bool]


class Walked(NamedTuple):
    # By its address: whether an instruction has run. What only an exception leads to is left out, unless it has.
    instructions: dict[int, bool]
    forks: list[Fork]


def walk(code: Sequence[Instruction], traces: Traces) -> Walked:
    """A function that the compiler has not instrumented, such as one in assembly, gives nothing."""
    graph = _Graph(code)
    if not graph.blocks:
        return Walked({}, [])
    entered = [index for index, block in graph.blocks.items() if block in traces.edges]
    possible = graph.following([0, *entered], stops=())
    has_run, forks = graph.following([0], graph.blocks) if entered else set(), []
    for start in sorted(possible & graph.blocks.keys()):
        inside = graph.following([start + 1], graph.blocks)
        exits = sorted(inside & graph.blocks.keys())
        taken = [graph.blocks[each] in traces.edges.get(graph.blocks[start], ()) for each in exits]
        jumps = [index for index in sorted(inside) if _CONDITIONAL.match(code[index].mnemonic)]
        if len(exits) > 1 and jumps:
            forks.append(Fork(code[jumps[0]].address, taken))
        if graph.blocks[start] in traces.edges:
            has_run |= graph.straight_on(start + 1, () if any(taken) else traces.crashes)
            ends = [each for each, is_taken in zip(exits, taken, strict=True) if is_taken]
            has_run |= graph.leading_to(ends, inside - graph.blocks.keys())
    return Walked({code[index].address: index in has_run for index in possible - graph.blocks.keys()}, forks)


class _Graph:
    """Its nodes are the indices of a function's instructions."""

    def __init__(self, code: Sequence[Instruction]) -> None:
        self._code, self._indices = code, {each.address: index for index, each in enumerate(code)}
        # By the index of its call: each block's address.
        self.blocks = {
            index: code[index + 1].address for index, each in enumerate(code[:-1]) if _TRACE in each.operands
        }
        self._next = [self._successors(index) for index in range(len(code))] if self.blocks else []

    def following(self, starts: Iterable[int], stops: Container[int]) -> set[int]:
        """Returns all that these lead to, up to and with the `stops`."""
        found = set(starts)
        waiting = list(found)
        while waiting:
            index = waiting.pop()
            new = [] if index in stops else [each for each in self._next[index] if each not in found]
            found.update(new)
            waiting += new
        return found

    def leading_to(self, ends: Iterable[int], among: set[int]) -> set[int]:
        found = set(ends)
        for _ in among:
            before = len(found)
            for index in sorted(among - found, reverse=True):
                if not found.isdisjoint(self._next[index]):
                    found.add(index)
            if len(found) == before:
                break
        return found

    def straight_on(self, index: int, crashes: Container[int]) -> set[int]:
        """Returns what must run once this has: all up to a fork, the next block or a crash."""
        found: set[int] = set()
        while index not in found and index not in self.blocks:
            found.add(index)
            if len(self._next[index]) != 1 or self._code[index].address in crashes:
                break
            index = self._next[index][0]
        return found

    def _successors(self, index: int) -> list[int]:
        instruction, onward = self._code[index], [index + 1] if index + 1 < len(self._code) else []
        if _END.match(instruction.mnemonic) or _NEVER_RETURNS.search(instruction.operands):
            return []
        if not (_JUMP.match(instruction.mnemonic) or _CONDITIONAL.match(instruction.mnemonic)):
            return onward
        if not instruction.target:  # A computed goto; but RISC-V returns with `jr ra`.
            return [] if instruction.operands.strip() == "ra" else list(self.blocks)
        target = [self._indices[instruction.target]] if instruction.target in self._indices else []
        return target if _JUMP.match(instruction.mnemonic) else onward + target

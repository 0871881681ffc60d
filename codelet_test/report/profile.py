"""`--report` for assembly: the cycles of each source line, and the instructions that no test reached."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from codelet_test.backends.ipu_asm.kernel import AssemblyKernel
from codelet_test.errors import shortened
from codelet_test.model.kernel import Profile


@dataclass
class LineProfile:
    label: str
    kernel: AssemblyKernel
    tests: int = 0
    # By the address of a slot.
    runs: Counter[int] = field(default_factory=Counter)
    cycles: Counter[int] = field(default_factory=Counter)

    def add(self, profile: Profile) -> None:
        self.tests += 1
        for address, (runs, cycles) in profile.items():
            self.runs[address] += runs
            self.cycles[address] += cycles

    def lines(self) -> list[str]:
        heading = f"{self.label}: cycles per source line, of the busiest worker in each of {self.tests} test(s)"
        return ["", heading, *self._table(), "", *self._unreached(), ""]

    def _table(self) -> Iterator[str]:
        """A line of a macro has the sum of its uses."""
        runs, cycles, texts = Counter[str](), Counter[str](), dict[str, str]()
        for address in sorted(self.runs):
            slot = self.kernel.program.slots[address]
            texts.setdefault(place := slot.instructions[0].statement.origin.place, slot.text)
            runs[place] += self.runs[address]
            cycles[place] += self.cycles[address]
        total, width = cycles.total() or 1, max(map(len, texts), default=0)
        yield f"{'cycles':>12} {'share':>6} {'executed':>11}  line"
        for place, text in texts.items():
            yield f"{cycles[place]:12,} {cycles[place] / total:6.1%} {runs[place]:11,}  {place:{width}}  {text}"

    def _unreached(self) -> Iterator[str]:
        # The padding of an .align is not the author's.
        code = [slot for slot in self.kernel.program.code_of(self.kernel.entry) if not slot.text.startswith(".")]
        missed = [each.statement for slot in code if slot.address not in self.runs for each in slot.instructions]
        total = sum(len(slot.instructions) for slot in code)
        yield f"{len(missed)} of {total} instructions were never reached" + ":" * bool(missed)
        yield from (f"  {each.origin.place}: {shortened(each.text)}" for each in missed)

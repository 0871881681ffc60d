"""`--report` for assembly: the cycles of each source line, and the instructions that no test reached."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from codelet_test.errors import shortened
from codelet_test.model.kernel import Profile
from codelet_test.model.subject import Subject

_ADDRESS = attrgetter("address")


@dataclass
class LineProfile:
    subject: Subject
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
        label = self.subject.spec.label
        heading = f"{label}: cycles per source line, of the busiest worker in each of {self.tests} test(s)"
        return ["", heading, *self._table(), "", *self._unreached(), ""]

    def _table(self) -> Iterator[str]:
        """A line of a macro has the sum of its uses."""
        runs, cycles, texts = Counter[str](), Counter[str](), dict[str, str]()
        reached = [line for line in self.subject.kernel.listing() if line.address in self.runs]
        for address, lines in groupby(sorted(reached, key=_ADDRESS), _ADDRESS):
            slot = list(lines)
            place = slot[0].place
            texts.setdefault(place, slot[0].issued_as)
            runs[place] += self.runs[address]
            cycles[place] += self.cycles[address]
        total, width = cycles.total() or 1, max(map(len, texts), default=0)
        yield f"{'cycles':>12} {'share':>6} {'executed':>11}  line"
        for place, text in texts.items():
            yield f"{cycles[place]:12,} {cycles[place] / total:6.1%} {runs[place]:11,}  {place:{width}}  {text}"

    def _unreached(self) -> Iterator[str]:
        code = [line for line in self.subject.kernel.listing() if not line.is_padding]
        missed = [line for line in code if line.address not in self.runs]
        count = f"{len(missed)} of {len(code)} instructions were never reached"
        yield f"{count}:" if missed else count
        yield from (f"  {line.place}: {shortened(line.text)}" for line in missed)

"""Known failures: which faults a file excuses, and which of its entries a run has shown to be out of date."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from codelet_test.model.limits import SMALL_SIZES
from codelet_test.model.result import Result
from codelet_test.model.scanned import KernelRow
from codelet_test.model.targets import NATIVE_TARGET

EVERY_TARGET = "*"


class Scope(NamedTuple):
    """Which of a kernel's tests a run has. A fault that one run finds need not show in another."""

    # The command, if it is `accuracy` or `tensor`; and the flags that choose tests in place of the default ones.
    choosing: tuple[str, ...] = ()
    # Those that add checks.
    adding: tuple[str, ...] = ()

    def covers(self, other: "Scope") -> bool:
        """The default sweep stands for any run of small sizes."""
        is_small = other.choosing[:1] == ("--size",) and all(
            re.fullmatch(r"[0-9.]+", word) and max(map(int, re.findall("[0-9]+", word)), default=0) < SMALL_SIZES
            for word in other.choosing[1:]
        )
        has_tests = self.choosing == other.choosing or (is_small and not self.choosing)
        return has_tests and set(other.adding) <= set(self.adding)


class Entry(NamedTuple):
    """One kind of fault of one kernel. A line of the file may hold several."""

    # With its types, as a test's name has it; or without, for all of them.
    kernel: str
    target: str
    kind: str
    scope: Scope = Scope()
    line: int = 0


def plain(name: str) -> str:
    """Returns a name without what people spell in more than one way."""
    return "".join(name.casefold().split())


def _names_of(kernel: str) -> set[str]:
    """Returns the names by which an entry can mean this kernel."""
    return {plain(kernel), plain(kernel.partition("<")[0])}


@dataclass(eq=False)
class Tally:
    """The kinds of fault that one run has found in each of its kernels, known or not."""

    target: str
    scope: Scope
    # A shard of a kernel's tests, or a run that checks no values, can't tell that a fault has gone.
    is_complete: bool
    # By kernel and kind, the number of tests.
    faults: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    partly_checked: set[str] = field(default_factory=set)

    def judged(self, results: Iterable[Result], known: "KnownFailures | None") -> list[Result]:
        """Counts results, and returns them with their known faults set aside."""
        judged = []
        for result in results:
            kernel = " ".join(result.subject.spec.label.replace(f" @{self.target}", "").split())
            self.add(kernel, (fault.kind for fault in result.faults), result.status != "unchecked")
            judged.append(excused(result, known.kinds(kernel, self.target)) if known and result.faults else result)
        return judged

    def judged_scan(
        self, rows: Sequence[KernelRow], results: Iterable[Result], known: "KnownFailures | None"
    ) -> tuple[list[KernelRow], list[Result]]:
        """Does the same for a scan's rows, and the tests that stand for them. A test's `batch` is its row's place."""
        judged = []
        for row in rows:
            if row.tests:
                self.add(row.name, row.kinds, is_checked=True)
            listed = known.kinds(row.name, self.target) if known else set()
            new = [kind for kind in row.kinds if kind not in listed]
            reason = f"new: {', '.join(new)}; {row.reason}" if new and listed else row.reason
            judged.append(row._replace(is_known=bool(row.kinds) and not new, reason=reason))
        return judged, [
            excused(each, {fault.kind for fault in each.faults}) if judged[each.batch].is_known else each
            for each in results
        ]

    def add(self, kernel: str, kinds: Iterable[str], is_checked: bool) -> None:
        self.faults[kernel].update(set(kinds))
        if not is_checked:
            self.partly_checked.add(kernel)


class Standing(NamedTuple):
    """What became of an entry whose kernel ran."""

    entry: Entry
    failed_tests: int
    is_stale: bool


@dataclass(eq=False)
class KnownFailures:
    path: str
    entries: Sequence[Entry]

    def __post_init__(self) -> None:
        self._by_name: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._by_name[plain(entry.kernel)].append(entry)

    def kinds(self, kernel: str, target: str) -> set[str]:
        return {entry.kind for entry in self._entries_of(kernel, target)}

    def standings(self, tallies: Iterable[Tally]) -> list[Standing]:
        """An entry is stale if it failed nowhere, and some run had all the tests that it was found by."""
        failed, covered, in_doubt = Counter[Entry](), set[Entry](), set[Entry]()
        for tally in tallies:
            for kernel, counts in tally.faults.items():
                for entry in self._entries_of(kernel, tally.target):
                    failed[entry] += counts[entry.kind]
                    if kernel in tally.partly_checked:
                        in_doubt.add(entry)
                    elif tally.is_complete and tally.scope.covers(entry.scope):
                        covered.add(entry)
        return [
            Standing(entry, failed[entry], not failed[entry] and entry in covered and entry not in in_doubt)
            for entry in self.entries
            if entry in failed
        ]

    def unlisted(self, tallies: Iterable[Tally]) -> Iterator[Entry]:
        """Yields an entry for each fault that was found and has none."""
        seen = set()
        for tally in tallies:
            target = "" if tally.target == NATIVE_TARGET else tally.target
            for kernel, counts in tally.faults.items():
                for kind in sorted(counts.keys() - self.kinds(kernel, target)):
                    if (kernel, target, kind) not in seen:
                        seen.add((kernel, target, kind))
                        yield Entry(kernel, target, kind, tally.scope)

    def _entries_of(self, kernel: str, target: str) -> Iterator[Entry]:
        targets = (EVERY_TARGET, plain(target) or NATIVE_TARGET)
        entries = (entry for name in _names_of(kernel) for entry in self._by_name.get(name, ()))
        return (entry for entry in entries if (plain(entry.target) or NATIVE_TARGET) in targets)


def excused(result: Result, kinds: set[str]) -> Result:
    """Returns the result with its faults of these kinds set aside. With no other, it neither fails nor passes."""
    known = tuple(fault for fault in result.faults if fault.kind in kinds)
    if not known:
        return result
    others = tuple(fault for fault in result.faults if fault.kind not in kinds)
    verdict = result.verdict._replace(status="failed" if others else "unchecked", faults=others)
    return replace(result, verdict=verdict, known_faults=known)

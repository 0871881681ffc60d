"""What a scan needs of the code of one language, and what it gets for each function."""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from codelet_test.errors import LacksInstructionsError, UsageError
from codelet_test.model.case import Case
from codelet_test.model.code import Coverage
from codelet_test.model.result import Verdict
from codelet_test.model.scanned import Function, KernelRow
from codelet_test.model.subject import Subject
from codelet_test.resolve.request import Request
from codelet_test.scan.sweeping import Outcome
from codelet_test.scan.twins import Pairing
from codelet_test.scan.watching import NotUnderstoodError

# The flags of a scan that each of its kernels gets too.
HANDED_ON = (
    "--cc", "--cxx", "--runner", "--target", "--random-seed", "--timeout", "--strict", "--thorough",
    "--allow-overread", "--min-size", "--size-multiple", "--finite-only", "--flush-subnormals", "--domain",
)  # fmt: skip
Reader = Callable[[Sequence[str]], Request]


class Progress(Protocol):
    def expect(self, total: int, what: str, /) -> None: ...

    def advance(self, count: int, /) -> None: ...


class Finding(NamedTuple):
    """A row, with the test that stands for it in the reports: the smallest that fails, or else one that passes."""

    row: KernelRow
    case: Case | None = None
    verdict: Verdict | None = None
    notes: tuple[str, ...] = ()
    # If it was run: the function, its twin, and what their entries were called with.
    call: tuple[Function, Function | None, tuple[str, ...]] | None = None


@dataclass
class Examiner(ABC):
    request: Request
    # Makes the request of a command's words. So what is run is what the table shows.
    read: Reader
    # All that were found, and those of them that the request asks for.
    functions: Sequence[Function]
    chosen: Sequence[Function]
    pairings: Mapping[Function, Sequence[Pairing]]
    notes: Sequence[str]

    @abstractmethod
    def build(self, called: Sequence[Function], folder: str, jobs: int, progress: Progress) -> None:
        """Does what all workers share, before they start."""

    @abstractmethod
    def coverage(self, called: Sequence[Function]) -> list[Coverage]: ...

    @abstractmethod
    def subject_of(self, finding: Finding) -> Subject:
        """Returns what was tested, and builds nothing again."""

    @abstractmethod
    def _finding_for(self, function: Function) -> Finding: ...

    def examine(self, function: Function) -> Finding:
        try:
            return self._finding_for(function)
        except LacksInstructionsError as error:
            return Finding(row_of(function._replace(lacks=error.instructions)))
        except (NotUnderstoodError, UsageError) as error:
            return Finding(row_of(function)._replace(reason=" ".join(str(error).split())))
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # It must cost no other its row.
            return Finding(row_of(function)._replace(reason=f"codelet-test failed on it; please report {error!r}"))


def row_of(function: Function) -> KernelRow:
    """Returns the row of a function that has not been tested."""
    path = min(function.path, os.path.relpath(function.path), key=len)
    row = KernelRow(
        function.name, f"{path}:{function.line}" if function.line else path, "not-understood", function.refusal
    )
    if function.lacks:
        return row._replace(status="skipped", reason=f"the processor lacks {function.lacks}")
    return row


def finding_of(function: Function, outcome: Outcome, held_to: str) -> Finding:
    result, measured = outcome.result, {name: value for name, value in outcome.differences._asdict().items() if value}
    row = row_of(function)._replace(
        status="failed" if result.faults else "passed",
        reason=outcome.reason,
        severity=outcome.severity,
        words=outcome.words,
        command=result.repro if result.faults else shlex.join(["codelet-test", *outcome.words]),
        held_to=held_to,
        kinds=outcome.kinds,
        tests=outcome.tests,
        measured=measured,
    )
    return Finding(row, result.case, result.verdict, outcome.notes, (function, *outcome.call))

"""What every device takes and returns."""

import math
import signal
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from codelet_test.model.case import Case
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array


@dataclass(frozen=True)
class Job:
    """Tests of one vertex. Each operand's values lie in one flat array, test after test and row after row."""

    cases: Sequence[Case]
    # One array for each of the vertex's operands: an input's data, or what an output holds at the start.
    contents: Sequence[Array]
    settings: Settings
    # The outputs are needed only until the kernel's next job, so a device may hand out its own memory.
    borrows_outputs: bool = False
    # Tests, by index, whose outcome nobody will look at. A slow device may leave them unfinished.
    spared: Container[int] = ()


@dataclass(frozen=True)
class Event:
    """Something that a codelet did and must not do. `kind` is the kind of fault."""

    kind: str
    text: str = ""
    operand: str | None = None
    row: int = 0
    # The bytes concerned, counted from the start of the row; they can lie before it or past its end.
    start: int = 0
    stop: int = 0
    worker: int | None = None
    # For a write: the position, the old value and the new value of the first bytes that it must not touch.
    damage: tuple[tuple[int, int, int], ...] = ()
    damaged_bytes: int = 0
    # The file, line and text of the code that did it, where known.
    source: str = ""
    # Seen only because it reached a guard page, so it may be longer than it seems, and unseen at other alignments.
    by_guard_page: bool = False
    # A further line for the message, such as in which of many calls it happened.
    note: str = ""


class Place(Protocol):
    """A row of an operand."""

    name: str
    index: int
    address: int


# The addresses that a worker read or wrote through a row: first, one past the last, worker, row.
Access = tuple[int, int, int, Place]
# The worker that last wrote a byte, if any did: by the operand's name, the row, and the offset in that.
Writers = Callable[[str, int, int], int | None]
# By the address of an instruction: how often any worker ran it, and the cycles that it took the busiest one.
Profile = dict[int, tuple[int, int]]


class Window(NamedTuple):
    """A stretch of a huge output: where it first occurs, how often it does for the same inputs, and its values."""

    start: int
    repeats: int
    values: Array


@dataclass(frozen=True)
class Observation:
    # One flat array for each of the vertex's outputs.
    outputs: Sequence[Array]
    # The rest is by the test's index in the job.
    events: dict[int, list[Event]] = field(default_factory=dict)
    # Tests that did not finish, or were not started: their outputs mean nothing.
    unfinished: set[int] = field(default_factory=set)
    cycles: dict[int, int] = field(default_factory=dict)
    worker_cycles: dict[int, Sequence[float]] = field(default_factory=dict)
    writers: dict[int, Writers] = field(default_factory=dict)
    # With --strict: which of "overflow", "invalid" and "divide-by-zero" the call raised, for tests that raised any.
    fp_flags: dict[int, frozenset[str]] = field(default_factory=dict)
    # For tests whose calls gave different results: `outputs` has a later call's, and this sentence says whose.
    changes: dict[int, str] = field(default_factory=dict)
    # For a stretched test, which is alone in its job: the output; or why the device gave up on it.
    windows: Sequence[Window] = ()
    excuses: dict[int, str] = field(default_factory=dict)
    # For assembly: what its cycles leave out, and what --report and --trace show.
    launch_cycles: int | None = None
    profiles: dict[int, Profile] = field(default_factory=dict)
    traces: dict[int, list[str]] = field(default_factory=dict)


class Timing(NamedTuple):
    """Measured on this machine: the median of some samples, and half their interquartile range as a share of it."""

    ns_per_element: float
    spread: float
    reference_ns_per_element: float | None = None

    @property
    def speedup(self) -> float | None:
        """Over --reference-call."""
        return self.reference_ns_per_element and self.reference_ns_per_element / self.ns_per_element

    def __str__(self) -> str:
        places = max(2 - math.floor(math.log10(self.ns_per_element)), 0)
        speedup = f"  speed-up:{self.speedup:.2f}x" if self.speedup else ""
        return f"time:{self.ns_per_element:.{places}f} ns/element ±{self.spread:.0%}{speedup}"


class Kernel(Protocol):
    """The code under test, bound to the device that runs it."""

    def prepare(self) -> list[str]:
        """Does what can fail before any test runs, such as compiling. Returns notes on what is not checked."""

    def run(self, job: Job) -> Observation: ...


def death_of(ending: int) -> str:
    """How a process ended, from its exit code or minus its signal."""
    if ending >= 0:
        return f"called exit({ending})"
    name = signal.Signals(-ending).name if -ending in set(signal.Signals) else f"signal {-ending}"
    return f"died on {name} ({signal.strsignal(-ending)})"

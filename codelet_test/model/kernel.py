"""What every backend gives: a kernel that takes a job and returns what it observed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from dataclasses import field
from typing import Literal, NamedTuple

from codelet_test.frozen import frozen
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.code import Constant, Coverage
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array

# watch: every check. first call: the same, but a test's later calls are not judged. helper: a reference, encode or
# decode call, which is held to less than the kernel is. values: as quickly as can be. time: measures it.
# reach: as helper, but all that it reads of each array is one `overread`, and all that it writes one `overwrite`.
Mode = Literal["watch", "first call", "helper", "values", "time", "reach"]
# What a test may ask of a kernel. resolve/limits.py says what the user is told where a backend lacks one.
Feature = Literal[
    "alias", "lanes", "structs", "complex", "calls", "skews", "distances", "long rows", "fp flags", "huge grids"
]


class Effort(NamedTuple):
    """A model of the time that a test takes, in steps of a compiled loop, by which a sweep is thinned."""

    # For each step of its work, for each element and each row of its largest operand, and for the test itself.
    step: int
    element: int
    row: int
    test: int
    # How many budgets, of 2^27 steps, each series of the sweep may take.
    budgets: float = 1


@frozen(kw_only=True)
class Traits:
    """What the layers above may know of a backend's kernel."""

    # Operands are tested at every offset from a boundary of this many bytes.
    vector_bytes: int
    # It decides how many elements the sweep, a reduction's rounds and the diagnosis can afford.
    speed: Literal["compiled", "simulated", "interpreted"]
    # In place of the usual one for its speed. With it, an element-wise sweep is thinned too.
    effort: Effort | None = None
    workers: int = 1
    # cycles: it runs on a tile, as --device-type says. time: on this machine. trace: instruction by instruction.
    measures: frozenset[Literal["cycles", "time", "trace"]] = frozenset()
    supports: frozenset[Feature] = frozenset()


@frozen
class Job:
    """A group of tests. `arrays` holds each input's data, and what each output holds at the start."""

    spec: Spec
    layout: Layout
    arrays: Arrays
    settings: Settings
    mode: Mode = "watch"
    # Tests, by index, whose outcome nobody will look at. A slow backend may leave them unfinished.
    skip: Container[int] = ()
    # The outputs are needed only until the kernel's next job, so a backend may hand out its own memory.
    borrows_outputs: bool = False
    # For each operand that has gaps between its items in any of the tests: which of its items are gaps.
    gaps: Arrays = field(default_factory=dict)
    # Which function to call, in a program that has several.
    entry: int = 0

    @property
    def cases(self) -> Sequence[Case]:
        return self.layout.cases


@frozen
class Event:
    """Something that a kernel did and must not do. `kind` is the kind of fault."""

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


# Returns the worker that last wrote a byte, if any did, from the operand's name, the row, and the offset in that.
Writers = Callable[[str, int, int], int | None]
# By the address of an instruction: how often any worker ran it, and the cycles that it took the busiest one.
Profile = dict[int, tuple[int, int]]


class Timing(NamedTuple):
    """A time on this machine: the median of some samples, and half their interquartile range as a share of it."""

    ns_per_element: float
    spread: float
    reference_ns_per_element: float | None = None
    reference_spread: float = 0

    @property
    def speedup(self) -> float | None:
        """Returns how many times quicker the kernel is than --reference-call."""
        return self.reference_ns_per_element and self.reference_ns_per_element / self.ns_per_element

    @property
    def ns_text(self) -> str:
        places = max(2 - math.floor(math.log10(self.ns_per_element)), 0)
        return f"{self.ns_per_element:.{places}f}"

    def fields(self) -> dict[str, float]:
        """Returns what a JSON report says of it."""
        fields = {"ns_per_element": self.ns_per_element, "ns_per_element_spread": self.spread}
        if self.reference_ns_per_element and self.speedup:
            fields |= {"reference_ns_per_element": self.reference_ns_per_element, "speedup": self.speedup}
        return fields

    def __str__(self) -> str:
        speedup = f"  speed-up:{self.speedup:.2f}x" if self.speedup else ""
        return f"time:{self.ns_text} ns/element ±{self.spread:.0%}{speedup}"


class Metrics(NamedTuple):
    """What a backend measured of one test."""

    cycles: int | None = None
    worker_cycles: Sequence[float] | None = None
    # The cost of starting the vertex, which `cycles` leaves out.
    launch_cycles: int | None = None
    profile: Profile | None = None
    trace: Sequence[str] = ()
    timing: Timing | None = None


class Window(NamedTuple):
    """A stretch of a huge output: where it first occurs, how often it does for the same inputs, and its values."""

    start: int
    repeats: int
    values: Array


@frozen
class Observation:
    """What a backend saw of a job. All but `outputs` and `windows` are by the test's index in it."""

    outputs: Arrays
    events: dict[int, list[Event]] = field(default_factory=dict)
    # Tests that did not finish, or were not started: their outputs mean nothing.
    unfinished: set[int] = field(default_factory=set)
    # Why the backend gave up on some of those, through no fault of the kernel.
    skip_reasons: dict[int, str] = field(default_factory=dict)
    metrics: dict[int, Metrics] = field(default_factory=dict)
    writers: dict[int, Writers] = field(default_factory=dict)
    # With --strict: which of "overflow", "invalid" and "divide-by-zero" the call raised, for tests that raised any.
    fp_flags: dict[int, frozenset[str]] = field(default_factory=dict)
    # For tests whose calls gave different results: `outputs` has a later call's, and this sentence says whose.
    changes: dict[int, str] = field(default_factory=dict)
    # For a stretched test, which is alone in its job, these stand for `outputs`.
    windows: Sequence[Window] = ()


class SourceLine(NamedTuple):
    """An instruction for `--report`: the address that a profile knows it by, its file and line, and its text."""

    address: int
    place: str
    text: str
    # The text of all that is issued with it, such as a bundle.
    issued_as: str
    # It only fills a gap, and is not the author's.
    is_padding: bool = False


class Kernel(ABC):
    """The code under test, bound to the backend that runs it."""

    traits: Traits

    @abstractmethod
    def run(self, job: Job) -> Observation: ...

    def prepare(self, settings: Settings, mode: Mode) -> list[str]:
        """Does what can fail before any test runs, such as compiling. Returns notes on what is not checked."""
        return []

    def forget_earlier_calls(self) -> None:  # noqa: B027
        """Has the next job run in a new process, if jobs otherwise share one."""

    def files(self) -> Sequence[str]:
        """Returns the paths of the user's files that went into the prepared kernel, for a cluster's workers."""
        return ()

    def constants(self, settings: Settings) -> Sequence[Constant]:
        """Returns the numbers that its code compares with, the surest first. It may have to compile for that."""
        return ()

    def coverage(self) -> Coverage:
        """Returns what the tests so far have reached, in any process, if it was prepared with `settings.coverage`."""
        where = " on the tile" if "cycles" in self.traits.measures else ""
        return Coverage([], [f"--coverage was not measured{where}: it is for kernels in C or C++"])

    def footprint(self, spec: Spec, case: Case) -> int:
        """Returns the bytes of memory that a test takes."""
        if spec.signature.is_shaped:
            return sum(case.rows_of(each)[0] * each.format.size for each in spec.in_memory.signature.operands)
        return (case.stretched_to or sum(case.rows)) * spec.signature.bytes_per_element

    def placements(self, spec: Spec, case: Case) -> Sequence[Case]:
        """Returns the test at each distance between its operands that is to be tried, if it supports "distances"."""
        return (case,)

    def unfit_reason(self, spec: Spec, case: Case) -> str | None:
        """Returns why a test can't be run, if it can't."""
        return "only a C or C++ kernel can take so many elements" if case.stretched_to else None

    def is_meant_for(self, spec: Spec, case: Case) -> bool:
        """Returns whether the sweep of a `--signature` may have this test, as `longest_row` does for other kernels."""
        return True

    def longest_row(self, spec: Spec, case_for_size: Callable[[int], Case]) -> int:
        """Returns the longest row that the kernel is surely meant for. `case_for_size` makes the test of a length."""
        return spec.longest_row

    def alias_obstacles(self, spec: Spec) -> dict[str, str]:
        """Returns the inputs that the kernel's own declaration forbids the output to be, each with a note on why."""
        return {}

    def listing(self) -> Sequence[SourceLine]:
        """Returns the instructions that a profile is about, if the kernel gives profiles."""
        return ()

"""What a scan finds: a library's functions, and one row of its table for each."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

from codelet_test.model.kernel import Timing
from codelet_test.model.targets import on_target
from codelet_test.numerics.formats import Format


class Parameter(NamedTuple):
    name: str
    # That of the number, or of the items pointed to.
    format: Format
    is_pointer: bool = False
    is_const: bool = False
    # How the code names a struct.
    c_type: str = ""


class Function(NamedTuple):
    name: str
    # Where it is defined, and the file that is compiled to get it.
    path: str
    line: int
    unit: str
    parameters: tuple[Parameter, ...] = ()
    result: Format | None = None
    # Why it is never called, if it is not; and the instructions that it needs and the processor lacks, if any.
    refusal: str = ""
    lacks: str = ""
    # The flags that the conditions around it call for, and the bytes of the vectors that they are about.
    flags: tuple[str, ...] = ()
    vector_bytes: int = 0
    # Whether its place is that of a prototype, and its code comes from `--link`.
    is_only_declared: bool = False
    # The places and the texts of arguments that are always the same, such as a stream. `parameters` has the others.
    settled: tuple[tuple[int, str], ...] = ()

    def listed(self, arguments: Iterable[str]) -> str:
        """Returns what stands between the brackets of a call."""
        texts = list(arguments)
        for place, text in self.settled:
            texts.insert(place, text)
        return ", ".join(texts)

    @property
    def prototype(self) -> tuple[object, ...]:
        return self.result, *((each.format, each.is_pointer) for each in self.parameters)


class Severity(IntEnum):
    """The table of a scan has the highest first. From SLOWER up, a kernel fails."""

    NONE = 0
    ROUNDING = 1
    SLOWER = 2
    EXTREME = 3
    GROSS = 4
    MEMORY = 5


KernelStatus = Literal["passed", "failed", "skipped", "not-understood"]
# In the order of the table.
STATUSES: tuple[KernelStatus, ...] = ("failed", "passed", "not-understood", "skipped")


class KernelRow(NamedTuple):
    name: str
    place: str
    status: KernelStatus
    # What was found or, if nothing was, why it was not tested in full.
    reason: str = ""
    severity: Severity = Severity.NONE
    # The words of the command that tests it; and of one that shows its failure.
    words: tuple[str, ...] = ()
    command: str = ""
    # What its values were held to: a twin's name, an operation or an expression.
    held_to: str = ""
    twin: str = ""
    kinds: tuple[str, ...] = ()
    tests: int = 0
    # The largest differences that do not fail it, by the name that JSON gives each.
    measured: Mapping[str, float | bool] = {}
    timing: Timing | None = None
    target: str = ""
    # Whether it failed, and --known-failures lists all its kinds of fault.
    is_known: bool = False
    # What --baseline holds for it.
    recorded_speedup: float | None = None
    # Its place among the scanned functions, in the order of the sources.
    number: int = 0

    @property
    def title(self) -> str:
        return on_target(self.name, self.target)

    def as_dict(self) -> dict[str, object]:
        """Returns its entry in a JSON report."""
        fields: dict[str, object] = {"name": self.name, "status": self.status, "command": self.command or None}
        fields |= {"reason": self.reason, "place": self.place, "severity": self.severity.name.lower()}
        fields |= {"held_to": self.held_to or None, "twin": self.twin or None}
        fields |= {"faults": list(self.kinds), "tests": self.tests, **self.measured}
        if self.is_known:
            fields["known"] = True
        return fields | self.timing.fields() if self.timing else fields


def worst_first(rows: Iterable[KernelRow]) -> list[KernelRow]:
    return sorted(rows, key=lambda row: (STATUSES.index(row.status), row.is_known, -row.severity, row.number))

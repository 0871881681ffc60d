"""The subject of a run's tests: a kernel, with all that it takes to feed it, judge it and name its tests."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Protocol

from codelet_test.frozen import frozen
from codelet_test.model.case import Case, Size
from codelet_test.model.data import DataSource
from codelet_test.model.kernel import Kernel
from codelet_test.model.reference import Reference
from codelet_test.model.signature import Signature
from codelet_test.model.spec import Contract, Spec, Tolerance

HelperRole = Literal["reference", "encode", "decode"]


class Sizing(Protocol):
    """How a kernel's dimensions follow from `--size`, and how they are written."""

    def case(self, size: Size, size2: Size | None = None, slices: int = 1) -> Case:
        """Returns the test at a size. `size2` and `slices` are those of `--size2` and `--b-slices`."""

    def near(self, spec: Spec, length: int) -> Case:
        """Returns the test that the contract allows with the next number of elements from `length` up."""

    def lengths_in(self, size: Size) -> Sequence[int]:
        """Returns the lengths that `--min-size` and `--size-multiple` are about."""

    def further_cases(self, legal_length: Callable[[int], int]) -> Iterator[tuple[Case, bool]]:
        """Yields the sweep's tests that one length does not give, each with whether it gets every placement."""

    def smaller_cases(self, case: Case, lengths: range, legal_length: Callable[[int], int]) -> Iterator[Case]:
        """Yields small tests like this one that one length does not give, for shrinking."""

    def describe(self, case: Case) -> str:
        """Returns the sizes as a test's name has them, such as `in1: [35];  in2: [35]`."""

    def flags(self, case: Case) -> list[str]:
        """Returns the flags that give these sizes."""


class HelperKernel(NamedTuple):
    """A further call that a test makes. Its role is also the kind of its faults."""

    role: HelperRole
    flag: str
    kernel: Kernel
    signature: Signature


class Naming(NamedTuple):
    # The built-in vertex's name, or that of the user's kernel.
    name: str
    # The flags that select this subject and no other.
    flags: tuple[str, ...]
    # How `list` shows its operation and its types.
    listed_as: tuple[str, str]
    # PopLibs pads a test's line to a width that depends on the tool.
    width: int = 79


@frozen(eq=False, kw_only=True)
class Subject:
    spec: Spec
    kernel: Kernel
    reference: Reference
    data: DataSource
    sizing: Sizing
    naming: Naming
    helpers: tuple[HelperKernel, ...] = ()
    # Returns a test's tile cycles by formula.
    estimate: Callable[[Spec, Case], int] | None = None
    # They say what its tests leave out.
    notes: tuple[str, ...] = ()
    # A last line for each of its faults, such as that --strict added its tests.
    fault_note: str = ""

    def with_contract(self, contract: Contract, tolerance: Tolerance, flags: tuple[str, ...] = ()) -> "Subject":
        """Returns the same subject under this contract and tolerance, which `flags` state."""
        naming = self.naming._replace(flags=self.naming.flags + flags)
        return replace(self, spec=self.spec.with_contract(contract, tolerance), naming=naming)

    def helper(self, role: str) -> HelperKernel | None:
        return next((helper for helper in self.helpers if helper.role == role), None)

    def case_for_size(self, length: int) -> Case:
        """Returns the test of the first length from `length` up that the contract allows."""
        return self.sizing.near(self.spec, length)

    def describe(self, case: Case) -> str:
        """Returns the part of a test's name that follows the label."""
        text = self.sizing.describe(case.at_full_length if case.stretched_to else case)
        if case.align:
            text += f"  offs:{case.align}" + (f" ({case.align_only} only)" if case.align_only else "")
        if case.offsets:
            text += "  offs:" + ",".join(f"{name}={offset}" for name, offset in case.offsets)
        if case.input_values:
            text += "  all:" + ",".join(map("=".join, case.input_values))
        if case.planted:
            text += "  plant:" + ",".join(map("=".join, case.planted))
        if case.calls > 1:
            text += f"  calls:{case.calls}"
        if case.preceded_by:
            text += f"  after:{case.preceded_by}"
        if case.operand_distance is not None and "trace" in self.kernel.traits.measures:
            text += f"  apart:{case.operand_distance}" if case.operand_distance else "  adjacent"
        return text if case.data_start is None else f"{text}  start:{case.data_start}"

    def name_of(self, case: Case) -> str:
        return f"{self.spec.label} {self.describe(case)}"

    def flags_of(self, case: Case) -> list[str]:
        """Returns the flags that select this test and no other."""
        flags = [*self.naming.flags, *self.sizing.flags(case)]
        if case.offsets:
            flags += ["--align-each", *(f"{name}={offset}" for name, offset in case.offsets)]
        if case.input_values:
            flags += ["--input-value", *map("=".join, case.input_values)]
        if case.planted:
            flags += ["--plant", *map("=".join, case.planted)]
        for flag, value, default in (
            ("--calls", case.calls, 1),
            ("--preceded-by", case.preceded_by, 0),
            ("--align-start", case.align, 0),
            ("--align-only", case.align_only, None),
            ("--data-start", case.data_start, None),
            ("--offset-operands", case.operand_distance, None),
        ):
            if value != default:
                flags += [flag, str(value)]
        return flags

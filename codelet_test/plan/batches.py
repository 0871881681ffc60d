"""Assigns tests to batches, and within a batch to tiles."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from codelet_test.errors import UsageError
from codelet_test.model.case import Case
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject


@dataclass(frozen=True)
class Batch:
    """Test i is `cases[i]` of `subjects[i]`. It runs on tile `i % tiles`, and takes `memory[i]` bytes there."""

    index: int
    subjects: list[Subject]
    cases: list[Case]
    memory: list[int]


def batches(pairs: Iterable[tuple[Subject, Case]], settings: Settings) -> Iterator[Batch]:
    capacity = settings.device.memory
    batch = Batch(0, [], [], [])
    used: Counter[int] = Counter()
    for subject, case in pairs:
        needed = checked_footprint(subject, case, settings)
        tile = len(batch.cases) % settings.tiles
        if len(batch.cases) == settings.batch_size or (capacity and used[tile] + needed > capacity):
            yield batch
            batch, used, tile = Batch(batch.index + 1, [], [], []), Counter(), 0
        batch.subjects.append(subject)
        batch.cases.append(case)
        batch.memory.append(needed)
        if capacity:
            used[tile] += needed
    if batch.cases:
        yield batch


def fits(subject: Subject, case: Case, settings: Settings) -> bool:
    """Returns whether the kernel can take a test, and the device has the memory for it."""
    spec, kernel, capacity = subject.spec, subject.kernel, settings.device.memory
    if is_too_long(spec, case) or kernel.unfit_reason(spec, case) or not meets_requirements(spec, case):
        return False
    return not capacity or kernel.footprint(spec, case) <= capacity


def meets_requirements(spec: Spec, case: Case) -> bool:
    """Returns whether a test meets `--require`, in which `n` is the length of each row. Shapes are made to meet it."""
    if not spec.contract.require or spec.signature.is_shaped:
        return True
    return all(rule({"n": n}) for rule in spec.contract.require for n in case.at_full_length.rows)


def is_too_long(spec: Spec, case: Case) -> bool:
    return spec.length_limit is not None and max(case.rows) > spec.length_limit.most


def checked_footprint(subject: Subject, case: Case, settings: Settings) -> int:
    needed, device = subject.kernel.footprint(subject.spec, case), settings.device
    if device.memory and needed > device.memory:
        raise UsageError(
            f"{subject.spec.label} at size {case.size} needs {needed:,} bytes, past the limit of "
            f"{device.memory:,} (624 KiB) in a {device.name} tile's memory; use a smaller size, "
            "or --device-type IpuModel2, which has no such limit",
            "--size",
        )
    return needed

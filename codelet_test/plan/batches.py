"""Assigns tests to batches, and within a batch to tiles."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice

from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.case import Case
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject


@frozen
class Batch:
    """Test i is `cases[i]` of `subjects[i]`. It runs on tile `i % tiles`, and takes `memory[i]` bytes there."""

    index: int
    subjects: Sequence[Subject]
    cases: Sequence[Case]
    memory: Sequence[int]


def batches(pairs: Iterable[tuple[Subject, Case]], settings: Settings) -> Iterator[Batch]:
    pairs = iter(pairs)
    # Those that did not fit the last batch.
    left: list[tuple[Subject, Case]] = []
    for index in count():
        if not (taken := left + list(islice(pairs, settings.batch_size - len(left)))):
            return
        memory = _footprints_that_fit(taken, settings)
        subjects, cases = zip(*taken[: len(memory)], strict=True)
        left = taken[len(memory) :]
        yield Batch(index, subjects, list(cases), memory)


def _footprints_that_fit(pairs: Sequence[tuple[Subject, Case]], settings: Settings) -> list[int]:
    """Returns those of the first tests, as far as their tiles have room."""
    if not (capacity := settings.device.memory):
        return [subject.kernel.footprint(subject.spec, case) for subject, case in pairs]
    memory, used = list[int](), [0] * min(settings.tiles, len(pairs))
    for subject, case in pairs:
        needed, tile = checked_footprint(subject, case, settings), len(memory) % settings.tiles
        used[tile] += needed
        if used[tile] > capacity:
            break
        memory.append(needed)
    return memory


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

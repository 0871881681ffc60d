"""Which of the sizes that a user gives a kernel's contract leaves out."""

from collections.abc import Iterable

from codelet_test.errors import UsageError
from codelet_test.model.case import Size
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.plan.sizes import Sizes


def legal_count(subject: Subject, part: Size | range) -> int:
    """Returns how many of these sizes the kernel's contract allows."""
    if isinstance(part, range):
        return len(range(subject.spec.legal_length(part.start), part.stop, subject.spec.contract.size_multiple))
    return int(all(subject.spec.legal_length(length) == length for length in subject.sizing.lengths_in(part)))


def check_something_is_left(subject: Subject, sizes: Sizes) -> None:
    """A size of 0 is a test if the user gave nothing else, but not if it is all that the contract spares."""
    if not _left_out(subject, sizes) or any(_keeps_an_element(subject, part) for part in sizes.parts):
        return
    nearest = subject.spec.legal_length(max(*subject.sizing.lengths_in(next(iter(sizes))), 1))
    if lanes := subject.spec.signature.lanes:
        raise UsageError(f"no --size is whole vectors of --lanes {lanes}; the next that fits is {nearest}", "--size")
    raise UsageError(
        f"no size is left that has an element and fits {contract_text(subject.spec)}, so {subject.spec.label} "
        f"would be tested on nothing; the next that fits is {nearest}",
        "--size",
    )


def left_out_notes(subjects: Iterable[Subject], sizes: Sizes) -> list[str]:
    labels: dict[str, list[str]] = {}
    everyone = list(subjects)
    for subject in everyone:
        if count := _left_out(subject, sizes):
            verb = "was" if count == 1 else "were"
            note = f"{count:,} of {len(sizes):,} sizes {verb} left out by {contract_text(subject.spec)}"
            labels.setdefault(note, []).append(subject.spec.label)
    notes = []
    for note, own in labels.items():
        if len(own) < len(everyone):
            note += f", for {own[0]}"
        if 1 < len(own) < len(everyone):
            note += f" and {len(own) - 1} more"
        notes.append(note)
    return notes


def contract_text(spec: Spec) -> str:
    """Returns the flags that limit a kernel's sizes."""
    contract, lanes, block, limits = spec.contract, spec.signature.lanes, spec.signature.block, []
    if contract.min_size:
        limits.append(f"--min-size {contract.min_size}")
    if lanes:
        limits.append(f"--lanes {lanes}")
    if block > 1:
        limits.append(f"the blocks of {block} that --operand gives")
    if contract.size_multiple not in (1, lanes, block):
        limits.append(f"--size-multiple {contract.size_multiple}")
    return " and ".join(limits)


def _left_out(subject: Subject, sizes: Sizes) -> int:
    if not subject.spec.contract.min_size and subject.spec.contract.size_multiple == 1:
        return 0
    return len(sizes) - sum(legal_count(subject, part) for part in sizes.parts)


def _keeps_an_element(subject: Subject, part: Size | range) -> bool:
    if isinstance(part, range):
        return legal_count(subject, range(max(part.start, 1), part.stop)) > 0
    return legal_count(subject, part) > 0 and any(subject.sizing.lengths_in(part))

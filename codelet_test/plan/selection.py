"""Which tests a run holds: subjects, times sizes, times alignments, less what a kernel's contract leaves out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat

from codelet_test.errors import UsageError, unknown_name
from codelet_test.frozen import frozen
from codelet_test.inputs.domain import domain_of
from codelet_test.inputs.uniform import stored_value
from codelet_test.model.case import Case, InputValues, Offsets, Size
from codelet_test.model.limits import MAX_ELEMENTS, MAX_TESTS, TILE_BYTES, round_up
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.plan.batches import checked_footprint, is_too_long, meets_requirements
from codelet_test.plan.sizes import Sizes
from codelet_test.plan.sweep import sweep, why_not_stretched


@frozen(kw_only=True)
class Selection:
    subjects: Sequence[Subject]
    settings: Settings
    # With no sizes, each subject gets the default sweep.
    sizes: Sizes
    second_sizes: Sizes
    align_starts: tuple[int, ...] = ()
    slices: int = 1
    operand_distance: int | None = None
    data_start: int | None = None
    align_only: str | None = None
    offsets: Offsets = ()
    calls: int = 1
    preceded_by: int = 0
    input_values: InputValues = ()
    planted: InputValues = ()
    # Whether a sweep has the tests that a kernel's code calls for, which are known only once it is compiled.
    is_guided: bool = False
    # The subjects that were asked for, and that the command has no use for.
    left_out: Sequence[Subject] = ()

    def __iter__(self) -> Iterator[tuple[Subject, Case]]:
        return chain.from_iterable(zip(repeat(subject), self.cases_of(subject)) for subject in self.subjects)

    def cases_of(self, subject: Subject) -> Iterator[Case]:
        aligns = self._aligns(subject)
        if not self.sizes:
            return self._sweep(subject, aligns)
        if subject.spec.signature.is_shaped:
            return self._shaped_cases(subject, aligns)
        cases = self._cases(subject, aligns)
        if subject.spec.contract.require:
            cases = (case for case in cases if meets_requirements(subject.spec, case))
        if not _has_placements(subject):
            return cases
        return chain.from_iterable(subject.kernel.placements(subject.spec, case) for case in cases)

    def count(self, subject: Subject) -> int:
        if self.sizes and (len(self.sizes) > MAX_TESTS or not _has_rules(subject)):
            if self.sizes.named:
                return len(self.sizes)
            count = sum(_legal_count(subject, part) for part in self.sizes.parts) * len(self._aligns(subject))
            # More sizes than a tile has bytes are refused later.
            if not _has_placements(subject) or count >= TILE_BYTES:
                return count
        return sum(1 for _ in self.cases_of(subject))

    def checked_total(self) -> int:
        """Returns the number of tests. It refuses a selection that is empty, past a limit, or does not fit."""
        total = 0
        for subject in self.subjects:
            if _has_rules(subject) and len(self.sizes) <= MAX_TESTS:
                self._check_rules(subject)
            if not subject.spec.signature.is_shaped:
                _check_blocks(subject.spec.signature, self.sizes)
                _check_something_is_left(subject, self.sizes)
            if not self.sizes and not any(case.elements for case in self.cases_of(subject)):
                raise _empty_sweep(subject)
            total += self.count(subject)
            if total > MAX_TESTS:
                raise UsageError(
                    f"the selection is past the limit of {MAX_TESTS:,} (10 million) tests in a run; "
                    "select fewer sizes or vertices"
                )
        for subject in {_layout_key(subject): subject for subject in self.subjects}.values() if self.sizes else ():
            for case in self.cases_of(subject) if subject.spec.signature.is_shaped else self._boundary_cases(subject):
                _check_fits(subject, case, self.settings)
        for subject in self.subjects:
            self._check_operands(subject)
        return total

    def warnings(self) -> list[str]:
        sizes = sorted(set(map(_smallest_element, self.subjects)))
        warnings = [
            f"--align-start {align} is rounded down to {align - align % size} for {size}-byte elements"
            for align in dict.fromkeys(self.align_starts)
            for size in sizes
            if align % size
        ]
        for name, offset in self.offsets:
            signatures = [subject.spec.signature for subject in self.subjects]
            steps = {signature[name].alignment for signature in signatures if name in signature}
            warnings += [
                f"--align-each {name}={offset} is rounded down to {offset - offset % step}, "
                f"since {name} is aligned to {step} bytes"
                for step in sorted(steps)
                if offset % step
            ]
        return warnings

    def _check_operands(self, subject: Subject) -> None:
        """Refuses the names of operands that the kernel lacks, and values or a domain that its inputs can't have."""
        spec = subject.spec
        for name in (self.align_only, *dict(self.offsets)):
            if name is not None:
                _named(subject, "operand", name, spec.signature.operands)
        for name, text in self.input_values:
            stored_value(spec, _named(subject, "input", name, spec.values.inputs), text)
        for name, text in self.planted:
            stored_value(spec, _named(subject, "input", name, spec.values.inputs), text, "--plant")
        for name, _ in spec.contract.domains:
            _named(subject, "input", name, spec.values.inputs)
        for index, operand in enumerate(spec.values.inputs):
            if spec.contract.range_of(operand.name) and operand.format.kind != "struct":
                domain_of(spec, index)

    def _check_rules(self, subject: Subject) -> None:
        """Points at the first `--require` that leaves no test with an element, or else at what else does."""

        def leaves_a_test(count: int) -> bool:
            contract = replace(subject.spec.contract, require=subject.spec.contract.require[:count])
            cases = self.cases_of(replace(subject, spec=replace(subject.spec, contract=contract)))
            return any(case.elements or self.sizes for case in cases)

        rules = subject.spec.contract.require
        if any(case.elements or (self.sizes and not rules) for case in self.cases_of(subject)):
            return
        for count, rule in enumerate(rules if leaves_a_test(0) else (), 1):
            if rule.span and (count == len(rules) or not leaves_a_test(count)):
                which = "of --size" if self.sizes else "with an element was found that"
                raise rule.span.error(f"no size {which} meets this{' and the rules before it' if count > 1 else ''}")
        if subject.spec.signature.is_shaped and self.sizes:
            from codelet_test.plan.shapes import why_left_out  # Most runs are spared its imports.

            cause = why_left_out(subject.spec, next(iter(self.sizes)))
            raise UsageError(f"no size is left, so {subject.spec.label} would be tested on nothing: {cause}", "--size")

    def _sweep(self, subject: Subject, aligns: list[int], fixed: dict[str, int] | None = None) -> Iterator[Case]:
        swept = set()
        for case in sweep(subject, self.settings, tuple(aligns) if self.align_starts else (), fixed):
            swept.add(case.dims)
            yield case
        if self.is_guided and subject.kernel.traits.speed == "compiled":
            from codelet_test.plan.guided import guided_cases  # Most runs are spared its imports.

            yield from guided_cases(subject, self.settings, swept, aligns[0], fixed or {})

    def _shaped_cases(self, subject: Subject, aligns: list[int]) -> Iterator[Case]:
        """A size that leaves a dimension open stands for the sweep of that one."""
        from codelet_test.plan.shapes import fixed_by, fixed_case  # Most runs are spared its imports.

        spec = subject.spec
        for size in self.sizes:
            fixed = fixed_by(spec.signature, size)
            if not fixed.keys() >= set(spec.signature.variables):
                yield from self._sweep(subject, aligns, fixed)
            elif case := fixed_case(spec, fixed):
                yield from (
                    each for placed in self._placed(case, aligns) for each in subject.kernel.placements(spec, placed)
                )

    def _aligns(self, subject: Subject) -> list[int]:
        size = _smallest_element(subject)
        return [align - align % size for align in self.align_starts] or [0]

    def _cases(self, subject: Subject, aligns: list[int]) -> Iterator[Case]:
        is_plain = aligns == [0] and self.data_start is None and self.operand_distance is None
        is_plain = is_plain and not (self.offsets or self.input_values or self.planted) and self.calls == 1
        is_plain = is_plain and not self.preceded_by
        has_contract = subject.spec.contract.min_size > 0 or subject.spec.contract.size_multiple > 1
        for size, size2 in zip(self.sizes, chain(self.second_sizes, repeat(None)), strict=False):
            if has_contract and not _legal_count(subject, size):
                continue
            case = subject.sizing.case(size, size2, self.slices)
            if is_plain:
                yield case
            else:
                yield from self._placed(case, aligns)

    def _placed(self, case: Case, aligns: list[int]) -> list[Case]:
        case = case._replace(
            align_only=self.align_only,
            offsets=self.offsets,
            calls=self.calls,
            preceded_by=self.preceded_by,
            input_values=self.input_values,
            planted=self.planted,
            data_start=self.data_start,
            operand_distance=self.operand_distance,
        )
        return case.at_alignments(aligns)

    def _boundary_cases(self, subject: Subject) -> Iterator[Case]:
        """Yields the tests with a second size, and the ends of each range: if these can run, so can the rest."""
        align, step = max(self._aligns(subject)), subject.spec.contract.size_multiple
        yield from islice(self._cases(subject, [align]), len(self.second_sizes))
        position = 0
        for part in self.sizes.parts:
            position += len(part) if isinstance(part, range) else 1
            if position <= len(self.second_sizes):
                continue
            for size in Sizes((part[:2], part[-step - 1 :]) if isinstance(part, range) else (part,)):
                if _legal_count(subject, size):
                    case = subject.sizing.case(size, None, self.slices)
                    case = case._replace(operand_distance=self.operand_distance, preceded_by=self.preceded_by)
                    yield case._replace(align=align, offsets=self.offsets)


def _has_rules(subject: Subject) -> bool:
    """Returns whether only making its tests shows how many there are."""
    return subject.spec.signature.is_shaped or bool(subject.spec.contract.require)


def _has_placements(subject: Subject) -> bool:
    return "distances" in subject.kernel.traits.supports


def _layout_key(subject: Subject) -> object:
    """Returns what subjects have in common if their tests lie alike in memory. One test shows how rows are padded."""
    return subject.naming.name, subject.spec.signature, subject.spec.length_limit, subject.sizing.case(Size((1,)))


def _check_fits(subject: Subject, case: Case, settings: Settings) -> None:
    spec, kernel = subject.spec, subject.kernel
    if (
        max(case.elements, *(sum(case.rows_of(operand)) for operand in spec.in_memory.signature.operands))
        > MAX_ELEMENTS
    ):
        cause = "is past the limit of 2^28 elements in a test"
    elif is_too_long(spec, case) and (limit := spec.length_limit):
        cause = f"is too long: {limit.field} counts up to {limit.most}"
    elif reason := why_not_stretched(subject, case) or kernel.unfit_reason(spec, kernel.placements(spec, case)[0]):
        cause = f"can't be run: {reason}"
    else:
        checked_footprint(subject, case, settings)
        return
    raise UsageError(f"{subject.name_of(case)} {cause}", "--size")


def _named(subject: Subject, kind: str, name: str, operands: Sequence[Operand]) -> Operand:
    by_name = {operand.name: operand for operand in operands}
    if name not in by_name:
        raise unknown_name(kind, name, list(by_name), f"{subject.naming.name} has {', '.join(by_name)}.")
    return by_name[name]


def _empty_sweep(subject: Subject) -> UsageError:
    spec, kernel = subject.spec, subject.kernel
    least = kernel.placements(spec, subject.case_for_size(1))[0]
    if reason := kernel.unfit_reason(spec, least):
        return UsageError(f"{subject.name_of(least)} can't be run: {reason}", "--call")
    limits = _contract_text(spec) or "its state"
    return UsageError(
        f"no size is left that has an element and fits both {limits} and the tile, so {spec.label} would be tested "
        "on nothing; ask for less, or use --device-type IpuModel2, which has no memory limit"
    )


def _check_blocks(signature: Signature, sizes: Sizes) -> None:
    """A range stands for those of its sizes that are whole blocks."""
    block = signature.block
    for part in sizes.parts if block > 1 else ():
        first, last = (part.start, part[-1]) if isinstance(part, range) else (part.length, part.length)
        if (nearest := round_up(first, block)) > last:
            coarse = [each for each in signature.operands if each.per > 1]
            blocks = ", ".join(f"{each.name} has one item per {each.per}" for each in coarse)
            cause = f"{first}..{last} holds" if isinstance(part, range) else f"{part} is"
            raise UsageError(
                f"--size {cause} no multiple of the block of {block} elements ({blocks}); the next is {nearest}",
                "--size",
            )


def _smallest_element(subject: Subject) -> int:
    return min(operand.format.alignment for operand in subject.spec.signature.operands)


def _legal_count(subject: Subject, part: Size | range) -> int:
    """Returns how many of these sizes the kernel's contract allows."""
    if isinstance(part, range):
        return len(range(subject.spec.legal_length(part.start), part.stop, subject.spec.contract.size_multiple))
    return int(all(subject.spec.legal_length(length) == length for length in subject.sizing.lengths_in(part)))


def _check_something_is_left(subject: Subject, sizes: Sizes) -> None:
    """A size of 0 is a test if the user gave nothing else, but not if it is all that the contract spares."""
    if not _left_out(subject, sizes) or any(_keeps_an_element(subject, part) for part in sizes.parts):
        return
    nearest = subject.spec.legal_length(max(*subject.sizing.lengths_in(next(iter(sizes))), 1))
    if lanes := subject.spec.signature.lanes:
        raise UsageError(f"no --size is whole vectors of --lanes {lanes}; the next that fits is {nearest}", "--size")
    raise UsageError(
        f"no size is left that has an element and fits {_contract_text(subject.spec)}, so {subject.spec.label} "
        f"would be tested on nothing; the next that fits is {nearest}",
        "--size",
    )


def left_out_notes(subjects: Iterable[Subject], sizes: Sizes) -> list[str]:
    labels: dict[str, list[str]] = {}
    everyone = list(subjects)
    for subject in everyone:
        if count := _left_out(subject, sizes):
            verb = "was" if count == 1 else "were"
            note = f"{count:,} of {len(sizes):,} sizes {verb} left out by {_contract_text(subject.spec)}"
            labels.setdefault(note, []).append(subject.spec.label)
    notes = []
    for note, own in labels.items():
        if len(own) < len(everyone):
            note += f", for {own[0]}"
        if 1 < len(own) < len(everyone):
            note += f" and {len(own) - 1} more"
        notes.append(note)
    return notes


def _contract_text(spec: Spec) -> str:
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
    limits += [f"--require '{rule.text}'" for rule in contract.require]
    if spec.signature.is_shaped:
        limits += ["the signature's dimensions"] if not limits and not spec.defined_for else []
        limits += [f"the need for {rule}" for rule in spec.defined_for]
    return " and ".join(limits)


def _left_out(subject: Subject, sizes: Sizes) -> int:
    spec = subject.spec
    if spec.signature.is_shaped:
        from codelet_test.plan.shapes import fixed_by, fixed_case  # Most runs are spared its imports.

        return sum(not fixed_case(spec, fixed_by(spec.signature, size)) for size in sizes)
    if spec.contract.require:
        cases = ((size, subject.sizing.case(size)) for size in sizes)
        return sum(not (_legal_count(subject, size) and meets_requirements(spec, case)) for size, case in cases)
    if not subject.spec.contract.min_size and subject.spec.contract.size_multiple == 1:
        return 0
    return len(sizes) - sum(_legal_count(subject, part) for part in sizes.parts)


def _keeps_an_element(subject: Subject, part: Size | range) -> bool:
    if isinstance(part, range):
        return _legal_count(subject, range(max(part.start, 1), part.stop)) > 0
    return _legal_count(subject, part) > 0 and any(subject.sizing.lengths_in(part))

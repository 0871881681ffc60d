"""The default sweep of a user's kernel: the sizes, alignments and edge values that find bugs.

With --thorough it ends with stretched tests, of billions of elements. Few are drawn, and the backend repeats them.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from codelet_test.inputs.uniform import BODY_AND_TAIL
from codelet_test.model.case import Case, Offsets, Size
from codelet_test.model.limits import SMALL_SIZES, WINDOW, round_up
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.plan.batches import fits
from codelet_test.plan.placements import LARGE_SIZES, MANY_CALLS, MEDIUM_SIZES, skews

_SKEWS_OF_A_SMALL_SIZE = 2
# A sweep with no --signature is one series, and may take as long as so many.
_SERIES_IN_A_SWEEP = 5
_LONG_BYTES, _LONG_TAIL = 2**24, 4157
_MANY_CALLS_WHEN_THOROUGH, _MOST_CALLED_ELEMENTS = 70_000, 2**27
# For each part of the sweep, where --min-size or --size-multiple makes every test large.
_MOST_ELEMENTS, _FEWEST_TESTS = 2**22, 4
# How far a stretched test goes past its power of two: a whole row of a matrix, and a tail for any vector loop.
_BEYOND = 8 * WINDOW + 77
# By the words of a note. The first leaves a loop with an `int` count room to step past it.
_STRETCHED_COUNTS = {"near and past 2^31": 2**31 - 2**24, "past 2^31": 2**31, "past 2^32": 2**32}


def sweep(
    subject: Subject, settings: Settings, align_starts: tuple[int, ...] = (), fixed: Mapping[str, int] | None = None
) -> Iterator[Case]:
    """Yields the smallest tests first, so that the first failure of a kind is already a simple one.

    `fixed` holds the dimensions of a `--signature` that are not to be swept.
    """
    spec, kernel = subject.spec, subject.kernel
    aligns = align_starts or legal_alignments(subject)
    if spec.signature.is_shaped:
        from codelet_test.plan.shapes import shaped_sweep  # Most runs are spared its imports.

        cases = shaped_sweep(subject, settings, aligns, not align_starts, fixed or {})
        yield from (each for case in cases for each in kernel.placements(spec, case) if fits(subject, each, settings))
    elif kernel.traits.effort:
        from codelet_test.model.shapes import affordable  # Most runs are spared its imports.

        cases = list(_row_cases(subject, settings, aligns, not align_starts))
        yield from affordable(kernel.traits, cases, _SERIES_IN_A_SWEEP * (8 if settings.thorough else 1))
    else:
        yield from _row_cases(subject, settings, aligns, not align_starts)
    if settings.thorough and "huge grids" in kernel.traits.supports:
        from codelet_test.plan.huge_grids import huge_grid_cases  # Most runs are spared its imports.

        yield from huge_grid_cases(subject, dict(fixed or {}))


def _row_cases(subject: Subject, settings: Settings, aligns: tuple[int, ...], is_free: bool) -> Iterator[Case]:
    spec, kernel, rounds = subject.spec, subject.kernel, subject.data.sweep_rounds
    for unplaced in _cases(subject, settings, aligns, is_free):
        for case in kernel.placements(spec, unplaced):
            if fits(subject, case, settings):
                yield from rounds(spec, kernel.traits, case, case.align == aligns[0] and not case.offsets)


def legal_alignments(subject: Subject) -> tuple[int, ...]:
    step = min(operand.alignment for operand in subject.spec.signature.full)
    return tuple(range(0, subject.kernel.traits.vector_bytes, step))


def longest_row(subject: Subject) -> int:
    """Returns the longest row that the contract allows, and that the kernel is surely meant for."""
    spec = subject.spec
    most = min(spec.longest_row, subject.kernel.longest_row(spec, lambda length: _of_length(subject, length)))
    return most - most % spec.contract.size_multiple


def _of_length(subject: Subject, length: int) -> Case:
    return subject.sizing.case(Size((length,)))


def _cases(subject: Subject, settings: Settings, aligns: tuple[int, ...], is_free: bool) -> Iterator[Case]:
    """`is_free` says that the user chose no alignment."""
    spec, traits, full = subject.spec, subject.kernel.traits, subject.spec.signature.full
    loose = [operand for operand in full if is_free and len(full) > 1 and operand.alignment in aligns]
    skewed = skews(full) if loose and "skews" in traits.supports else iter(())
    longest = longest_row(subject)

    def at(length: int) -> Case:
        return _of_length(subject, min(spec.legal_length(length), longest))._replace(align=aligns[0])

    yield from _small_sizes(subject, aligns, loose, skewed)
    for series in subject.data.special_cases(spec, traits, settings, at):
        yield from _thinned(series)
    lengths = {at(length).elements for length in (*MEDIUM_SIZES, *LARGE_SIZES)}
    for length in sorted(lengths.difference(_small_lengths(spec))):
        case, skew_count = at(length), 4 if length >= LARGE_SIZES[-1] else 1
        yield from (case._replace(align=align) for align in aligns[:2])
        yield from (case._replace(offsets=offsets) for offsets in islice(skewed, skew_count))
    if "calls" in traits.supports:
        calls = _MANY_CALLS_WHEN_THOROUGH if settings.thorough else MANY_CALLS
        case = at(BODY_AND_TAIL)
        if (calls := min(calls, _MOST_CALLED_ELEMENTS // max(case.elements, 1))) > 1:
            yield case._replace(calls=calls)
    for length in _long_lengths(spec, settings) if "long rows" in traits.supports else ():
        if length <= longest:
            yield at(length)
            # A path for long rows may first test the alignment, or align one operand and trust the others.
            if loose:
                yield at(length)._replace(offsets=next(skews(full)))
            elif aligns[1:]:
                yield at(length)._replace(align=aligns[1])
    if settings.thorough and not aligns[0]:
        yield from _stretched_cases(subject)


def _small_lengths(spec: Spec) -> range:
    """Under a contract, there are as many small lengths as the kernel has paths for: a few multiples at least."""
    smallest, step = spec.legal_length(0), spec.contract.size_multiple
    lengths = range(smallest, smallest + max(SMALL_SIZES, 9 * step), step)
    return lengths[: max(_MOST_ELEMENTS // max(smallest, step), _FEWEST_TESTS)]


def _small_sizes(
    subject: Subject, aligns: tuple[int, ...], loose: Sequence[Operand], skewed: Iterator[Offsets]
) -> Iterator[Case]:
    """Yields each at every placement; or, if a contract has made them large, at as many as can be afforded."""
    lengths = _small_lengths(subject.spec)
    cases = [(_of_length(subject, length), True) for length in lengths]
    cases += subject.sizing.further_cases(subject.spec.legal_length)
    affordable = max(_MOST_ELEMENTS // sum(lengths), 1)
    for turn, (case, gets_every_placement) in enumerate(cases):
        if not gets_every_placement:
            yield case._replace(align=aligns[0])
            continue
        placed = [case._replace(align=align) for align in aligns]
        # A loop that peels elements until one operand is aligned may wrongly take the others to be.
        placed += [case._replace(align=each.alignment, align_only=each.name) for each in loose]
        placed += [case._replace(offsets=offsets) for offsets in islice(skewed, _SKEWS_OF_A_SMALL_SIZE)]
        if affordable < len(placed):
            placed = [placed[(turn * affordable + step) % len(placed)] for step in range(affordable)]
        yield from placed


def _thinned(cases: list[Case]) -> list[Case]:
    """Returns all of them, unless a contract has made them large; then an even sample."""
    elements = sum(case.elements for case in cases)
    count = max(len(cases) * _MOST_ELEMENTS // max(elements, 1), _FEWEST_TESTS)
    return cases if count >= len(cases) else [cases[index * len(cases) // count] for index in range(count)]


def _long_lengths(spec: Spec, settings: Settings) -> list[int]:
    """Returns lengths at which paths for threads and streaming stores have begun. Each leaves a tail."""
    widest = max(operand.format.size for operand in spec.values.operands)
    lengths = [2**20 if settings.is_emulated else min(max(_LONG_BYTES // widest, 2**21), 2**23)]
    if settings.thorough:
        lengths.append(2**24)
    return [length + _LONG_TAIL for length in lengths if length > spec.contract.min_size]


def length_past(spec: Spec, count: int) -> int:
    return round_up(count + _BEYOND, spec.contract.size_multiple)


def _stretched_cases(subject: Subject) -> list[Case]:
    """Returns tests past 2^31 and 2^32 elements. A count that holds neither can still take a byte offset past both."""
    under, *past = _stretched(subject)
    if runnable := [case for case in past if not why_not_stretched(subject, case)]:
        return runnable
    return [] if why_not_stretched(subject, under) else [under]


def stretching_notes(subjects: Sequence[Subject], settings: Settings) -> list[str]:
    """Returns which of those tests a sweep leaves out, and why."""
    if not (settings.thorough and settings.is_sweep):
        return []
    apart = [subject for subject in subjects if not subject.spec.signature.aliased]
    return list(dict.fromkeys(filter(None, map(_stretching_note, apart or subjects))))


def why_not_stretched(subject: Subject, case: Case) -> str | None:
    """Returns why a test of so many elements can't be run, if it can't."""
    if case.preceded_by:
        from codelet_test.plan.huge_grids import why_not_preceded  # Most runs are spared its imports.

        return why_not_preceded(subject, case)
    if not case.stretched_to:
        return None
    if case.align or case.offsets or case.calls > 1:
        return "past 2^28 elements a test has aligned operands and one call"
    # A compiled kernel needs a build to answer, so what the spec rules out is said first.
    if subject.kernel.traits.speed == "compiled" and (reason := _reason_in(subject.spec)):
        return reason
    return subject.kernel.unfit_reason(subject.spec, case)


def _stretched(subject: Subject) -> Iterator[Case]:
    return (subject.case_for_size(length_past(subject.spec, count)) for count in _STRETCHED_COUNTS.values())


def _stretching_note(subject: Subject) -> str:
    if "huge grids" in subject.kernel.traits.supports:
        from codelet_test.plan.huge_grids import huge_grid_note  # Most runs are spared its imports.

        return huge_grid_note(subject)
    if subject.spec.signature.is_shaped:
        return "sizes past 2^25 were not checked: a result of many elements can't be judged from a part of them"
    for sizes, case in zip(_STRETCHED_COUNTS, _stretched(subject), strict=True):
        if reason := why_not_stretched(subject, case):
            return f"sizes {sizes} were not checked: {reason}"
    return ""


def _reason_in(spec: Spec) -> str | None:
    signature = spec.signature
    if spec.operation.is_fold:
        return "a reduction's result can't be judged from a part of its row"
    if spec.contents or signature.block > 1 or any(each.axes and not each.is_full for each in signature.operands):
        return "the operands are not plain rows of numbers with one output"
    if spec.operation.is_unnamed:
        return "without an --operation or --expr, a result may depend on more than its own element"
    if signature.aliased:
        return "they are run only with the operands apart, and not under --alias"
    return None

"""Says, before a run, what a request asks for and does not get."""

from collections.abc import Iterator, Sequence

from codelet_test.backends.registry import PYTHON_CALLS
from codelet_test.engine.performance import LEAST_SWEPT_CYCLES
from codelet_test.errors import UsageError
from codelet_test.model.subject import Subject
from codelet_test.operations.shaped import find_shaped
from codelet_test.operations.spellings import spelling_of
from codelet_test.operations.table import CAST, CONVERSIONS
from codelet_test.plan.selection import Selection, left_out_notes
from codelet_test.plan.sweep import stretching_notes
from codelet_test.poplibs.choice import CatalogueFilter
from codelet_test.resolve.request import Request

UNTIMED_UNDER_A_RUNNER = (
    "--cycles shows nothing under --runner: the time would be the runner's, and not the processor's"
)
_NEED_SIZES = (
    *("--data-start", "--plant", "--size2", "--b-slices", "--offset-operands"),
    *("--align-only", "--align-each", "--calls", "--preceded-by"),
)
# These families select, and print, exactly what PopLibs' tools do.
_AS_IN_POPLIBS = ("unary", "binary", "cast")


def notes_on(request: Request, selection: Selection) -> list[str]:
    """Returns the notes on what is not tested, which are shown with the results."""
    subjects, settings = selection.subjects, selection.settings
    notes = [*_unmeasured(selection.left_out), *left_out_notes(subjects, selection.sizes)]
    for flag, word in dict.fromkeys(_unmatched(request, [*subjects, *selection.left_out])):
        notes.append(f"{flag} {word} was left out: no vertex matches it together with the other flags")
    if request.param:
        from codelet_test.resolve.unused_params import unused_params  # Most runs are spared its imports.

        notes += unused_params(subjects[0], request)
    if request.command == "accuracy" and request.reference_call:
        notes.append(
            "errors are measured from the result of --reference-call, and not from the exact one; "
            "a result counts as correctly rounded if it is the same"
        )
    if request.command == "list" and settings.is_sweep and "time" in subjects[0].kernel.traits.measures:
        notes.append("a run adds tests at the sizes and values that the compiled code compares with")
    if request.command != "test":
        return notes
    notes += _sweep_only_checks(request, subjects)
    notes += _single_rows(request, subjects[0])
    notes += stretching_notes(subjects, settings)
    if settings.compare_with and settings.is_sweep and _is_interpreted(subjects[0]):
        notes.append(f"cycles were judged where the estimate is {LEAST_SWEPT_CYCLES:,} or more; --size judges any size")
    return notes


def warnings_on(request: Request, selection: Selection) -> list[str]:
    """Returns the warnings on flags that do nothing or are rounded, which are shown before any test."""
    if request.command != "test":
        return []
    return [*selection.warnings(), *_idle_cycles(request, selection), *_idle_flags(request, selection)]


def _is_interpreted(subject: Subject) -> bool:
    return subject.kernel.traits.speed == "interpreted"


def _unmeasured(left_out: Sequence[Subject]) -> Iterator[str]:
    if names := dict.fromkeys(each.spec.operation.name for each in left_out if each.spec.operation.is_fold):
        yield f"accuracy does not measure reductions, and left out {', '.join(names)}; test those without `accuracy`"


def _unmatched(request: Request, subjects: Sequence[Subject]) -> Iterator[tuple[str, str]]:
    """Yields the flags and values that select nothing from a catalogue. For a user's call they are refused."""
    is_compiled = subjects[0].kernel.traits.speed == "compiled"
    if request.family in _AS_IN_POPLIBS or request.call or request.expr is not None or is_compiled:
        return
    names = {subject.naming.name.lower() for subject in subjects}
    for word in request.vertex:
        if word.lower().removeprefix("popops::") not in names and not _is_performed(word, request.family, subjects):
            yield "--vertex", word
    specs = [subject.spec for subject in subjects]
    family = "reduce" if all(spec.operation.is_fold for spec in specs) else request.family
    for flag, words in (("--operation", request.operation), ("--reduce", request.reduce)):
        yield from ((flag, word) for word in words if not _is_performed(word, family, subjects))
    for flag, asked, found in (
        ("--data-type", request.data_type, {spec.data_type.name for spec in specs}),
        ("--output-type", request.output_type, {spec.output_type.name for spec in specs}),
        ("--cast", request.cast, {spec.output_type.name for spec in specs if spec.operation is CAST}),
    ):
        yield from ((flag, fmt.name) for fmt in asked if fmt.name not in found)


def _is_performed(word: str, family: str | None, subjects: Sequence[Subject]) -> bool:
    specs = [subject.spec for subject in subjects]
    if kinds := CONVERSIONS.get(spelling_of(word)):
        return any((spec.data_type.kind, spec.output_type.kind) == kinds for spec in specs if spec.operation is CAST)
    try:
        meant = CatalogueFilter(family=family).resolved((), [word]).operations
    except UsageError:  # It names a vertex, or an operation of another family.
        return False
    return not {operation.name for operation in meant}.isdisjoint(spec.operation.name for spec in specs)


def _sweep_only_checks(request: Request, subjects: Sequence[Subject]) -> Iterator[str]:
    """Yields what `--size` takes from --strict and --thorough. A user who also picks the data means that one test."""
    picks_data = request.input_value or request.plant or request.data_start is not None
    if not request.size or picks_data or subjects[0].kernel.traits.speed != "compiled":
        return
    if request.strict and any(subject.spec.is_elementwise for subject in subjects):
        yield (
            "with --size, --strict adds no rows of undefined inputs or of one edge value, "
            "so it can miss a trap or a false floating-point flag; leave out --size for those"
        )
    if request.thorough:
        yield "with --size, --thorough adds no huge sizes and no long run of calls; leave out --size for those"


def _single_rows(request: Request, subject: Subject) -> Iterator[str]:
    """A Python function's call does not show whether it wants a row or a matrix."""
    has_rows = any("{m,}" in row.signature for word in request.operation if (row := find_shaped(word)))
    is_in_doubt = has_rows and request.backend_of_files is PYTHON_CALLS and not request.repro_flags("--signature")
    if is_in_doubt and "m" not in subject.spec.signature.variables:
        yield "`a` is a single row here. For a matrix, add --size m=1..4, or use `m` in the call"


def _idle_cycles(request: Request, selection: Selection) -> Iterator[str]:
    settings = selection.settings
    if settings.measures_time and request.ignore_data:
        yield "--cycles times only tests that passed, and with --ignore-data none does"
    elif request.cycles and request.runner:
        yield UNTIMED_UNDER_A_RUNNER
    elif request.cycles and not settings.device.cycles and not settings.measures_time:
        yield f"--cycles shows nothing on {settings.device.name}, which has no tile timing"


def _idle_flags(request: Request, selection: Selection) -> Iterator[str]:
    subjects = selection.subjects
    if not selection.sizes:
        for flag in filter(request.has, _NEED_SIZES):
            if not (flag == "--offset-operands" and _is_interpreted(subjects[0])):
                yield f"{flag} does nothing in the default sweep; give --size too"
    elif len(selection.second_sizes) > len(selection.sizes):
        yield "--size2 has more values than --size, and the rest are not used"
    if request.rounding:
        from codelet_test.resolve.quantising import rounds_anything  # Most runs are spared its imports.

        if not any(map(rounds_anything, subjects)):
            yield "--rounding does nothing, since the result is an integer already; in --expr, divide with / to round"
    if request.calls > 1 and "cycles" in subjects[0].kernel.traits.measures:
        yield "--calls does nothing on the tile; it is for C and C++ kernels, and Python functions"
    if request.cast and not any(subject.spec.operation is CAST for subject in subjects):
        yield "--cast does nothing, since no cast is selected"

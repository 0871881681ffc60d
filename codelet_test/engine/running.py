"""Makes subjects of loaded kernels, prepares them, and takes their tests through `judge` in this process."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from codelet_test.engine.helpers import reference_outputs
from codelet_test.engine.judge import judge
from codelet_test.errors import attributed_to
from codelet_test.inputs.stream_source import StreamSource
from codelet_test.ipu.sizing import RowSizing
from codelet_test.model.case import Case
from codelet_test.model.data import DataSource
from codelet_test.model.kernel import Mode
from codelet_test.model.reference import Reference
from codelet_test.model.result import Result
from codelet_test.model.settings import Settings
from codelet_test.model.source import Loaded
from codelet_test.model.subject import Subject
from codelet_test.reference.choose import reference_for

# A group's operands, expected values and sentinels are all in memory at once.
_GROUP_BYTES = 2**21


def subject_of(loaded: Loaded) -> Subject:
    """Returns it with the reference, the data source and the sizing that suit its spec."""
    spec = loaded.spec
    if spec.signature.is_shaped:
        from codelet_test.engine.shapes import shaped_parts  # Most runs are spared its imports.

        reference, data, sizing = shaped_parts(loaded)
    else:
        reference, data = _reference(loaded), _data_source(loaded)
        sizing = RowSizing(loaded.naming.name, spec.signature, loaded.column_multiple)
    return Subject(
        spec=spec,
        kernel=loaded.kernel,
        reference=reference,
        data=data,
        sizing=sizing,
        naming=loaded.naming,
        helpers=loaded.helpers,
        estimate=loaded.estimate,
    )


def _data_source(loaded: Loaded) -> DataSource:
    if not loaded.spec.operation.is_fold:
        return StreamSource()
    from codelet_test.inputs.fold_source import FoldRows  # Most runs are spared its imports.

    return FoldRows()


def _reference(loaded: Loaded) -> Reference:
    if not any(helper.role == "reference" for helper in loaded.helpers):
        return reference_for(loaded.spec)
    from codelet_test.reference.by_kernel import ByKernel  # Most runs are spared its imports.

    return ByKernel(partial(reference_outputs, loaded.helpers))


def prepare(subjects: Iterable[Subject], settings: Settings, mode: Mode = "watch") -> list[str]:
    """Compiles what needs it, so that an error comes before any test. Returns notes on what is not checked."""
    notes = []
    for subject in subjects:
        notes += [*subject.kernel.prepare(settings, mode), *subject.notes]
        for helper in subject.helpers:
            with attributed_to(helper.flag):
                notes += helper.kernel.prepare(settings, "helper")
    return list(dict.fromkeys(notes))


def groups(memory: Sequence[int]) -> Iterator[slice]:
    """Cuts tests of one subject, which take these many bytes, into the groups that are judged together."""
    start = size = 0
    for index, needed in enumerate(memory):
        if index > start and size + needed > _GROUP_BYTES:
            yield slice(start, index)
            start, size = index, 0
        size += needed
    if memory:
        yield slice(start, len(memory))


def results_of(subject: Subject, cases: Sequence[Case], settings: Settings) -> Iterator[Result]:
    """Yields the results of further tests, which belong to no batch. It runs no more groups than are asked for."""
    for part in groups([subject.kernel.footprint(subject.spec, case) for case in cases]):
        for case, verdict in zip(cases[part], judge(subject, cases[part], settings).verdicts, strict=True):
            yield Result(subject, verdict.retry or case, settings, verdict)

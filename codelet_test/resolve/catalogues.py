"""Selects among kernels that say themselves what they compute: the built-in vertices, and Python codelets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from codelet_test.backends.registry import Catalogue
from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression
from codelet_test.ipu.entry import CatalogueEntry
from codelet_test.ipu.forms import FORMS
from codelet_test.model.source import Loaded
from codelet_test.operations.table import CAST
from codelet_test.poplibs import builtin
from codelet_test.poplibs.choice import CatalogueFilter
from codelet_test.resolve.request import Request
from codelet_test.resolve.variants import Variant

_MOST_SHOWN = 13
_Builder = Callable[[CatalogueEntry], Loaded]


def selected_from(files: Sequence[Catalogue], request: Request, variant: Variant) -> list[Loaded]:
    """Returns the kernels of these files that the request selects. With no file, it selects built-in vertices."""
    if request.vertex and request.vertexre:
        raise UsageError("--vertex and --vertexRE both select vertices; give one of them", "--vertexRE")
    choice = CatalogueFilter(
        family=variant.family,
        names=request.vertex,
        pattern=request.vertexre,
        data_types=variant.data_types,
        input_types=variant.input_types,
        output_types=variant.output_types,
        casts=request.cast,
        allow_misaligned=request.allow_misaligned,
        updates=request.update,
    ).resolved([name for file in files for name in file.codelets] or FORMS, variant.operation_words)
    loaded = [build(_as_requested(entry, request)) for entry, build in _picked(choice, files)]
    if not loaded:
        raise _nothing_matches(request, choice, files)
    return loaded


def _picked(choice: CatalogueFilter, files: Sequence[Catalogue]) -> Iterator[tuple[CatalogueEntry, _Builder]]:
    for file in files:
        yield from ((entry, file.build) for entry in choice.pick(file.candidates()))
    if not files:
        yield from ((entry, builtin.build) for entry in choice.pick(builtin.candidates(choice)))


def _as_requested(entry: CatalogueEntry, request: Request) -> CatalogueEntry:
    """Returns the entry with quarter in the format and at the scale that the request gives."""
    if isinstance(entry.operation, Expression):
        from codelet_test.resolve.expressions import as_tested  # Most runs are spared its imports.

        entry = entry._replace(operation=as_tested(entry.operation, request))
    source, target = map(request.with_metadata, (entry.data_type, entry.output_type))
    return entry._replace(data_type=source, output_type=target)


def _nothing_matches(request: Request, choice: CatalogueFilter, files: Sequence[Catalogue]) -> UsageError:
    """Returns an error that names the one flag without which something would match, and its possible values."""
    selecting = "--family --vertex --vertexRE --operation --data-type --cast --output-type --allow-misaligned"
    selecting += " --reduce --update --input-types"
    message = f"no vertex matches {' '.join(request.repro_flags(*selecting.split()))}"
    loosenings: list[tuple[str, CatalogueFilter, Callable[[CatalogueEntry], str]]] = [
        (
            "--input-types",
            replace(choice, input_types=None),
            lambda entry: ",".join(fmt.name for fmt in entry.input_types or [entry.data_type]),
        ),
        ("--data-type", replace(choice, data_types=()), lambda entry: entry.data_type.name),
        (
            "--cast",
            replace(choice, casts=()),
            lambda entry: entry.output_type.name if entry.operation is CAST else "",
        ),
        ("--output-type", replace(choice, output_types=()), lambda entry: entry.output_type.name),
        (
            "--family",
            replace(choice, family="all"),
            lambda entry: "all" if choice.family in (None, entry.form.family) else entry.form.family,
        ),
        ("--vertex", replace(choice, names=(), pattern=None), lambda entry: entry.name),
        ("--operation", replace(choice, operations=()), lambda entry: entry.operation.name),
    ]
    for flag, wider, value_of in loosenings:
        found = dict.fromkeys(value_of(entry) for entry, _ in _picked(wider, files))
        if values := [value for value in found if value]:
            shown = ", ".join(values if len(values) <= _MOST_SHOWN else [*values[:_MOST_SHOWN], "..."])
            return UsageError(f"{message}; with the rest as it is, {flag} can be {shown}", flag)
    return UsageError(f"{message}; `codelet-test list` shows what there is")

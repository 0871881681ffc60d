"""Loads the kernels that a request is for: through the backend of a user's files, or from a catalogue."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from codelet_test.backends.registry import BACKENDS, C_AND_CXX, Backend, Catalogue
from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression
from codelet_test.ipu.forms import FORMS, CatalogueEntry
from codelet_test.model.source import Loaded, Source
from codelet_test.operations.table import CAST
from codelet_test.poplibs import builtin
from codelet_test.poplibs.choice import CatalogueFilter
from codelet_test.resolve.claims import claims_from
from codelet_test.resolve.limits import CALL_FLAGS
from codelet_test.resolve.request import Request
from codelet_test.resolve.variants import Variant, variants_of

# A command that repeats a test gets these from its contract and its alias, or not at all.
_NOT_OF_THE_SOURCE = ("--lanes", "--alias", "--alias-only", "--trace", "--strided", "--view", "--config")
_MOST_SHOWN = 13
_Builder = Callable[[CatalogueEntry], Loaded]


def backend_of(request: Request) -> Backend | None:
    """Returns the backend of the user's kernel, or None for built-in vertices and the fused codelet of `--expr`."""
    for path in request.codelet:
        if not os.path.isfile(path):
            raise UsageError(f"--codelet {path!r} {'is a folder' if os.path.isdir(path) else 'does not exist'}", path)
    is_users = (
        request.codelet or request.imports or any(request.has(each) for each in CALL_FLAGS.split() if each != "--expr")
    )
    return request.backend_of_files if is_users else None


@contextmanager
def suggesting_native(backend: Backend | None, request: Request) -> Iterator[None]:
    """Adds the remedy to an error, if a file that was taken for IPU assembly looks like another processor's."""
    try:
        yield
    except UsageError as error:
        if backend is None or not backend.has_helpers_in_c:
            raise
        from codelet_test.backends.common.dialects import processor_of  # Most runs are spared its imports.

        for path in filter(backend.recognises, request.codelet):
            if processor := processor_of(path):
                cause = f"{path} looks like assembly for {processor}; give --backend native"
                raise UsageError(f"{cause}. It was read as IPU assembly: {error}", "--codelet") from None
        raise


def load(backend: Backend | None, request: Request, variant: Variant) -> list[Loaded]:
    """Returns the kernels of one variant of the request."""
    if backend is None and request.expr is not None:
        from codelet_test.resolve.expressions import fused_codelets  # Most runs are spared its imports.

        return list(fused_codelets(request, variant))
    if backend is None:
        return _selected_from((), request, variant)
    if backend.is_catalogue:
        return _selected_from([backend.catalogue(path) for path in request.codelet], request, variant)
    if backend is C_AND_CXX:
        _check_recognised(request.codelet)
    source = _source(backend, request, variant)
    if request.signature is None:
        return backend.load(source, partial(claims_from, request, variant))
    from codelet_test.resolve.shapes import shaped_claims, signature_of  # Most runs are spared its imports.
    from codelet_test.resolve.signatures import pointing_at_types

    text = signature_of(request, variant)
    source = replace(source, signature=text.signature, values_format=next(iter(variant.data_types), None))
    with pointing_at_types(text):
        return backend.load(source, partial(shaped_claims, request, variant, text))


def _check_recognised(paths: tuple[str, ...]) -> None:
    """Refuses a file that has come to the default backend only because no other knows it."""
    for path in paths:
        if not C_AND_CXX.recognises(path):
            *suffixes, last = (suffix for backend in BACKENDS for suffix in backend.suffixes)
            kinds = f"{', '.join(suffixes)} or {last}"
            raise UsageError(f"--codelet {path!r} is of no kind that can be run; give a {kinds} file", path)


def source_of_files(request: Request, files: tuple[str, ...]) -> Source:
    """Returns C or C++ files as the request's flags would build them."""
    return _source(C_AND_CXX, replace(request, codelet=files), next(variants_of(request)))


def _source(backend: Backend, request: Request, variant: Variant) -> Source:
    for path in request.link:
        if not path.startswith("-") and not os.path.isfile(path):
            raise UsageError(f"--link {path!r} is no file; give a source, an object, a library, or -lNAME", path)
    return Source(
        files=request.codelet,
        call=request.call,
        vertex_names=request.vertex,
        includes=request.include,
        links=request.link,
        cflags=_cflags(request),
        setup="\n".join(f"{statements}\n;" for statements in request.setup),
        params=variant.params,
        cc=request.cc or "",
        cxx=request.cxx or "",
        runner=_runner(request),
        lanes=request.lanes or 0,
        operands=request.operand,
        encode=request.encode,
        decode=request.decode,
        reference_call=request.reference_call,
        ignore_races=request.ignore_races,
        workers=request.workers,
        operand_distance=request.offset_operands,
        separate_operands=request.separate_operands,
        alignment=request.alignment,
        allow_misaligned=any(request.allow_misaligned),
        imports=request.imports,
        functions=request.functions,
        arrays=request.arrays,
        is_strided=request.strided,
        views=request.view,
        configs=request.config,
        flags=request.repro_flags("--codelet", *(flag for flag in backend.flags if flag not in _NOT_OF_THE_SOURCE)),
    )


def _cflags(request: Request) -> tuple[str, ...]:
    try:
        return tuple(word for text in request.cflags for word in shlex.split(text))
    except ValueError as error:
        raise UsageError(f"--cflags can't be split into words: {error}", "--cflags") from None


def _runner(request: Request) -> tuple[str, ...]:
    try:
        runner = tuple(shlex.split(request.runner or ""))
    except ValueError as error:
        raise UsageError(f"--runner is no command: {error}", "--runner") from None
    if request.runner is not None and not runner:
        raise UsageError("--runner is empty; give a command such as qemu-aarch64", "--runner")
    return runner


def _selected_from(files: Sequence[Catalogue], request: Request, variant: Variant) -> list[Loaded]:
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

"""The built-in vertices: the product of forms, operations and types, less what a form can't do."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from codelet_test.backends.tile.kernel import TileKernel
from codelet_test.ipu.costs import Costs
from codelet_test.ipu.forms import ELEMENTWISE_FORMS, REDUCE_FORMS, SCALED_FORMS, CatalogueEntry, VertexForm, family_of
from codelet_test.ipu.naming import loaded_vertex
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.model.source import Loaded
from codelet_test.numerics.formats import BOOL, FLOAT, FORMATS, FURTHER_FORMATS, HALF, POPLIBS_FORMATS, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import REDUCTIONS, SELECTIONS
from codelet_test.operations.table import CAST, FILL, FURTHER_OPERATIONS, OPERATIONS, SCALED_OPERATIONS, InputTypes
from codelet_test.poplibs.arithmetic import Arithmetic
from codelet_test.poplibs.choice import CatalogueFilter
from codelet_test.poplibs.compute import arithmetic_of, has_arithmetic
from codelet_test.poplibs.kernels import REDUCTION_STEPS, Filler, Reducer, Scaler, Walker

_CHARS = ("char", "schar", "uchar")
_VARIANCE_TYPES = {"INV_STD_DEV_TO_VARIANCE": (HALF, FLOAT), "VARIANCE_TO_INV_STD_DEV": (FLOAT, HALF)}
_OUTER_OPERATIONS = ("ADD", "SUBTRACT", "MULTIPLY")
_NON_LINEARITIES = ("RELU", "TANH", "SIGMOID", "GELU_ERF")
_SCALED_ARITHMETIC: dict[str, Arithmetic] = {
    "SCALED_ADD": lambda a, b, s: a + s * b,
    "SCALED_SUBTRACT": lambda a, b, s: a - s * b,
    "AX_PLUS_BY": lambda a, b, s, t: s * a + t * b,
    "AX_MINUS_BY": lambda a, b, s, t: s * a - t * b,
    "X_MINUS_AX_PLUS_BY": lambda a, b, s, t: t * b - s * a + a,
}


def candidates(choice: CatalogueFilter) -> Iterator[CatalogueEntry]:
    """Yields the entries that `choice` may pick. What PopLibs lacks is offered only by name, or to `--family all`."""
    for form in ELEMENTWISE_FORMS:
        if not choice.wants_form(form.name, form):
            continue
        for operation in dict.fromkeys(choice.operations) or OPERATIONS.values():
            if family_of(operation) == form.family:
                for source, target in _type_pairs(form, operation, choice):
                    for misaligned in (False, True) if form.broadcast == "outer" else (None,):
                        yield CatalogueEntry(form.name, form, operation, source, target, misaligned)
    yield from _reduce_candidates(choice)
    yield from _scaled_candidates(choice)


def _type_pairs(form: VertexForm, operation: Operation, choice: CatalogueFilter) -> Iterator[tuple[Format, Format]]:
    formats = list(POPLIBS_FORMATS)
    if form.family == "binary":
        formats[-2:] = formats[:-3:-1]  # PopLibs' binary tool has longlong first.
    formats += FURTHER_FORMATS
    wanted = choice.data_types
    sources = [fmt for fmt in formats if (not wanted or fmt in wanted) and operation.accepts(fmt)]
    sources = [fmt for fmt in sources if has_arithmetic(operation.name, fmt)]
    if operation is CAST:
        pairs = [(source, target) for target in formats for source in sources]
    else:
        pairs = [(source, target) for source in sources for target in _targets(form, operation, source)]
    for source, target in pairs:
        in_poplibs = _poplibs_casts(source, target) if operation is CAST else operation.in_poplibs(source)
        if in_poplibs or _is_asked_for(choice, operation, source, target):
            yield source, target


def _is_asked_for(choice: CatalogueFilter, operation: Operation, source: Format, target: Format) -> bool:
    """Returns whether `choice` reaches this vertex, which PopLibs lacks."""
    if operation.arity == 3 and choice.family != "all":
        is_wanted = bool(choice.family or operation in choice.operations or choice.names)
        return is_wanted and (source.name in operation.types.split() or source in choice.data_types)
    if choice.family not in (None, "all"):
        return False
    is_named = source in choice.data_types and source in FURTHER_FORMATS
    if operation is CAST:
        is_target_named = target in (*choice.casts, *choice.output_types)
        is_named |= is_target_named and (target in FURTHER_FORMATS or source in choice.data_types)
        return source != target and bool(is_named or choice.conversions or choice.family)
    if source.size == 1 and source.is_float:
        return is_named  # These are for storage, so their arithmetic is there for the asking only.
    return bool(is_named or choice.family or (operation in choice.operations and operation in FURTHER_OPERATIONS))


def _targets(form: VertexForm, operation: Operation, source: Format) -> tuple[Format, ...]:
    """Returns the output types with which a form has this operation: none if it lacks it."""
    name, result = operation.name, operation.result_format(source)
    if form.family == "ternary":
        return (result,) if name == form.operation else ()
    if len(form.outputs) == 2:
        return (HALF, FLOAT) if operation.gives_bool and source.name == "uint" else ()
    if form.converts:
        return _VARIANCE_TYPES[name][1:] if name in _VARIANCE_TYPES and source == _VARIANCE_TYPES[name][0] else ()
    if form.broadcast in ("inner", "outer"):
        is_offered = source.is_float and (name in _OUTER_OPERATIONS or (name == "DIVIDE" and form.broadcast == "inner"))
    else:
        is_offered = form.broadcast != "full" or name not in _VARIANCE_TYPES
    return (result,) if is_offered and (result == source or not form.in_place) else ()


def _poplibs_casts(source: Format, target: Format) -> bool:
    names = {source.name, target.name}
    if source in FURTHER_FORMATS or target in FURTHER_FORMATS:
        return False
    if "quarter" in names:
        return names <= {"quarter", "half", *_CHARS}
    return source != target and source.size < 8 and not (source.is_float and target.size == 8)


def build(entry: CatalogueEntry) -> Loaded:
    _, form, operation, source, target, *_ = entry
    if operation.is_fold:
        return loaded_vertex(entry, TileKernel(Reducer(form, operation.name), entry), (8, 4), ())
    if operation.is_scaled:
        return _build_scaled(entry)
    # Whole 64-bit vectors; but of narrow elements no more than one pass takes, so that small sizes spread evenly.
    lanes = VECTOR_BYTES // source.size if form.broadcast == "inner" else Costs(entry).loop.lanes
    grain = max(lanes, (VECTOR_BYTES if target.size >= WORD_BYTES else WORD_BYTES) // target.size)
    walker = Walker(form, arithmetic_of(operation.name, source), source, target, grain)
    return loaded_vertex(entry, TileKernel(walker, entry), _alignments(entry), ())


def _alignments(entry: CatalogueEntry) -> tuple[int, int]:
    """Returns the bytes that inputs and outputs need, as in PopLibs."""
    _, form, operation, source, target, allow_misaligned, _ = entry
    if operation is CAST:
        pair = (source.name, target.name)
        if "quarter" in pair or pair == ("half", "float") or (source.name in _CHARS and target.is_float):
            return 8, 8
        return (8, 4) if source.is_float and (target == HALF or target.name in _CHARS) else (1, 1)
    if form.in_place and operation.name in _NON_LINEARITIES:
        return (1, 1) if form.is_2d else (4, 4)
    if form.in_place and allow_misaligned:
        return (4, 4) if form.splits_rows else (1, 1)
    return 8, 8


def _reduce_candidates(choice: CatalogueFilter) -> Iterator[CatalogueEntry]:
    """Yields entries only for a family or a name, since PopLibs' tools have no reductions."""
    if not (choice.family or choice.names):
        return
    forms = [each for form in REDUCE_FORMS for each in (form, form.updating())]
    operations = [operation for operation in REDUCTIONS.values() if operation.name in REDUCTION_STEPS]
    for form, operation in product(forms, operations):
        for source in map(FORMATS.__getitem__, operation.types.split()):
            for target in (HALF, FLOAT) if source.is_float and operation.name not in SELECTIONS else (source,):
                yield CatalogueEntry(form.name, form, operation, source, target)


def _scaled_candidates(choice: CatalogueFilter) -> Iterator[CatalogueEntry]:
    """Yields entries of PopLibs' types, and of any other that is named."""
    for operation in SCALED_OPERATIONS:
        if not (choice.family or choice.names or operation in choice.operations or choice.input_types):
            continue
        sources = dict.fromkeys((*(FORMATS[name] for name in operation.types.split()), *choice.data_types))
        for form in SCALED_FORMS.get(operation.name, ()):
            for source in filter(operation.accepts, sources):
                yield CatalogueEntry(form.name, form, operation, source, source)
            for mix in _mixes(operation, form):
                yield CatalogueEntry(form.name, form, operation, mix[0], mix[0], input_types=mix)


def _mixes(operation: Operation, form: VertexForm) -> list[InputTypes]:
    if operation.name == "SCALED_ADD":
        return [
            (HALF, HALF, FLOAT),
            (HALF, FLOAT, HALF),
            (HALF, FLOAT, FLOAT),
            (FLOAT, HALF, HALF),
            (FLOAT, HALF, FLOAT),
        ]
    if operation.name == "SCALED_SUBTRACT" and not form.is_2d:
        return [(HALF, HALF, FLOAT), (HALF, FLOAT, HALF)]
    return [] if operation.name in ("FILL", "X_MINUS_AX_PLUS_BY") else [(HALF, HALF, FLOAT)]


def _build_scaled(entry: CatalogueEntry) -> Loaded:
    _, form, operation, source, *_ = entry
    lanes = Costs(entry).loop.lanes
    if operation is FILL:
        # As for BOOL, nothing is converted on the way, so every bit is kept.
        return loaded_vertex(entry, TileKernel(Filler(Walker(form, np.copy, BOOL, BOOL, lanes)), entry), (1, 1), ())
    walker = Walker(form, _SCALED_ARITHMETIC[operation.name], source, source, max(lanes, WORD_BYTES // source.size))
    return loaded_vertex(entry, TileKernel(Scaler(walker, entry.input_type(2)), entry), (VECTOR_BYTES,) * 2, ())

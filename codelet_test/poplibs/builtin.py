"""The built-in vertices: the product of forms, operations and types, less what a form can't do."""

from collections.abc import Iterator

from codelet_test.backends.tile.kernel import TileKernel
from codelet_test.ipu.costs import Costs
from codelet_test.ipu.entry import CatalogueEntry
from codelet_test.ipu.forms import ELEMENTWISE_FORMS, VertexForm, family_of
from codelet_test.ipu.naming import loaded_vertex
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.model.source import Loaded
from codelet_test.numerics.formats import FLOAT, FURTHER_FORMATS, HALF, POPLIBS_FORMATS, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST, FURTHER_OPERATIONS, OPERATIONS
from codelet_test.poplibs.choice import CatalogueFilter
from codelet_test.poplibs.conversion import arithmetic_of, has_arithmetic
from codelet_test.poplibs.kernels import Walker
from codelet_test.poplibs.reduce import build_reduction, reduce_candidates
from codelet_test.poplibs.scaled import build_scaled, scaled_candidates

_CHARS = ("char", "schar", "uchar")
_VARIANCE_TYPES = {"INV_STD_DEV_TO_VARIANCE": (HALF, FLOAT), "VARIANCE_TO_INV_STD_DEV": (FLOAT, HALF)}
_OUTER_OPERATIONS = ("ADD", "SUBTRACT", "MULTIPLY")
_NON_LINEARITIES = ("RELU", "TANH", "SIGMOID", "GELU_ERF")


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
    yield from reduce_candidates(choice)
    yield from scaled_candidates(choice)


def _type_pairs(form: VertexForm, operation: Operation, choice: CatalogueFilter) -> Iterator[tuple[Format, Format]]:
    formats = list(POPLIBS_FORMATS)
    if form.family == "binary":
        formats[-2:] = formats[:-3:-1]  # PopLibs' binary tool has longlong first.
    formats += FURTHER_FORMATS
    sources = [fmt for fmt in formats if operation.accepts(fmt) and fmt in (choice.data_types or formats)]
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
    is_named = source in FURTHER_FORMATS and source in choice.data_types
    if operation is CAST:
        is_target_named = target in (*choice.casts, *choice.output_types)
        is_named |= is_target_named and (target in FURTHER_FORMATS or source in choice.data_types)
        return source != target and bool(is_named or choice.conversions or choice.family)
    if source.size == 1 and source.is_float:
        return is_named  # These are for storage, so their arithmetic is there for the asking only.
    return bool(is_named or choice.family or (operation in FURTHER_OPERATIONS and operation in choice.operations))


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
        return build_reduction(entry)
    if operation.is_scaled:
        return build_scaled(entry)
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

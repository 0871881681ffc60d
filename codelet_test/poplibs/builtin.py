"""The built-in vertices: the product of shapes, operations and types, less what a shape can't do."""

from collections.abc import Iterator
from dataclasses import replace

from codelet_test.backends.tile.kernel import TileKernel
from codelet_test.ipu import costs
from codelet_test.ipu.forms import SHAPES, Shape, family_of
from codelet_test.ipu.naming import vertex_for
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import FLOAT, FURTHER_FORMATS, HALF, POPLIBS_FORMATS, Format
from codelet_test.operations.table import CAST, FURTHER_OPERATIONS, OPERATIONS, Operation
from codelet_test.poplibs.choice import Candidate, Choice
from codelet_test.poplibs.conversion import arithmetic_of
from codelet_test.poplibs.kernels import Kernel
from codelet_test.poplibs.reduce import build_reduction, reduce_candidates
from codelet_test.poplibs.scaled import build_scaled, scaled_candidates

_CHARS = ("char", "schar", "uchar")
_VARIANCE_TYPES = {"INV_STD_DEV_TO_VARIANCE": (HALF, FLOAT), "VARIANCE_TO_INV_STD_DEV": (FLOAT, HALF)}
_OUTER_OPERATIONS = ("ADD", "SUBTRACT", "MULTIPLY")
_NON_LINEARITIES = ("RELU", "TANH", "SIGMOID", "GELU_ERF")


def candidates(choice: Choice) -> Iterator[Candidate]:
    """Those that `choice` may pick. What PopLibs lacks is offered only by name, or to `--family all`."""
    for shape in SHAPES.values():
        if shape.family in ("reduce", "scaled") or not choice.wants_shape(shape.name, shape):
            continue
        for operation in dict.fromkeys(choice.operations) or OPERATIONS.values():
            if family_of(operation) == shape.family:
                for source, target in _type_pairs(shape, operation, choice):
                    for misaligned in (False, True) if shape.second == "outer" else (None,):
                        yield Candidate(shape.name, shape, operation, source, target, misaligned)
    yield from reduce_candidates(choice)
    yield from scaled_candidates(choice)


def _type_pairs(shape: Shape, operation: Operation, choice: Choice) -> Iterator[tuple[Format, Format]]:
    formats = list(POPLIBS_FORMATS)
    if shape.family == "binary":
        formats[-2:] = formats[:-3:-1]  # PopLibs' binary tool has longlong first.
    formats += FURTHER_FORMATS
    sources = [fmt for fmt in formats if operation.accepts(fmt) and fmt in (choice.data_types or formats)]
    if operation is CAST:
        pairs = [(source, target) for target in formats for source in sources]
    else:
        pairs = [(source, target) for source in sources for target in _targets(shape, operation, source)]
    for source, target in pairs:
        in_poplibs = _poplibs_casts(source, target) if operation is CAST else operation.in_poplibs(source)
        if in_poplibs or _is_asked_for(choice, operation, source, target):
            yield source, target


def _is_asked_for(choice: Choice, operation: Operation, source: Format, target: Format) -> bool:
    """Whether `choice` reaches this vertex, which PopLibs lacks."""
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


def _targets(shape: Shape, operation: Operation, source: Format) -> tuple[Format, ...]:
    """The output types with which a shape has this operation: none if it lacks it."""
    name, result = operation.name, operation.result_format(source)
    if shape.family == "ternary":
        return (result,) if name.title() in shape.name else ()
    if len(shape.outputs) == 2:
        return (HALF, FLOAT) if operation.gives_bool and source.name == "uint" else ()
    if shape.converts:
        return _VARIANCE_TYPES[name][1:] if name in _VARIANCE_TYPES and source == _VARIANCE_TYPES[name][0] else ()
    if shape.second in ("inner", "outer"):
        is_offered = source.is_float and (name in _OUTER_OPERATIONS or (name == "DIVIDE" and shape.second == "inner"))
    else:
        is_offered = shape.second != "full" or name not in _VARIANCE_TYPES
    return (result,) if is_offered and (result == source or not shape.in_place) else ()


def _poplibs_casts(source: Format, target: Format) -> bool:
    names = {source.name, target.name}
    if source in FURTHER_FORMATS or target in FURTHER_FORMATS:
        return False
    if "quarter" in names:
        return names <= {"quarter", "half", *_CHARS}
    return source != target and source.size < 8 and not (source.is_float and target.size == 8)


def build(candidate: Candidate) -> Vertex:
    _, shape, operation, source, target, *_ = candidate
    if shape.family == "reduce":
        return build_reduction(candidate)
    if shape.family == "scaled":
        return build_scaled(candidate)
    vertex = vertex_for(candidate, None, _alignments(candidate), ())
    # Whole 64-bit vectors; but of narrow elements no more than one pass takes, so that small sizes spread evenly.
    lanes = VECTOR_BYTES // source.size if shape.second == "inner" else costs.loop(vertex).lanes
    grain = max(lanes, (VECTOR_BYTES if target.size >= WORD_BYTES else WORD_BYTES) // target.size)
    kernel = Kernel(shape, arithmetic_of(operation.name, source), source, target, grain)
    return replace(vertex, kernel=TileKernel(kernel))


def _alignments(candidate: Candidate) -> tuple[int, int]:
    """The bytes that inputs and outputs need, as in PopLibs."""
    _, shape, operation, source, target, allow_misaligned, _ = candidate
    if operation is CAST:
        pair = (source.name, target.name)
        if "quarter" in pair or pair == ("half", "float") or (source.name in _CHARS and target.is_float):
            return 8, 8
        return (8, 4) if source.is_float and (target == HALF or target.name in _CHARS) else (1, 1)
    if shape.in_place and operation.name in _NON_LINEARITIES:
        return (1, 1) if shape.is_2d else (4, 4)
    if shape.in_place and allow_misaligned:
        return (4, 4) if "ByRow" in shape.name else (1, 1)
    return 8, 8

"""Turns a request for `tensor` into a program of vertices on tiles."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.parse import constant, input_count, parse
from codelet_test.expr.tree import Apply, Constant, Node, input_name
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Tolerance
from codelet_test.numerics.formats import BOOL, HALF, Format, format_named
from codelet_test.numerics.text import read_number
from codelet_test.operations.reductions import reduction_named
from codelet_test.operations.table import CAST, OPERATIONS, check_conversion, operation_named
from codelet_test.poplibs.fused import fused_source
from codelet_test.resolve.limits import BY_TENSOR_WORK, check
from codelet_test.resolve.request import Request
from codelet_test.resolve.subjects import VERDICT_FLAGS, settings_from
from codelet_test.tensor.descriptors import MappingEntry, constant_text, parse_entries, parse_shape, shape_text
from codelet_test.tensor.execution import check_constants
from codelet_test.tensor.lowering import Strategy, as_lowered, lower
from codelet_test.tensor.operands import applied, takes_destination_type
from codelet_test.tensor.program import TensorProgram, check_memory
from codelet_test.tensor.reduction import check_reducible, lower_reduction
from codelet_test.tensor.tensors import Tensor, linear, mapped

# So many operands have flags for their shape and mapping.
_MOST_DESCRIBED = 3
# With those that can change a verdict, these repeat a run.
_DEFINING_FLAGS = (
    "--operation", "--expr", "--reduce", "--dims", "--output-type", "--data-type", "--in-place", "--shape", "--shape1",
    "--shape2", "--shape3", "--map", "--map1", "--map2", "--map3", "--tiles", "--enable-optimisations",
    "--enable-expression-optimisations", "--fuse", "--print-codelet", "--popnn-non-linearity", "--fp8-format",
    "--fp8-scale",
)  # fmt: skip


class TensorPlan(NamedTuple):
    program: TensorProgram
    # By an operand's index: its value, if the user gave it.
    constants: dict[int, Constant]
    settings: Settings
    # The flags that repeat the run.
    flags: tuple[str, ...]


class _Described(NamedTuple):
    """What the flags say of one operand."""

    shape: tuple[int, ...]
    entries: list[MappingEntry]
    constant: str | None
    map_flag: str


def tensor_plan(request: Request) -> TensorPlan | str:
    """Returns what is to be run or, for `--print-codelet`, the source that is to be printed."""
    check(BY_TENSOR_WORK, request, None)
    constants: dict[int, Constant] = {}
    if request.reduce:
        program = _reduction(request)
    else:
        node, formats = _computation(request)
        if request.print_codelet:
            return fused_source(as_lowered(node, request.enable_expression_optimisations), formats)
        inputs, constants, tiles = _operands(request, formats)
        strategy = Strategy(
            tiles=tiles,
            in_place=request.in_place,
            uses_broadcast_vertices=request.enable_optimisations,
            simplifies=request.enable_expression_optimisations,
            fuses=request.fuse,
        )
        program = lower(node, inputs, strategy)
    settings = settings_from(request, request.device_type)
    check_memory(program.inputs, program.steps, settings.device)
    check_constants(program, constants, settings.seed)
    flags = request.repro_flags(*_DEFINING_FLAGS, *VERDICT_FLAGS)
    return TensorPlan(replace(program, tolerance=Tolerance(max_ulp=request.max_ulp)), constants, settings, flags)


def _reduction(request: Request) -> TensorProgram:
    operation = reduction_named(request.reduce[0])
    (source,) = [BOOL] if operation.types == "bool" and not request.data_type else _input_formats(request, 1)
    target = request.output_type[0] if request.output_type else source
    (tensor,), _, tiles = _operands(request, [source])
    check_reducible(operation, tensor, target)
    return lower_reduction(operation, tensor, _dims(request.dims, tensor.shape), target, tiles)


def _computation(request: Request) -> tuple[Node, list[Format]]:
    """Returns the element-wise work that is asked for, and the type of each operand."""
    word = request.operation[0] if request.operation else ""
    if bool(word) == bool(request.expr):
        raise UsageError("say what to compute with one of --operation NAME, --expr EXPRESSION and --reduce NAME")
    wanted = request.with_metadata(request.output_type[0]) if request.output_type else None
    if request.expr:
        formats = _input_formats(request, max(input_count(request.expr), 1))
        node = parse(request.expr, formats)
    else:
        node, formats = _named_operation(request, word, wanted)
    return Apply(CAST, (node,), wanted) if wanted and wanted != node.format else node, formats


def _named_operation(request: Request, word: str, wanted: Format | None) -> tuple[Node, list[Format]]:
    target = _cast_target(word)
    # As in PopLibs' two tools, a prefix is first tried against the operations that take this many operands.
    given = sum(map(bool, (request.shape or request.shape1, request.shape2, request.shape3)))
    among = [each for each in OPERATIONS.values() if each.arity == given]
    operation = CAST if target else operation_named(word, among or OPERATIONS.values())
    if operation is CAST and not (target or wanted):
        raise UsageError(f"say which type to cast to: --operation 'cast<float>', not {word}", "--operation")
    asked = _input_formats(request, operation.arity)
    formats = [operation.input_format(asked[0], index) for index in range(operation.arity)]
    if takes_destination_type(operation):
        target = request.with_metadata(target) if target else wanted
    node = applied(operation, formats, target)
    if len(request.data_type) > 1 and formats != asked:
        raise UsageError(f"{operation.name} can't mix these types; give one, or cast with --expr", "--data-type")
    if operation is CAST:
        check_conversion([word], asked[0], node.format)
    return node, formats


def _input_formats(request: Request, count: int) -> list[Format]:
    formats = [request.with_metadata(fmt) for fmt in request.data_type or [HALF]]
    if len(formats) not in (1, count):
        raise UsageError(f"--data-type has {len(formats)} types for {count} operand(s); give one, or one for each")
    return formats * (count // len(formats))


def _operands(request: Request, formats: list[Format]) -> tuple[list[Tensor], dict[int, Constant], int]:
    """Returns the operands; the values of those that are given as constants; and the number of tiles."""
    described = _described(request, len(formats))
    entries = [(entry, each.map_flag) for each in described for entry in each.entries]
    tiles = request.tiles or max((entry.tile for entry, _ in entries), default=0) + 1
    for entry, flag in entries:
        if entry.tile >= tiles:
            raise UsageError(f"{flag} {entry} names a tile that --tiles {tiles} lacks; the last is {tiles - 1}", flag)
    if all(each.constant is not None for each in described):
        raise UsageError("every operand is a constant; put one on a tile", described[0].map_flag)
    tensors, constants = [], {}
    for index, ((shape, own, value, flag), fmt) in enumerate(zip(described, formats, strict=True)):
        tensor = Tensor(input_name(index), shape, fmt, {})
        if value is None:
            base = linear(tensor.size, fmt, tiles) if request.tiles or not own else {}
            tensor = Tensor(tensor.name, shape, fmt, mapped(shape, base, own, flag))
        elif tensor.size > 1:
            raise UsageError(f"{flag} makes a constant of {tensor.size:,} elements; a constant has one", flag)
        elif value:
            constants[index] = _constant(value, fmt, flag)
        tensors.append(tensor)
    return tensors, constants, tiles


def _described(request: Request, count: int) -> list[_Described]:
    """Returns each operand. Those that have no flags take the first one's shape, and are spread over the tiles."""
    described = []
    for index in range(_MOST_DESCRIBED):
        (shape, shape_flag), (words, map_flag) = (_given(request, name, index, count) for name in ("shape", "map"))
        if index >= count and (shape or words):
            flag = shape_flag if shape else map_flag
            raise UsageError(f"{flag} is for operand {index + 1}, but what is computed has only {count}", flag)
        if index < count and not shape:
            raise UsageError(f"operand {index + 1} of {count} has no shape; give one, such as {shape_flag} '{{3,4}}'")
        if index < count:
            lengths, value = parse_shape(shape, shape_flag), constant_text(words, map_flag)
            entries = parse_entries(words, len(lengths), map_flag) if value is None else []
            described.append(_Described(lengths, entries, value, map_flag))
    return described + [_Described(described[0].shape, [], None, "--map")] * (count - len(described))


def _given(request: Request, name: str, index: int, count: int) -> tuple[tuple[str, ...], str]:
    """Returns an operand's shape or mapping, and the flag that gave it or should."""
    numbered, plain = getattr(request, f"{name}{index + 1}"), getattr(request, name) if index == 0 else ()
    if numbered and plain:
        raise UsageError(f"--{name} and --{name}1 are the same flag; give one of them", f"--{name}")
    is_plain = plain or (index == 0 and count == 1 and not numbered)
    return numbered or plain, f"--{name}" if is_plain else f"--{name}{index + 1}"


def _cast_target(word: str) -> Format | None:
    if match := re.fullmatch(r"(?i)\s*cast\s*<(.*)>\s*", word):
        return format_named(match[1])
    with suppress(UsageError):
        return format_named(word)
    return None


def _constant(text: str, fmt: Format, flag: str) -> Constant:
    try:
        truth = {"true": 1, "false": 0}.get(text.lower())
        return constant(read_number(text) if truth is None else truth, fmt)
    except (ValueError, OverflowError):
        raise UsageError(f"{flag} c:{shortened(text)} has no number after the colon; write c:2.5", flag) from None
    except UsageError as error:
        raise UsageError(f"{flag}: {error}", flag) from None


def _dims(words: Sequence[str], shape: tuple[int, ...]) -> list[int]:
    if not words:
        return list(range(len(shape)))
    text = " ".join(words).strip()
    inside = text[1:-1].strip() if text[:1] + text[-1:] in ("{}", "[]") else text
    if not text or not re.fullmatch(r"(-?[0-9]{1,20}(\s*[,\s]\s*-?[0-9]{1,20})*)?", " ".join(inside.split())):
        raise UsageError(
            f"--dims {shortened(text)!r} is malformed: write whole numbers, such as 0 2 or {{0,2}}", "--dims"
        )
    dims = [int(word) for word in re.findall("-?[0-9]+", inside)]
    for index, dim in enumerate(dims):
        if not 0 <= dim < len(shape):
            known = f"its dimensions are 0 to {len(shape) - 1}" if shape else "it has none"
            raise UsageError(f"--dims {dim} is no dimension of the shape {shape_text(shape)}: {known}", "--dims")
        if dim in dims[:index]:
            raise UsageError(f"--dims names dimension {dim} twice; give it once", "--dims")
    return sorted(dims)

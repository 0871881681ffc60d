"""Turns the options of `tensor` into an expression and its operands."""

import re
from contextlib import suppress
from typing import NamedTuple

from codelet_test.cli.command import Options
from codelet_test.cli.flags import number
from codelet_test.errors import UsageError, shortened
from codelet_test.expr.parse import constant, input_count, parse
from codelet_test.expr.tree import Apply, Constant, Input, Node
from codelet_test.numerics.formats import HALF, Format, format_named
from codelet_test.operations.table import CAST, OPERATIONS, operation_named
from codelet_test.tensor.conversions import destination_type, takes_destination_type
from codelet_test.tensor.descriptors import Entry, constant_text, parse_entries, parse_shape
from codelet_test.tensor.mapping import linear, mapped
from codelet_test.tensor.tensors import Tensor

_NAMES = "abc"


class Described(NamedTuple):
    shape: tuple[int, ...]
    entries: list[Entry]
    constant: str | None
    map_flag: str


def expression_from(options: Options) -> tuple[Node, list[Format]]:
    """With the type of each operand."""
    if bool(options.operation) == bool(options.expr):
        raise UsageError("say what to compute with one of --operation NAME, --expr EXPRESSION and --reduce NAME")
    if options.repeat("--dims"):
        raise _only_for_reductions("--dims")
    if options.expr:
        if options.output_type:
            raise _only_for_reductions("--output-type")
        formats = input_formats(options, max(input_count(options.expr), 1))
        return parse(options.expr, formats), formats
    target = _cast_target(options.operation)
    # As in PopLibs' two tools, a prefix is first tried against the operations that take this many operands.
    given = sum(map(bool, (options.shape or options.shape1, options.shape2, options.shape3)))
    among = [each for each in OPERATIONS.values() if each.arity == given]
    operation = CAST if target else operation_named(options.operation, among or OPERATIONS.values())
    if operation is CAST and not target:
        raise UsageError(
            f"say which type to cast to: --operation 'cast<float>', not {options.operation}", "--operation"
        )
    first = input_formats(options, operation.arity)
    formats = [operation.input_format(first[0], index) for index in range(operation.arity)]
    if not operation.accepts(first[0]):
        raise UsageError(
            f"{operation.name} is not defined for {first[0].name}, but is for {operation.types}", "--data-type"
        )
    if len(options.data_type) > 1 and formats != first:
        raise UsageError(f"{operation.name} can't mix these types; give one, or cast with --expr", "--data-type")
    if options.output_type and (target or not takes_destination_type(operation)):
        raise _only_for_reductions("--output-type")
    result = destination_type(operation, first[0], options.with_metadata(target) if target else options.output_type)
    return Apply(operation, tuple(Input(index, fmt) for index, fmt in enumerate(formats)), result), formats


def _only_for_reductions(flag: str) -> UsageError:
    return UsageError(f"{flag} is for a reduction; give --reduce NAME, or leave it out")


def input_formats(options: Options, count: int) -> list[Format]:
    formats = [options.with_metadata(fmt) for fmt in options.data_type or [HALF]]
    if count > len(_NAMES):
        raise UsageError(f"--expr has {count} operands, past the limit of 3 here; popops.map takes more", "--expr")
    if len(formats) not in (1, count):
        raise UsageError(f"--data-type has {len(formats)} types for {count} operand(s); give one, or one for each")
    return formats * (count // len(formats))


def operands_from(options: Options, formats: list[Format]) -> tuple[list[Tensor], dict[int, Constant], int]:
    """The operands; the values of those that are given as constants; and the number of tiles."""
    described = _described(options, len(formats))
    entries = [(entry, each.map_flag) for each in described for entry in each.entries]
    tiles = options.tiles or max((entry.tile for entry, _ in entries), default=0) + 1
    for entry, flag in entries:
        if entry.tile >= tiles:
            raise UsageError(f"{flag} {entry} names a tile that --tiles {tiles} lacks; the last is {tiles - 1}", flag)
    if all(each.constant is not None for each in described):
        raise UsageError("every operand is a constant; put one on a tile", described[0].map_flag)
    tensors, constants = [], {}
    for index, ((shape, own, value, flag), fmt) in enumerate(zip(described, formats, strict=True)):
        tensor = Tensor(_NAMES[index], shape, fmt, {})
        if value is None:
            base = linear(tensor.size, fmt, tiles) if options.tiles or not own else {}
            tensor = Tensor(tensor.name, shape, fmt, mapped(shape, base, own, flag))
        elif tensor.size > 1:
            raise UsageError(f"{flag} makes a constant of {tensor.size:,} elements; a constant has one", flag)
        elif value:
            constants[index] = _constant(value, fmt, flag)
        tensors.append(tensor)
    return tensors, constants, tiles


def _described(options: Options, count: int) -> list[Described]:
    described = []
    for index in range(len(_NAMES)):
        (shape, shape_flag), (words, map_flag) = (_given(options, name, index, count) for name in ("shape", "map"))
        if index >= count and (shape or words):
            flag = shape_flag if shape else map_flag
            raise UsageError(f"{flag} is for operand {index + 1}, but what is computed has only {count}", flag)
        if index < count and not shape:
            raise UsageError(f"operand {index + 1} of {count} has no shape; give one, such as {shape_flag} '{{3,4}}'")
        if index < count:
            lengths, value = parse_shape(shape, shape_flag), constant_text(words, map_flag)
            entries = parse_entries(words, len(lengths), map_flag) if value is None else []
            described.append(Described(lengths, entries, value, map_flag))
    return described


def _given(options: Options, name: str, index: int, count: int) -> tuple[tuple[str, ...], str]:
    """An operand's shape or mapping, and the flag that gave it or should."""
    numbered, plain = getattr(options, f"{name}{index + 1}"), getattr(options, name) if index == 0 else ()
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
        return constant(
            {"true": 1, "false": 0}[text.lower()] if text.lower() in ("true", "false") else number(text), fmt
        )
    except (ValueError, OverflowError):
        raise UsageError(f"{flag} c:{shortened(text)} has no number after the colon; write c:2.5", flag) from None
    except UsageError as error:
        raise UsageError(f"{flag}: {error}", flag) from None

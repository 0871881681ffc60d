"""Reads a `--signature`, such as `a: float[m,k], b: float[k,n] -> c: float[m,n]`."""

import keyword
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, NamedTuple

from codelet_test.errors import Span, UsageError, nearest
from codelet_test.expr.arithmetic import Arithmetic, read_arithmetic
from codelet_test.model.limits import MAX_ELEMENTS
from codelet_test.model.signature import Axis, Dim, Operand, Signature
from codelet_test.numerics.formats import FLOAT, Format, find_format

_EXAMPLE = "'x: float[n], y: float[n] -> s: float'"
_MOST_OPERANDS, _MOST_AXES, _MOST_VARIABLES, _MOST_LENGTHS = 64, 8, 8, 24
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_C_TYPE = re.compile(r"(?:::)?[A-Za-z_](?:::|[\w\s<>,*])*", re.ASCII)


class SignatureText(NamedTuple):
    """A signature, and where the user wrote each operand's name and type and each variable."""

    signature: Signature
    names: Mapping[str, Span]
    types: Mapping[str, Span]


class _Entry(NamedTuple):
    name: Span
    type: Span
    lengths: list[Span]


def read_signature(text: str, data_type: Format | None, constants: Mapping[str, int]) -> SignatureText:
    """`T` is `data_type`. A type that is not known here is left for the C compiler, as the operand's `c_type`."""
    whole = Span.of("--signature", text.replace("→", "->"))
    arrows = [match.start() for match in re.finditer("->", whole.text)]
    if len(arrows) != 1:
        place = whole.part(arrows[1], arrows[1] + 2) if arrows else whole.part(whole.stop, whole.stop)
        raise place.error(f"one -> must stand between the inputs and the outputs, as in {_EXAMPLE}")
    inputs, outputs = _side(whole.part(0, arrows[0])), _side(whole.part(arrows[0] + 2, whole.stop))
    if not outputs:
        raise whole.part(whole.stop, whole.stop).error(f"an output is missing, as in {_EXAMPLE}")
    entries = outputs | inputs | {name: entry for name, entry in outputs.items() if name not in inputs}
    if len(entries) > _MOST_OPERANDS:
        raise whole.error(f"it is past the limit of {_MOST_OPERANDS} operands")
    dims, names = _dims([*inputs.values(), *outputs.values()], entries, constants)
    if not dims:
        raise whole.error("no operand has a dimension; for a function of single values, call 'out[i] = f(a[i])'")

    def operand(entry: _Entry, role: Literal["in", "out", "inout"]) -> Operand:
        fmt = _format(entry.type, data_type)
        axes = tuple(
            Axis(dims[length.text], per) for length, per in (_length(each, constants) for each in entry.lengths)
        )
        return Operand(entry.name.text, fmt or FLOAT, axes, role, (fmt or FLOAT).size, "" if fmt else entry.type.text)

    for name in inputs.keys() & outputs.keys():
        if operand(inputs[name], "inout") != operand(outputs[name], "inout"):
            raise outputs[name].name.error(
                f"{name} is updated in place, so it needs the same type and shape on both sides"
            )
    operands = [operand(entry, "inout" if name in outputs else "in") for name, entry in inputs.items()]
    operands += [operand(entry, "out") for name, entry in outputs.items() if name not in inputs]
    names |= {name: entry.name for name, entry in entries.items()}
    types = {name: entry.type for name, entry in entries.items()}
    return SignatureText(
        Signature(tuple(operands), dims=tuple(dims.values()), written_outputs=tuple(outputs)), names, types
    )


@contextmanager
def pointing_at_types(text: SignatureText) -> Iterator[None]:
    """Gives its place in the signature to a type that the compiler turns out not to know."""
    try:
        yield
    except UsageError as error:
        place = next((span for span in text.types.values() if span.text == error.source_word), None)
        if not place or not str(error).startswith("--signature names"):
            raise
        near = nearest(place.text, _TYPE_WORDS + _COMMON_FORMATS, 0.7)
        advice = f"did you mean {near}?" if near else "--include adds the header that defines it"
        raise place.error(f"{place.text} is an unknown or incomplete C type; {advice}") from None


def _side(span: Span) -> dict[str, _Entry]:
    entries: dict[str, _Entry] = {}
    for part in _split(span) if span.text else ():
        entry = _entry(part)
        if entry.name.text in entries:
            raise entry.name.error(f"{entry.name.text} stands twice on one side; give each operand its own name")
        entries[entry.name.text] = entry
    return entries


def _split(span: Span) -> Iterator[Span]:
    """Yields the parts between those commas that are in no brackets. `<` is one only in a type."""
    opened: list[int] = []
    start, text = 0, span.text
    for at, character in enumerate(text):
        is_in_type = all(text[each] == "<" for each in opened) and ":" in text[start:at]
        if character in "[(" or (character == "<" and is_in_type):
            opened.append(at)
        elif character in "])" or (character == ">" and is_in_type):
            if not opened or text[opened.pop()] + character not in ("[]", "()", "<>"):
                raise span.part(at, at + 1).error("this bracket closes none of its kind")
        elif character == "," and not opened:
            yield span.part(start, at)
            start = at + 1
    if opened:
        raise span.part(opened[0], opened[0] + 1).error("this bracket is never closed")
    yield span.part(start, len(text))


def _entry(span: Span) -> _Entry:
    match = re.fullmatch(r"([^:\[]*):([^\[]*)(.*)", span.text)
    if not match:
        cause = "this is not" if span.text else "here is no"
        raise span.error(f"{cause} NAME: TYPE or NAME: TYPE[DIMENSIONS], as in {_EXAMPLE}")
    name, written_type, brackets = (span.part(*match.span(group)) for group in (1, 2, 3))
    _check_name(name, name.text, "an operand")
    if not _C_TYPE.fullmatch(written_type.text) or "*" in written_type.text.rpartition(">")[2]:
        raise written_type.error(f"{name.text} needs the type of its elements, as in {name.text}: float[n]")
    if stray := re.search(r"\]\s*([^\s\[].*)", brackets.text):
        raise brackets.part(*stray.span(1)).error("a comma is missing before this")
    lengths = [
        each
        for inside in re.finditer(r"\[([^][]*)\]", brackets.text)
        for each in _split(brackets.part(*inside.span(1)))
    ]
    if len(lengths) > _MOST_AXES or brackets.text.count("[") != len(re.findall(r"\[[^][]*\]", brackets.text)):
        raise brackets.error(f"give up to {_MOST_AXES} dimensions between commas, as in [m,n]")
    return _Entry(name, written_type, lengths)


def _check_name(place: Span, name: str, what: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise place.error(f"{what} needs a name as in C, such as x")
    if name.startswith("ct_") or name in ("T", "stride", "stride_bytes") or name in _TYPE_WORDS:
        raise place.error(f"{name} has a meaning already, so it can't name {what}")


_TYPE_WORDS = ("bool", "char", "double", "float", "int", "long", "short", "signed", "unsigned", "void")
_COMMON_FORMATS = ("half", "bf16", "bfloat16", "float16", "float32", "float64", "int8", "int16", "int32", "uint8")


def _format(span: Span, data_type: Format | None) -> Format | None:
    if span.text != "T":
        return find_format(span.text.removeprefix("const "))
    if not data_type:
        raise span.error("T stands for each --data-type; give one, such as --data-type float")
    return data_type


def _length(span: Span, constants: Mapping[str, int]) -> tuple[Arithmetic, int]:
    """Returns a length and 1; or, for `n/32`, the variable and the elements that one item stands for."""
    length = read_arithmetic(span).with_constants(constants)
    if re.search(r"[<>=!]=|(?<![<>])[<>](?![<>])|\b(and|or|not|stride)\b", length.text):
        raise span.error("a dimension is a name, a number or arithmetic on them; give a condition to --require")
    if re.search(r"[/%]0\b", length.text):
        raise span.error("this divides by zero")
    if not length.names and not 0 < length({}) <= MAX_ELEMENTS:
        raise span.error(f"a fixed dimension must be from 1 to {MAX_ELEMENTS:,}")
    if blocks := re.fullmatch(rf"({_NAME})//?([0-9]+)", length.text):
        return Arithmetic(blocks[1]), int(blocks[2])
    return length if length.names else Arithmetic(str(length({}))), 1


def _dims(
    entries: list[_Entry], operands: Mapping[str, _Entry], constants: Mapping[str, int]
) -> tuple[dict[str, Dim], dict[str, Span]]:
    """Returns the variables and then the lengths that follow from them, by their texts; and each variable's place."""
    variables: dict[str, Span] = {}
    lengths: dict[str, Span] = {}
    for span in (span for entry in entries for span in entry.lengths):
        length = _length(span, constants)[0]
        lengths.setdefault(length.text, span)
        for name in length.names:
            _check_name(span, name, "a dimension")
            if name in operands or keyword.iskeyword(name):
                raise span.error(f"{name} is an operand, and a size can't depend on data; rename one of the two")
            variables.setdefault(name, span)
        if len(variables) > _MOST_VARIABLES or len(lengths) > _MOST_LENGTHS:
            raise span.error(f"this is past the limit of {_MOST_VARIABLES} names and {_MOST_LENGTHS} different lengths")
    texts = dict.fromkeys((*variables, *lengths))
    dims = {text: Dim(text, at, kind="variable" if text in variables else "derived") for at, text in enumerate(texts)}
    return dims, variables

"""Finds the value of each field of a vertex: as the call says, or as declarations, names and indices suggest."""

import math
import re
from typing import NamedTuple

from codelet_test.backends.calls.call import INPUT_NAMES, Call
from codelet_test.backends.native.poplar.fields import Declaration, Direction, Field
from codelet_test.errors import UsageError, shortened, unknown_name
from codelet_test.numerics.formats import Format

_FORM = re.compile(r"\s*((?:::)?[A-Za-z_][\w:]*\s*(?:<.*?>)?)\s*(?:\((.*)\))?\s*;?\s*", re.DOTALL)
_NAMED = re.compile(r"\s*([A-Za-z_]\w*)\s*=(?!=)(.*)", re.DOTALL)
_BUFFER = re.compile(r"scratch|(scratch|filled)\s*\(.*\)", re.DOTALL)
# A value in C++ for each field that needs one.
Binding = dict[Field, str]


class Wanted(NamedTuple):
    """What the test has for the fields."""

    # The number of the operation's inputs. None for a user's reference, which takes what the vertex does.
    arity: int | None
    data_type: Format
    output_type: Format
    reduces: bool


class Request(NamedTuple):
    vertex: str
    # A field's name, or None for the next one in the order of declaration; and its value.
    arguments: tuple[tuple[str | None, str], ...]


def parse_request(text: str) -> Request | None:
    """Returns None if the text is not of the form `Name<...>(...)`."""
    if not (form := _FORM.fullmatch(text)):
        return None
    call = Call(f"f({form[2] or ''})")
    parts = [call.text[start:stop] for start, stop in call.arguments()]
    arguments = [(named[1], named[2]) if (named := _NAMED.match(part)) else (None, part) for part in parts]
    for name, value in arguments:
        if not value.strip():
            raise UsageError(f"--call {shortened(text)!r} gives {name} no value", text)
    return Request(form[1].strip(), tuple((name, value.strip()) for name, value in arguments))


class Buffer(NamedTuple):
    """Each part is a C++ expression."""

    # None for as many as the test has.
    rows: str | None
    length: str
    # Of element `i`. None for rubbish.
    value: str | None


def buffer_of(field: Field, value: str) -> Buffer | None:
    """Returns None if the value is of another sort."""
    if field.rank and field.direction >= Direction.OUTPUT and re.fullmatch(r"\{\s*0\s*\}", value):
        # As in C, this is all zeros, and not one zero.
        return Buffer(None, "n ? n : 1", "0")
    if not (form := _BUFFER.fullmatch(value)):
        return None
    if field.is_plain:
        raise UsageError(
            f"{field.name} is no edge or vector, so it can't be {value}; write {field.name}={{}}", "--call"
        )
    call = Call(value)
    sizes = [value[start:stop].strip() for start, stop in call.arguments()] if form[1] else []
    is_filled = form[1] == "filled"
    if not is_filled and field.direction == Direction.INPUT:
        raise UsageError(
            f"{field.name} is an Input, so it can't be scratch; write {field.name}={filled_form(field)}", "--call"
        )
    element = sizes.pop() if is_filled and sizes else None
    if len(sizes) > field.rank or (is_filled and element is None):
        scratch_form = ("scratch", "scratch(LENGTH)", "scratch(ROWS, LENGTH)")[min(field.rank, 2)]
        remedy = filled_form(field) if is_filled else scratch_form
        raise UsageError(f"{field.name}={value} does not fit that field; write {field.name}={remedy}", "--call")
    default_length = "n" if field.rank else "1"
    return Buffer(sizes[0] if len(sizes) > 1 else None, sizes[-1] if sizes else default_length, element)


def filled_form(field: Field) -> str:
    return "filled(n, VALUE)" if field.rank else "VALUE"


def bind(request: Request, declaration: Declaration, wanted: Wanted, code: str) -> Binding:
    """`code` is the source that declares the vertex."""
    fields = declaration.fields
    binding = as_called(request, fields) if request.arguments else edges_in_order(fields, wanted)
    suggestion = _suggested(binding, declaration, wanted, class_body(code, request.vertex))
    if unbound := [field.name for field in suggestion if field not in binding]:
        call = ", ".join(f"{field.name}={suggestion[field]}" for field in fields if field in suggestion)
        noun, verb = ("fields", "are") if len(unbound) > 1 else ("field", "is")
        raise UsageError(
            f"the {noun} {', '.join(unbound)} of {request.vertex} {verb} not bound; "
            f"write --call '{request.vertex}({call})'"
            + _explained([value for field, value in suggestion.items() if field not in binding]),
            "--call" if request.arguments else "--vertex",
        )
    return {field: binding[field] for field in fields if field in binding}


def as_called(request: Request, fields: tuple[Field, ...]) -> Binding:
    by_name = {field.name: field for field in fields}
    known = f"{request.vertex} has {', '.join(by_name) or 'no fields'}."
    binding: Binding = {}
    for position, (name, value) in enumerate(request.arguments):
        if name is None and position >= len(fields):
            raise UsageError(f"--call has no field left for {value!r}. {known}", "--call")
        if name is not None and name not in by_name:
            raise unknown_name("field", name, by_name, known)
        field = by_name[name] if name else fields[position]
        if field in binding:
            raise UsageError(f"--call binds the field {field.name} twice; leave one out", "--call")
        binding[field] = value
    return binding


def _suggested(binding: Binding, declaration: Declaration, wanted: Wanted, body: str) -> Binding:
    """Returns the binding with a likely value for each field that still needs one."""
    suggestion, fields, arity = dict(binding), declaration.fields, wanted.arity
    unused = [name for name in (*INPUT_NAMES[:arity], "out") if not uses(binding, name)]
    for field in edges_in_order(fields, wanted):
        fitting = [name for name in unused if (name == "out") == (field.direction == Direction.OUTPUT)]
        if field not in suggestion and fitting:
            suggestion[field] = fitting[0]
            unused.remove(fitting[0])
    unbound = [field for field in fields if field not in suggestion]
    integers = [f for f in unbound if f.direction < Direction.OUTPUT and f.format and f.format.is_integer]
    # Where no vector has a size, a count is needed even if it has an initialiser.
    is_counted = any(field.has_size for field in suggestion) or not any(field.rank for field in suggestion)
    counts = [field for field in integers if sounds_like_a_count(field.name)]
    if not is_counted and not uses(binding, "n") and not uses(binding, "nbytes"):
        suggestion |= dict.fromkeys((counts or [field for field in integers if not field.initial_bytes])[:1], "n")
    for field in fields:
        if field in suggestion or field.initial_bytes:
            continue
        if field.direction >= Direction.OUTPUT:
            is_judged = arity is None and not uses(suggestion, "out2")
            suggestion[field] = _for_writable(field, likely_length(field, body, declaration.workers), is_judged)
        elif field in counts:
            suggestion[field] = "rows" if "row" in field.name.lower() and not field.rank else "n"
        elif arity and not field.rank and field.format == wanted.data_type and unused and unused[0] != "out":
            suggestion[field] = f"{unused.pop(0)}[0]"
        elif "metadata" in field.name.lower() and field.format and field.format.size == 1:
            suggestion[field] = "metadata"
        else:
            suggestion[field] = filled_form(field) if field.format else "{}"
    return suggestion


def uses(binding: Binding, name: str) -> bool:
    return any(Call(value).uses(name) for value in binding.values())


def _for_writable(field: Field, length: str, can_be_judged: bool) -> str:
    is_scratch = sounds_like_scratch(field) or not field.format
    if field.direction == Direction.IN_OUT and not is_scratch:
        return f"filled({length}, 0)" if field.rank else "0"
    if can_be_judged and not is_scratch and length in ("n", "1"):
        return "out2" if length == "n" else "out2[0]"
    return "scratch" if length == "n" else f"scratch({length})"


def _explained(values: list[str]) -> str:
    meanings = {
        "scratch": "scratch is not checked, and has n elements unless you write scratch(LENGTH); lengths are guesses",
        "out2": "out2 is the second of a pair that --reference returns, or write scratch to leave it unchecked",
        "VALUE": "put a number in place of VALUE",
    }
    return "".join(f"; {meaning}" for word, meaning in meanings.items() if any(word in value for value in values))


def edges_in_order(fields: tuple[Field, ...], wanted: Wanted) -> dict[Field, str]:
    """Returns the edges that take the inputs and the result."""
    edges = [field for field in fields if field.direction != Direction.STATE]
    if any(field.direction >= Direction.OUTPUT and not sounds_like_scratch(field) for field in edges):
        edges = [field for field in edges if not sounds_like_scratch(field)]
    inputs = [field for field in edges if field.direction != Direction.OUTPUT]
    read_only = [field for field in inputs if field.direction == Direction.INPUT]
    rank = max((field.rank for field in inputs), default=0)
    outputs = [field for field in edges if field.direction == Direction.OUTPUT]
    outputs.sort(key=lambda field: ((field.rank < rank) != wanted.reduces, not _holds(field, wanted.output_type)))
    can_work_in_place = any(field.direction == Direction.IN_OUT and field.rank == rank for field in inputs)
    if outputs and can_work_in_place and not wanted.reduces and len(read_only) != wanted.arity:
        outputs = [field for field in outputs if field.rank == rank and _holds(field, wanted.output_type)]
    if outputs and len(read_only) == wanted.arity:
        inputs = read_only
    # The result replaces `a`, and what is broadcast comes after what is not.
    inputs.sort(key=lambda field: (-field.rank, bool(outputs) or field.direction != Direction.IN_OUT))
    return dict(zip(inputs, INPUT_NAMES[: wanted.arity], strict=False)) | dict.fromkeys(outputs[:1], "out")


def sounds_like_scratch(field: Field) -> bool:
    is_named_so = re.search(r"tmp|temp(?!era|l)|scratch|work(?!er)", field.name, re.IGNORECASE)
    return field.direction >= Direction.OUTPUT and bool(is_named_so)


def sounds_like_a_count(name: str) -> bool:
    return name.lower() == "n" or any(part in name.lower() for part in ("size", "count", "len", "num", "elem", "rows"))


def likely_length(field: Field, body: str, workers: int) -> str:
    """Returns it as a C++ expression, from the indices that the class's `body` gives the vector."""
    indices = {re.sub(r"\s", "", index) for index in re.findall(rf"\b{field.name}\s*\[([^]]*)\]", body)}
    if field.rank != 1 or not indices:
        return "n"
    if all(index.isdecimal() for index in indices):
        return str(max(map(int, indices)) + 1)
    worker = re.search(r"\bcompute\s*\([^()]*?(\w+)\s*\)", body)
    if workers > 1 and worker and worker[1] in indices:
        return str(workers)
    multiple = max(map(_multiple_of_n, indices))
    if multiple > 1:
        return f"{multiple}*n"
    # As in a running sum.
    return "n+1" if any(re.fullmatch(r"[ij]\+1", index) for index in indices) else "n"


def _multiple_of_n(index: str) -> int:
    """Returns 2 for `2*i+1` and for `n+i`, and 3 for `2*n+i`."""
    if not re.fullmatch(r"(?:[\w.*+]|\(\))+", index):
        return 1
    multiple = 0
    for term in index.split("+"):
        factors = term.split("*")
        if not all(map(str.isdecimal, factors)):
            multiple += math.prod(int(factor) for factor in factors if factor.isdecimal())
    return multiple


def class_body(code: str, vertex: str) -> str:
    """Returns the text between the braces of the class that `vertex` names, or none if it is not found."""
    name = re.escape(vertex.partition("<")[0].strip().rpartition(":")[2])
    if not (head := re.search(rf"\b(?:class|struct)\b[^;{{}}]*?\b{name}\b[^;{{}}]*\{{", code, re.IGNORECASE)):
        return ""
    depth = 1
    for brace in re.finditer(r"[{}]", code[head.end() :]):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return code[head.end() : head.end() + brace.start()]
    return ""


def _holds(field: Field, fmt: Format) -> bool:
    return field.format is not None and field.format.storage == fmt.storage

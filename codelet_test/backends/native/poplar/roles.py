"""Guesses what a vertex's edges are for, from their declarations, their names and how they are indexed."""

import math
import re
from typing import NamedTuple

from codelet_test.backends.native.call import INPUT_NAMES
from codelet_test.backends.native.poplar.fields import Direction, Field
from codelet_test.numerics.formats import Format


class Wanted(NamedTuple):
    """What the test has for the fields."""

    # The number of the operation's inputs. None for a user's reference, which takes what the vertex does.
    arity: int | None
    data_type: Format
    output_type: Format
    reduces: bool


def edges_in_order(fields: tuple[Field, ...], wanted: Wanted) -> dict[Field, str]:
    """The edges that take the inputs and the result."""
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
    """As a C++ expression, from the indices that the class's `body` gives the vector."""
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
    """2 for `2*i+1` and for `n+i`, and 3 for `2*n+i`."""
    if not re.fullmatch(r"(?:[\w.*+]|\(\))+", index):
        return 1
    multiple = 0
    for term in index.split("+"):
        factors = term.split("*")
        if not all(map(str.isdecimal, factors)):
            multiple += math.prod(int(factor) for factor in factors if factor.isdecimal())
    return multiple


def class_body(code: str, vertex: str) -> str:
    """The text between the braces of the class that `vertex` names. Empty if it is not found."""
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

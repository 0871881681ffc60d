"""A whole expression as one codelet: its source, and the vertex that runs that source."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from codelet_test.backends.tile.kernel import TileKernel
from codelet_test.errors import UsageError
from codelet_test.expr.operation import operation_of
from codelet_test.expr.tree import Apply, Constant, Input, Node, input_name, nodes_of
from codelet_test.ipu.forms import CatalogueEntry, fused_form
from codelet_test.ipu.naming import loaded_vertex
from codelet_test.model.limits import VECTOR_BYTES, WORD_BYTES
from codelet_test.model.source import Loaded
from codelet_test.numerics.formats import FORMATS, Format
from codelet_test.operations.table import CAST
from codelet_test.poplibs.compute import arithmetic_of

_SOURCE = '''\
"""Computes {text}, with no store between its steps."""

import numpy as np

from codelet_test import {imports}


@codelet(expr="{text}", {types})
def fused(worker, {inputs}, out):
    # Whole 64-bit vectors of every operand, so that no two workers share a word.
    start, stop = worker.share(len(out), {lanes})
    if start == stop:
        return
{body}
    # The tail is stored by words, since a whole vector would pass the end.
    whole = (stop - start) // {lanes} * {lanes}
    worker.store(out, start, result[:whole])
    worker.store(out, start + whole, result[whole:], {word})
'''
# What NumPy computes as the built-in vertices do, in each of its own types.
_IN_NUMPY = {
    "ADD": "{} + {}", "SUBTRACT": "{} - {}", "MULTIPLY": "{} * {}", "NEGATE": "-{}", "SQUARE": "{0} * {0}",
    "EQUAL": "{} == {}", "NOT_EQUAL": "{} != {}", "LESS_THAN": "{} < {}", "LESS_THAN_EQUAL": "{} <= {}",
    "GREATER_THAN": "{} > {}", "GREATER_THAN_EQUAL": "{} >= {}", "BITWISE_AND": "{} & {}", "BITWISE_OR": "{} | {}",
    "BITWISE_XOR": "{} ^ {}", "BITWISE_NOT": "~{}", "LOGICAL_AND": "{} & {}", "LOGICAL_OR": "{} | {}",
    "LOGICAL_NOT": "~{}", "SELECT": "np.where({2}, {0}, {1})",
}  # fmt: skip


def fused_source(node: Node, input_formats: Sequence[Format]) -> str:
    """Returns a file for `--codelet`. Each step is rounded to its type, as it is by a vertex of its own."""
    text, inputs = operation_of(node, input_formats).name, list(map(input_name, range(len(input_formats))))
    if any(fmt != FORMATS[fmt.name] for fmt in (*input_formats, *(each.format for each in nodes_of(node)))):
        raise UsageError(
            "a fused codelet takes quarter only as F143 with scale 0; leave --fp8-format and --fp8-scale out"
        )
    names: dict[Node, str] = {}
    lines = []
    for each in dict.fromkeys(nodes_of(node)):
        if isinstance(each, Constant):
            names[each] = _literal(each)
            continue
        names[each] = (
            f"x{each.index + 1}" if isinstance(each, Input) else f"t{sum(isinstance(n, Apply) for n in names) + 1}"
        )
        if isinstance(each, Input):
            lines.append(f"{names[each]} = worker.load({inputs[each.index]}, start, stop)")
        else:
            lines.append(f"{names[each]} = {_step(each, [names[argument] for argument in each.arguments])}")
    has_input = any(isinstance(each, Input) for each in names)
    lines.append(f"result = {names[node]}" if has_input else f"result = np.resize({names[node]}, stop - start)")
    body, types = "\n".join(f"    {line}" for line in lines), [f'"{fmt.name}"' for fmt in input_formats]
    return _SOURCE.format(
        text=text,
        imports="codelet, compute" if "compute(" in body else "codelet",
        types=f"data_type={types[0]}" if len(set(types)) == 1 else f"input_types=[{', '.join(types)}]",
        inputs=", ".join(inputs),
        lanes=VECTOR_BYTES // min(fmt.size for fmt in (*input_formats, node.format)),
        body=body,
        word=max(WORD_BYTES, node.format.size),
    )


@lru_cache(64)
def fused_vertex(node: Node, formats: tuple[Format, ...]) -> Loaded:
    operation = operation_of(node, formats)
    form = fused_form(operation)
    entry = CatalogueEntry(form.name, form, operation, formats[0], node.format)
    kernel = TileKernel(_Compiled(fused_source(node, formats)), entry)
    return loaded_vertex(entry, kernel, (VECTOR_BYTES,) * 2, ())


class _Compiled:
    """The source's function. The source is written from the tree, so none of the user's text is in it."""

    def __init__(self, source: str) -> None:
        names: dict[str, Any] = {}
        # The declaration is left out: parsing it would only give the tree again.
        exec(source.replace("@codelet(", "# @codelet("), names)
        self._source, self._function = source, names["fused"]

    def __call__(self, *arguments: object) -> None:
        self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Compiled, (self._source,)


def _numpy_type(fmt: Format) -> str | None:
    if fmt.extension or fmt.is_padded:
        return None
    return "np.bool_" if fmt.kind == "bool" else f"np.{fmt.dtype.name}"


def _literal(node: Constant) -> str:
    number = (
        repr(node.value)
        if math.isfinite(node.value)
        else repr(node.value).replace("inf", "np.inf").replace("nan", "np.nan")
    )
    if numpy_type := _numpy_type(node.format):
        return f"{numpy_type}({number})"
    return f'compute("cast", "double", {number}, output_type="{node.format.name}")'


def _step(step: Apply, arguments: list[str]) -> str:
    name, source, target = step.operation.name, step.arguments[0].format, step.format
    if _numpy_type(source) and _numpy_type(target):
        if step.operation is CAST:
            return f"{arguments[0]}.astype({_numpy_type(target)})"
        if name in _IN_NUMPY or (name == "DIVIDE" and source.is_float):
            return _IN_NUMPY.get(name, "{} / {}").format(*arguments)
    arithmetic_of(name, source)  # Refuses a step that `compute` could not do.
    output_type = "" if target == step.operation.result_format(source) else f', output_type="{target.name}"'
    return f'compute("{name.lower()}", "{source.name}", {", ".join(arguments)}{output_type})'

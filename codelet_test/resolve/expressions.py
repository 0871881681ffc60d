"""Turns `--expr` into what a kernel must compute, or into the fused codelets that compute it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

from codelet_test.cli.command import Options
from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression, expression_named, operation_of
from codelet_test.expr.parse import constant
from codelet_test.expr.tree import Apply, Constant, Node, fold
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import DOUBLE, FLOAT, FORMATS, Format
from codelet_test.poplibs.fused import fused_vertex
from codelet_test.reference.steps import Ideal, may_be_undefined


def expressions_from(options: Options) -> Iterator[tuple[Expression, Format]]:
    """One for each data type, which comes with it, and each output type."""
    if not options.data_type:
        raise UsageError("say which type the operands of --expr have, such as --data-type float")
    targets: list[Format | None] = [options.with_metadata(fmt) for fmt in options.output_type]
    for source, target in product(map(options.with_metadata, options.data_type), targets or [None]):
        yield as_tested(_expression(options, source, target), options), source


def _expression(options: Options, source: Format, target: Format | None) -> Expression:
    """Quantising kernels compute in a wider type than their integers, so that is tried first."""
    read = partial(expression_named, options.expr, source, names=options.constants)
    for working in _working_formats(options, source, target):
        if not target:
            with suppress(UsageError):
                target = read().node.format
        with suppress(UsageError):
            return read(target or source, integers_as=working)
    return read(target)


def _working_formats(options: Options, source: Format, target: Format | None) -> Iterator[Format]:
    if not source.is_integer:
        return
    used = [value for name, value in options.constants.items() if re.search(rf"\b{name}\b", options.expr)]
    gives_floats = bool(target and target.is_float)
    has_fractions = options.rounding and not gives_floats and source.size < 8
    if has_fractions or any(gives_floats or isinstance(value, float) for value in used):
        yield DOUBLE if target == DOUBLE or (source.size > 2 and not gives_floats) else FLOAT
    if options.saturate and source.size < 8 and not gives_floats:
        yield FORMATS["longlong"]


def as_tested(expression: Expression, options: Options) -> Expression:
    """With quarter as the options define it, and without the inputs for which it is undefined."""

    def retyped(node: Node, arguments: list[Node]) -> Node:
        fmt = options.with_metadata(node.format)
        if isinstance(node, Constant):
            return constant(node.written or node.value, fmt)
        return Apply(node.operation, tuple(arguments), fmt) if isinstance(node, Apply) else replace(node, format=fmt)

    node, formats = fold(expression.node, retyped), tuple(map(options.with_metadata, expression.input_formats))
    is_defined = Ideal(node, formats).is_defined if may_be_undefined(node) else None
    return replace(operation_of(node, formats), is_defined=is_defined)


def fused_vertices(options: Options) -> list[Vertex]:
    """What `--expr` selects when no kernel is given."""
    for flag in ("--family", "--vertex", "--vertexRE", "--operation", "--cast", "--allow-misaligned"):
        if options.repeat(flag):
            raise UsageError(f"{flag} and --expr both select vertices; give one of them", flag)
    return [
        replace(
            fused_vertex(each.node, each.input_formats),
            operation=each,
            flags=(*options.repeat("--expr"), "--data-type", source.name, "--output-type", each.node.format.name),
        )
        for each, source in expressions_from(options)
    ]

"""Turns `--expr` into what a kernel must compute, or into the fused codelets that compute it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from codelet_test.cli.command import Options
from codelet_test.codelets.fused import fused_vertex
from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression, expression_named, operation_of
from codelet_test.expr.parse import constant
from codelet_test.expr.tree import Apply, Constant, Node, fold
from codelet_test.numerics.formats import Format
from codelet_test.plan.vertex import Vertex
from codelet_test.reference.steps import Ideal, may_be_undefined


def expressions_from(options: Options) -> Iterator[tuple[Expression, Format]]:
    """One for each data type, which comes with it, and each output type."""
    if not options.data_type:
        raise UsageError("say which type the operands of --expr have, such as --data-type float")
    targets: list[Format | None] = [options.with_metadata(fmt) for fmt in options.output_type]
    for source, target in product(map(options.with_metadata, options.data_type), targets or [None]):
        yield as_tested(expression_named(options.expr, source, target), options), source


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

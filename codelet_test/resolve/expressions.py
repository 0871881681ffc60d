"""Turns `--expr` into what a kernel must compute, or into the fused codelets that compute it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression, expression_named, operation_of
from codelet_test.expr.parse import constant, input_count
from codelet_test.expr.tree import Apply, Constant, Node, fold
from codelet_test.model.source import Claim, Loaded
from codelet_test.numerics.formats import DOUBLE, FLOAT, FORMATS, Format
from codelet_test.poplibs.fused import fused_vertex
from codelet_test.reference.steps import UnroundedValue, may_be_undefined
from codelet_test.resolve.request import Request
from codelet_test.resolve.variants import Variant


def expression_claims(request: Request, variant: Variant) -> Iterator[Claim]:
    """Yields a claim for each data type and each output type."""
    if not variant.data_types:
        raise UsageError("say which type the operands of --expr have, such as --data-type float")
    mixed = variant.input_types or ()
    if mixed and len(mixed) != (count := input_count(request.expr or "")):
        cause = f"has {len(mixed)} types, and --expr has {count} operand(s)"
        raise UsageError(f"--input-types {cause}; give one for each", "--input-types")
    targets: list[Format | None] = [request.with_metadata(fmt) for fmt in variant.output_types]
    for source, target in product(map(request.with_metadata, variant.data_types), targets or [None]):
        expression = as_tested(_expression(request, variant, source, target), request)
        yield Claim(expression, source, expression.node.format, input_types=expression.input_formats if mixed else ())


def _expression(request: Request, variant: Variant, source: Format, target: Format | None) -> Expression:
    """Quantising kernels compute in a wider type than their integers, so that is tried first."""
    read = partial(expression_named, request.expr or "", variant.input_types or source, names=variant.constants)
    for working in _working_formats(request, variant, source, target):
        if not target:
            with suppress(UsageError):
                target = read().node.format
        with suppress(UsageError):
            return read(target or source, integers_as=working)
    return read(target)


def _working_formats(request: Request, variant: Variant, source: Format, target: Format | None) -> Iterator[Format]:
    if not source.is_integer:
        return
    used = [value for name, value in variant.constants.items() if re.search(rf"\b{name}\b", request.expr or "")]
    gives_floats = bool(target and target.is_float)
    has_fractions = request.rounding and not gives_floats and source.size < 8
    if has_fractions or any(gives_floats or isinstance(value, float) for value in used):
        yield DOUBLE if target == DOUBLE or (source.size > 2 and not gives_floats) else FLOAT
    if request.saturate and source.size < 8 and not gives_floats:
        yield FORMATS["longlong"]


def as_tested(expression: Expression, request: Request) -> Expression:
    """Returns the expression with quarter as the request defines it, and with a test of where it is defined."""

    def retyped(node: Node, arguments: list[Node]) -> Node:
        fmt = request.with_metadata(node.format)
        if isinstance(node, Constant):
            return constant(node.written or node.value, fmt)
        return Apply(node.operation, tuple(arguments), fmt) if isinstance(node, Apply) else replace(node, format=fmt)

    node, formats = fold(expression.node, retyped), tuple(map(request.with_metadata, expression.input_formats))
    is_defined = UnroundedValue(node, formats).is_defined if may_be_undefined(node) else None
    return replace(operation_of(node, formats), is_defined=is_defined)


def fused_codelets(request: Request, variant: Variant) -> Iterator[Loaded]:
    """Yields what `--expr` selects when no kernel is given."""
    for claim in expression_claims(request, variant):
        expression = claim.operation
        assert isinstance(expression, Expression)
        loaded = fused_vertex(expression.node, expression.input_formats)
        types = ("--data-type", claim.data_type.name, "--output-type", claim.output_type.name)
        naming = loaded.naming._replace(flags=(*request.repro_flags("--expr", "--input-types"), *types))
        yield loaded._replace(spec=replace(loaded.spec, operation=expression), naming=naming)

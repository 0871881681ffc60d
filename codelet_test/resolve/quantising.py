"""Refuses what `--rounding` and `--saturate` can't apply to, and fits a quantising kernel's inputs to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from codelet_test.cli.command import Options
from codelet_test.engine.running import prepare_vertex
from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression
from codelet_test.inputs.rounding_boundaries import turning_points
from codelet_test.model.subject import Vertex
from codelet_test.numerics.conversion import Conversion
from codelet_test.numerics.formats import DOUBLE, Array
from codelet_test.numerics.rounding import decode
from codelet_test.reference.converted import conversion_of, unconverted_node
from codelet_test.reference.steps import Ideal


def quantised(vertex: Vertex, options: Options) -> Vertex:
    """`vertex` is under its contract already."""
    if options.rounding or options.saturate:
        _check(vertex, options)
    if isinstance(vertex.operation, Expression) and (conversion := conversion_of(vertex)):
        is_defined = _IsDefined(Ideal(unconverted_node(vertex), vertex.operation.input_formats), conversion)
        vertex = replace(vertex, operation=replace(vertex.operation, is_defined=is_defined))
    if vertex.side_calls:
        prepare_vertex(vertex)  # The search makes the reference call, and an error in the build is to name its flag.
    return replace(vertex, turning_points=turning_points(vertex, options.timeout))


def idle_conversions(vertices: Sequence[Vertex], options: Options) -> Iterator[str]:
    def rounds(vertex: Vertex) -> bool:
        is_opaque = vertex.side_calls or vertex.operation.function
        return bool(is_opaque) or vertex.output_type.is_float or unconverted_node(vertex).format.is_float

    if options.rounding and not any(map(rounds, vertices)):
        yield "--rounding does nothing, since the result is an integer already; in --expr, divide with / to round"


@dataclass(frozen=True)
class _IsDefined:
    before: Ideal
    conversion: Conversion

    def __call__(self, inputs: Sequence[Array]) -> Array:
        with np.errstate(all="ignore"):
            values = self.before(*map(decode, self.before.input_formats, inputs))
            return self.before.is_defined(inputs) & ~self.conversion.is_undefined(values)


def _check(vertex: Vertex, options: Options) -> None:
    flag, target = "--saturate" if options.saturate else "--rounding", vertex.output_type
    conversion = Conversion(target, options.rounding, options.saturate)
    if not (options.codelet or options.call):
        raise UsageError(f"{flag} says what your own kernel does; the built-in vertices convert as C does", flag)
    if vertex.shape.family == "reduce":
        raise UsageError(f"{flag} is for element-wise kernels; leave it out for a reduction", flag)
    if vertex.side_call("reference"):
        return
    if vertex.operation.formulas:
        raise UsageError(
            f"{flag} does not apply to {vertex.operation.name}; "
            f"give --expr {vertex.operation.formulas[0]!r}, with a --param for each scale",
            flag,
        )
    if any(operand.format.is_complex for operand in vertex.operands) or len(vertex.outputs) > 1:
        raise UsageError(f"{flag} is for one output of real numbers; give a --reference-call that does it", flag)
    if not (target.is_integer or target.is_float) or (
        target == DOUBLE and (options.saturate or conversion.is_directed)
    ):
        raise UsageError(
            f"{flag} is for an output of integers or of floats narrower than double, not {target.name}", flag
        )
    if options.command_name == "accuracy" and target.is_float and conversion.is_directed:
        raise UsageError(
            f"accuracy scores floats as rounded to nearest even; leave out `accuracy` to test {options.rounding}",
            "--rounding",
        )

"""An expression as an operation, which a vertex can carry."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.tree import MAX_INPUTS, Apply, Constant, Input, Node, fold, input_name, nodes_of, text_of
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import Array, Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST

# By the number of inputs, since every combination of edge values is tested.
_MOST_HARD_INPUTS = {1: 256, 2: 12, 3: 2}


@frozen(kw_only=True)
class Expression(Operation):
    """Its name is its text."""

    node: Node
    input_formats: tuple[Format, ...]
    # For a kernel that an undefined step, such as a / (b - c) with b = c, could crash: the inputs that have none.
    is_defined: Callable[[Sequence[Array]], Array] | None = None

    def accepts(self, fmt: Format) -> bool:
        return True  # Parsing has checked its types.

    def input_format(self, fmt: Format, index: int) -> Format:
        return self.input_formats[index]

    def result_format(self, fmt: Format) -> Format:
        return self.node.format

    def applied_to(self, values: Sequence[str], target: Format | None = None) -> str:
        return f"{shortened(self.name)} for " + ", ".join(f"{input_name(i)} = {text}" for i, text in enumerate(values))

    def uses(self, index: int) -> Iterator[tuple[Apply, int]]:
        """The steps that always get this input as it is, each with its place among their arguments.

        A step behind a condition is left out: `a / b if b != 0 else 0` is to be tested with a zero.
        """
        waiting = [self.node]
        while waiting:
            if isinstance(step := waiting.pop(), Apply):
                for place, argument in enumerate(step.arguments):
                    if isinstance(argument, Input) and argument.index == index:
                        yield step, place
                if step.operation.has_condition:
                    waiting.append(step.arguments[2])
                else:
                    waiting += step.arguments if step.operation.short_circuits_at is None else step.arguments[:1]


def operation_of(node: Node, input_formats: Sequence[Format]) -> Expression:
    arity = len(input_formats)
    if not 1 <= arity <= MAX_INPUTS:
        raise UsageError(f"an expression takes from 1 to {MAX_INPUTS} operands, such as a and b, not {arity}", "--expr")
    return Expression(
        text_of(node),
        arity,
        input_formats[0].name,
        gives_bool=node.format.kind == "bool",
        hard_inputs=tuple(dict.fromkeys(_hard_inputs(node)))[: _MOST_HARD_INPUTS.get(arity, 0)],
        node=node,
        input_formats=tuple(input_formats),
    )


def expression_named(
    text: str,
    types: Format | Sequence[Format],
    output_type: Format | None = None,
    names: Mapping[str, int | float] = MappingProxyType({}),
    integers_as: Format | None = None,
) -> Expression:
    """What a kernel is said to compute. `types` is that of its data, or one for each operand.

    `names` are further constants. With `integers_as`, integer operands are converted to that first.
    """
    from codelet_test.expr.parse import formats_for, parse  # Most runs have no expression.

    formats = formats_for(text, types) if isinstance(types, Format) else types
    read_as = [output_type if output_type and _is_promoted(fmt, output_type) else fmt for fmt in formats]
    read_as = [integers_as if integers_as and fmt.is_integer else fmt for fmt in read_as]

    def promoted(node: Node, arguments: list[Node]) -> Node:
        if isinstance(node, Input):
            return _converted(Input(node.index, formats[node.index]), node.format)
        return Apply(node.operation, tuple(arguments), node.format) if isinstance(node, Apply) else node

    root = fold(parse(text, read_as, names), promoted)
    return operation_of(_converted(root, output_type or root.format), formats)


def _is_promoted(fmt: Format, output_type: Format) -> bool:
    """A kernel that gives wider integers computes in those: its `a * b` does not wrap first."""
    return fmt.is_integer and output_type.is_integer and output_type.size > fmt.size


def _converted(node: Node, fmt: Format) -> Node:
    return node if node.format == fmt else Apply(CAST, (node,), fmt)


def _hard_inputs(root: Node) -> Iterator[float]:
    """Its constants, at which comparisons turn and differences cancel; then the hard inputs of its steps."""
    nodes = nodes_of(root)
    constants = [node for node in nodes if isinstance(node, Constant) and 0 < abs(node.value) < math.inf]
    yield from (abs(node.value) for node in constants if abs(node.value) != 1)
    yield from (value for node in nodes if isinstance(node, Apply) for value in node.operation.hard_inputs)
    for node in constants:
        step = abs(node.value) * node.format.epsilon * 0.75 if node.format.is_float else 1
        yield from (abs(node.value) - step, abs(node.value) + step)

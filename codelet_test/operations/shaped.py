"""The operations that bring a signature and an expression of their own: one row for each."""

import re
from collections.abc import Callable
from typing import NamedTuple

from codelet_test.operations.spellings import spelling_of

# What is added under a norm's root. Where no --param gives `eps`, any one value from the first to the second passes.
USUAL_EPSILONS = (1e-6, 1e-5)


class ShapedOperation(NamedTuple):
    """In its texts, what stands in braces is left out unless the call uses the first name there."""

    name: str
    signature: str
    expression: str
    aliases: str = ""
    # The input that it updates if the call has no `out`.
    in_place: str = ""
    # The type of `out` where --output-type gives none.
    output_type: str = "T"


_ROWS = "a: T[{m,}n]"
_SAME = "out: U[{m,}n]"
_CENTRED = "(a - mean(a, axis=n))"
SHAPED_OPERATIONS = (
    ShapedOperation("DOT", "a: T[n], b: T[n] -> out: U", "sum(a * b)"),
    ShapedOperation("MATMUL", "a: T[m,k], b: T[k,n] -> out: U[m,n]", "sum(a * b, axis=k)", "gemm"),
    ShapedOperation("GEMV", "a: T[m,n], b: T[n] -> out: U[m]", "sum(a * b, axis=n)", "matvec"),
    ShapedOperation("AXPY", "alpha: T, a: T[n], b: T[n] -> out: U[n]", "alpha * a + b", in_place="b"),
    ShapedOperation("SOFTMAX", f"{_ROWS} -> {_SAME}", "softmax(a, axis=n)", in_place="a"),
    ShapedOperation("LOG_SOFTMAX", f"{_ROWS} -> {_SAME}", "log_softmax(a, axis=n)", "logsoftmax", "a"),
    ShapedOperation(
        "RMS_NORM",
        f"{_ROWS}{{, b: T[n]}} -> {_SAME}",
        "a * rsqrt(mean(a * a, axis=n) + eps){ * b}",
        "rmsnorm",
        "a",
    ),
    ShapedOperation(
        "LAYER_NORM",
        f"{_ROWS}{{, b: T[n]}}{{, c: T[n]}} -> {_SAME}",
        f"{_CENTRED} * rsqrt(mean({_CENTRED} ** 2, axis=n) + eps){{ * b}}{{ + c}}",
        "layernorm",
        "a",
    ),
    ShapedOperation("NRM2", f"{_ROWS} -> out: U{{[m]}}", "sqrt(sum(a * a, axis=n))"),
    ShapedOperation("ARGMAX", f"{_ROWS} -> out: U{{[m]}}", "argmax(a, axis=n)", output_type="int"),
    ShapedOperation("ARGMIN", f"{_ROWS} -> out: U{{[m]}}", "argmin(a, axis=n)", output_type="int"),
    ShapedOperation("CUMSUM", f"{_ROWS} -> {_SAME}", "cumsum(a, axis=n)", "prefix_sum", "a"),
    ShapedOperation("TRANSPOSE", "a: T[m,n] -> out: U[n,m]", "a"),
)
# By a reduction's name: the expression that folds another.
FOLDED = {
    "ADD": "sum({}{})",
    "MUL": "prod({}{})",
    "MIN": "min({}{})",
    "MAX": "max({}{})",
    "LOGICAL_AND": "all({}{})",
    "LOGICAL_OR": "any({}{})",
    "SQUARE_ADD": "sum(({}) ** 2{})",
    "LOG_ADD": "logsumexp({}{})",
}

_SPELLINGS = {word: row for row in SHAPED_OPERATIONS for word in (row.name.lower(), *row.aliases.split())}


def find_shaped(word: str) -> ShapedOperation | None:
    """Returns the one with exactly this name or alias, so that no prefix of another operation changes its meaning."""
    return _SPELLINGS.get(spelling_of(word).replace("-", "_"))


def as_called(text: str, is_used: Callable[[str], bool]) -> str:
    """Returns a row's text with or without each part in braces."""
    return re.sub(r"\{(\W*(\w+)[^}]*)\}", lambda part: part[1] if is_used(part[2]) else "", text)

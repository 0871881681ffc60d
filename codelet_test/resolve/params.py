"""`--param NAME=V...`: reads the constants, and makes the vertices once for each combination of their values."""

import keyword
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from codelet_test.cli.command import Options
from codelet_test.errors import UsageError, shortened
from codelet_test.model.subject import Param, Vertex
from codelet_test.numerics.formats import DOUBLE, FLOAT
from codelet_test.numerics.rounding import round_to

# Each is compiled by itself.
_MOST_COMBINATIONS = 256
_TAKEN = ("a", "b", "c", "out", "out2", "values", "n", "nbytes", "i", "scalar", "char", "short", "int", "long", "float")
_USAGE = "write --param NAME=VALUE..., such as --param s=1 0.5 zero=-3"


def with_params(options: Options, make: Callable[[Options], list[Vertex]]) -> Iterator[Vertex]:
    """`make` finds one value of each in `options.params`."""
    if not (options.call or options.expr is not None):
        raise UsageError("--param is for --call and --expr, and there is neither; leave it out", "--param")
    choices = _read(options.param, options.expr is not None)
    if math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        raise UsageError(f"--param is past the limit of {_MOST_COMBINATIONS} combinations of values", "--param")
    for data_types, written in product([(fmt,) for fmt in options.data_type] or [()], product(*choices)):
        has_double = any(fmt.part == DOUBLE for fmt in (*data_types, *options.output_type, *options.cast))
        params = tuple(param if has_double else _as_float(param) for param in written)
        words = [f"{param.name}={param.text}" for param in params]
        for vertex in make(Options(**vars(options) | {"params": params, "data_type": data_types})):
            label, flags = " ".join([vertex.label, *words]), (*vertex.flags, "--param", *words)
            yield replace(vertex, label=label, flags=flags, params=params)


def _read(words: Sequence[str], has_expression: bool) -> list[list[Param]]:
    """The values of each name."""
    found: dict[str, list[Param]] = {}
    name = ""
    for word in re.findall(r"[^\s,]+", re.sub(r"\s*=\s*", "=", " ".join(words))):
        if "=" in word:
            name, _, word = word.partition("=")
            _check_name(name, has_expression)
        elif not name:
            raise UsageError(f"--param {shortened(word)!r} has no name; {_USAGE}", "--param")
        found.setdefault(name, []).append(_param(name, word))
    if not found:
        raise UsageError(f"--param is empty; {_USAGE}", "--param")
    return list(found.values())


def _check_name(name: str, has_expression: bool) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise UsageError(f"--param {shortened(name)!r} is no name in C; {_USAGE}", "--param")
    is_in_expressions = keyword.iskeyword(name) or re.fullmatch(r"[ABC]|_\d+", name)
    if name in _TAKEN or name.startswith("ct_") or (has_expression and is_in_expressions):
        raise UsageError(f"--param {name} has a meaning in a call or an expression already; rename it", "--param")


def _param(name: str, text: str) -> Param:
    """As C reads it: a whole number is an integer, and one with a point or an exponent a float."""
    plain = text.lower()
    if re.fullmatch(r"[-+]?(0x[0-9a-f]+|[0-9]{1,30})", plain):
        value = int(plain, 16 if "x" in plain else 10)
        if not -(2**63) <= value < 2**64:
            raise UsageError(f"--param {name}={shortened(text)} does not fit 64 bits; write it as a float", "--param")
        return Param(name, text, value)
    plain = re.sub(r"(?<=[0-9.])f$", "", plain)
    try:
        return Param(name, text, float.fromhex(plain) if "0x" in plain else float(plain))
    except (ValueError, OverflowError):
        raise UsageError(
            f"--param {name}={shortened(text)} is no number; give one such as 3, -0x80, 0.5 or 0x1p-15", "--param"
        ) from None


def _as_float(param: Param) -> Param:
    """Rounded here, as it would be on its way into the kernel, so that the reference sees the same value."""
    if isinstance(param.value, int):
        return param
    rounded = round_to(FLOAT, np.array([param.value])).item()
    is_lost = math.isfinite(param.value) and rounded != param.value and rounded in (0, math.inf, -math.inf)
    return param if is_lost else param._replace(value=rounded, is_float=True)

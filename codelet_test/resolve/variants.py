"""Spells out a request's shorthands for operations and types, once for each combination of `--param` values."""

import keyword
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from codelet_test.errors import UsageError, shortened
from codelet_test.frozen import frozen
from codelet_test.model.spec import Param
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import DOUBLE, FLOAT, Format, find_format
from codelet_test.numerics.rounding import round_to
from codelet_test.operations.table import input_types_from
from codelet_test.resolve.request import Request

# Each is compiled by itself.
_MOST_COMBINATIONS = 256
_OPERAND_WORDS = ("a", "b", "c", "out", "out2", "n")
_C_WORDS = ("values", "nbytes", "i", "scalar", "char", "short", "int", "long", "float")
_USAGE = "write --param NAME=VALUE..., such as --param s=1 0.5 zero=-3"


@frozen(kw_only=True)
class Variant:
    """What is asked of the kernels that are loaded together. An empty field is left open."""

    family: str | None
    operation_words: tuple[str, ...]
    data_types: tuple[Format, ...]
    # Those of a, of b and of the scales, or of each operand of --expr.
    # It is empty if they are said to be the same, and None if nothing is said.
    input_types: tuple[Format, ...] | None
    output_types: tuple[Format, ...]
    # One value of each --param.
    params: tuple[Param, ...] = ()

    @property
    def constants(self) -> dict[str, int | float]:
        return {param.name: param.value for param in self.params}

    def applied_to(self, subject: Subject) -> Subject:
        """Returns the subject with these values of `--param` in its spec, its label and its flags."""
        if not self.params:
            return subject
        words = [f"{param.name}={param.text}" for param in self.params]
        spec = replace(subject.spec, label=" ".join([subject.spec.label, *words]), params=self.params)
        naming = subject.naming._replace(flags=(*subject.naming.flags, "--param", *words))
        return replace(subject, spec=spec, naming=naming)


def variants_of(request: Request) -> Iterator[Variant]:
    """Yields one variant or, with `--param` or `--signature`, one for each data type and each combination of values."""
    plain = _plain_variant(request)
    if not (request.param or request.signature):
        yield plain
        return
    # A signature names its own operands, and so frees the usual names.
    taken = _C_WORDS if request.signature else (*_OPERAND_WORDS, *_C_WORDS)
    choices = _read(request.param, request.expr is not None and not request.signature, taken) if request.param else []
    declared = filter(None, map(find_format, re.findall(r"\w+", request.signature or "")))
    formats = (*request.output_type, *request.cast, *declared)
    if math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        raise UsageError(f"--param is past the limit of {_MOST_COMBINATIONS} combinations of values", "--param")
    each_type: list[tuple[Format, ...]] = [(fmt,) for fmt in plain.data_types]
    for data_types, written in product(each_type or [()], product(*choices)):
        has_double = any(fmt.part == DOUBLE for fmt in (*data_types, *formats))
        params = tuple(param if has_double else _as_float(param) for param in written)
        yield replace(plain, data_types=data_types, params=params)


def _plain_variant(request: Request) -> Variant:
    """Returns what `--reduce` and `--input-types` stand for, with all the data types and no `--param`."""
    if request.reduce and (request.operation or request.family not in (None, "reduce")):
        raise UsageError("--reduce NAME stands for --family reduce --operation NAME; give one of them", "--reduce")
    formats = [fmt for word in request.input_types for fmt in word]
    if formats and set(request.data_type) - {formats[0]}:
        raise UsageError(f"--input-types says that the data is {formats[0].name}; leave --data-type out", "--data-type")
    input_types = tuple(map(request.with_metadata, formats)) or None
    if formats and (request.expr is None or len(set(formats)) == 1):
        input_types = input_types_from(formats)
    return Variant(
        family="reduce" if request.reduces else request.family,
        operation_words=request.reduce or request.operation,
        data_types=(formats[0],) if formats else request.data_type,
        input_types=input_types,
        output_types=request.output_type,
    )


def _read(words: Sequence[str], has_expression: bool, taken: Sequence[str]) -> list[list[Param]]:
    """Returns the values of each name."""
    found: dict[str, list[Param]] = {}
    name = ""
    for word in re.findall(r"[^\s,]+", re.sub(r"\s*=\s*", "=", " ".join(words))):
        if "=" in word:
            name, _, word = word.partition("=")
            _check_name(name, has_expression, taken)
        elif not name:
            raise UsageError(f"--param {shortened(word)!r} has no name; {_USAGE}", "--param")
        found.setdefault(name, []).append(_param(name, word))
    if not found:
        raise UsageError(f"--param is empty; {_USAGE}", "--param")
    return list(found.values())


def _check_name(name: str, has_expression: bool, taken: Sequence[str]) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise UsageError(f"--param {shortened(name)!r} is no name in C; {_USAGE}", "--param")
    is_in_expressions = keyword.iskeyword(name) or re.fullmatch(r"[ABC]|_\d+", name)
    if name in taken or name.startswith("ct_") or (has_expression and is_in_expressions):
        raise UsageError(f"--param {name} has a meaning in a call or an expression already; rename it", "--param")


def _param(name: str, text: str) -> Param:
    """Reads a value as C does: a whole number is an integer, and one with a point or an exponent a float."""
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
    """Rounds a value as it would be on its way into the kernel, so that the reference sees the same one."""
    if isinstance(param.value, int):
        return param
    rounded = round_to(FLOAT, np.array([param.value])).item()
    is_lost = math.isfinite(param.value) and rounded != param.value and rounded in (0, math.inf, -math.inf)
    return param if is_lost else param._replace(value=rounded, is_float=True)

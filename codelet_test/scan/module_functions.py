"""Finds which of a Python module's functions are element-wise, which types each takes, and which operation it is."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from codelet_test.backends.python.child.members import Member
from codelet_test.backends.python.child.probing import Outputs, Probe, Trouble
from codelet_test.backends.python.kernel import type_name_of
from codelet_test.backends.python.modules import Module
from codelet_test.errors import UsageError
from codelet_test.expr.operation import expression_named
from codelet_test.frozen import frozen
from codelet_test.model.spec import Tolerance
from codelet_test.numerics.formats import BOOL, FLOAT, FORMATS, Array, Format, find_format
from codelet_test.numerics.rounding import decode, encode
from codelet_test.operations.operation import Operation
from codelet_test.operations.table import CAST, OPERATIONS
from codelet_test.reference.elementwise import rule_for
from codelet_test.scan.by_element import AGREEING, edges_of
from codelet_test.scan.known import Known
from codelet_test.scan.recognising import is_near
from codelet_test.scan.twins import plain_name
from codelet_test.scan.watching import NotUnderstoodError, is_same, ordinary_values

_TYPES = tuple(FORMATS[name] for name in ("float", "double", "half", "bfloat16", "int", "longlong", "uchar"))
_ELEMENTS, _ROLL, _SECONDS = 203, 5, 5.0
# The share of its results that must move with their inputs. With one bad lane in four, half do.
_MOVING = 0.4
# What array libraries mean by these names, where no operation has it: a NaN goes through.
_MEANINGS = {
    "relu": "maximum_nan(a, 0)",
    "clamp": "minimum_nan(maximum_nan(a, b), c)",
    "clip": "minimum_nan(maximum_nan(a, b), c)",
}
_OTHER_NAMES = {
    "around": "round", "fix": "trunc", "less_equal": "le", "right_shift": "shr", "bitwise_right_shift": "shr",
    "bitwise_left_shift": "shl", "float_power": "pow", "clamp_min": "max", "clamp_max": "min",
}  # fmt: skip


@frozen
class Usage:
    """One way to call a function."""

    module: Module
    member: Member
    library: str
    arity: int
    source: Format
    timeout: float | None
    # Which of its results is tested, if it has several.
    result: int | None
    # The result's type, once it has been seen.
    target: Format = FLOAT

    @property
    def function(self) -> str:
        return self.module.called(self.member)

    @property
    def subscript(self) -> str:
        return "" if self.result is None else f"[{self.result}]"

    @property
    def ending(self) -> str:
        """Returns what its row's name adds to the function's."""
        return f"{self.subscript}<{self.source.name}>"

    def ordinary(self, count: int = _ELEMENTS, key: int = 0) -> list[Array]:
        """A later integer may be a shift or an exponent, so it is from 1 to 7."""
        first, *later = (ordinary_values(self.source, count, 3 * key + at) for at in range(self.arity))
        return [first, *(each if self.source.is_float else each % 7 + 1 for each in later)]

    def outputs(self, *calls: Sequence[Array], cpu_seconds: float = 0) -> Outputs | Trouble:
        type_name, seconds = type_name_of(self.source), self.timeout or _SECONDS
        form = (self.function, self.library, type_name, self.member.takes_output, self.result)
        return self.module.outputs(Probe(*form, calls, seconds, cpu_seconds))

    def results(self, *calls: Sequence[Array]) -> list[Array]:
        if isinstance(outputs := self.outputs(*calls), Trouble):
            raise NotUnderstoodError(outputs.text)
        return [each.view(self.target.dtype) for each in outputs.stored]


def usages_of(module: Module, member: Member, timeout: float | None) -> list[Usage]:
    """Returns one for each of its results and each type that it takes."""
    results = range(member.results) if member.results > 1 else (None,)
    return [usage for result in results for usage in _for_each_type(module, member, timeout, result)]


def _for_each_type(module: Module, member: Member, timeout: float | None, result: int | None) -> list[Usage]:
    named = {each.arity for each in _operations_named(member)}
    troubles = list[Trouble]()
    for library, arity in product(member.libraries, sorted(member.arities, key=lambda each: each not in named)):
        has_bfloat16 = library == "torch" or module.name.startswith("jax.")
        types = (each for each in _TYPES if has_bfloat16 or not each.extension)
        tried = (Usage(module, member, library, arity, each, timeout, result) for each in types)
        if usages := list(_that_work(tried, troubles)):
            usages = _without_conversions(usages)
            if not member.is_declared_element_wise:
                _check_is_element_wise(usages[0])
            return usages
    raise NotUnderstoodError(min(troubles, key=lambda each: each.kind == "raises").text)


def _without_conversions(usages: list[Usage]) -> list[Usage]:
    """Leaves out the types that it only converts to another that it takes. Some functions always give another type."""
    own = [each for each in usages if each.target in (each.source, BOOL)]
    if any(each.source.is_float for each in own):
        return own
    return [each for each in usages if each.source.is_float] or own or usages


def _that_work(usages: Iterator[Usage], troubles: list[Trouble]) -> Iterator[Usage]:
    """A type that it crashes on is kept if it takes another, so that its tests show the crash."""
    has_worked = False
    for usage in usages:
        outputs = usage.outputs(usage.ordinary())
        if isinstance(outputs, Outputs) and (target := find_format(outputs.type_name)):
            has_worked = True
            yield replace(usage, target=target)
        elif isinstance(outputs, Outputs):
            troubles.append(Trouble("is no kernel", f"it gives an array of {outputs.type_name}"))
        elif outputs.kind in ("raises", "is no kernel"):
            troubles.append(outputs)
        elif outputs.kind == "has effects" or not has_worked:
            raise NotUnderstoodError(f"{outputs.text}, given ordinary values")
        elif usage.source.is_float:
            yield replace(usage, target=usage.source)


def _check_is_element_wise(usage: Usage) -> None:
    """A faulty kernel must count as one. So a result may depend on its place, but not on other elements."""
    inputs, others = usage.ordinary(), usage.ordinary(key=1)
    is_kept = ordinary_values(FLOAT, _ELEMENTS, 99) > 0
    # The other values are larger, so that the largest of an array changes too.
    others = [encode(usage.source, decode(usage.source, each) * 2) for each in others]
    mixed = [[np.where(mask, *pair) for pair in zip(inputs, others, strict=True)] for mask in (is_kept, ~is_kept)]
    first, again, rolled, *changed = usage.results(inputs, inputs, [np.roll(each, _ROLL) for each in inputs], *mixed)
    if recognise(usage):
        return
    if not is_same(first, again).all():
        raise NotUnderstoodError("it is random, or keeps a state: two calls with the same inputs differ")
    if not all(is_same(first, each)[mask].all() for each, mask in zip(changed, (is_kept, ~is_kept), strict=True)):
        raise NotUnderstoodError("it is not element-wise: a result depends on other elements")
    if is_near(usage.target, first, np.roll(rolled, -_ROLL)).mean() < _MOVING or is_same(first, first[:1]).all():
        raise NotUnderstoodError("it is not element-wise: its results do not follow its inputs")


def recognise(usage: Usage) -> Known | None:
    """Of the operations that its name may mean, it returns the one that it agrees with best, if it agrees with any."""
    formats, target = (usage.source,) * usage.arity, usage.target
    if not (candidates := list(_candidates(usage))):
        return None
    ordinary, edges, scores = usage.ordinary(), _edge_columns(usage.source, usage.arity), {}
    (on_ordinary,), on_edges = usage.results(ordinary), usage.outputs(edges)
    for known, operation in candidates:
        rule = rule_for(operation, formats, target, Tolerance())
        with np.errstate(all="ignore"):
            if (share := is_near(target, rule.expected(ordinary), on_ordinary).mean()) >= AGREEING:
                scores[known] = share + rule.accepts(ordinary, on_ordinary).mean()
                if isinstance(on_edges, Outputs) and len(candidates) > 1:
                    scores[known] += rule.accepts(edges, on_edges.stored[0].view(target.dtype)).mean()
    return max(scores, key=scores.__getitem__, default=None)


def _candidates(usage: Usage) -> Iterator[tuple[Known, Operation]]:
    source, target = usage.source, usage.target
    for row in _operations_named(usage.member):
        if row.arity == usage.arity and row.accepts(source) and row.result_format(source) == target:
            yield Known(row.name, ("--operation", row.name.lower())), row
    text = _MEANINGS.get(plain_name(usage.member.names[0]))
    if text and source == target and usage.arity == (3 if "c)" in text else 1):
        with suppress(UsageError):
            yield Known(text, ("--expr", text)), expression_named(text, (source,) * usage.arity, target)


def _operations_named(member: Member) -> list[Operation]:
    """Returns those with one of its names, and their siblings: `remainder` and `round` each have several meanings."""
    names = {_OTHER_NAMES.get(name, name) for name in map(plain_name, member.names)}
    rows = [row for row in OPERATIONS.values() if row is not CAST and not row.has_condition]
    named = [row for row in rows if names & {row.name.lower(), *row.aliases.split()}]
    families = {row.siblings for row in named} & {
        "rounding",
        "remainder",
        "maximum",
        "minimum",
        "sign",
        "gelu",
        "shift",
    }
    return [*named, *(row for row in rows if row.siblings in families and row not in named)]


@lru_cache(32)
def _edge_columns(fmt: Format, arity: int) -> list[Array]:
    """Returns every combination of the values that tell siblings apart. A later integer may be a divisor."""
    later = edges_of(fmt) if fmt.is_float else np.arange(1, 4, dtype=fmt.dtype)
    return [each.ravel() for each in np.meshgrid(edges_of(fmt), *[later] * (arity - 1))]

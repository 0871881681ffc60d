"""Picks vertices by family, name, operation and type, in the order in which PopLibs would run them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from codelet_test.errors import UsageError, unknown_name
from codelet_test.ipu.forms import REDUCE_NAMES, Shape
from codelet_test.numerics.formats import Format
from codelet_test.operations.input_types import InputTypes
from codelet_test.operations.reductions import find_reduction, reduction_named
from codelet_test.operations.spellings import spelling_of
from codelet_test.operations.table import (
    ALL_OPERATIONS,
    CAST,
    CONVERSIONS,
    OPERATIONS,
    Operation,
    find_operation,
    operation_named,
)

FAMILIES = ("unary", "binary", "cast", "ternary", "reduce", "scaled", "all")


class Candidate(NamedTuple):
    """A vertex that could be selected. It is only built if it is."""

    name: str
    shape: Shape
    operation: Operation
    data_type: Format
    output_type: Format
    allow_misaligned: bool | None = None
    input_types: InputTypes = ()


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the user asked for. An empty field asks for everything."""

    family: str | None = None
    names: tuple[str, ...] = ()
    pattern: re.Pattern[str] | None = None
    operations: tuple[Operation, ...] = ()
    data_types: tuple[Format, ...] = ()
    # None asks for every mix of types, and the empty tuple for none.
    input_types: InputTypes | None = None
    output_types: tuple[Format, ...] = ()
    casts: tuple[Format, ...] = ()
    allow_misaligned: tuple[bool, ...] = ()
    updates: tuple[bool, ...] = ()
    # Casts by the kinds of their types, as `f2s` and its like name them.
    conversions: tuple[tuple[str, str], ...] = ()

    def resolved(self, known_names: Iterable[str], operation_words: Sequence[str]) -> "Choice":
        """With names spelt as the codelets spell them, and those that name operations moved there."""
        known = list(known_names)
        spellings = {name.lower(): name for name in known} | {name: name for name in known}
        arity = {"unary": 1, "binary": 2, "ternary": 3}.get(self.family or "")
        in_family = [
            operation for operation in ALL_OPERATIONS if arity in (None, operation.arity) or operation.formulas
        ]
        operations = [each for word in operation_words for each in self._operations_named(word, in_family)]
        names, by_operation = [], []
        for word in self.names:
            if name := spellings.get(word) or spellings.get(word.lower().removeprefix("popops::")):
                names.append(name)
            elif find_reduction(word) or find_operation(word, in_family):
                by_operation += self._operations_named(word, in_family)
            else:
                raise unknown_name("vertex", word, [*known, *OPERATIONS], "`codelet-test list` shows them.")
        if by_operation and operations:
            asked, operations = (
                operations,
                [operation for operation in operations if operation in by_operation],
            )
            if not operations:
                raise UsageError(
                    f"no vertex performs both {by_operation[0].name}, as --vertex asks, and "
                    f"{asked[0].name}, as --operation does; drop one of them"
                )
        spellings_given = map(spelling_of, (*operation_words, *self.names))
        conversions = tuple(CONVERSIONS[spelling] for spelling in spellings_given if spelling in CONVERSIONS)
        operations = operations or by_operation
        if conversions:
            operations = list(dict.fromkeys(operations))
        return replace(self, names=tuple(names), operations=tuple(operations), conversions=conversions)

    def _operations_named(self, word: str, in_family: list[Operation]) -> list[Operation]:
        """`add` names an element-wise operation and a reduction; the family and the vertices decide between them."""
        reducers = {name.lower() for name in REDUCE_NAMES}
        if self.family == "reduce" or (self.names and {name.lower() for name in self.names} <= reducers):
            return [reduction_named(word)]
        if reduction := find_reduction(word):
            return list(filter(None, (find_operation(word, in_family), reduction)))
        return [operation_named(word, in_family)]

    def wants_shape(self, name: str, shape: Shape) -> bool:
        if self.updates and (shape.family != "reduce" or shape.in_place not in self.updates):
            return False
        if self.family in (None, "all"):
            if self.casts and shape.family != "cast" and set(self.operations) <= {CAST}:
                return False
        elif shape.family != self.family:
            return False
        if self.allow_misaligned and not self.names and shape.second != "outer":
            return False
        return (not self.names or name in self.names) and (not self.pattern or bool(self.pattern.search(name)))

    def pick(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Named values run in the order given, once for each time that they are named."""
        groups = [[c for c in candidates if self.wants_shape(c.name, c.shape) and self._wants_kinds(c)]]
        for field in ("name", "operation", "cast", "data_type", "output_type", "allow_misaligned"):
            groups = [part for group in groups if group for part in self._split(group, field)]
        return [candidate for group in groups for candidate in group]

    def _wants_kinds(self, candidate: Candidate) -> bool:
        if self.input_types not in (None, candidate.input_types):
            return False
        kinds = (candidate.data_type.kind, candidate.output_type.kind)
        return not self.conversions or candidate.operation is not CAST or kinds in self.conversions

    def _split(self, group: list[Candidate], field: str) -> list[list[Candidate]]:
        shape = group[0].shape
        wanted: Sequence[object] = {
            "name": self.names,
            "operation": self.operations,
            "cast": self.casts if shape.family == "cast" else (),
            "data_type": self.data_types,
            "output_type": self.output_types if shape.family in ("cast", "reduce") or len(shape.outputs) == 2 else (),
            "allow_misaligned": self.allow_misaligned if shape.second == "outer" else (),
        }[field]
        if field == "cast" and shape.family != "cast":
            return [group]
        parts: dict[object, list[Candidate]] = {}
        for candidate in group:
            parts.setdefault(getattr(candidate, "output_type" if field == "cast" else field), []).append(candidate)
        return [parts[value] for value in wanted or parts if value in parts]

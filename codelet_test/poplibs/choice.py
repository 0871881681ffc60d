"""Picks vertices by family, name, operation and type, in the order in which PopLibs would run them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from codelet_test.errors import UsageError, unknown_name
from codelet_test.frozen import frozen
from codelet_test.ipu.forms import REDUCE_FORMS, CatalogueEntry, VertexForm
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import find_reduction, reduction_named
from codelet_test.operations.spellings import spelling_of
from codelet_test.operations.table import (
    ALL_OPERATIONS,
    CAST,
    CONVERSIONS,
    OPERATIONS,
    InputTypes,
    find_operation,
    operation_named,
)

FAMILIES = ("unary", "binary", "cast", "ternary", "reduce", "scaled", "all")


@frozen(kw_only=True)
class CatalogueFilter:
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

    def resolved(self, known_names: Iterable[str], operation_words: Sequence[str]) -> "CatalogueFilter":
        """Returns it with names spelt as the codelets spell them, and with those of operations among `operations`."""
        known = list(known_names)
        spellings = {name.lower(): name for name in known} | {name: name for name in known}
        arity = {"unary": 1, "binary": 2, "ternary": 3}.get(self.family or "")
        in_family = [
            operation for operation in ALL_OPERATIONS if arity in (None, operation.arity) or operation.is_scaled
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
            asked, operations = operations, [operation for operation in operations if operation in by_operation]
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
        reducers = {form.name.lower() for form in REDUCE_FORMS}
        if self.family == "reduce" or (self.names and {name.lower() for name in self.names} <= reducers):
            return [reduction_named(word)]
        if reduction := find_reduction(word):
            return list(filter(None, (find_operation(word, in_family), reduction)))
        return [operation_named(word, in_family)]

    def wants_form(self, name: str, form: VertexForm) -> bool:
        if self.updates and (form.family != "reduce" or form.in_place not in self.updates):
            return False
        if self.family in (None, "all"):
            if self.casts and form.family != "cast" and set(self.operations) <= {CAST}:
                return False
        elif form.family != self.family:
            return False
        if self.allow_misaligned and not self.names and form.broadcast != "outer":
            return False
        return (not self.names or name in self.names) and (not self.pattern or bool(self.pattern.search(name)))

    def pick(self, candidates: Iterable[CatalogueEntry]) -> list[CatalogueEntry]:
        """Returns those that are wanted. Named values come in the order given, once for each time they are named."""
        groups = [[c for c in candidates if self.wants_form(c.name, c.form) and self._wants_kinds(c)]]
        for field in ("name", "operation", "cast", "data_type", "output_type", "allow_misaligned"):
            groups = [part for group in groups if group for part in self._split(group, field)]
        return [entry for group in groups for entry in group]

    def _wants_kinds(self, entry: CatalogueEntry) -> bool:
        if self.input_types not in (None, entry.input_types):
            return False
        kinds = (entry.data_type.kind, entry.output_type.kind)
        return not self.conversions or entry.operation is not CAST or kinds in self.conversions

    def _split(self, group: list[CatalogueEntry], field: str) -> list[list[CatalogueEntry]]:
        form = group[0].form
        wanted: Sequence[object] = {
            "name": self.names,
            "operation": self.operations,
            "cast": self.casts if form.family == "cast" else (),
            "data_type": self.data_types,
            "output_type": self.output_types if form.family in ("cast", "reduce") or len(form.outputs) == 2 else (),
            "allow_misaligned": self.allow_misaligned if form.broadcast == "outer" else (),
        }[field]
        if field == "cast" and form.family != "cast":
            return [group]
        parts: dict[object, list[CatalogueEntry]] = {}
        for entry in group:
            parts.setdefault(getattr(entry, "output_type" if field == "cast" else field), []).append(entry)
        return [parts[value] for value in wanted or parts if value in parts]

"""The rows of `rows.py`, checked and found by name; and the types that a user may give to casts and scaled ones."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from codelet_test.errors import UsageError, unknown_name
from codelet_test.numerics.formats import FORMATS, Format
from codelet_test.operations import rows
from codelet_test.operations.operation import ROWS_BY_NAME, Operation, undefined
from codelet_test.operations.shaped import SHAPED_OPERATIONS
from codelet_test.operations.spellings import POPLIBS_NAMES, spelling_of, with_camel_case


def _complete(row: Operation) -> Operation:
    """Returns the row if it has a function for each of its types."""
    for name in row.types.split():
        facts = row.on_floats if FORMATS[name].is_float else row.on_integers
        if facts.function is undefined:
            raise TypeError(f"the row of {row.name} lists {name}, but its on_floats or on_integers is missing")
    return row


CAST = rows.CAST_OPERATION
FURTHER_OPERATIONS = tuple(
    replace(row, release=number, is_poplibs=False) for number, added in enumerate(rows.RELEASES, 1) for row in added
)
# Those that can be a step of an expression.
OPERATIONS = {row.name: _complete(row) for row in (*rows.POPLIBS_OPERATIONS, *FURTHER_OPERATIONS, CAST)}
SCALED_OPERATIONS = rows.SCALED_OPERATIONS
ALL_OPERATIONS = (*OPERATIONS.values(), *SCALED_OPERATIONS, *rows.COMPLEX_OPERATIONS)
ROWS_BY_NAME.update((row.name, row) for row in ALL_OPERATIONS)
FILL = ROWS_BY_NAME["FILL"]
# For the advice in an error. Any row with an `on_complex` can be tested.
FOR_COMPLEX = ("ADD", "SUBTRACT", "MULTIPLY", "CONJUGATE", "MAGNITUDE", "ABSOLUTE")

# Names for the casts from one kind of type to another.
_KINDS = {"s": "signed", "u": "unsigned", "f": "float"}
CONVERSIONS = {
    f"{prefix}{name}": (_KINDS[name[0]], _KINDS[name[2]])
    for name in ("s2f", "u2f", "f2s", "f2u", "f2f")
    for prefix in ("", "conv.")
}
# The types of a scaled operation's a, b and scales; empty if all have the data type.
InputTypes = tuple[Format, ...]

_SPELLINGS = {
    spelling: operation
    for operation in ALL_OPERATIONS
    for spelling in (operation.name.lower(), *operation.aliases.split())
} | dict.fromkeys(CONVERSIONS, CAST)
_SPELLINGS |= {spelling.lower(): OPERATIONS[name] for spelling, name in POPLIBS_NAMES.items()}
_ANY_CASE_SPELLINGS = with_camel_case(_SPELLINGS)


def check_conversion(words: Sequence[str], source: Format, target: Format) -> None:
    """Refuses a cast that is of none of the kinds that `words`, such as f2s, name."""
    allowed = [CONVERSIONS.get(spelling_of(word)) for word in words]
    if allowed and all(allowed) and (source.kind, target.kind) not in allowed:
        fitting = next((name for name, kinds in CONVERSIONS.items() if kinds == (source.kind, target.kind)), "cast")
        raise UsageError(f"{words[0]} does not turn {source.name} into {target.name}; write {fitting}", words[0])


def input_types_from(formats: Sequence[Format]) -> InputTypes:
    """Reads them as PopLibs lists them: one type for all; the data's and the scales'; or a's, b's and the scales'."""
    names = ", ".join(fmt.name for fmt in formats)
    if len(formats) > 3:
        raise UsageError(f"{names} are too many input types; give those of a, of b and of the scales", "--input-types")
    if len(set(formats)) == 1:
        return ()
    if not all(fmt.is_float and fmt.size > 1 for fmt in formats):
        raise UsageError(f"the input types {names} can't be mixed: only floats of 16 bits or more can", "--input-types")
    return formats[0], formats[-2], formats[-1]


def check_mixable(operation: Operation, types: InputTypes) -> None:
    if types and (not operation.formulas or operation is FILL):
        raise UsageError(
            f"the inputs of {operation.name} have one type, unlike those of SCALED_ADD and its like; "
            "give that as the data type, and the result's as the output type",
            "--input-types",
        )


def find_operation(word: str, among: Collection[Operation] = OPERATIONS.values()) -> Operation | None:
    """Returns the operation with this name or alias, or else the one whose name starts with it."""
    spelling = spelling_of(word)
    exact = _ANY_CASE_SPELLINGS.get(spelling)
    if exact in among:
        return exact
    matches = [operation for operation in among if operation.name.lower().startswith(spelling)]
    # A later release never takes over a word that had a meaning, not even that of an operation outside `among`.
    earliest = min((operation.release for operation in (*matches, exact) if operation), default=1)
    matches = [operation for operation in matches if operation.release == earliest]
    # PopLibs' names come first, so that no further operation makes a working prefix ambiguous.
    matches = [operation for operation in matches if operation in rows.POPLIBS_OPERATIONS] or matches
    matches = [operation for operation in matches if not operation.formulas] or matches
    if len(matches) > 1 and spelling:
        names = ", ".join(operation.name for operation in matches)
        raise UsageError(f"the operation {word!r} is ambiguous: write one of {names}", word)
    return matches[0] if len(matches) == 1 else exact


def operation_named(word: str, among: Collection[Operation] = OPERATIONS.values()) -> Operation:
    operation = find_operation(word, among)
    if operation is None:
        names = [*_SPELLINGS, *OPERATIONS, *(row.name for row in SHAPED_OPERATIONS if among)]
        raise unknown_name("operation", word, names, "`codelet-test --help operations` lists them.", likeness=0.65)
    if operation in rows.COMPLEX_OPERATIONS and operation not in among:
        raise UsageError(f"{operation.name} is only for a C, C++ or Python kernel of complex64 or complex128", word)
    if operation.formulas and operation not in among:
        raise UsageError(
            f"{operation.name} is for vertices and kernels only; here, write out {operation.formulas[0]} as an "
            f"expression, with a constant or an operand for each scale",
            word,
        )
    return operation

"""The table of reductions: operations that fold a row of any length into one value."""

from codelet_test.errors import UsageError, unknown_name
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.spellings import spelling_of, with_camel_case

# In the order of popops::Operation.
REDUCTIONS = {
    operation.name: operation
    for operation in (
        Operation("ADD", 0, "half float int", "sum", is_fold=True),
        Operation("MUL", 0, "half float int", "multiply prod product", is_fold=True),
        Operation("MIN", 0, "half float int uint", "minimum fmin amin", is_fold=True),
        Operation("MAX", 0, "half float int uint", "maximum fmax amax", is_fold=True),
        Operation("LOGICAL_AND", 0, "bool", "all and", is_fold=True),
        Operation("LOGICAL_OR", 0, "bool", "any or", is_fold=True),
        Operation("SQUARE_ADD", 0, "half float int", "squareadd sumsq", is_fold=True),
        Operation("LOG_ADD", 0, "half float", "logadd logaddexp logsumexp", is_fold=True),
    )
}
SUMS = ("ADD", "SQUARE_ADD")
# One element decides their result, which is of the input's type.
SELECTIONS = ("MIN", "MAX", "LOGICAL_AND", "LOGICAL_OR")

_SPELLINGS = {
    spelling: operation
    for operation in REDUCTIONS.values()
    for spelling in (operation.name.lower(), *operation.aliases.split())
}
_ANY_CASE_SPELLINGS = with_camel_case(_SPELLINGS)


def find_reduction(word: str) -> Operation | None:
    """Returns the one with exactly this name or alias."""
    return _ANY_CASE_SPELLINGS.get(spelling_of(word).replace("-", "_"))


def reduction_named(word: str) -> Operation:
    """Finds it by name, alias or unique prefix."""
    if exact := find_reduction(word):
        return exact
    matches = [name for name in REDUCTIONS if name.lower().startswith(spelling_of(word))]
    if len(matches) != 1:
        raise unknown_name("reduction", word, REDUCTIONS, f"The reductions are {', '.join(REDUCTIONS)}.")
    return REDUCTIONS[matches[0]]


def check_reduction_types(operation: Operation, source: Format, target: Format) -> None:
    operation.check_accepts(source)
    for fmt in (source, target):
        if fmt.is_float and fmt.size == 1:
            raise UsageError(f"{fmt.name} is too narrow to reduce in; use half")
    is_alike = source.kind == target.kind or (
        source.kind == "unsigned" and target.size > source.size and target.is_integer
    )
    if not is_alike or (operation.name in SELECTIONS and source != target):
        raise UsageError(f"{operation.name} does not reduce {source.name} to {target.name}; use {source.name}")

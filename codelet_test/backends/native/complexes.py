"""Complex elements in a call: the language's own type, unless the code takes another of the same size by value."""

from collections.abc import Iterator, Sequence

from codelet_test.backends.native.build_spec import AKA, BuildRetry
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Format

_OURS = rf"'(?:const )?ct_complex\d+'{AKA}"
_THEIRS = rf"'(?:const )?([^'*&]+?) ?&?'{AKA}"
_PREFIX = "complex as "


def complex_retries(operands: Sequence[Operand]) -> Iterator[BuildRetry]:
    if any(operand.format.is_complex for operand in operands):
        for pattern in (
            rf"expected {_THEIRS} but argument is of type {_OURS}",
            rf"{_OURS} to (?:parameter of incompatible type )?{_THEIRS}",
            rf"reference of type {_THEIRS} from expression of type {_OURS}",
            rf"assigning to (?:type )?{_OURS} from (?:incompatible )?type {_THEIRS}",
            rf"operand types are {_OURS} and {_THEIRS}",
        ):
            yield BuildRetry(rf"{_PREFIX}\1", pattern, is_guess=True)


def complex_declarations(formats: Sequence[Format], applied: frozenset[str]) -> Iterator[str]:
    """Yields the declarations of `ct_complex64` and `ct_complex128`, where they are used."""
    theirs = min((name.removeprefix(_PREFIX) for name in applied if name.startswith(_PREFIX)), default="")
    for fmt in dict.fromkeys(fmt for fmt in formats if fmt.is_complex):
        if theirs:
            yield f"typedef {theirs} ct_{fmt.name};"
            yield f"typedef char a_{fmt.name}_must_have_{fmt.size}_bytes[sizeof(ct_{fmt.name}) == {fmt.size} ? 1 : -1];"
        else:
            yield from ("#ifdef __cplusplus", "#include <complex>")
            yield from (f"typedef std::complex<{fmt.part.name}> ct_{fmt.name};", "#else")
            yield from (f"typedef {fmt.part.name} _Complex ct_{fmt.name};", "#endif")

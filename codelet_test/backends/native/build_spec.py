"""What a program is built from."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from codelet_test.backends.common.compiler import Language, Tools
from codelet_test.backends.native.toolchains.table import is_foreign_source
from codelet_test.frozen import frozen

# Matches what a compiler's error may add to a type's name, to say what it stands for.
AKA = r"(?: [{(](?:aka '[^']*'|vector of [^)]*)[})])?"
_CXX_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".hpp", ".hh", ".hxx", ".ipp", ".tpp")
_HEADER_SUFFIXES = (".h", ".inc", ".inl", ".hpp", ".hh", ".hxx", ".ipp", ".tpp")


class BuildRetry(NamedTuple):
    """A change with which a build is tried again, if the compiler's errors match `pattern`."""

    # `\1` stands for what the pattern's first group matched.
    name: str
    pattern: str
    note: str = ""
    # Made together with others of its kind. The rest are made one at a time, in order.
    is_certain: bool = False
    # If it leaves as many errors as there were, the user is shown the earlier ones.
    is_guess: bool = False


# Among the retries that a shim is given if its build does not watch calls.
UNWATCHED = BuildRetry("unwatched", "")


class Shim(Protocol):
    """The generated source that defines `ct_invoke`. It must be hashable, with a `repr` that holds all of it."""

    @property
    def retries(self) -> Sequence[BuildRetry]: ...

    def text(self, applied: frozenset[str]) -> str: ...


@frozen(kw_only=True)
class BuildSpec:
    shim: Shim
    language: Language
    # The user's source file and headers, which the shim includes; sources, objects and libraries to link.
    source: str | None = None
    includes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    tools: Tools
    notes: tuple[str, ...] = ()
    sanitize: bool = True
    # Whether calls go through the trampoline that checks the calling convention, and locals start as poison.
    watches_calls: bool = True
    # Whether the sanitizers include that for undefined behaviour.
    checks_undefined: bool = False
    # Whether this is the second build of a kernel, with the race detector in place of the sanitizers.
    detects_races: bool = False
    # Whether it runs rows that are repeated to billions of elements: see stretching.py.
    stretches: bool = False
    # For --coverage: the level of optimisation at which each block tells runtime/edges.h that it runs.
    traced_at: str = ""
    # Whether the shim does anything before the kernel that must not be timed.
    has_setup: bool = True
    # The functions that the call names. The compiler's built-in ones must not stand in for the user's.
    functions: tuple[str, ...] = ()

    @property
    def has_source(self) -> bool:
        """Returns whether it has any C or C++ of the user's, which is all that the sanitizers can check."""
        return bool(self.source or self.includes or any(map(is_source, self.linked_sources)))

    @property
    def linked_sources(self) -> list[str]:
        return [path for path in self.links if path[:1] != "-" and (is_source(path) or is_foreign_source(path))]

    @property
    def libraries(self) -> list[str]:
        """Objects, archives, shared libraries and flags for the linker."""
        return [word for word in self.links if word not in self.linked_sources]


def type_chosen_by(retry: str, applied: frozenset[str]) -> str:
    """Returns the type that a retry of this name took from the compiler's error, if one was made."""
    return min((name.removeprefix(f"{retry} ") for name in applied if name.startswith(f"{retry} ")), default="")


def language_of(path: str) -> Language:
    return "c++" if path.lower().endswith(_CXX_SUFFIXES) or path.endswith(".C") else "c"


def is_source(path: str) -> bool:
    return path.lower().endswith((".c", *_HEADER_SUFFIXES, *_CXX_SUFFIXES))


def is_cuda(path: str) -> bool:
    return path.lower().endswith((".cu", ".cuh"))


def is_header(path: str) -> bool:
    return path.lower().endswith(_HEADER_SUFFIXES)

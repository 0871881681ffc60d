"""The backends that run users' files. A new one is a row here and a package, which is imported only when it is used."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol

from codelet_test.frozen import frozen
from codelet_test.ipu.forms import CatalogueEntry
from codelet_test.model.source import Claims, Loaded, Loader, Source


class Catalogue(Protocol):
    """A file that says itself what each of its kernels computes, so that flags only select among them."""

    @property
    def codelets(self) -> Mapping[str, object]:
        """Returns its kernels, by name."""

    def candidates(self) -> Iterator[CatalogueEntry]:
        """Yields an entry for each kernel, operation and type."""

    def build(self, entry: CatalogueEntry) -> Loaded:
        """Returns the kernel of an entry, ready to be tested."""


@frozen(kw_only=True)
class Backend:
    # What messages call its kernels.
    name: str
    # The usual endings of its files' names, for messages; and a pattern that finds all of them, in any case.
    suffixes: tuple[str, ...]
    pattern: str
    # `module:name` of its `load(source, claims)`, or of the class that makes a `Catalogue` of a path.
    loader: str
    is_catalogue: bool = False
    # Whether its helper calls and the types of its structs are in C, which is not its own language.
    has_helpers_in_c: bool = False
    # Those that it takes, of the flags that not every backend does.
    flags: tuple[str, ...] = ()

    def recognises(self, path: str) -> bool:
        return bool(re.search(self.pattern, path, re.IGNORECASE))

    def load(self, source: Source, claims: Claims) -> list[Loaded]:
        """Returns a kernel for each thing that the source is claimed to compute."""
        loader: Loader = self._loader()
        if not (self.has_helpers_in_c and source.needs_c):
            return loader(source, claims)
        from codelet_test.backends.native.load import load_with_helpers  # Most runs are spared its imports.

        return load_with_helpers(loader, source, claims)

    def catalogue(self, path: str) -> Catalogue:
        """Returns the kernels that a file declares."""
        catalogue: Catalogue = self._loader()(path)
        return catalogue

    def _loader(self) -> Any:
        module, name = self.loader.split(":")
        return getattr(import_module(module), name)


# It is the default, since `--call 'out[i] = expf(a[i])'` needs no file.
C_AND_CXX = Backend(
    name="C and C++",
    suffixes=(".c", ".cpp", ".h", ".hpp", ".asm", ".rs", ".o", ".a", ".so"),
    pattern=r"\.(c|cpp|cc|cxx|c\+\+|hpp|hh|hxx|ipp|tpp|h|inc|inl|s|n?asm|rs|a|o|so(\.[0-9]+)*)$",
    loader="codelet_test.backends.native.load:load",
    flags=(
        "--call", "--signature", "--expr", "--reference",
        "--include", "--link", "--cflags", "--setup", "--ignore-races",
        "--reference-call", "--cc", "--cxx", "--runner", "--operand", "--encode", "--decode", "--lanes", "--alias",
        "--alias-only", "--target", "--backend",
    ),
)  # fmt: skip
# A .py file goes to it if there is a --call.
PYTHON_CALLS = Backend(
    name="Python functions",
    suffixes=(),
    pattern=r"\.py$",
    loader="codelet_test.backends.python.load:load",
    flags=(
        "--import", "--call", "--signature", "--expr", "--reference", "--setup", "--reference-call", "--operand",
        "--encode", "--decode", "--alias", "--alias-only", "--arrays", "--strided", "--view", "--config",
    ),
)  # fmt: skip
BACKENDS = (
    Backend(
        name="Python codelets",
        suffixes=(".py",),
        pattern=r"\.py$",
        loader="codelet_test.backends.tile.load:PythonFile",
        is_catalogue=True,
    ),
    PYTHON_CALLS,
    Backend(
        name="CUDA",
        suffixes=(".cu",),
        pattern=r"\.cuh?$",
        loader="codelet_test.backends.cuda.load:load",
        flags=(
            "--call", "--signature", "--expr", "--reference", "--include", "--link", "--cflags", "--setup", "--cc",
            "--cxx", "--reference-call", "--operand", "--encode", "--decode", "--alias", "--alias-only",
        ),
    ),
    C_AND_CXX,
    Backend(
        name="assembly",
        suffixes=(".S",),
        pattern=r"\.s$",
        loader="codelet_test.backends.ipu_asm.load:load",
        has_helpers_in_c=True,
        flags=(
            "--call", "--signature", "--expr", "--reference",
            "--link", "--cflags", "--cc", "--workers", "--allow-misaligned",
            "--separate-operands", "--trace", "--alias", "--alias-only", "--reference-call", "--operand", "--encode",
            "--decode", "--include", "--setup", "--cxx", "--runner",
        ),
    ),
)  # fmt: skip


def backend_for(paths: Sequence[str], is_native: bool = False, has_call: bool = False) -> Backend:
    """Returns the first backend, other than the default, that recognises any of these files; or else the default.

    With `is_native`, a file that the default recognises too is left to it.
    """
    paths = [path for path in paths if not (is_native and C_AND_CXX.recognises(path))]
    others = (each for each in BACKENDS if each is not C_AND_CXX and not (has_call and each.is_catalogue))
    return next((backend for backend in others if any(map(backend.recognises, paths))), C_AND_CXX)

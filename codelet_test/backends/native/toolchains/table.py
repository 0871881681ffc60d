"""A row for each toolchain. A new language that compiles to an object file is a further row."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from codelet_test.backends.common.build_inputs import BuildInputs
from codelet_test.backends.native.target import Target
from codelet_test.backends.native.toolchains import assemblers, rust
from codelet_test.backends.native.toolchains.tool import Compilation


class Toolchain(NamedTuple):
    # What notes call such a file.
    kind: str
    suffixes: tuple[str, ...]
    # Writes the object, and returns what was read. Objects and archives need none.
    compile: Callable[[Compilation], BuildInputs] | None = None
    # Returns what changes with the tool's version, unless the tool is the C compiler.
    identity: Callable[[], object] = lambda: None
    # Returns the linker's arguments for the language's own library.
    libraries: Callable[[Target], list[str]] = lambda _: []
    # What makes a function visible to the linker.
    exporting: str = ""


ASSEMBLY = Toolchain("assembly", (".s",), assemblers.with_the_c_compiler, exporting=".globl {name}")
NASM = Toolchain(
    "assembly", (".asm", ".nasm"), assemblers.with_nasm, assemblers.NASM.identity, exporting="global {name}"
)
RUST = Toolchain(
    "Rust",
    (".rs",),
    rust.compile_crate,
    rust.RUSTC.identity,
    rust.standard_library,
    exporting='#[no_mangle] pub extern "C" fn {name}',
)
PREBUILT = Toolchain("prebuilt", (".o", ".a"))
TOOLCHAINS = (ASSEMBLY, NASM, RUST, PREBUILT)


def toolchain_of(path: str) -> Toolchain | None:
    """Returns None for C and C++, a shared library, or a flag for the linker."""
    return next((each for each in TOOLCHAINS if path[:1] != "-" and path.lower().endswith(each.suffixes)), None)


def is_foreign_source(path: str) -> bool:
    """Returns whether it is compiled, and is neither C nor C++."""
    return toolchain_of(path) not in (None, PREBUILT)


def toolchains_of(paths: Sequence[str]) -> dict[Toolchain, list[str]]:
    """Returns the names of the files that each toolchain compiles."""
    found: dict[Toolchain, list[str]] = {}
    for path in paths:
        if (toolchain := toolchain_of(path)) and toolchain.compile:
            found.setdefault(toolchain, []).append(os.path.basename(path))
    return found

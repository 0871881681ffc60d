"""Compiles a Rust crate to one object. All of a program's crates share one archive of the standard library."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from codelet_test.backends.common.build_inputs import BuildInputs, existing, expanded, values_of
from codelet_test.backends.common.compiler import prerequisites
from codelet_test.backends.native import cache
from codelet_test.backends.native.target import Target
from codelet_test.backends.native.toolchains.tool import Compilation, Tool
from codelet_test.errors import UsageError

RUSTC = Tool("rustc", "a .rs file", "install it with rustup (or on Debian or Ubuntu: apt-get install rustc)", "-vV")
_READELF = Tool("readelf", "a kernel in Rust", "install binutils", "--version")

# The 2021 edition takes both `#[no_mangle]` and `#[unsafe(no_mangle)]`.
_FLAGS = ("--edition=2021", "-Copt-level=3", "-Cpanic=abort", "--color=never", "--cap-lints=allow")
_TRIPLES = {"riscv64": "riscv64gc-unknown-linux-gnu", "i386": "i686-unknown-linux-gnu"}
_X86_FEATURE = r"-m(avx\w*|s?sse[\d.]+|fma|f16c|bmi2|popcnt)"
# The symbol of a `#[panic_handler]`, and a name of the same length that nothing calls.
_HANDLER, _SET_ASIDE = b"rust_begin_unwind", b"rust_users_unwind"


def compile_crate(job: Compilation) -> BuildInputs:
    listing = job.object.with_suffix(".d")
    arguments = [
        *(*_FLAGS, *_for_target(job.target), *_translated(job)),
        *("--crate-type=lib", "--crate-name=kernel", f"-Cmetadata={cache.key_of(job.source)}"),
        *("-Ccodegen-units=1", "-Cdebuginfo=1", "-Cembed-bitcode=no"),
        *(["-Cdebug-assertions=on"] if job.is_strict else []),
        *(f"--emit=obj={job.object}", f"--emit=dep-info={listing}", f"--out-dir={job.object.parent}"),
    ]
    try:
        RUSTC.run([*arguments, job.source], f"{job.shown} does not compile")
    except UsageError as error:
        raise _with_advice(error, job.target) from None
    # A no_std crate's own handler often just loops. With the standard library's, a panic is a crash with a message.
    job.object.write_bytes(job.object.read_bytes().replace(_HANDLER, _SET_ASIDE))
    return existing([job.source, *prerequisites(listing)]).outside(str(job.object.parent))


def standard_library(target: Target) -> list[str]:
    """Returns the linker's arguments. The archive is that of an empty crate."""
    arguments = [*_FLAGS, *_for_target(target), "--crate-type=staticlib", "--crate-name=standard"]
    key = cache.key_of("rust library", arguments, RUSTC.identity())
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            archive = Path(scratch, "standard.a")
            RUSTC.run([*arguments, "-", "-o", str(archive)], "Rust's standard library can't be had")
            found = cache.keep(key, archive, BuildInputs())
    # The archive has its own copies of some of libm, which must not serve the C beside it.
    return ["-lm", found.path, "-lpthread", "-ldl"]


def has_standard_library(code: bytes) -> bool:
    return b"rust_eh_personality" in code


def starts_threads(program: Path) -> bool:
    """Only the symbols that the linker has kept can tell: the library, and its debugging information, have them all."""
    symbols = _READELF.run(["--syms", "--wide", str(program)], "the program's symbols can't be read")
    return bool(re.search("UND pthread_create|6Thread3new", symbols))


def _triple(target: Target) -> str:
    return _TRIPLES.get(target.processor, f"{target.processor}-unknown-linux-gnu")


def _for_target(target: Target) -> list[str]:
    return [f"--target={_triple(target)}"] if target.is_foreign else []


def _translated(job: Compilation) -> Iterator[str]:
    """Yields rustc's form of C's flags for macros and instructions."""
    words = expanded(job.flags)
    for name, has_value, value in (each.partition("=") for each in values_of("-D", words)):
        if name.isidentifier() and re.fullmatch(r"[\w.+-]*", value):
            yield f'--cfg={name}="{value}"' if has_value else f"--cfg={name}"
    for word in words:
        if word == "-march=native" or (word.startswith("-march=") and job.target.processor == "x86_64"):
            yield f"-Ctarget-cpu={word.removeprefix('-march=')}"
        elif feature := re.fullmatch(_X86_FEATURE, word):
            yield f"-Ctarget-feature=+{feature[1]}"


def _with_advice(error: UsageError, target: Target) -> UsageError:
    if "target may not be installed" in str(error):
        return UsageError(
            f"rustc has no library for {target.processor}; get it with: rustup target add {_triple(target)}"
        )
    if re.search(r"can't find crate|unlinked crate|undeclared crate|missing crate", str(error)):
        advice = "if it needs other crates, build it with cargo as a staticlib, and give the .a file"
        return UsageError(f"{error}\n{advice}")
    return error

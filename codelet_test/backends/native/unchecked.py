"""The notes that say which checks a program does not get, and why."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from codelet_test.backends.native.build_spec import BuildSpec, is_source
from codelet_test.backends.native.link import prebuilt_names
from codelet_test.backends.native.target import Target
from codelet_test.backends.native.toolchains.table import RUST, toolchains_of

_NOT_THE_USERS = r"/lib/.*/include/|^/usr/([\w-]+-linux-\w+/)?include/|/codelet_test/backends/"
# An empty one is just a barrier for the optimiser.
_STATEMENT = rb'\b(?:asm|__asm|__asm__)\b[\w\s]*\((?!\s*""\s*[:)])'


def _has_assembly(inputs: Iterable[str]) -> bool:
    return any(_contains(path, _STATEMENT) for path in inputs)


def has_inline_assembly(inputs: Iterable[str]) -> bool:
    # A statement that starts its line is taken to stand outside any function.
    return any(_contains(path, rb"(?<=[^\n])" + _STATEMENT) for path in inputs)


def _contains(path: str, pattern: bytes) -> bool:
    if not is_source(path) or re.search(_NOT_THE_USERS, path):
        return False
    try:
        return bool(re.search(pattern, Path(path).read_bytes()))
    except OSError:
        return False


def unwatched(build_spec: BuildSpec, shim_object: Path, inputs: Iterable[str]) -> list[str]:
    """Returns a note if no call goes through the trampoline, though some code could break the calling convention."""
    if not build_spec.watches_calls or b"ct_arm" in shim_object.read_bytes():
        return []
    if not (prebuilt_names(build_spec) or toolchains_of(build_spec.links) or _has_assembly(inputs)):
        return []
    return [
        "callee-saved registers and the stack pointer were not checked, and scratch registers got no poison: "
        "that needs a --call that names a function with an address, and no macro with parameters"
    ]


def unchecked(build_spec: BuildSpec, target: Target, is_sanitized: bool) -> list[str]:
    notes, prebuilt, runner = [], prebuilt_names(build_spec), build_spec.tools.runner
    if runner:
        notes.append(f"built for {target.processor}, and run under {shlex.join(runner)}")
    if runner and is_sanitized:
        notes.append(
            "under a runner, values, guard bytes, guard pages, over-reads, alignment, the floating-point mode, crashes "
            "and timeouts were checked. Overruns of the kernel's own buffers were not: they need AddressSanitizer"
        )
    if build_spec.checks_undefined:
        notes += _undefined_notes(build_spec, is_sanitized)
    unseen = [(each.kind, names) for each, names in toolchains_of(build_spec.links).items()]
    unseen += [("prebuilt", prebuilt)] if prebuilt else []
    if build_spec.has_source and not is_sanitized:
        reason = "the AddressSanitizer runtime is missing or does not start (Debian: libasan8, libclang-rt-dev)"
    elif unseen:
        kinds = (f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} {kind}" for kind, names in unseen)
        reason = f"{' and '.join(kinds)}, without AddressSanitizer"
    else:
        return notes
    return [
        *notes,
        f"{reason}, so these checks did not run there: over-reads that stay inside a page, overruns of the kernel's "
        "own buffers, and misaligned accesses that don't trap. Guard bytes and guard pages did run",
    ]


def _undefined_notes(build_spec: BuildSpec, is_sanitized: bool) -> list[str]:
    """Returns the notes on where --strict does not look for undefined behaviour."""
    notes, foreign, prebuilt = [], toolchains_of(build_spec.links), prebuilt_names(build_spec)
    if crates := foreign.pop(RUST, None):
        notes.append(
            f"--strict built {', '.join(crates)} with Rust's debug assertions and overflow checks, "
            "and looked for no other undefined behaviour there"
        )
    if assembly := [name for names in foreign.values() for name in names]:
        notes.append(f"--strict did not look for undefined behaviour in assembly: {', '.join(assembly)}")
    if not is_sanitized and (build_spec.has_source or not notes):
        notes.append("--strict did not look for undefined behaviour: that needs a source, built with the sanitizers")
    elif prebuilt:
        notes.append(f"--strict did not look for undefined behaviour in prebuilt code: {', '.join(prebuilt)}")
    return notes

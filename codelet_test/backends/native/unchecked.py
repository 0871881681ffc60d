"""The notes that say which checks a program does not get, and why."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from codelet_test.backends.native.assembly_code import has_assembly
from codelet_test.backends.native.link import prebuilt_names
from codelet_test.backends.native.recipe import Recipe
from codelet_test.backends.native.target import Target


def unwatched(recipe: Recipe, shim_object: Path, inputs: Iterable[str]) -> list[str]:
    """A note if no call goes through the trampoline, though there is code that could break the calling convention."""
    if not recipe.watches_calls or b"ct_arm" in shim_object.read_bytes():
        return []
    if not prebuilt_names(recipe) and not has_assembly(inputs):
        return []
    return [
        "callee-saved registers and the stack pointer were not checked, and scratch registers got no poison: "
        "that needs a --call that names a function with an address, and no macro with parameters"
    ]


def unchecked(recipe: Recipe, target: Target, is_sanitized: bool) -> list[str]:
    notes, prebuilt, runner = [], prebuilt_names(recipe), recipe.tools.runner
    if runner:
        notes.append(f"built for {target.processor}, and run under {shlex.join(runner)}")
    if runner and is_sanitized:
        notes.append(
            "under a runner, values, guard bytes, guard pages, over-reads, alignment, the floating-point mode, crashes "
            "and timeouts were checked. Overruns of the kernel's own buffers were not: they need AddressSanitizer"
        )
    if recipe.checks_undefined and not is_sanitized:
        notes.append("--strict did not look for undefined behaviour: that needs a source, built with the sanitizers")
    elif recipe.checks_undefined and prebuilt:
        notes.append(f"--strict did not look for undefined behaviour in prebuilt code: {', '.join(prebuilt)}")
    if recipe.has_source and not is_sanitized:
        reason = "the AddressSanitizer runtime is missing or does not start (Debian: libasan8, libclang-rt-dev)"
    elif prebuilt:
        reason = f"{', '.join(prebuilt)} {'is' if len(prebuilt) == 1 else 'are'} prebuilt, without AddressSanitizer"
    else:
        return notes
    return [
        *notes,
        f"{reason}, so these checks did not run there: over-reads that stay inside a page, overruns of the kernel's "
        "own buffers, and misaligned accesses that don't trap. Guard bytes and guard pages did",
    ]

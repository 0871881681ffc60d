"""Assembles a file for the processor that runs the kernel: with the C compiler, or with nasm."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path

from codelet_test.backends.common.build_inputs import BuildInputs, existing, expanded, header_search, values_of
from codelet_test.backends.common.compiler import compile_object, prerequisites
from codelet_test.backends.native.toolchains.tool import Compilation, Tool
from codelet_test.errors import UsageError

NASM = Tool("nasm", "a .asm file", "install it (on Debian or Ubuntu: apt-get install nasm)", "-v")


def with_the_c_compiler(job: Compilation) -> BuildInputs:
    # The preprocessor, which only .S files go through, skips a byte order mark itself.
    source = job.source if job.source.endswith(".S") else _without_mark(job, '# 1 "{}"')
    # Some compilers give assembly no line numbers under -g1.
    return compile_object(job.target.tools, "c", source, job.object, [*job.flags, "-g"]) | existing([job.source])


def with_nasm(job: Compilation) -> BuildInputs:
    if job.target.processor != "x86_64":
        raise UsageError(
            f"{job.shown} is for nasm, which builds for x86_64, but {job.target.compiler} builds for "
            f"{job.target.processor}; give an x86_64 compiler in --cc and, on another processor, --runner qemu-x86_64"
        )
    words = expanded(job.flags)
    folders = [os.path.abspath(each) for each in (*values_of("-I", words), os.path.dirname(job.source))]
    arguments = [
        *("-f", "elf64", "-g", "-F", "dwarf", "-w-all"),
        *(f"-I{folder}/" for folder in folders),
        *(flag + value for flag in ("-D", "-U") for value in values_of(flag, words)),
        *(word for word in words if word.startswith("-P") and word != "-P"),
        _without_mark(job, '%line 0+1 "{}"'),
    ]
    failure, listing = f"{job.shown} does not assemble", job.object.with_suffix(".d")
    try:
        NASM.run([*arguments, "-o", str(job.object)], failure)
    except UsageError as error:
        if missing := re.search(r".*unable to open include file.*", str(error)):  # The other errors follow from it.
            raise UsageError(
                f"{failure}:\n{missing[0]}\ngive the folder that holds it with --cflags=-IFOLDER"
            ) from None
        raise
    # In a pass of its own: the list that version 2.16.01 makes while it assembles lacks the included files.
    NASM.run([*arguments, "-M", "-MF", str(listing), "-MT", "object"], failure)
    read = existing([job.source, *prerequisites(listing)]).outside(str(job.object.parent))
    return read | header_search(read.files, [os.getcwd(), *folders], [])


def _without_mark(job: Compilation, line_directive: str) -> str:
    """Returns the source or, if it starts with a byte order mark, a copy without it whose lines are the source's."""
    text = Path(job.source).read_bytes()
    if not text.startswith(BOM_UTF8):
        return job.source
    copy = job.object.with_suffix(Path(job.source).suffix)
    copy.write_bytes(os.fsencode(line_directive.format(job.source)) + b"\n" + text.removeprefix(BOM_UTF8))
    return str(copy)

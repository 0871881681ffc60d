"""Turns the options for a vertex in IPU assembly into vertices."""

import os

from codelet_test.backends.ipu_asm.assembler.linker import assemble
from codelet_test.backends.ipu_asm.call import parse_call
from codelet_test.backends.ipu_asm.load import Choices, assembly_vertex, other_names
from codelet_test.backends.ipu_asm.memory_map import ELEMENT_BYTES
from codelet_test.backends.native.selecting import sources_from
from codelet_test.backends.native.tools import compiler_flags
from codelet_test.cli.command import Options
from codelet_test.cli.flags import NATIVE_FLAGS
from codelet_test.errors import UsageError
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import check_real
from codelet_test.resolve.claims import claims_from

_OWN_FLAGS = ("--call", "--expr", "--reference", "--link", "--cflags", "--cc")
_FOREIGN_FLAGS = (*(flag for flag in NATIVE_FLAGS if flag not in _OWN_FLAGS), "--lanes", "--alias", "--alias-only")


def assembly_vertices(options: Options) -> list[Vertex]:
    sources = sources_from(options)
    paths = list({os.path.realpath(path): path for path in (*sources.files, *sources.links)}.values())
    for path in paths:
        if not path.lower().endswith((".s", ".inc")):
            raise UsageError(f"{path} is no assembly file, and only those can be linked with one", path)
    for flag in _FOREIGN_FLAGS:
        if options.repeat(flag):
            raise UsageError(f"{flag} is for C and C++ kernels; leave it out for assembly", flag)
    for fmt in (*options.data_type, *options.output_type):
        check_real(fmt, "--data-type")
    if options.reference and getattr(options, "compare_cycles", None):
        raise UsageError("no built-in vertex does what --reference does, so there is no estimate", "--compare-cycles")
    program = assemble(paths, sources.cflags, sources.tools)
    if not options.call:
        symbol = next((name for name, address in program.entries.items() if address in program.slots), "SYMBOL")
        raise UsageError(f"give the entry point and its state, such as --call '{symbol}(a, b, out, n)'", "--codelet")
    constants = {param.name: param.value for param in options.params}
    distance = getattr(options, "offset_operands", None)  # `accuracy` has no such flag.
    if options.separate_operands and distance is not None and distance < 2 * ELEMENT_BYTES:
        cause = f"--offset-operands {distance} puts operands in one memory element, which --separate-operands rules out"
        raise UsageError(f"{cause}; give at least {2 * ELEMENT_BYTES}, or leave one flag out", "--offset-operands")
    choices = Choices(
        workers=options.workers,
        distance=distance,
        is_separate=options.separate_operands,
        alignment=options.alignment,
        allow_misaligned=any(options.allow_misaligned),
        flags=options.repeat("--codelet", *_OWN_FLAGS, "--workers", "--allow-misaligned", "--separate-operands")
        + compiler_flags(options, is_assembly=True),
    )
    arity = len({"a", "b", "c"}.intersection(parse_call(options.call, constants, {}).operands))
    return [
        assembly_vertex(program, parse_call(options.call, constants, other_names(claim.operation)), claim, choices)
        for claim in claims_from(options, max(arity, 1))
    ]

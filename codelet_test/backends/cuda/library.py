"""For a scan: finds the host functions of a CUDA file that launch kernels, and builds one program that calls each."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codelet_test.backends.common.compiler import CompileError, tools_of
from codelet_test.backends.cuda import nvcc
from codelet_test.backends.cuda.kernel import CudaKernel
from codelet_test.backends.cuda.load import Cuda
from codelet_test.backends.native.library.entries import EntriesShim, Entry, call_of, shim_signature
from codelet_test.backends.native.library.prototypes import functions_in, symbols_of
from codelet_test.backends.native.library.units import Unit, in_short
from codelet_test.backends.native.shim import include_lines
from codelet_test.model.code import Constant, Coverage
from codelet_test.model.scanned import Function
from codelet_test.model.settings import Settings
from codelet_test.model.source import Source

_DESCRIBING = ("-O0", "-Xcompiler", "-g2,-fkeep-static-functions")
_LAUNCHING = frozenset(("__cudaPushCallConfiguration", "cudaLaunchKernel", "cudaLaunchKernelExC"))
# What nvcc puts in a kernel's place on the host calls this. In that of a device function it only exits.
_OF_A_KERNEL = "__cudaPopCallConfiguration"
# By a pattern for a parameter's type and name: what is always passed for it.
_SETTLED = {
    r"cudaStream_t .*|CUstream_st .*": "0",
    r"(unsigned )?(int|size_t) (block_?size|(num_?|n_?)?threads(_?per_?block)?|tpb)": "128",
}


class _CudaEntry(Entry):
    def constants(self, settings: Settings) -> Sequence[Constant]:
        return ()

    def coverage(self) -> Coverage:
        return Coverage([], [])


def read_unit(source: Source) -> Unit:
    path = source.files[0]
    flags = nvcc.flags_for((*source.cflags, *_DESCRIBING), tools_of(source).cxx)
    with tempfile.TemporaryDirectory() as scratch:
        text, made = Path(scratch, "unit.cu"), Path(scratch, "unit.o")
        text.write_text("\n".join([*include_lines(source.includes, path), ""]), "utf-8", "surrogateescape")
        try:
            nvcc.compile_cuda(str(text), made, flags, "unused")
        except CompileError as error:
            return Unit(source, error=in_short(str(error)))
        needed = symbols_of(str(made), demangles=False).needed
        functions = (_judged(each, needed) for each in functions_in(str(made), path, _SETTLED))
        return Unit(source, [each for each in functions if each], symbols_of(str(made)))


def _judged(function: Function, needed: dict[str, frozenset[str]]) -> Function | None:
    """Returns it with the reason why it is not called, if it is a kernel; or None for a device function."""
    name = function.name.partition("<")[0].rpartition("::")[2]
    own = [calls for symbol, calls in needed.items() if re.fullmatch(rf"{name}|_Z.*?{len(name)}{name}.*", symbol)]
    calls = frozenset().union(*own)
    if calls == {"exit"} or name == "ct_users_main":
        return None
    if _OF_A_KERNEL in calls and not calls & _LAUNCHING:
        return function._replace(refusal="it is a kernel, whose grid only a launcher or a --call can give")
    return function


def entries_of(source: Source, functions: Sequence[Function]) -> list[Entry]:
    specs = [Cuda(source).kernel(call_of(each, True), shim_signature(each)).build_spec for each in functions]
    program = CudaKernel(replace(specs[0], shim=EntriesShim(tuple(each.shim for each in specs))))
    program.files()  # It compiles.
    return [_CudaEntry(program, program.traits, number, each) for number, each in enumerate(functions)]

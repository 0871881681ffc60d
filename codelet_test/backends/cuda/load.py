"""Loads a call in CUDA C++. Its helper calls are in the same files, and may launch kernels or not."""

import re
from collections.abc import Sequence
from dataclasses import replace

from codelet_test.backends.calls.call import Call
from codelet_test.backends.calls.language import Language
from codelet_test.backends.calls.load import load_call
from codelet_test.backends.common.compiler import CompileError, tools_of
from codelet_test.backends.cuda.build import explained
from codelet_test.backends.cuda.c_types import formats_in
from codelet_test.backends.cuda.kernel import CudaKernel, operand_for
from codelet_test.backends.cuda.nvcc import find_nvcc, flags_for
from codelet_test.backends.cuda.shim import CudaShim
from codelet_test.backends.native.build_spec import BuildSpec, is_cuda, is_header
from codelet_test.backends.native.shim import constant_lines, spelt_for_the_shim
from codelet_test.backends.native.sources import Sources
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.model.signature import Signature
from codelet_test.model.source import Claims, Loaded, Source
from codelet_test.model.spec import Param
from codelet_test.numerics.formats import Format


@frozen
class Cuda(Language):
    def kernel(self, call: Call, signature: Signature, flag: str = "--call") -> CudaKernel:
        given, setup = self.given, self.given.setup
        if signature.is_shaped:
            call = spelt_for_the_shim(call, signature, flag)
            setup = setup and spelt_for_the_shim(Call(setup), signature, "--setup").text
        main, headers, linked = self._files()

        def build_spec(passed: Sequence[Param]) -> BuildSpec:
            prelude = tuple(line for param in params if param not in passed for line in constant_lines(param))
            operands = tuple(map(operand_for, passed))
            shim = CudaShim(call, signature.operands, signature.dims, main, headers, prelude, setup, operands)
            plain = BuildSpec(shim=shim, language="c++", flags=given.cflags, tools=tools_of(given))
            return replace(plain, source=main, includes=headers, links=linked)

        # nvcc is slow, so a value is compiled in only if it must be: as a template's argument is.
        params = [param for param in given.params if param.name not in signature]
        templates = " ".join(re.findall(r"\w\s*<(?!<)([^;()<>]*)>", f"{setup};{call.code}"))
        passed = [param for param in params if not re.search(rf"\b{param.name}\b", templates)]
        return CudaKernel(build_spec(passed), passed, build_spec(()))

    def formats_of(self, type_names: list[str], call: Call, flag: str) -> dict[str, Format]:
        main, headers, _ = self._files()
        flags = flags_for(self.given.cflags, tools_of(self.given).cxx)
        try:
            return dict(zip(type_names, formats_in(type_names, main, headers, flags), strict=True))
        except CompileError as error:
            failure = explained(main, str(error))
        if failure.source_word != "--call":
            raise failure
        cause = f"{flag} names a type that the kernel's files don't define: {' or '.join(type_names)}"
        raise UsageError(f"{cause}; give its header to --include", flag)

    def refuse_lost_result(self, call: Call) -> None:
        Sources(replace(self.given, cflags=("-std=c++17",), files=())).refuse_lost_result(call)

    def _files(self) -> tuple[str | None, tuple[str, ...], tuple[str, ...]]:
        """Returns the file that the shim includes last, the headers before it, and what is compiled apart or linked."""
        named = list(dict.fromkeys((*self.given.files, *self.given.links)))
        headers = [path for path in named if is_header(path) or path.lower().endswith(".cuh")]
        main = next((path for path in self.given.files if is_cuda(path) and path not in headers), None)
        return (
            main,
            (*self.given.includes, *headers),
            tuple(path for path in named if path != main and path not in headers),
        )


def load(source: Source, claims: Claims) -> list[Loaded]:
    if not source.call:
        example = "'add<<<(n + 255) / 256, 256>>>(a, b, out, n)'"
        raise UsageError(
            f"say how the kernel is launched, with --call {example} or a host function's call", "--codelet"
        )
    find_nvcc()
    return load_call(Cuda(source), claims)

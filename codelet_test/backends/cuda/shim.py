"""The CUDA source that includes a user's files and makes the `--call`."""

from collections.abc import Iterator

from codelet_test.backends.calls.call import Call
from codelet_test.backends.native.build import RUNTIME
from codelet_test.backends.native.build_spec import BuildRetry
from codelet_test.backends.native.shim import c_type, include_lines, size_variables
from codelet_test.frozen import frozen
from codelet_test.model.signature import Dim, Operand

# By a format's name: its type, and the header that has it.
_TYPES = {
    "half": ("__half", "cuda_fp16.h"),
    "bfloat16": ("__nv_bfloat16", "cuda_bf16.h"),
    "float8_e4m3fn": ("__nv_fp8_e4m3", "cuda_fp8.h"),
    "float8_e5m2": ("__nv_fp8_e5m2", "cuda_fp8.h"),
    "complex64": ("float2", "vector_types.h"),
    "complex128": ("double2", "vector_types.h"),
    "bool": ("bool", "stddef.h"),
    "char": ("char", "stddef.h"),
}
_ANY_POINTER = BuildRetry(
    "any pointer", r"(?m)^--call\(\d+\): error.*(incompatible with parameter|no instance of)", is_guess=True
)
_PRELUDE = f"""#include <math.h>
#include <stdint.h>
#include "{RUNTIME / "call.h"}"
extern "C" const ct_call *ct_give_to_device(const ct_call *);
extern "C" void ct_end_set_up();
extern "C" void ct_take_from_device();
struct ct_any_pointer {{
  void *address;
  template <class T> operator T *() const {{ return static_cast<T *>(address); }}
}};"""


@frozen
class CudaShim:
    call: Call
    operands: tuple[Operand, ...]
    dims: tuple[Dim, ...]
    source: str | None
    includes: tuple[str, ...]
    # Lines that come before the set-up.
    prelude: tuple[str, ...]
    setup: str
    # The --param values that come with each test, after the operands, so that one program serves for all of them.
    params: tuple[Operand, ...] = ()

    @property
    def retries(self) -> list[BuildRetry]:
        return [_ANY_POINTER]

    def text(self, applied: frozenset[str]) -> str:
        return "\n".join([*self.head(applied), *self.function(applied, 'extern "C" void ct_invoke'), ""])

    def head(self, applied: frozenset[str]) -> Iterator[str]:
        yield from include_lines(self.includes, self.source)
        names = [*(operand.name for operand in self.operands), *size_variables(self.operands, self.dims)]
        yield from (f"#undef {name}" for name in names)
        yield from (f"#include <{_TYPES[each.format.name][1]}>" for each in self.operands if each.format.name in _TYPES)
        yield _PRELUDE

    def function(self, applied: frozenset[str], declared_as: str) -> Iterator[str]:
        sizes, call = size_variables(self.operands, self.dims), self.call.with_plain_scalars()
        yield from ('#line 1 "shim"', f"{declared_as}(const ct_call *ct) {{", "ct = ct_give_to_device(ct);")
        yield from (f"size_t {name} = {value};" for name, value in sizes.items())
        for index, operand in enumerate(self.operands):
            element = operand.c_type or (_TYPES.get(operand.format.name) or [c_type(operand.format)])[0]
            yield f"{element} *{operand.name} = ({element} *)ct->ct_rows[{index}];"
        for index, param in enumerate(self.params, len(self.operands)):
            element = c_type(param.format)
            yield from (f"#undef {param.name}", f"const {element} {param.name} = *({element} *)ct->ct_rows[{index}];")
        yield from (*self.prelude, '#line 1 "--setup"', self.setup, ";", "ct_end_set_up();")
        if _ANY_POINTER.name in applied:
            call = call.with_pointers((operand.name for operand in self.operands), "(ct_any_pointer{{{0}}})")
        index, output = next(each for each in enumerate(self.operands) if each[1].is_output)
        has_loop = call.is_element_wise and sizes.get("i") == "0"
        yield f"for (i = 0; i < ct->ct_bytes[{index}] / sizeof *{output.name}; i++) {{" if has_loop else "{"
        yield from ('#line 1 "--call"', call.text, ";}", "ct_take_from_device();", "}")

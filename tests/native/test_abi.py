"""The calling convention is checked at the call of the user's function, on each processor and for each kind of call."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import cli, kinds, messages
from kernels import ADD, CORPUS, needs_compiler

from codelet_test import run

pytestmark = needs_compiler
SIZES = ("--size", 3, 8, 37)
PARAMETERS = "const float *a, const float *b, float *o, unsigned long n"
LOOP = "for (unsigned long i = 0; i < n; i++) o[i] = a[i] + b[i];"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="is for x86-64")


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def needs_feature(name):
    has_it = platform.machine() == "x86_64" and name in Path("/proc/cpuinfo").read_text().split()
    return pytest.mark.skipif(not has_it, reason=f"is for an x86-64 with {name}")


def tools_for(processor):
    if processor == platform.machine():
        return ()
    for program in (f"{processor}-linux-gnu-gcc", f"qemu-{processor}"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    return ("--cc", f"{processor}-linux-gnu-gcc", "--runner", f"qemu-{processor}")


def written(folder, name, text):
    (folder / name).write_text(text + "\n")
    return folder / name


def results_of(path, call, *flags):
    return list(run("--codelet", path, "--call", call, *ADD, *flags))


def faults_by_size(results):
    """For kernels whose size chooses what they do wrong. Sizes count from 1."""
    return [" ".join(f"{fault.kind}: {fault.message}" for fault in result.faults) for result in results]


SAVED = {
    "x86_64": {name: f"xor %{name}, %{name}" for name in ("rbx", "rbp", "r12", "r13", "r14", "r15")}
    | {"the stack pointer rsp": "ret $16"},
    "aarch64": {f"x{k}": f"mov w{k}, w{k}" for k in range(19, 30)}
    | {f"d{k}": f"movi d{k}, #0" for k in range(8, 16)}
    | {"the stack pointer sp": "sub sp, sp, #16"},
    "riscv64": {name: f"li {name}, 0" for name in (*(f"s{k}" for k in range(12)), "gp", "tp")}
    | {f"fs{k}": f"fmv.d.x fs{k}, zero" for k in range(12)}
    | {"the stack pointer sp": "addi sp, sp, -16"},
}
SCRATCH = {
    "x86_64": "xor %r11, %r11; xor %r10, %r10; pxor %xmm8, %xmm8",
    "aarch64": "mov x16, #0; mov x17, #0; mov v8.d[1], xzr; movi d16, #0",
    "riscv64": "li t0, 0; li t3, 0; li t5, 0; fmv.d.x ft0, zero",
}


@pytest.mark.parametrize("processor", SAVED)
def test_each_callee_saved_register_is_named_and_scratch_registers_are_free(processor, tmp_path):
    bodies = [*SAVED[processor].values(), SCRATCH[processor]]
    names = [f"f{index}" for index in range(len(bodies))]
    code = "\n".join(f".globl {name}\n{name}: {body}; ret" for name, body in zip(names, bodies, strict=True))
    table = f"void {'(void), '.join(names)}(void); void (*table[])(void) = {{{', '.join(names)}}};"
    source = written(tmp_path, "k.c", f"{table} void add({PARAMETERS}) {{ {LOOP} }}")
    flags = ("--link", written(tmp_path, "k.S", code), "--size", f"1..{len(bodies)}", *tools_for(processor))
    *faulty, correct = faults_by_size(results_of(source, "add(a, b, out, n); table[n - 1]()", *flags))
    assert not correct
    for name, fault in zip(SAVED[processor], faulty, strict=True):
        assert fault.startswith("abi: ") and f"did not restore {name}, which" in fault


@pytest.mark.parametrize("processor", ["aarch64", "riscv64"])
@pytest.mark.parametrize("name", ["add_in_a_saved_register", "add_and_restore", "sum_never_cleared", "sum_cleared"])
def test_the_examples_hold_on_other_processors(processor, name):
    results = list(run(*CORPUS[name].args, *SIZES, *tools_for(processor)))
    assert [kinds([result]) for result in results] == [CORPUS[name].kinds] * len(results)


@on_x86
@pytest.mark.parametrize("call", ["f(a, b, out, n)", "F(a, b, out, n)"])
def test_the_x87_stack_and_the_direction_flag_are_checked_even_behind_a_macro(call, tmp_path):
    steps = ["pxor %mm0, %mm0", "fld1", "std", "pxor %mm0, %mm0; emms; fld1; fstp %st(0); std; cld"]
    cases = "".join(f'if (n == {n}) __asm__ volatile("{step}");' for n, step in enumerate(steps, 1))
    text = f"void f({PARAMETERS}) {{ {LOOP} {cases} }}\n#define F(...) do f(__VA_ARGS__); while (0)"
    mmx, x87, flag, correct = faults_by_size(results_of(written(tmp_path, "k.c", text), call, "--size", "1..4"))
    assert "without emms" in mmx and "x87 stack" in x87 and "direction flag" in flag and not correct


# The size 1 makes it zero r15. Sizes from 2 are its correct twin.
SPOIL = 'if (n == 1) __asm__ volatile("xor %r15d, %r15d");'
BODY = f"{{ {LOOP} {SPOIL} }}"
C_CALLS = {
    "static": (f"static inline void f({PARAMETERS}) {BODY}", "f(a, b, out, n)"),
    "renamed": (f"void g({PARAMETERS}) {BODY}\n#define f g", "f(a, b, out, n)"),
    "pointer": (f"void g({PARAMETERS}) {BODY} struct {{ __typeof__(g) *f; }} ops = {{g}};", "ops.f(a, b, out, n)"),
    "ms_abi": (f"__attribute__((ms_abi)) void f(int x, {PARAMETERS}) {BODY}", "f(0, a, b, out, n)"),
    "stack arguments and a long double": (
        f"long double f(int n, int p, int q, int r, int s, int t, int u, long double x, float y) {{ {SPOIL} "
        "return (float)x + y * (u - t); }",
        "out[i] = f(n, 1, 2, 3, 4, 5, 6, a[i], b[i])",
    ),
    "variadic, in another call, with a struct": (
        "#include <stdarg.h>\ntypedef struct { float x[9]; } big; float last(big s) { return s.x[8]; }\n"
        "big f(int n, ...) { va_list v; va_start(v, n); float x = va_arg(v, double), y = va_arg(v, double); "
        f"va_end(v); {SPOIL} return (big){{.x[8] = x + y}}; }}",
        "out[i] = last(f(n, a[i], b[i]))",
    ),
}
CXX_CALLS = {
    "template": (
        f"namespace k {{ template <class T> void f(const T *a, const T *b, T *o, long n, int = 0) {BODY} }}",
        "k::f(a, b, out, n)",
    ),
    "overload with many arguments": (
        f"void f(int); void f({PARAMETERS}, int, int, int) {BODY}",
        "f(a, b, out, n, 1, 2, 3)",
    ),
    "method": (f"struct K {{ void f({PARAMETERS}) {BODY} }};", "K k; k.f(a, b, out, n)"),
}


def assert_only_the_first_spoils_r15(path, call, *flags):
    faulty, correct = faults_by_size(results_of(path, call, "--size", 1, 9, *flags))
    assert faulty.startswith("abi: ") and "r15" in faulty and not correct


@on_x86
@pytest.mark.parametrize("name", [*C_CALLS, *CXX_CALLS])
def test_inline_assembly_is_checked_in_each_kind_of_call(name, tmp_path):
    text, call = (C_CALLS | CXX_CALLS)[name]
    assert_only_the_first_spoils_r15(written(tmp_path, "k.c" if name in C_CALLS else "k.cpp", text), call)


@on_x86
@pytest.mark.parametrize(
    "flags",
    [("--cflags=-flto",), pytest.param(("--cc", "clang", "--cxx", "clang++"), marks=needs("clang", "clang++"))],
)
def test_other_builds_are_checked_too(flags, tmp_path):
    for file, (text, call) in {"k.c": C_CALLS["static"], "k.cpp": CXX_CALLS["template"]}.items():
        assert_only_the_first_spoils_r15(written(tmp_path, file, text), call, *flags)


@on_x86
@pytest.mark.parametrize(("file", "flag"), [("k.o", "-c"), ("k.so", "-shared")])
def test_prebuilt_code_is_checked_without_a_header(file, flag, tmp_path):
    source = written(tmp_path, "k.c", f"void f({PARAMETERS}) {BODY}")
    subprocess.run(["cc", "-O1", "-fPIC", flag, source, "-o", tmp_path / file], check=True)
    assert_only_the_first_spoils_r15(tmp_path / file, "f(a, b, out, n)")


@on_x86
def test_a_note_says_when_a_macro_keeps_the_registers_from_being_checked(tmp_path):
    source = written(tmp_path, "k.c", f"void f({PARAMETERS}) {BODY}\n#define F(...) f(__VA_ARGS__)")
    for name, has_note in {"F": True, "f": False}.items():
        outcome = cli("--codelet", source, "--call", f"{name}(a, b, out, n)", *ADD, "--size", 9)
        assert outcome.code == 0
        assert ("callee-saved registers and the stack pointer were not" in outcome.out + outcome.err) == has_note


@pytest.mark.parametrize(("start", "expected"), [("", {"mismatch"}), (" = 0", set())])
def test_an_accumulator_in_c_that_is_never_cleared_fails_every_time(start, expected, tmp_path):
    text = f"float f(const float *a, long n) {{ float s{start}; while (n--) s += *a++; return s; }}"
    flags = ("--call", "out[0] = f(a, n)", "--reduce", "add", "--data-type", "float", *SIZES)
    results = list(run("--codelet", written(tmp_path, "k.c", text), *flags))
    assert [kinds([result]) for result in results] == [expected] * len(results)


@pytest.mark.parametrize(
    "stale",
    [
        pytest.param("movss -2000(%rsp), %xmm2", marks=on_x86),
        pytest.param("movd %r9d, %xmm2", marks=on_x86),
        pytest.param("vextractf128 $1, %ymm9, %xmm2", marks=needs_feature("avx")),
        pytest.param("vextractf32x4 $3, %zmm20, %xmm2", marks=needs_feature("avx512bw")),
        pytest.param("kmovd %k3, %eax; movd %eax, %xmm2", marks=needs_feature("avx512bw")),
    ],
)
def test_the_stack_and_all_kinds_of_scratch_register_hold_poison(stale, tmp_path):
    code = written(tmp_path, "k.S", f".globl f\nf: {stale}; addss %xmm1, %xmm0; addss %xmm2, %xmm0; ret")
    header = written(tmp_path, "k.h", "float f(float, float);")
    results = results_of(header, "out[i] = f(a[i], b[i])", "--link", code, "--size", 7, 8, 9, "--domain", "1:2")
    assert [kinds([result]) for result in results] == [{"mismatch"}] * 3


@needs_feature("avx")
def test_a_missing_vzeroupper_fails_only_under_strict(tmp_path):
    dirty = '__asm__ volatile("vcmpps $15, %ymm3, %ymm3, %ymm3");'
    clean = 'if (n == 2) __asm__ volatile("vzeroupper");'
    source = written(tmp_path, "k.c", f"void f({PARAMETERS}) {{ {LOOP} if (n < 3) {dirty} {clean} }}")
    flags = ("--size", "1..3", "--domain", "1:2")
    assert kinds(results_of(source, "f(a, b, out, n)", *flags)) == set()
    faulty, *correct = faults_by_size(results_of(source, "f(a, b, out, n)", *flags, "--strict"))[:3]
    assert "without vzeroupper" in faulty and "--strict" in faulty and not any(correct)


@needs_feature("avx")
@pytest.mark.parametrize(
    "call",
    [
        ("out[i] = f(a[i], b[i])", "--lanes", 8),
        ("for (i = 0; i < n; i += 8) *(v8 *)(out + i) = f(*(v8 *)(a + i), *(v8 *)(b + i))",),
        ("whole(a, b, out, n)",),
    ],
)
def test_wide_vectors_and_compiled_code_owe_no_vzeroupper(call, tmp_path):
    text = "typedef float v8 __attribute__((vector_size(32), aligned(4))); v8 f(v8 a, v8 b) { return a + b; }\n"
    text += "void whole(v8 *a, v8 *b, v8 *o, long n) { for (long i = 0; i < n / 8; i++) o[i] = a[i] + b[i]; }"
    results = results_of(written(tmp_path, "k.c", text), *call, "--cflags=-mavx", "--size", 16, "--strict")
    assert kinds(results) == set(), messages(results)


def test_the_caller_of_a_vector_pcs_or_sve_function_keeps_its_registers(tmp_path):
    text = """#include <arm_sve.h>
    #include <arm_neon.h>
    __attribute__((aarch64_vector_pcs)) float32x4_t neon(float32x4_t x) { return x; }
    svfloat32_t sve(svbool_t lanes, svfloat32_t x, svfloat32_t y) { return svadd_x(lanes, x, y); }
    #define FIRST(count) svwhilelt_b32(0, count)"""
    call = "float32x4_t x = neon(vld1q_f32(a)), y = neon(vld1q_f32(b)); vst1q_f32(out, x + y);"
    call += "svst1(FIRST(4), out + 4, sve(FIRST(4), svld1(FIRST(4), a + 4), svld1(FIRST(4), b + 4)))"
    flags = ("--cflags=-march=armv8.2-a+sve", "--size", 8, *tools_for("aarch64"))
    assert kinds(results_of(written(tmp_path, "k.c", text), call, *flags)) == set()


@on_x86
@needs("gcc")
def test_an_ms_abi_function_must_preserve_more(tmp_path):
    steps = 'if (n == 1) __asm__ volatile("pxor %xmm14, %xmm14"); if (n == 2) __asm__ volatile("xor %edi, %edi");'
    source = written(tmp_path, "k.c", f"__attribute__((ms_abi)) void f({PARAMETERS}) {{ {LOOP} {steps} }}")
    vector, general, correct = faults_by_size(results_of(source, "f(a, b, out, n)", "--size", "1..3", "--cc", "gcc"))
    assert "restore xmm14," in vector and "restore rdi," in general and not correct

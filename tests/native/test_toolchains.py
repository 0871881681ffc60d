"""Kernels in the host's assembly, nasm and Rust, and in objects and archives."""

import platform
import shlex
import shutil
import subprocess

import pytest
from building import assert_passes, error_of, folder, write  # noqa: F401
from helpers import EXAMPLES, cli, kinds, messages, refusal, report
from kernels import ADD, needs_compiler

from codelet_test import run

pytestmark = needs_compiler
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="is for x86-64")


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


FILES = EXAMPLES / "toolchains"
X86 = ("--codelet", FILES / "add_x86_64.S", "--backend", "native")
ARM = ("--codelet", FILES / "add_aarch64.S", "--backend", "native")
QEMU = ("--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64")
NASM = ("--codelet", FILES / "add.asm")
RUST = ("--codelet", FILES / "kernels.rs")
# At this alignment the five elements end at a guard page.
WITH_A_TAIL = (*ADD, "--size", 5, "--align-start", 44)
SEVEN = ("--call", "out[i] = get(a[i])", "--data-type", "int", "--expr", "a - a + 7")


def faults_of(*args, function):
    return kinds(run(*args, "--call", f"{function}(a, b, out, n)", *WITH_A_TAIL))


@pytest.mark.parametrize(
    ("kernel", "spoiling"),
    [
        pytest.param(X86, "add_spoiling_rbx", marks=on_x86, id="x86"),
        pytest.param((*ARM, *QEMU), "add_spoiling_x19", marks=needs(QEMU[1], QEMU[3]), id="arm"),
    ],
)
def test_faults_in_assembly(kernel, spoiling):
    expected = {
        "add": set(),
        "add_wrong_tail": {"mismatch"},
        "add_overread": {"overread"},
        "add_overwrite": {"overwrite"},
        spoiling: {"abi"},
    }
    assert {name: faults_of(*kernel, function=name) for name in expected} == expected


@on_x86
@needs("nasm")
def test_faults_in_nasm():
    expected = {"TAIL=subss": {"mismatch"}, "LOAD=movups": {"overread"}, "STORE=movups": {"overwrite"}}
    expected["INDEX=rbx"] = {"abi"}
    assert {each: faults_of(*NASM, f"--cflags=-D{each}", function="add_sse") for each in expected} == expected


@needs("rustc")
def test_faults_in_rust():
    expected = {"add_without_tail": {"unwritten"}, "add_overread": {"overread"}, "add_overwrite": {"overwrite"}}
    if platform.machine() == "x86_64":
        expected["add_spoiling_r15"] = {"abi"}
    assert {name: faults_of(*RUST, function=name) for name in expected} == expected


@on_x86
def test_faults_in_an_object_and_an_archive(folder):  # noqa: F811
    subprocess.run(["cc", "-c", X86[1], "-o", "k.o"], check=True)
    subprocess.run(["ar", "rcs", "libk.a", "k.o"], check=True)
    assert faults_of("--codelet", "k.o", function="add_overread") == {"overread"}
    assert faults_of("--link", "libk.a", function="add_spoiling_rbx") == {"abi"}
    assert faults_of("--codelet", "libk.a", function="add_overwrite") == {"overwrite"}


@on_x86
def test_a_repro_line_runs_and_a_note_names_what_was_not_checked():
    written = report(*X86, "--call", "add_overread(a, b, out, n)", *WITH_A_TAIL, diagnose=False)
    again = cli(*shlex.split(written["tests"][0]["repro"])[1:])
    assert again.code == 1 and "add_x86_64.S:32: ADD_FLOATS add_overread" in again.out
    assert "add_x86_64.S is assembly, without AddressSanitizer" in again.out


@on_x86
@needs("nasm")
def test_a_reference_in_c_beside_it():
    calls = ("--call", "add_sse(a, b, out, n)", "--reference-call", "add_f32(a, b, out, n)", "--data-type", "float")
    assert "add.asm is assembly" in assert_passes(*NASM, EXAMPLES / "add.c", *calls)


@needs("rustc")
def test_a_returned_value_a_float_and_arguments_on_the_stack():
    dot = ("--call", "s = dot(x, y, n)", "--signature", "x: float[n], y: float[n] -> s: float", "--expr", "sum(x * y)")
    printed = assert_passes(*RUST, *dot)
    assert "kernels.rs is Rust" in printed and "threads" not in printed
    gemm = (
        *("--call", "gemm(m, n, k, alpha, a, stride(a), b, stride(b), c, stride(c))", "--size", "m=3,n=4,k=5"),
        *("--signature", "alpha: float, a: float[m,k], b: float[k,n] -> c: float[m,n]"),
    )
    assert kinds(run(*RUST, *gemm, "--expr", "alpha * sum(a * b, axis=k)")) == set()


@needs("rustc")
def test_a_panic_is_a_crash_with_its_message_even_under_a_handler_that_loops(folder):  # noqa: F811
    handler = "#[panic_handler] fn halt(_: &core::panic::PanicInfo) -> ! { loop {} }"
    kernel = '#[no_mangle] pub extern "C" fn get(x: i32) -> i32 { panic!("no {}", x.min(0).max(0)) }'
    write({"my k.rs": f"#![no_std]\n{handler}\n{kernel}\n"})
    results = list(run("--codelet", "my k.rs", *SEVEN, "--size", 1))
    assert kinds(results) == {"crash"}
    assert "panicked: no 0" in messages(results) and "my k.rs:3: #[no_mangle]" in messages(results)


@needs("rustc")
def test_strict_turns_on_rusts_overflow_checks(folder):  # noqa: F811
    write({"k.rs": '#[no_mangle] pub extern "C" fn plus(a: i32, b: i32) -> i32 { a + b }\n'})
    call = ("--call", "out[i] = plus(a[i], b[i])", "--operation", "add", "--data-type", "int", "--alias", "none")
    assert "attempt to add with overflow" in messages(run("--codelet", "k.rs", *call, "--size", 3000, "--strict"))


# Each has a function `get`, whose result is in a further file. All are saved as on Windows.
INCLUDING = [
    pytest.param(
        "k.s",
        '.include "value.inc"\n.globl get\nget: mov $VALUE, %eax\nret\n',
        ("my include/value.inc", ".set VALUE, {}"),
        marks=on_x86,
        id="assembly",
    ),
    pytest.param(
        "K.ASM",
        '%include "value.inc"\nglobal get\nget: mov eax, VALUE\nret\n',
        ("my include/value.inc", "%define VALUE {}"),
        marks=[on_x86, needs("nasm")],
        id="nasm",
    ),
    pytest.param(
        "k.rs",
        '#![no_std]\nmod value;\n#[cfg(ON)] #[no_mangle] pub extern "C" fn get(_: i32) -> i32 { value::VALUE }\n',
        ("value/mod.rs", "pub const VALUE: i32 = {};"),
        marks=needs("rustc"),
        id="rust",
    ),
]


@pytest.mark.parametrize(("name", "text", "included"), INCLUDING)
def test_a_change_to_an_included_file_is_seen(name, text, included, folder):  # noqa: F811
    path, template = included
    args = ("--link", name, "--cflags", "'-Imy include' -DON", *SEVEN, "--size", 1)
    write({name: "\ufeff" + text.replace("\n", "\r\n"), path: template.format(7) + "\n"})
    assert kinds(run(*args)) == set()
    write({path: template.format(8) + "\n"})
    assert kinds(run(*args)) == {"mismatch"}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        pytest.param("k.S", "nop\nnonsense\n", "k.S:2", id="assembly"),
        pytest.param("k.asm", "\ufeffnop\nmov eax, missing\n", "k.asm:2: error", marks=[on_x86, needs("nasm")]),
        pytest.param("k.asm", "get: ret\n", "it needs `global get`", marks=[on_x86, needs("nasm")], id="hidden"),
        pytest.param("k.asm", '%include "no.inc"\n', "--cflags=-IFOLDER", marks=[on_x86, needs("nasm")], id="include"),
        pytest.param("k.rs", "\npub fn get() -> i32 { missing }\n", "k.rs:2:23", marks=needs("rustc"), id="rust"),
        pytest.param("k.S", "ldr q0, [x0]\n", "--runner qemu-aarch64", marks=on_x86, id="another processor"),
    ],
)
def test_a_failed_build_names_the_line_or_the_remedy(name, text, expected, folder):  # noqa: F811
    write({name: text})
    assert expected in error_of("--codelet", name, "--backend", "native", *SEVEN)


@pytest.mark.parametrize(("kernel", "remedy"), [(NASM, "apt-get install nasm"), (RUST, "rustup")])
def test_a_missing_tool_is_one_line(kernel, remedy, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name in ("nasm", "rustc") else which(name))
    assert remedy in refusal(*kernel, "--call", "add(a, b, out, n)", *ADD)


def test_only_a_hosts_file_that_is_read_for_an_ipu_is_told_of_the_flag():
    call = ("--call", "missing(a, b, out, n)", *ADD)
    assert "for x86_64; give --backend native" in refusal(*X86[:2], *call)
    assert "for aarch64; give --backend native" in refusal(*ARM[:2], *QEMU, *call)
    assert "--backend" not in refusal("--codelet", EXAMPLES / "add.S", *call)
    assert "can't be run with --backend" in refusal("--codelet", EXAMPLES / "correct.py", *X86[2:])

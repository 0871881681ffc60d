"""Each check of CUDA kernels is tripped by a faulty kernel, and not by its twin."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import EXAMPLES, assert_all_pass, cli, cli_process, kinds, messages, refusal, report
from kernels import needs_nvcc

from codelet_test import run

pytestmark = needs_nvcc

TWINS = Path(__file__).with_name("twins.cu")
NEGATING, SUMMING = (re.findall(r"  TWIN\((\w+)", text) for text in TWINS.read_text().split("void sum("))


def words(name, is_faulty, flags=""):
    function, names, claim = (
        ("negate", NEGATING, "--operation negate --size 71 --data-start 0 --align-start 4 --alias none")
        if name in NEGATING
        else ("sum", SUMMING, "--reduce add --size 40")
    )
    call = ("--codelet", TWINS, "--call", f"{function}(which, faulty, a, out, n)", "--data-type", "float")
    params = ("--param", f"which={names.index(name)}", f"faulty={int(is_faulty)}")
    return (*call, *params, *shlex.split(f"{claim} {flags}"))


def assert_passes(*arguments):
    assert_all_pass(run(*arguments))


# The message must have each of the texts.
FAULTS = {
    "mismatch_at_zero": ["-0"],
    "unwritten_odd_element": ["out[70]"],
    "overread_before_the_test": ["a[71..127]", "thread 7 of block 1", "faulty.cu:18: float value"],
    "overread_in_local_memory": ["its local memory"],
    "overread_in_constant_memory": ["the variable signs", "thread 2 of block 0"],
    "overwrite_by_one": ["out[71]", "thread 7 of block 1", "twins.cu:"],
    "overwrite_in_shared_memory": ["the shared staged", "thread 32 of block 0"],
    "overwrite_of_scratch": ["a buffer from cudaMalloc"],
    "clobber_as_scratch": ["a[INDEX] = out[INDEX]"],
    "misaligned_pairs": ["64-bit access", "float2 pair"],
    "race_between_blocks": ["thread 0 of block 0 wrote what thread 0 of block 1 wrote", "= -a[INDEX]", "12345"],
    "race_with_a_copy": ["was still copying"],
    "race_within_a_warp": ["the shared parts"],
    "race_without_an_atomic": ["*out += own_part"],
    "barrier_with_half_a_warp": ["waiting at a warp's instruction for thread 16"],
    "barrier_in_a_branch": ["waits at another", "if (FAULTY) __syncthreads()"],
    "barrier_for_each_half_warp": ["for thread 16 of block 0, which waits at another"],
    "barrier_under_a_guard": ["for thread 40 of block 0, which has gone past it"],
    "uninitialised_total": ["a variable that was never given a value", "total += a[i]"],
    "uninitialised_parts": ["byte 160 of the shared parts"],
    "uninitialised_scratch": ["byte 280 of a buffer from cudaMalloc"],
    "uninitialised_lane_that_has_ended": ["lane 7, which has ended"],
    "leak_of_scratch": ["100 more bytes"],
    "crash_on_an_assertion": ["n % 4 == 0"],
    "crash_of_a_large_block": ["2048"],
    "crash_of_the_host": ["the host can't touch", "scratch[i] = a[i]"],
    "timeout_past_the_end": ["faulty.cu:5", "thread 0 of block 0"],
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_and_its_twin_passes(name):
    assert_passes(*words(name, False))
    results = list(run(*words(name, True, "--timeout 0.3" if "timeout" in name else "")))
    assert kinds(results) - ({"overread"} if "shared" in name else set()) == {name.partition("_")[0]}
    assert [text for text in FAULTS[name] if text not in messages(results)] == [], messages(results)


@pytest.mark.parametrize(
    "name",
    [
        "race_of_one_value",
        "race_with_a_discarded_read",
        "barrier_after_a_return",
        "barrier_for_each_warp",
        "uninitialised_lane_outside_the_mask",
    ],
)
def test_a_harmless_habit_counts_only_under_strict(name):
    assert_passes(*words(name, True))
    assert_passes(*words(name, False, "--strict"))
    assert kinds(run(*words(name, True, "--strict"))) == {name.partition("_")[0]}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("refused_instruction", "PTX instruction pmevent"),
        ("refused_function", "function cublasScopy_v2"),
        ("refused_variable", "variable blocks_from_elsewhere"),
    ],
)
def test_what_is_not_simulated_is_refused_by_name_once_it_is_reached(name, cause):
    assert_passes(*words(name, False))
    outcome = cli(*words(name, True, "--quiet"))
    assert (outcome.code, outcome.out) == (2, "") and cause in outcome.err


def test_a_kernel_can_print():
    assert "seen 71 0.5 10000000000\n" in cli(*words("printing", True)).err


def test_a_race_is_shrunk_and_is_the_same_on_every_run():
    call = ("--call", "race_on_the_next_tile(a, b, out, m, n, k)", "--operation", "matmul", "--data-type", "float")
    first, second = (cli("--codelet", EXAMPLES / "kernels.cu", *call, "--size", "m=5,k=40,n=3") for _ in range(2))
    assert first == second and "race in [m=1,k=17,n=1]" in first.out


@pytest.mark.parametrize(("index", "found"), [("size_t", set()), ("unsigned", {"unwritten"})])
def test_the_end_of_a_huge_grid_shows_an_index_that_wraps(tmp_path, index, found):
    source = tmp_path / "wide.cu"
    source.write_text(
        "__global__ void negate(const float *a, float *out, size_t n) {"
        f"{index} i = blockIdx.x * ({index})blockDim.x + threadIdx.x; if (i < n) out[i] = -a[i]; }}"
    )
    call = ("--call", "negate<<<(n + 255) / 256, 256>>>(a, out, n)", "--operation", "negate", "--data-type", "float")
    results = list(run("--codelet", source, *call, "--thorough"))
    assert kinds(results) == found
    assert any(f"after:{2**32}" in each.name and each.status != "unchecked" for each in results)


def test_a_small_grid_that_would_walk_through_all_the_zeros_is_unchecked_and_not_late():
    call = ("--call", "walk<<<2, 64>>>(a, out, n)", "--operation", "negate", "--data-type", "float")
    results = run("--codelet", TWINS, *call, "--size", 100, "--preceded-by", 2**31)
    assert [result.status for result in results] == ["unchecked"] and "walks through" in " ".join(results.notes)


def test_a_struct_of_the_file_can_be_an_operand_and_a_line_of_latin_1_is_quoted(tmp_path):
    (tmp_path / "k.cu").write_bytes(
        b"struct pair { short low; int high; };\n__global__ void f(const pair *x, int *y) { *y = x[1].high; } // \xe9\n"
    )
    call = ("--call", "f<<<1, 1>>>(x, y)", "--reference-call", "*y = 0", "--size", 1)
    found = messages(run("--codelet", tmp_path / "k.cu", *call, "--signature", "x: pair[n] -> y: int[1]"))
    assert "8 byte(s) past the end of x" in found and "*y = x[1].high;" in found


def test_nvccs_own_division_of_128_bits_agrees_with_the_hosts(tmp_path):
    source = tmp_path / "wide.cu"
    source.write_text(
        "__host__ __device__ uint64_t f(uint64_t x, uint64_t y) {"
        "unsigned __int128 p = (unsigned __int128)x * y; return p % (y / 3 | 1) ^ p / (x / 1000 | 1); }"
        "__global__ void g(const uint64_t *a, const uint64_t *b, uint64_t *out) { *out = f(*a, *b); }"
    )
    calls = ("--call", "g<<<1, 1>>>(a + i, b + i, out + i)", "--reference-call", "out[i] = f(a[i], b[i])")
    assert_passes("--codelet", source, "--include", "stdint.h", *calls, "--data-type", "uint64", "--size", 2000)


def test_a_param_can_be_a_templates_argument_or_an_arrays_length():
    call = "char unused[size]; static_assert(size == 3); mismatch_at_zero<faulty><<<1, 64>>>(a, out, n)"
    flags = "--param faulty=1 size=3 --operation negate --data-type float --size 1 --input-value a=0"
    assert kinds(run("--codelet", EXAMPLES / "faulty.cu", "--call", call, *flags.split())) == {"mismatch"}


def test_without_nvcc_one_line_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda _: None)
    monkeypatch.setattr("codelet_test.backends.cuda.nvcc.find_spec", lambda _: None)
    assert "codelet-test[cuda]" in refusal(*words("printing", False))


def test_a_compile_error_names_the_users_line(tmp_path):
    (tmp_path / "broken.cu").write_bytes(b"\xef\xbb\xbf// Saved on Windows.\r\n__global__ void f() { nothing; }\r\n")
    outcome = cli_process(
        "--codelet", "broken.cu", "--call", "f<<<1, 1>>>(a, out)", "--expr", "a", "--data-type", "int", cwd=tmp_path
    )
    assert outcome.code == 2 and 'broken.cu(2): error: identifier "nothing"' in outcome.err


def test_a_scan_tests_launchers_and_names_the_kernels_that_it_cannot_launch():
    rows = {row["name"]: row for row in report("scan", TWINS.with_name("launchers.cu"), diagnose=False)["kernels"]}
    assert {name: (row["status"], row["held_to"], row["faults"]) for name, row in rows.items()} == {
        "negate": ("passed", "NEGATE", []),
        "multiply": ("failed", "MULTIPLY", ["overread", "overwrite"]),
        "bend_cpu": ("passed", "its variants", []),
        "bend_gpu": ("passed", "bend_cpu", []),
        **dict.fromkeys(("negate_each", "multiply_each", "bend_each"), ("not-understood", None, [])),
    }
    assert "negate(a, out, n, 0)" in rows["negate"]["command"] and "n, 128)" in rows["multiply"]["command"]

"""Triton kernels, run with no GPU. All but the last two tests share one process that has imported both files."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import EXAMPLES, assert_all_pass, cli, kinds, messages, refusal

from codelet_test import run

pytestmark = pytest.mark.skipif(not (find_spec("triton") and find_spec("torch")), reason="needs the extra `triton`")

FILES = ("--codelet", EXAMPLES / "triton_kernels.py", Path(__file__).with_name("twins.py"))
GRID = "[(triton.cdiv(n, 16),)]"
ADD = "--operation add --data-type float --size 40"
NEGATE = "--operation negate --data-type float --size 40"
SUM = "--reduce add --data-type float --size 40"
ROWS = "--signature 'a: float[m,n] -> out: float[m,n]' --expr=-a"
LOCK = "torch.zeros(1, dtype=torch.int32)"
TABLE = "torch.tensor([a.data_ptr(), out.data_ptr()], device='cuda')"


def words(call, flags):
    return (*FILES, "--call", call, *shlex.split(flags))


def results_of(call, flags):
    return list(run(*words(call, flags)))


def assert_passes(call, flags):
    assert_all_pass(results_of(call, flags))


# The call has `{}` where the twins differ. The message must have each of the texts.
@pytest.mark.parametrize(
    ("call", "right", "faulty", "flags", "kind", "texts"),
    [
        (
            f"{{}}{GRID}(a, b, out, n, 16)", "add", "overread_without_a_mask", ADD,
            "overread", ["b[40..47]", "in program 2 of", "tl.load(b + offsets), mask)"],
        ),
        (
            f"{{}}{GRID}(a, b, out, n, 16)", "add", "overwrite_by_one", ADD,
            "overwrite", ["out[40]", "in program 2 of", "offsets <= n)"],
        ),
        (f"negate{GRID}(a, out, n{{}})", "", ", FAULT='before'", NEGATE, "overread", ["a[-1]", "in program 0 of"]),
        (f"negate{GRID}(a, out, n{{}})", "", ", FAULT='clobber'", NEGATE, "clobber", ["values + 1"]),
        (f"negate{GRID}(a, out, n{{}})", "", ", FAULT='misaligned'", NEGATE, "misaligned", ["tl.int8"]),
        (f"negate{GRID}(a, out, n{{}})", "", ", BLOCK=24", NEGATE, "crash", ["power of 2", "tl.arange(0, BLOCK)"]),
        ("out = negated(a{})", "", ", int.__floordiv__", NEGATE, "unwritten", ["out[32..39]"]),
        (f"negate_by_table[(1,)]({TABLE}, n{{}})", "", ", 1", NEGATE, "overread", ["a[40]"]),
        ("negate_by_descriptor[(1,)](a, out, n{})", "", ", 1", NEGATE, "overread", ["a[40..43]"]),
        ("negate_in_steps[(1,)](a, out, n{})", "", ", 3", f"{NEGATE} --timeout 0.5", "timeout", ["twins.py:"]),
        (
            f"out.zero_(); {{}}{GRID}(a, out, n, 16)", "sum_of_blocks", "race_without_an_atomic", SUM,
            "race", ["program 0 wrote what program 1", "tl.store(out, tl.load(out)"],
        ),
        (f"out.zero_(); sum_under_a_lock{GRID}(a, out, {LOCK}, n{{}})", "", ", 'relaxed'", SUM, "race", ["+ part"]),
        (
            f"out.zero_(); {{}}{GRID}(a, out, n, 16)", "sum_of_blocks", "uninitialised_without_other", SUM,
            "uninitialised", ["in program 2 of", "the load is at"],
        ),
        ("sum_in_one_block[(1,)](a, out, n{})", "", ", False", SUM, "uninitialised", ["values = tl.load("]),
    ],
)  # fmt: skip
def test_a_fault_is_named_and_its_twin_passes(call, right, faulty, flags, kind, texts):
    assert_passes(call.format(right), flags)
    results = results_of(call.format(faulty), flags)
    assert kinds(results) == {kind}
    assert [text for text in texts if text not in messages(results)] == []


def test_a_block_pointer_is_checked_or_else_said_to_be_gone():
    right, faulty = (results_of(f"negate_by_block_pointer[(1,)](a, out, n, {axes})", NEGATE) for axes in ((0,), ()))
    if "make_block_ptr" in messages(right):  # Triton 3.9 has none.
        assert kinds(right) == {"crash"}
    else:
        assert (kinds(right), kinds(faulty)) == (set(), {"overread"})


def test_a_wrappers_own_buffer_is_watched():
    assert_passes("out = through_scratch(a)", NEGATE)
    assert "4 byte(s) past the end of out, a buffer of 39" in messages(
        results_of("out = through_scratch(a, 1)", NEGATE)
    )


def test_an_undefined_lane_in_a_wrappers_buffer_counts_only_if_it_reaches_the_result():
    call = "own = torch.empty(1); sum_in_one_block[(1,)](a, own, n, False); out[:] = {}"
    assert_passes(call.format("a.double().sum()"), SUM)
    assert kinds(results_of(call.format("own"), SUM)) == {"uninitialised"}


@pytest.mark.parametrize("peeks", [False, True])
def test_a_harmless_race_counts_only_under_strict(peeks):
    call = f"negate_in_every_program[(2,)](a, out, n, {peeks})"
    assert_passes(call, NEGATE)
    assert kinds(results_of(call, f"{NEGATE} --strict --alias none")) == {"race"}


def test_a_program_that_waits_for_a_later_one_is_unchecked():
    results = run(*words(f"negate_after_all_have_started{GRID}(a, out, n, {LOCK})", f"{NEGATE} 16"))
    assert {result.as_dict()["size"][0]: result.status for result in results} == {16: "passed", 40: "unchecked"}
    assert any("waits for another" in note for note in results.notes)


def test_a_program_that_keeps_reaching_new_elements_is_not_late():
    assert_passes("negate_in_steps[(1,)](a, out, n)", "--operation negate --data-type float --size 3000 --timeout 0.5")


@pytest.mark.parametrize(
    "call",
    [
        "out = as_operator(a)",
        "x = torch.zeros(n, requires_grad=True); Negation.apply(x).backward(a); out = x.grad",
        "with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.nvtx.range('x'): out = negated(a)",
        "assert torch.cuda.get_device_properties(0).L2_cache_size and torch.cuda.mem_get_info(); out = negated(a)",
        "with torch.device('cuda'): out = negated(a * torch.ones(n))",
    ],
)
def test_torch_behaves_as_if_it_had_a_gpu(call):
    assert_passes(call, f"{NEGATE} 0")


def test_each_autotune_configuration_is_a_test_that_can_be_repeated():
    failed, *others = results_of(f"tuned{GRID}(a, out, n)", NEGATE)
    assert "config:0 (BLOCK=8)" in failed.name and [each.status for each in others] == ["passed", "passed"]
    (again,) = run(*shlex.split(failed.repro)[1:])
    assert (again.name, kinds([again])) == (failed.name, {"unwritten"})


def test_a_flip_moves_undefined_lanes_and_does_not_spread_them():
    flags = "--reference-call 'out = a.flip(0)' --data-type float --size 5"
    assert_passes("reverse[(1,)](a, out, n, 8)", flags)
    assert "uninitialised" in kinds(results_of("reverse[(1,)](a, out, n, 8, 1)", flags))


def test_assertions_count_when_debugging_and_under_strict():
    assert_passes("negate_few[(1,)](a, out, n, 39)", f"{NEGATE} 1")
    assert_passes("negate_few[(1,)](a, out, n, 40, debug=True)", NEGATE)
    assert "too many" in messages(results_of("negate_few[(1,)](a, out, n, 39, debug=True)", NEGATE))
    assert "too few" in messages(results_of("negate_few[(1,)](a, out, n, 40)", f"{NEGATE} 1 --strict --alias none"))


def test_a_kernel_can_be_a_key_and_take_a_pointer_that_is_no_tensor():
    call = "{{negate_few: 1}}; negate_few[(1,)](Pointer(a, {}), out, n, 64)"
    assert_passes(call.format(0), NEGATE)
    assert "overread" in kinds(results_of(call.format(1), NEGATE))


def test_reset_to_zero_is_needed_for_the_timing_runs_and_does_nothing_after_them():
    strictly = f"{SUM} --strict"
    assert_passes(f"out.zero_(); resetting{GRID}(a, out, n)", strictly)
    assert kinds(results_of(f"out.zero_(); piling_up{GRID}(a, out, n)", strictly)) == {"mismatch"}
    for flags in (SUM, strictly):
        assert kinds(results_of(f"resetting{GRID}(a, out, n)", flags))


def test_the_end_of_a_huge_grid_shows_offsets_that_wrap():
    flags = f"{ROWS} --size m=5,n=67 --preceded-by 32063488 --data-start 0"
    assert_passes("negate_rows[(m,)](a, out, n, n)", flags)
    assert "overread" in kinds(results_of("negate_rows_in_32_bits[(m,)](a, out, n, n)", flags))


def test_thorough_adds_tests_past_2_to_the_31_and_32():
    call = "overread_past_2_to_the_31[(triton.cdiv(n, 4096),)](a, b, out, n, 4096)"
    results = results_of(call, "--operation add --data-type float --thorough")
    failed = [result.name.rpartition("after:")[2] for result in results if result.status != "passed"]
    assert failed == [str(2**31), str(2**32)] and "overread" in kinds(results)


def test_a_failed_sweep_is_shrunk_and_a_launch_on_import_is_noted():
    outcome = cli(*words("out = negated(a, int.__floordiv__)", "--operation negate --data-type float --size 16..50"))
    assert outcome.code == 1 and "unwritten in [1]" in outcome.out
    assert "twins.py launches a kernel on import" in outcome.out


@pytest.mark.parametrize(
    ("operation", "types"), [("argmax", "float bfloat16"), ("cumsum", "float bfloat16"), ("layer_norm", "float")]
)
def test_folds_of_rows(operation, types):
    flags = f"--operation {operation} --data-type {types} --size m=2,n=37"
    assert_passes(f"on_rows[(m,)](a, out, n, {operation!r})", flags)


def test_a_matrix_product_on_a_grid_of_two_axes():
    assert_passes("out = matmul(a, b)", "--operation matmul --data-type half bfloat16 --size m=17,k=19,n=33")


def test_only_a_kernel_with_a_dot_product_gets_the_note_on_tf32():
    product = run(*words("out = matmul(a, b)", "--operation matmul --data-type float --size 2"))
    plain = run(*words("out = negated(a)", NEGATE))
    assert [any("TF32" in note for note in each.notes) for each in (product, plain)] == [True, False]


# With NumPy's arrays, a reference call computes in ml_dtypes. Every pair of edge values is among the data.
EXACTLY = "--arrays numpy --size 4000 --data-start 0"
NARROW = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


@pytest.mark.parametrize(
    ("function", "reference"),
    [("plus", "a + b"), ("times", "a * b"), ("smaller_by_comparison", "np.where(a < b, a, b)")],
)
def test_bfloat16_arithmetic_is_that_of_ml_dtypes(function, reference):
    assert_passes(
        f"each({function}, a, b, out)", f"{EXACTLY} --data-type bfloat16 --reference-call 'out = {reference}'"
    )


@pytest.mark.parametrize("narrow", NARROW)
def test_casts_are_those_of_ml_dtypes(narrow):
    for source, target in (("float", narrow), (narrow, "float"), ("half", narrow)):
        flags = f"{EXACTLY} --data-type {source} --output-type {target} --reference-call 'out[:] = a.astype(out.dtype)'"
        assert_passes("each(first, a, a, out)", flags)


def test_a_cast_that_truncates_is_not_one_that_rounds():
    flags = f"{EXACTLY} --finite-only --data-type float --output-type bfloat16 --reference-call"
    truncation = "'out[:] = (a.view(np.uint32) >> 16).astype(np.uint16).view(out.dtype)'"
    assert_passes("each(truncated, a, a, out)", f"{flags} {truncation}")
    assert kinds(results_of("each(first, a, a, out)", f"{flags} {truncation}")) == {"mismatch"}


def test_a_cast_to_fp8_clamps_under_saturate():
    flags = "--data-type float --output-type float8_e4m3fn --size 8 --input-value a=1000 --saturate"
    assert_passes("each(first, a, a, out)", f"{flags} --arrays numpy --reference-call 'out[:] = 448 + 0 * a'")


@pytest.mark.parametrize("narrow", NARROW)
def test_a_dot_of_narrow_operands(narrow):
    signature = f"a: {narrow}[m,k], b: {narrow}[k,n] -> out: float[m,n]"
    assert_passes("product_of_tiles[(1,)](a, b, out)", f"--signature '{signature}' --operation matmul --size 32")


def test_a_sum_of_bfloat16():
    assert_passes("sum_in_one_block[(1,)](a, out, n)", "--reduce add --data-type bfloat16 --size 1 40")


@pytest.mark.parametrize(("call", "operation"), [("each(tanh, a, a, out)", "tanh"), ("each(power, a, b, out)", "pow")])
def test_libdevice_by_either_import(call, operation):
    assert_passes(call, f"--operation {operation} --data-type float double --size 4000 --data-start 0")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("each(in_assembly, a, b, out)", "inline assembly (add.f32"),
        ("each(unknown_to_libdevice, a, b, out)", "__nv_fadd_rz"),
        ("add[(1,)](a, b, out, n)", "missing a required argument: 'BLOCK'"),
    ],
)
def test_what_cannot_run_is_refused_by_name(call, cause):
    assert cause in refusal(*words(call, f"{ADD} --quiet"))


_CHECK = """
import sys
sys.path.insert(0, {examples!r})
import codelet_test, triton_kernels as kernels

flags = dict(signature="x: float[m,n] -> y: float[m,n]", expr="softmax(x, axis=n)", size="m=3,n=33")
codelet_test.check(kernels.softmax, **flags).assert_passed()
print(sorted({{result.status for result in codelet_test.check(kernels.softmax, "--strided", **flags)}}))

from triton.runtime import interpreter

# As if a later Triton had another way to memory.
interpreter.InterpreterBuilder.create_store = lambda *_: None
try:
    codelet_test.check(kernels.softmax, **flags)
except codelet_test.UsageError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def printed_by_a_users_script(tmp_path_factory):
    """It has imported Triton's interpreter by itself, before the harness could take that over."""
    script = tmp_path_factory.mktemp("script") / "script.py"
    script.write_text(_CHECK.format(examples=str(EXAMPLES)))
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_check_takes_a_wrapper(printed_by_a_users_script):
    assert printed_by_a_users_script[0] == "['failed', 'passed']"


def test_a_dead_hook_is_refused(printed_by_a_users_script):
    assert "went unseen" in printed_by_a_users_script[1] and "the versions tested are" in printed_by_a_users_script[1]

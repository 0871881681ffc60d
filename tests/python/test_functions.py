"""NumPy functions through the command line. tests/conformance has each plain kind of fault, and each reference."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, EXAMPLES, cli, kinds, messages, refusal, report
from processes import Family, until

from codelet_test import run

ADD = "--operation add --data-type float"
OURS = f"--codelet {shlex.quote(str(Path(__file__).with_name('functions.py')))} {ADD}"
EXAMPLE = f"--codelet {shlex.quote(str(EXAMPLES / 'array_functions.py'))}"
ROW_SUMS = "--signature 'x: float[m,n] -> y: float[m]' --expr 'sum(x, axis=n)'"


def results_of(call, flags):
    return list(run("--call", call, *shlex.split(flags)))


def statuses(call, flags):
    return [result.status for result in results_of(call, flags)]


def test_a_ufunc_passes_the_default_sweep():
    found = statuses("np.add(a, b, out=out)", f"--import numpy {ADD}")
    assert set(found) == {"passed"} and len(found) > 1000


@pytest.mark.parametrize(
    ("call", "flags"),
    [
        ("out = a + b", "--operation add --data-type bfloat16 int8 complex64 --size 0..20 --strided"),
        ("np.add(a, b, out=out)", f"{ADD} --size 0..9 --strict"),
        ("out[i] = a[i] + b[i]", f"{ADD} --size 0..9"),
        ("a += scalar(b)", f"{ADD} --size 0..9"),
        ("out = a < b", "--operation less_than --data-type half --size 40"),
        ("out = a.astype(np.float16)", "--data-type float --cast half --size 40"),
        ("out = float(a.sum())", "--reduce add --data-type float --size 0..9"),
        ("out = a * j", "--expr 'a * k' --param k=2 k=3 --setup 'j = k' --data-type int --domain -99:99 --size 9"),
        ("out = softmax(a)", "--operation softmax --data-type float --size n=1..9"),
        ("out = a @ b", "--operation matmul --data-type float --size m=2,k=3,n=0..4 --strided"),
        ("y += s * x", "--signature 's: float, x: float[n], y: float[n] -> y: float[n]' --expr 'y + s * x' --size n=5"),
        (
            "lo, hi = x.min(), x.max()",
            "--signature 'x: int[n] -> lo: int, hi: int' --expr 'lo = min(x); hi = max(x)' --size n=1..5",
        ),
        ("y = x.sum(1); assert stride(x) * 4 == x.strides[0]", f"{ROW_SUMS} --size m=2,n=3"),
    ],
)
def test_a_right_function_passes(call, flags):
    assert set(statuses(call, f"{EXAMPLE} {flags}")) == {"passed"}


@pytest.mark.parametrize(
    ("call", "flags", "kind", "words"),
    [
        ("out = reads_before(a, b)", f"{OURS} --size 5", "overread", "before the start of a"),
        ("out = reads_after(a, b)", f"{OURS} --size 5 --align-start 44", "overread", "read b[5]"),
        ("writes_before(a, b, out)", f"{OURS} --size 5", "overwrite", "2 byte(s) before the start of out"),
        ("writes_back(a, b, out)", f"{OURS} --size 16", "overwrite", "written back"),
        ("ignores_strides(a, b, out)", f"{OURS} --size 5 --view out=step --ignore-data", "overwrite", "steps over"),
        ("out = (a + b)[1:]", f"{OURS} --size 5", "mismatch", "the shape (4,) for out, and not (5,)"),
        ("out = list(a + b)", f"{OURS} --size 5", "mismatch", "a list for out"),
        (
            "out = mismatch_in_type(a)",
            f"{EXAMPLE} --expr a/2 --data-type float --size 5",
            "mismatch",
            "float64 for out, and not float32",
        ),
        ("y = mismatch_on_views(x)", f"{EXAMPLE} {ROW_SUMS} --size m=3,n=4 --view transpose", "mismatch", "y["),
        ("out = clobber_to_save_memory(a, b)", f"{EXAMPLE} {ADD} --size 5", "clobber", "which is an input"),
        (
            "out = crash_on_empty_input(a)",
            f"{EXAMPLE} --operation negate --data-type float --size 0",
            "crash",
            "return -a if np.abs(a).max()",
        ),
        ("out = a + b; np.empty(10**15)", f"{OURS} --size 1", "crash", "MemoryError"),
        ("out = wrong_in_call(a, b, 7)", f"{OURS} --size 5 --calls 9", "mismatch", "first changed in call 7 of 9"),
        ("out = wrong_in_call(a, b, 2)", f"{OURS} --size 5", "mismatch", "the first call was right"),
        ("out = wrong_in_call(a, b, 1)", f"{OURS} --size 5", "mismatch", "Failed: mismatch"),
    ],
)
def test_a_fault_is_told_and_its_command_shows_it_again(call, flags, kind, words):
    results = results_of(call, flags)
    assert kinds(results) == {kind} and words in messages(results)
    (again,) = run(*shlex.split(results[0].repro)[1:])
    assert again.faults == results[0].faults


def test_a_wrong_first_call_is_not_said_to_be_right():
    assert "was right" not in messages(results_of("out = wrong_in_call(a, b, 1)", f"{OURS} --size 5"))


def test_only_strided_finds_a_function_that_takes_contiguity_for_granted():
    call, flags = "y = mismatch_on_views(x)", f"{EXAMPLE} {ROW_SUMS} --size m=3,n=4"
    assert statuses(call, flags) == ["passed"]
    failed = [result.name for result in results_of(call, f"{flags} --strided") if result.faults]
    assert failed and all("view:x=transpose" in name for name in failed)


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("segfault", "SIGSEGV (Segmentation fault) at address 0x8\n  at "),
        ("abort", "SIGABRT (Aborted), after printing: the last words"),
        ("_exit", "called exit(7)"),
        ("exit", "raised SystemExit"),
    ],
)
def test_the_run_goes_on_after_a_function_ends_its_process(how, words):
    results = results_of(f"out = ends(a, b, {how!r})", f"{OURS} --size 2..4")
    assert [result.status for result in results] == ["passed", "failed", "passed"]
    assert kinds(results) == {"crash"} and words in messages(results)


def test_a_function_that_keeps_dying_leaves_the_rest_of_its_batch_unchecked():
    assert statuses("out = ends(a, b, '_exit')", f"{OURS} --size {'3 ' * 22}") == ["failed"] * 20 + ["unchecked"] * 2


def test_a_function_that_keeps_hanging_in_c_is_spared_longer_tests():
    found = statuses("out = hangs_in_c(a, b)", f"{OURS} --size 3 4 5 6 7 1 --group-tests 3 --timeout 0.2")
    assert found == ["failed"] * 3 + ["unchecked"] * 2 + ["passed"]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_run_that_is_stopped_leaves_no_process(number, code, tmp_path):
    family, told = Family(), tmp_path / "hangs"
    command = [*COMMAND, "--call", "out = hangs_in_c(a, b)", *shlex.split(f"{OURS} --size 3 --timeout 100")]
    with subprocess.Popen(command, env=family.environment | {"TELL_HANG": str(told)}, stdout=subprocess.DEVNULL) as it:
        until(told.exists)
        it.send_signal(number)
        assert it.wait(60) == code
    until(lambda: not family.members())


def test_what_a_function_prints_is_cut_short_and_stays_out_of_a_report():
    outcome = cli("--call", "out = prints(a, b)", *shlex.split(f"{OURS} --size 1..600 --quiet --json -"))
    assert json.loads(outcome.out)["summary"]["passed"] == 600
    assert "from Python \\x1b[2J\n" in outcome.err and "no more of what" in outcome.err and len(outcome.err) < 12_000
    assert "from C" in cli("--call", "out = prints(a, b)", *shlex.split(f"{OURS} --size 1")).err


@pytest.mark.parametrize(
    ("call", "flags", "words"),
    [
        ("out = print(a, b", "", "is not Python"),
        ("return a + b", "", "is not Python"),
        ("out = printss(a, b)", "", "did you mean prints?"),
        ("out = np.addd(a, b)", "", "did you mean add?"),
        ("out = torch.add(a, b)", "", "give --import torch"),
        ("out = a.add(b)", "", "--arrays"),
        ("out = prints(a, b, n)", "", "takes 2 positional arguments"),
        ("out = -a", "", "write it as 'out = kernel(a, b)'"),
        ("np.add(a, b)", "", "write 'out = np.add(a, b)'"),
        ("out = a + b", "--setup 'x = y'", "--setup 'x = y' uses y"),
        ("out = a + b", "--view tranpose", "did you mean transpose?"),
        ("out = a + b", "--import nothing_of_the_kind", "No module named"),
    ],
)
def test_a_slip_is_refused(call, flags, words):
    assert words in refusal("--call", call, *shlex.split(f"{OURS} --size 3 --quiet {flags}"))


def test_a_call_of_numpy_without_an_import_is_not_taken_for_c():
    assert "give --import numpy" in refusal("--call", "out = np.add(a, b)", *ADD.split())


@pytest.mark.parametrize(
    ("text", "words"), [("x = 1\nraise OSError('no data')", "at line 2: OSError: no data"), ("def f(:", "SyntaxError")]
)
def test_a_file_that_does_not_import_is_refused(text, words, tmp_path):
    (tmp_path / "k.py").write_text(text)
    assert words in refusal("--codelet", "k.py", "--call", "out = a + b", *ADD.split(), cwd=tmp_path)


def test_a_batch_finds_a_file_in_a_package_as_an_editor_on_windows_saved_it(tmp_path):
    package = tmp_path / "my code" / "ops"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "signs.py").write_text("SIGN = 1\n")
    (package / "add.py").write_bytes(
        b"\xef\xbb\xbffrom .signs import SIGN\r\ndef add(a, b):\r\n  return a + SIGN * b\r\n"
    )
    (package.parent / "add.opts").write_text(f"--codelet ops/add.py --call 'out = add(a, b)' {ADD} --size 5")
    assert cli("batch", tmp_path).code == 0
    (package / "signs.py").write_text("SIGN = -1  # Saved again.\n")
    assert cli("batch", tmp_path, diagnose=False).code == 1


def test_accuracy_takes_a_python_reference_call():
    flags = "accuracy --import numpy --data-type half --call 'out = np.nextafter(a, a + a)' --domain 1:2"
    (entry,) = report(*shlex.split(flags), "--reference-call", "out = a")["tests"]
    assert (entry["max_ulp"], entry["inputs"]) == (1, 1025)


def test_cycles_times_a_function_against_its_reference_call():
    flags = f"--import numpy {ADD} --size 99 --cycles --call 'out = a + b' --reference-call 'out = b + a'"
    (entry,) = report(*shlex.split(flags))["tests"]
    assert entry["ns_per_element"] > 0 and entry["speedup"] > 0


def test_a_numpy_function_brings_in_no_other_library():
    """Neither into the harness, nor into the process that makes the call."""
    others = "not {'torch', 'triton', 'jax', 'numba'} & sys.modules.keys()"
    words = ["--import", "sys", "--call", f"out = a + b; assert {others}", *ADD.split(), "--size", "3"]
    program = f"import sys, codelet_test; assert next(codelet_test.run(*{words})).status == 'passed' and {others}"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_an_exception_for_an_empty_input_hides_no_other(tmp_path):
    source = tmp_path / "add.v2.py"
    source.write_text(
        "def add(a, b):\n    if not len(a): raise ValueError('empty')\n"
        "    if len(a) > 40: raise IndexError('long')\n    return a + b\n"
    )
    words = ("--codelet", source, "--call", "out = add(a, b)", "--operation", "add", "--data-type", "float", "--quiet")
    alone, both = cli(*words, "--size", 50).out, cli(*words, "--size", 0, 50, 45).out
    assert "crash in a: [41]" in alone and "ValueError" not in alone
    assert "ValueError: empty" in both and "another exception, in a: [45]" in both and "IndexError: long" in both

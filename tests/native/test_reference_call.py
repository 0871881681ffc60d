"""`--reference-call` and `--alias`. The examples in differential.c run with the corpus."""

import shlex

import pytest
from helpers import EXAMPLES, cli, refusal, report
from kernels import needs_compiler

pytestmark = needs_compiler

FILE = ("--codelet", EXAMPLES / "differential.c", "--data-type", "uint")
MEAN = (*FILE, "--call", "mean(a, b, out, n)")
SCALAR = ("--reference-call", "mean_scalar(a, b, out, n)")


def test_each_fault_of_the_reference_is_its_own():
    faults = {2: "out[n] = 0", 3: "out[0] = a[n]", 5: "a[0]++", 6: "__builtin_trap()", 7: "out[0] ^= before"}
    call = "unsigned before = out[0]; mean_scalar(a, b, out, n - (n == 4));"
    call += "".join(f"if (n == {n}) {statement};" for n, statement in faults.items())
    tests = report(*MEAN, "--reference-call", call, "--size", "1..8", "--jobs", 2, diagnose=False)["tests"]
    found = [[(fault["kind"], fault["message"].split()[0]) for fault in test["faults"]] for test in tests]
    kinds = ["overwrite", "overread", "unwritten", "clobber", "crash", "mismatch"]
    assert found == [[], *([("reference", kind)] for kind in kinds), []]


def test_an_aliased_failure_is_named_and_repeated_alone():
    written = report(*FILE, "--call", "mean_overlaps(a, b, out, n)", *SCALAR, "--alias", "b", "--size", 7, 8)
    tests, (failure,) = written["tests"], written["failures"]
    assert [(test.get("alias"), test["status"]) for test in tests if test["size"] == [7]] == [
        (None, "passed"),
        ("b", "failed"),
    ]
    assert failure["vertex"].endswith(" out=b") and failure["patterns"][0] == "only when out is b"
    assert cli(*shlex.split(failure["repro"])[1:]).out.endswith("\n1 codelets tests run in total; 1 failed\n")


def test_an_operand_in_a_list_of_initialisers_is_not_declared_there():
    call = "unsigned both[] = {a[i], b[i], a[i]}; out[i] = both[0] + both[1]"
    assert cli("list", "--call", call, "--operation", "add", "--data-type", "uint").code == 0


def test_cycles_gives_the_speed_up_over_the_reference(tmp_path):
    (test,) = report(*MEAN, *SCALAR, "--size", 64, "--cycles", "--html", tmp_path / "page.html")["tests"]
    assert test["speedup"] == pytest.approx(test["reference_ns_per_element"] / test["ns_per_element"])


def test_subnormals_may_be_flushed_only_under_the_flag():
    calls = ("--call", "out[i] = (a[i] * 1e30f > -1e-8f && a[i] * 1e30f < 1e-8f ? a[i] * 0 : a[i]) * 1e30f")
    words = (*calls, "--reference-call", "a[i] *= 1e30f", "--data-type", "float", "--size", 999, "--data-start", 0)
    assert report(*words)["failures"][0]["contract_flags"] == ["--flush-subnormals"]
    assert cli(*words, "--flush-subnormals").code == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((*MEAN, *SCALAR, "--expr", "a + b"), "--expr and --reference-call both say"),
        ((*MEAN, "--reference-call", "out[i] = a[i]"), "--reference-call 'out[i] = a[i]' does not use b"),
        ((*MEAN, "--reference-call", "out[i] = a[i] + b[0]"), "b is a single value in only one"),
        (("tensor", "--operation", "add", *SCALAR), "this command has no --reference-call"),
        ((*MEAN, "--operation", "add", "--alias", "c"), "no input of the call, which has a and b"),
        ((*MEAN, "--operation", "add", "--alias", ""), "no input of the call"),
        ((*MEAN, "--operation", "add", "--alias-only"), "needs --alias"),
        ((*FILE, "--call", "a[i] += b[i]", "--operation", "add", "--alias", "a"), "works in place already"),
        ((*FILE, "--call", "out[i] = a[i]", "--cast", "short", "--alias", "a"), "differ in size"),
        ((*FILE, "--call", "out[i] = a[i] + b[0]", "--operation", "add", "--alias", "b"), "is a single value"),
        (("--vertex", "Add", "--alias", "a"), "for a plain C or C++ function"),
    ],
)
def test_contradictions_are_refused(words, cause):
    assert cause in refusal(*words)

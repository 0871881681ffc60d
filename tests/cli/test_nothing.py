"""A run never passes on nothing, and says what it left out."""

import json
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from helpers import ADD_HALF, cli, codelet_file, elementwise, refusal, report

from codelet_test import UsageError, run

SQRT = ("--vertex", "UnaryOp1D", "--operation", "sqrt", "--data-type", "float", "--size", "0..5")
SOURCE = """
/* #define GO(a, out, n) f(a, out, n, idle) */
#define INNER scale
#define GO(idle, out, n) f(idle, out, n, INNER)
void f(const float *a, float *out, long n, float s) { for (long i = 0; i < n; i++) out[i] = a[i] * s; }
"""


def notes(*args, cwd=None):
    return "\n".join(report(*args, cwd=cwd)["notes"])


@pytest.mark.parametrize("command", [(), ("list",)])
@pytest.mark.parametrize(
    "words",
    [
        (*ADD_HALF, "--size-multiple", 8, "--size", "0..7"),
        (*ADD_HALF, "--min-size", 8, "--size", 3),
        # Only the 2D vertex sees the second row.
        ("--vertex", "BinaryOp1D", "BinaryOp2D", "--operation", "add", "--size-multiple", 8, "--size", "[8,3]"),
    ],
)
def test_a_contract_that_leaves_no_element_is_refused(command, words):
    assert "would be tested on nothing; the next that fits is 8" in refusal(*command, *words)


def test_a_sweep_of_which_only_the_empty_size_fits_is_refused():
    path = codelet_file(elementwise(lambda a: -a, operation="negate", data_type="half"))
    assert "--size-multiple 1000000" in refusal("--codelet", path, "--size-multiple", 10**6)


def test_a_plain_size_of_zero_is_a_test():
    assert cli(*ADD_HALF, "--size", 0, "--size-multiple", 8).out.endswith("1 codelets tests run in total; All passed\n")


@pytest.mark.parametrize("text", ["", "\ufeff# nothing\n\n", "@inner.txt"])
def test_an_empty_options_file_is_refused(tmp_path, text):
    (tmp_path / "inner.txt").write_text("# nothing\n")
    (tmp_path / "e.opts").write_text(text, encoding="utf-8")
    for words in ("@e.opts", "@e.opts --junit r.xml", "batch .", "list @e.opts", "accuracy @e.opts"):
        assert "e.opts' is empty" in refusal(*words.split(), cwd=tmp_path)
    with pytest.raises(UsageError, match="is empty"):
        run(f"@{tmp_path}/e.opts")
    assert cli("@e.opts", *ADD_HALF, cwd=tmp_path).code == 0


def test_dropped_sizes_are_noted_everywhere(tmp_path):
    words = (*ADD_HALF, "--size", "1..16", "--size-multiple", 8)
    note = "14 of 16 sizes were left out by --size-multiple 8"
    files = ("--junit", "a", "--markdown", "b", "--html", "c", "--json", "d")
    assert f"Note: {note}\n" in cli(*words, *files, cwd=tmp_path).out
    assert all(note in (tmp_path / name).read_text() for name in "abcd")
    assert note in cli("list", *words).out
    assert run(*words).notes == [note]


def test_expecting_only_nan_is_noted():
    assert "every expected value is NaN" in notes(*SQRT, "--domain=-2:-1")
    assert notes(*SQRT, "--domain=-2:2") == ""
    measured = ("accuracy", "--operation", "sqrt", "--data-type", "half")
    assert "every expected value is NaN" in notes(*measured, "--domain=-2:-1")
    assert notes(*measured, "--domain=-2:2") == ""


def test_a_flag_given_twice_is_noted_unless_it_overrides_a_file(tmp_path):
    (tmp_path / "a.opts").write_text(" ".join([*ADD_HALF, "--timeout", "3"]))
    assert "--timeout takes one value and was given twice" in notes(*ADD_HALF, "--timeout", 3, "--timeout", 4)
    assert "given twice" in notes("batch", "a.opts", "--timeout", 3, "--timeout", 4, cwd=tmp_path)
    assert notes("@a.opts", "--timeout", 4, "--quiet", "--quiet", cwd=tmp_path) == ""


def test_a_baseline_that_matches_no_test_is_noted(tmp_path):
    assert cli(*ADD_HALF, "--size", 8, "--save-baseline", "b.json", cwd=tmp_path).code == 0
    assert notes(*ADD_HALF, "--size", 8, 9, "--baseline", "b.json", cwd=tmp_path) == ""
    for other in (("--size", 9), ("--size", 8, "--align-each", "in1=8")):
        assert "matches no test" in notes(*ADD_HALF, *other, "--baseline", "b.json", cwd=tmp_path)


@pytest.mark.parametrize(
    "words, note",
    [
        ("accuracy --vertex UnaryOp1D ContinuousReduce --operation negate add --data-type half", "left out ADD"),
        ("accuracy --vertex UnaryOp1D --operation negate add --data-type half", "--operation add was left out"),
        ("--vertex UnaryOp1D BinaryOp1D --operation add --data-type half", "--vertex UnaryOp1D was left out"),
        ("--vertex UnaryOp1D --operation sin --data-type half int", "--data-type int was left out"),
    ],
)
def test_a_name_that_selects_nothing_is_noted(words, note):
    found = notes(*words.split())
    assert note in found and "\n" not in found


def test_only_a_param_that_nothing_reads_is_noted(tmp_path):
    (tmp_path / "idle.c").write_text(SOURCE)
    (tmp_path / "r.py").write_text("def r(a):\n    return a * factor  # Not idle.\n")
    words = [
        "--codelet",
        "idle.c",
        "--reference",
        "r.py:r",
        "--data-type",
        "float",
        "--size",
        "3",
        "--param",
        "scale=2",
        "factor=2",
        "idle=1",
    ]
    found = report(*words, "--call", "GO(a, out, n) /* idle */", cwd=tmp_path)["notes"]
    assert [note.split()[1] for note in found if "is unused" in note] == ["idle"]


def test_the_epsilon_of_a_named_norm_counts_as_used():
    call = ("--import", "numpy", "--call", "out = (a / np.sqrt(np.float64(a) ** 2 + 0.5)).astype(a.dtype)")
    words = (*call, "--operation", "rms_norm", "--data-type", "float", "--size", "m=3,n=1", "--param", "eps=0.5")
    written = report(*words)
    assert [test["status"] for test in written["tests"]] == ["passed"]
    assert not [note for note in written["notes"] if "is unused" in note]


def test_an_empty_shard_does_not_say_that_all_passed():
    outcome = cli(*ADD_HALF, "--shard", "2/2", "--markdown", "-")
    assert outcome.code == 0 and outcome.err.endswith("0 codelets tests run in total; 0 failed\n")
    assert "All passed" not in outcome.out and "has no test" in outcome.out


def test_the_repro_line_carries_the_compiler_of_the_environment(tmp_path, monkeypatch):
    (tmp_path / "k.c").write_text(SOURCE)
    monkeypatch.setenv("CC", shutil.which("cc"))
    monkeypatch.setenv("CXX", "c++")
    words = ("--codelet", "k.c", "--call", "f(a, out, n, -1)", "--operation", "negate", "--data-type", "float")
    repro = shlex.split(report(*words, "--size", 3, cwd=tmp_path, diagnose=False)["tests"][0]["repro"])
    assert repro[repro.index("--cc") + 1] == shutil.which("cc") and "--cxx" not in repro


def test_a_junit_class_name_has_no_dot(tmp_path):
    (tmp_path / "a.opts").write_text("--expr 'a * 0.5' --data-type float --size 3")
    case = ElementTree.fromstring(cli("batch", "a.opts", "--junit", "-", cwd=tmp_path).out).find(".//testcase")
    assert case.get("classname").startswith("a_opts: ") and "." not in case.get("classname")


def test_align_each_is_checked():
    assert "unknown operand 'in3'" in refusal(*ADD_HALF, "--align-each", "in3=4")
    outcome = cli(*ADD_HALF, "--align-each", "in1=9", "--json", "-")
    assert "in1=9 is rounded down to 8" in outcome.err and json.loads(outcome.out)["summary"]["passed"] == 1

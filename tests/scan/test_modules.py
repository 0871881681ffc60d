"""Scans of Python modules. Most tests share one scan of planted.py."""

import json
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
from helpers import ROOT, cli, refusal, report

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
FILE = "my kernels/planted.py"


def rows_of(content):
    return {row["name"]: row for row in content["kernels"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    (folder / FILE).parent.mkdir()
    shutil.copy(Path(__file__).with_name("planted.py"), folder / FILE)
    return folder


@pytest.fixture(scope="module")
def rows(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCAN_WITNESS", str(folder / "witness"))
        content = report("scan", FILE, "--timeout", 2, "--jobs", 2, "--save", "suite", cwd=folder)
    jsonschema.validate(content, SCHEMA)
    return rows_of(content)


def test_it_finds_the_planted_faults_and_no_other(rows):
    failed = {name: (row["severity"], row["held_to"]) for name, row in rows.items() if row["status"] == "failed"}
    assert failed == {
        "add_fast<float>": ("gross", "ADD"),
        "hypot<float>": ("extreme", "HYPOT"),
        "softsign<float>": ("extreme", "itself"),
        "halve<float>": ("memory", "itself"),
    }
    assert "depends on its position" in rows["softsign<float>"]["reason"]


@pytest.mark.parametrize(("name", "code"), [("add_fast", 1), ("softsign", 1), ("halve", 1), ("third", 0)])
def test_a_rows_command_gives_its_verdict(rows, folder, name, code):
    assert cli(*shlex.split(rows[f"{name}<float>"]["command"])[1:], cwd=folder, diagnose=False).code == code


def test_its_results_choose_among_the_meanings_of_a_name(rows):
    held = [rows[f"{name}<float>"]["held_to"] for name in ("remainder", "maximum", "round")]
    assert held == ["FLOORED_REMAINDER", "MAXIMUM_NAN", "NEARBY_INT"]


def test_rounding_is_measured_and_a_precondition_is_stated(rows):
    assert (rows["third<float>"]["severity"], rows["third<float>"]["max_ulp"]) == ("rounding", 1)
    cube = rows["checked_cube<float>"]
    assert cube["status"] == "passed" and "--finite-only" in cube["reason"] and "--min-size 1" in cube["command"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("centred", "depends on other elements"),
        ("capped_at_the_median", "depends on other elements"),
        ("ramp", "do not follow its inputs"),
        ("jitter", "random"),
        ("double_in_place", "in place"),
        ("crashes", "SIGSEGV"),
        ("hangs", "does not finish"),
        ("logged", "its code uses write_text"),
        ("set_scale", "its name says set"),
        ("cached", "writes files"),
    ],
)
def test_what_is_no_kernel_is_not_understood(rows, name, reason):
    assert rows[name]["status"] == "not-understood" and reason in rows[name]["reason"]


def test_it_has_no_side_effect_and_leaves_out_what_was_only_imported(rows, folder):
    assert {path.name for path in folder.iterdir()} == {"my kernels", "suite"}
    assert not [name for name in rows if name.startswith(("exp", "savetxt", "_"))]


def test_saved_files_run_from_another_folder(rows, folder):
    assert cli("batch", "third_float_.opts", cwd=folder / "suite").code == 0
    assert cli("batch", "softsign_float_.opts", cwd=folder / "suite", diagnose=False).code == 1


def test_a_known_failure_needs_no_type(rows, folder, tmp_path):
    (known := tmp_path / "known.txt").write_text("softsign: mismatch\n")
    outcome = cli("scan", FILE, "--match", "softsign", "--known-failures", known, "--jobs", 1, cwd=folder)
    assert outcome.code == 0 and "1 failed (1 known)" in outcome.out


def test_a_dry_run_calls_nothing(rows, folder):
    outcome = cli("scan", FILE, "--dry-run", "--match", "crashes", "logged", cwd=folder)
    assert "1 of 2 functions would be called" in outcome.out and "about to crash" not in outcome.err


def test_of_a_library_only_what_it_declares_element_wise_is_called():
    rows = rows_of(report("scan", "--import", "numpy", "--dry-run"))
    assert {"numpy.add", "numpy.clip"} <= rows.keys() and not {"numpy.savetxt", "numpy.seterr", "numpy.sort"} & set(
        rows
    )
    assert rows["numpy.matmul"]["status"] == "not-understood"


def test_each_result_of_a_ufunc_has_its_rows():
    rows = rows_of(report("scan", "--import", "numpy", "--match", "frexp<double>", "--jobs", 1))
    assert {name: row["status"] for name, row in rows.items()} == {
        f"numpy.frexp[{at}]<double>": "passed" for at in (0, 1)
    }


def test_shards_share_a_functions_types():
    words = ("scan", "--import", "numpy", "--match", "abs", "--jobs", 1, "--shard")
    first, second = (rows_of(report(*words, shard)) for shard in ("1/2", "2/2"))
    types = ("float", "double", "half", "int", "longlong", "uchar")
    assert first and second and sorted([*first, *second]) == sorted(f"numpy.absolute<{each}>" for each in types)
    assert {row["status"] for row in (first | second).values()} == {"passed"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.py"], "does not exist"),
        (["--import", "numpy", "--match", "lgo2"], "the nearest is log2"),
        (["--import", "numpy", "--coverage"], "is for a scan of C"),
        ([ROOT / "examples/library.c", "--import", "numpy"], "give each its own"),
        (["--import", "shutil"], "has no element-wise function"),
    ],
)
def test_bad_input_is_refused(words, message):
    assert message in refusal("scan", *words)


@pytest.mark.skipif(not find_spec("torch"), reason="needs the extra `torch`")
def test_torch():
    """Whether its remainder overflows in whole vectors depends on its version and on the processor."""
    rows = rows_of(report("scan", "--import", "torch", "--match", "remainder", "rrelu", "save", "--jobs", 1))
    assert {rows[name]["status"] for name in ("torch.rrelu", "torch.save")} == {"not-understood"}
    for name in ("double", "bfloat16", "int"):
        row = rows[f"torch.remainder<{name}>"]
        assert row["held_to"] == "FLOORED_REMAINDER"
        assert row["status"] == "passed" or (row["severity"] == "extreme" and "actual:nan" in row["reason"])

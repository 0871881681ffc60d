"""What a scan reports, saves and times. Most tests share one scan of examples/library.c."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from helpers import COMMAND, EXAMPLES, ROOT, cli, refusal, report
from processes import until

import codelet_test
from codelet_test.model.scanned import Function
from codelet_test.scan.notes import merged_notes

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
# It is markup in HTML and Markdown, and needs quotes in a shell and in an options file.
SOURCE = "my <b>src|/library.c"
FAILING = {"add_unrolled": "memory", "dot_simd": "gross", "peak": "gross", "magnitude_opt": "extreme"}
LOOP = "(const int *a, int *out, int n) { for (int i = 0; i < n; i++) { %s out[i] = ~a[i]; } }\n"
SLOWLY = "for (volatile int k = 0; k < 100; k++);"
UNCALLABLE = "int length(const char **words) { return !words; }\n"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """The folder that holds every report of the scan, and what it printed."""
    folder = tmp_path_factory.mktemp("scan")
    (folder / SOURCE).parent.mkdir()
    shutil.copy(EXAMPLES / "library.c", folder / SOURCE)
    files = ("--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html", "--save", "a suite")
    outcome = cli("scan", SOURCE, "--jobs", 1, "--cycles", "--save-baseline", "speed.json", *files, cwd=folder)
    assert outcome.code == 1, outcome.err
    return folder, outcome.out


@pytest.fixture(scope="module")
def rows(scanned):
    content = json.loads((scanned[0] / "r.json").read_text())
    jsonschema.validate(content, SCHEMA)
    return {row["name"]: row for row in content["kernels"]}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A library whose worst kernel comes last."""
    path = tmp_path_factory.mktemp("small") / "small.c"
    path.write_text(f"{UNCALLABLE}void flip{LOOP % ''}void flip_sse{LOOP % 'out[n] = 0;'}")
    return path


def test_the_planted_bugs_come_first_by_rank(rows):
    assert [(name, row["severity"]) for name, row in rows.items()][:5] == [*FAILING.items(), ("third_opt", "rounding")]
    assert [row["status"] for row in rows.values()] == ["failed"] * 4 + ["passed"] * 7 + ["not-understood"]
    assert "stream" in rows["print_row"]["reason"] and rows["print_row"]["command"] is None


def test_the_terminal_has_each_row_with_its_command(scanned, rows):
    text = scanned[1]
    assert re.findall(r"^(?:[A-Z]+|rounding|passed|not understood) +(\w+)", text, re.MULTILINE) == list(rows)
    assert re.findall("^    (codelet-test .*)", text, re.MULTILINE) == [row["command"] for row in rows.values()][:-1]
    assert "\n12 kernels: 4 failed, 7 passed, 1 not understood\n" in text


def test_a_rows_command_shows_its_fault(scanned, rows):
    content = report(*shlex.split(rows["peak"]["command"])[1:], cwd=scanned[0])
    assert [fault["kind"] for test in content["tests"] for fault in test["faults"]] == ["mismatch"]


def test_junit_has_a_case_for_each_kernel_and_passes_none_that_was_not_tested(scanned, rows):
    root = ElementTree.parse(scanned[0] / "r.xml").getroot()
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert list(cases) == list(rows)
    assert [name for name, case in cases.items() if case.find("failure") is not None] == list(FAILING)
    assert [name for name, case in cases.items() if case.find("skipped") is not None] == ["print_row"]
    assert [root.get(count) for count in ("tests", "failures", "skipped")] == ["12", "4", "1"]
    assert rows["peak"]["command"] in cases["peak"].findtext("failure")


def test_markdown_and_html_have_the_table_with_names_as_text(scanned, rows):
    table = (scanned[0] / "r.md").read_text().split("### Kernels\n\n")[1].split("\n\n")[0].splitlines()[2:]
    cells = [re.split(r"(?<!\\)\|", line)[1:-1] for line in table]
    assert [row[1].strip(" `") for row in cells] == list(rows) and {len(row) for row in cells} == {6}
    page = (scanned[0] / "r.html").read_text()
    assert re.findall(r"<td><code>(\w+)</code><br>", page) == list(rows)
    assert "<b>src" not in page and "&lt;b&gt;src" in page


def test_variants_stand_beside_their_twins_in_every_report(scanned, rows):
    folder, text = scanned
    variant = rows["add_simd"]
    assert variant["twin"] == "add_ref"
    assert variant["speedup"] == pytest.approx(variant["reference_ns_per_element"] / variant["ns_per_element"])
    assert "speedup" not in rows["third_ref"] and "ns_per_element" not in rows["dot_simd"]
    for each in (text, *((folder / name).read_text() for name in ("r.xml", "r.md", "r.html"))):
        table = each.partition("ns/element  spread" if "ns/element  spread" in each else "ns/element")[2]
        assert re.search(rf"add_ref.*?1\.00x.*?add_simd.*?{variant['speedup']:.2f}x", table, re.DOTALL)
    recorded = json.loads((folder / "speed.json").read_text())
    assert [name.partition("<")[0] for name in recorded["speedups"]] == ["add_simd", "third_opt"]


def test_saved_files_give_the_same_verdicts_from_another_folder(scanned, rows):
    suite = scanned[0] / "a suite"
    assert {file.stem for file in suite.iterdir()} == rows.keys() - {"print_row"}
    assert "--max-ulp" in (suite / "third_opt.opts").read_text()
    files = [suite / f"{name}.opts" for name in ("third_opt", "peak")]
    content = report("batch", *files, "--jobs", 1, cwd=suite.parent / Path(SOURCE).parent)
    assert [bool(each["summary"]["failed"]) for each in content["files"]] == [False, True]


def test_saving_again_keeps_only_what_was_edited(small, tmp_path):
    scan = ("scan", small, "--jobs", 1, "--save", tmp_path)
    cli(*scan)
    edited, converted = tmp_path / "flip.opts", tmp_path / "flip_sse.opts"
    edited.write_text(text := edited.read_text() + "--size 3\n")
    original = converted.read_bytes()
    converted.write_bytes(b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n"))
    assert "kept 1 edited by hand, as they were: flip.opts" in cli(*scan).out
    assert (edited.read_text(), converted.read_bytes()) == (text, original)
    assert "give a folder" in refusal("scan", small, "--save", edited / "suite")


def test_a_baseline_fails_a_variant_that_has_become_many_times_slower(tmp_path):
    source, baseline = tmp_path / "k.c", tmp_path / "b.json"
    baseline.write_text('{"format": "codelet-test baseline", "version": 1, "cycles": {"other": 7}}')
    call = ("--codelet", source, "--call", "f_opt(a, out, n)", "--reference-call", "f_ref(a, out, n)")
    single = (*call, "--data-type", "int", "--size", 4096)
    source.write_text(f"void f_ref{LOOP % SLOWLY}void f_opt{LOOP % ''}")
    assert "--cycles" in refusal(*single, "--baseline", baseline)
    assert cli(*single, "--cycles", "--save-baseline", baseline).code == 0
    recorded = json.loads(baseline.read_text())
    assert (recorded["version"], recorded["cycles"], len(recorded["speedups"])) == (2, {"other": 7}, 1)
    assert cli(*single, "--cycles", "--baseline", baseline, "--cycle-threshold", 90).code == 0

    source.write_text(f"void f_ref{LOOP % ''}void f_opt{LOOP % SLOWLY}")
    content = report("scan", source, "--match", "f_opt", "--jobs", 1, "--cycles", "--baseline", baseline)
    jsonschema.validate(content, SCHEMA)
    (row,) = content["kernels"]
    assert (row["status"], row["severity"], len(content["baselines"][0]["slower"])) == ("failed", "slower", 1)
    (test,) = report(*shlex.split(row["command"])[1:])["tests"]
    assert [fault["kind"] for fault in test["faults"]] == ["cycles"]

    baseline.write_text(re.sub(r'"speedup": [^,]+', '"speedup": "2x"', baseline.read_text()))
    assert '"speedup" above 0' in refusal(*single, "--cycles", "--baseline", baseline)


def test_a_dry_run_reports_and_calls_nothing(tmp_path):
    mark = tmp_path / "called"
    opening = f'fclose(fopen("{mark}", "w"));'
    (tmp_path / "k.c").write_text(f"#include <stdio.h>\n{UNCALLABLE}void flip{LOOP % opening}")
    content = report("scan", "--dry-run", tmp_path / "k.c")
    jsonschema.validate(content, SCHEMA)
    assert [(row["name"], row["status"]) for row in content["kernels"]] == [
        ("length", "not-understood"),
        ("flip", "skipped"),
    ]
    assert not mark.exists()


def test_a_scan_that_tests_nothing_exits_2_and_says_why(tmp_path):
    (tmp_path / "k.c").write_text(f"void absent(void);\nvoid flip{LOOP % 'absent();'}")
    outcome = cli("scan", tmp_path, "--json", "-")
    assert outcome.code == 2 and "error: no kernel could be tested" in outcome.err
    assert [row["status"] for row in json.loads(outcome.out)["kernels"]] == ["not-understood"]


def test_a_note_about_several_files_is_given_once():
    functions = [Function(f"f{at}", f"/{at}.c", 1, f"{at}.c") for at in range(5)]
    notes = merged_notes({each: ["of all", f"{each.unit} has assembly"] for each in functions})
    assert notes == ["of all", "0.c has assembly (in 0.c, 1.c, 2.c and 2 more)"]


def test_a_scan_runs_from_an_options_file_in_a_batch_and_from_python(small):
    options = small.with_name("scan.opts")
    options.write_text("scan small.c --jobs 1\n")
    content = report("batch", options)
    assert (content["kernels"][0]["name"], content["kernels"][0]["file"]) == ("flip_sse", str(options))
    results = codelet_test.run(f"@{options}")
    assert [result.status for result in results] == ["failed", "passed"]
    assert any(note.startswith("length is not understood") for note in results.notes)


def test_each_pytest_case_has_its_own_kernels_verdict(small):
    test, outcomes = codelet_test.pytest_tests("scan", small, "--jobs", 1), []
    for case in test.pytestmark[0].args[1]:
        try:
            test(*case.values)
            outcomes.append((case.id, "Passed"))
        except (pytest.fail.Exception, pytest.skip.Exception) as outcome:
            outcomes.append((case.id, type(outcome).__name__))
    assert outcomes == [("length", "Skipped"), ("flip", "Passed"), ("flip_sse", "Failed")]


@pytest.mark.parametrize(("waits_for", "finished"), [("*.o*", []), ("*shim*", ["length"])])
def test_ctrl_c_while_a_file_compiles_reports_what_has_finished(small, tmp_path, waits_for, finished):
    compiler, mark = tmp_path / "cc", tmp_path / "compiling"
    compiler.write_text(f'#!/bin/sh\ncase "$*" in {waits_for}) touch {mark}; exec sleep 60;; esac\nexec cc "$@"\n')
    compiler.chmod(0o755)
    command = [*COMMAND, "scan", small, "--cc", compiler, "--json", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        until(mark.exists)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=30)
    assert process.returncode == 130 and "Traceback" not in err
    content = json.loads(out)
    assert content["interrupted"] and [row["name"] for row in content["kernels"]] == finished


def test_completion_knows_a_scans_flags_and_paths(monkeypatch):
    monkeypatch.setenv("_CODELET_TEST_COMPLETE", "bash_complete")
    for words, wanted in (("sc", "plain,scan"), ("scan --dry", "plain,--dry-run"), ("scan ke", "file,ke")):
        monkeypatch.setenv("COMP_WORDS", f"codelet-test {words}")
        monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
        assert cli().out.split() == [wanted]

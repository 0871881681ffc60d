"""--known-failures, --save-known-failures and batch --keep-going."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from helpers import cli, refusal, report

from codelet_test import run
from codelet_test.model.fault import KINDS

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())
pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")

# One program serves every test: the variable says which faults the kernel has, and sizes up to 4 have none.
KERNEL = """
#include <stdlib.h>
#include <string.h>
void add(const float *a, const float *b, float *out, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i] + b[i];
  if (n > 4 && strstr(getenv("FAULTS"), "overwrite")) out[n] = 0;
  if (n > 4 && strstr(getenv("FAULTS"), "mismatch")) out[0] = 123.5f;
}
"""
ADD = ("--codelet", "add.c", "--call", "add(a, b, out, n)", "--operation", "add", "--data-type", "float")
SIZES = ("--size", "3..6")
KNOWN = ("--known-failures", "known.txt")
SAVE = ("--save-known-failures", "known.txt")
REPORTS = ("--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    (folder / "add.c").write_text(KERNEL)
    return folder


@pytest.fixture
def known(home, monkeypatch):
    """The file of known failures, which does not exist yet."""
    monkeypatch.chdir(home)
    (home / "known.txt").unlink(missing_ok=True)
    return home / "known.txt"


@pytest.fixture
def with_faults(monkeypatch):
    from codelet_test.backends.native.kernel import close_processes

    def choose(faults):
        close_processes()
        monkeypatch.setenv("FAULTS", faults)

    return choose


def entries(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def json_report():
    content = json.loads(Path("r.json").read_text())
    jsonschema.validate(content, SCHEMA)
    return content


def test_a_saved_failure_is_known_in_every_report(known, with_faults):
    with_faults("overwrite")
    assert cli(*ADD, *SIZES, *SAVE, diagnose=False).code == 1
    assert entries(known) == ["add<ADD,float>: overwrite  (with --size 3..6)"]
    outcome = cli(*ADD, *SIZES, *KNOWN, *REPORTS)
    assert outcome.code == 0 and outcome.out.endswith("4 codelets tests run in total; 0 failed, 2 known\n")
    assert outcome.out.count("known: overwrite") == 2
    content = json_report()
    assert content["summary"] == {"total": 4, "passed": 2, "failed": 0, "unchecked": 2, "known": 2}
    assert content["tests"][-1]["known_faults"][0]["kind"] == "overwrite"
    assert [(each["status"], each["tests"], each["line"]) for each in content["known_failures"]] == [("known", 2, 3)]
    skipped = ElementTree.parse("r.xml").findall(".//skipped")
    assert [each.get("message") for each in skipped] == ["known failure: overwrite"] * 2
    assert "add<ADD,float>: overwrite" in Path("r.md").read_text()
    assert "add&lt;ADD,float&gt;: overwrite" in Path("r.html").read_text()
    assert [result.status for result in run(*ADD, *SIZES, *KNOWN)] == ["passed"] * 2 + ["unchecked"] * 2


def test_a_new_kind_of_fault_fails(known, with_faults):
    with_faults("overwrite mismatch")
    known.write_text("add: overwrite\n")
    assert [each["kind"] for each in report(*ADD, *SIZES, *KNOWN)["failures"]] == ["mismatch"]


def test_an_entry_that_no_longer_fails_fails_the_run_until_it_is_saved_away(known, with_faults):
    with_faults("mismatch")
    others = ["other: crash  # of another file", "add<ADD,half>: leak", "add @sve:256: abi"]
    known.write_text("\n".join(["add: overwrite, mismatch (with --size 3..6)  # bug 7", *others]))
    outcome = cli(*ADD, *SIZES, *KNOWN, *SAVE, *REPORTS)
    assert outcome.code == 1 and re.search(r"STALE add: overwrite: it no longer fails.* known.txt:1", outcome.out)
    assert [each["status"] for each in json_report()["known_failures"]] == ["stale", "known"]
    assert ElementTree.parse("r.xml").getroot().get("failures") == "1"
    assert entries(known) == ["add: mismatch  (with --size 3..6)  # bug 7", *others]
    assert cli(*ADD, *SIZES, *KNOWN).code == 0


@pytest.mark.parametrize(
    ("scope", "flags", "code"),
    [
        ("(with --size 3..6)", SIZES, 1),
        ("(with --size 3..6)", (), 1),
        ("(with --size 3..6)", ("--size", 3), 0),
        ("", SIZES, 0),
        ("(with --size 3..6 --strict)", SIZES, 0),
        ("(with --size 3..6)", (*SIZES, "--shard", "1/2"), 0),
        ("(with --size 3..6)", (*SIZES, "--ignore-data"), 0),
    ],
)
def test_only_a_run_with_an_entrys_tests_makes_it_stale(known, with_faults, scope, flags, code):
    with_faults("")
    known.write_text(f"add: overwrite {scope}\n")
    assert cli(*ADD, *flags, *KNOWN, *SAVE, "--max-size", 9, diagnose=False).code == code
    assert len(entries(known)) == 1 - code


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# ours\r\n\r\n  ADD < add , FLOAT >\t:  OverWrite ,  # why\r\n",
        "version 1\radd overwrite",
        "add @ Native: overwrite\n",
        "add@*:overwrite\n",
    ],
)
def test_a_file_is_read_as_people_write_it(known, with_faults, text):
    with_faults("overwrite")
    known.write_bytes(text.encode())
    assert cli(*ADD, *SIZES, *KNOWN).code == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"\nadd: overright", "did you mean overwrite?"),
        (b"\nadd", "write KERNEL: KIND"),
        (b"\nadd @sve:256", "write KERNEL: KIND"),
        (b"\n# codelet-test known failures, version 2", "use a newer one"),
        (b"\n<<<<<<< HEAD", "merge conflict"),
        (b"\nadd\xff: leak", "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_its_line_and_not_written_over(known, text, cause):
    known.write_bytes(text)
    for flags in (KNOWN, SAVE):
        message = refusal("--vertex", "Add", "--data-type", "half", *flags)
        assert "known.txt:2: " in message and cause in message
    assert known.read_bytes() == text


def test_the_kinds_are_those_of_the_schema():
    assert sorted(KINDS) == sorted(SCHEMA["$defs"]["kind"]["enum"])


def test_a_batch_keeps_going_past_unusable_files(known, with_faults, tmp_path):
    with_faults("overwrite")
    known.write_text("add: overwrite\n")
    (tmp_path / "a.opts").write_text("--vertex Nonesuch")
    (tmp_path / "b.opts").write_text("--vertex Add --data-type half --baseline none.json")
    (tmp_path / "c.opts").write_text(
        f"--codelet {known.parent}/add.c --call 'add(a, b, out, n)' " + " ".join(ADD[4:] + SIZES)
    )
    assert cli("batch", tmp_path, *KNOWN).out == ""
    outcome = cli("batch", "--keep-going", tmp_path, *KNOWN, *REPORTS)
    assert outcome.code == 2 and outcome.out.endswith("4 codelets tests run in total; 0 failed, 2 known, 2 unusable\n")
    assert [Path(each["file"]).name for each in json_report()["unusable"]] == ["a.opts", "b.opts"]
    assert len(ElementTree.parse("r.xml").findall(".//error")) == 2
    assert all("Nonesuch" in text for text in (outcome.out, Path("r.md").read_text(), Path("r.html").read_text()))


def test_a_scan_has_known_failures_and_shards(known, with_faults):
    loop = "(const int *a, int *out, int n) { for (int i = 0; i < n; i++) out[i] = %s; }\n"
    bodies = {"f_ref": "a[i] / 3 ^ 5", "f_sse": "a[i] / 3 ^ 5", "f_avx": "a[i] / 3 ^ 4", "flip": "~a[i]"}
    Path("lib.c").write_text("".join(f"void {name}{loop % body}" for name, body in bodies.items()))
    scan = ("scan", "lib.c", "--jobs", 1)
    whole = {row["name"]: row for row in report(*scan, *SAVE)["kernels"]}
    assert entries(known) == ["f_avx: mismatch"] and whole["f_ref"]["status"] == "passed"
    known.write_text("f_avx: mismatch\nflip: overread\n")
    rows = []
    for shard, code in (("1/2", 0), ("2/2", 1)):
        assert cli(*scan, *KNOWN, "--shard", shard, "--json", "r.json").code == code
        rows += json_report()["kernels"]
    whole["f_avx"]["known"] = True
    assert len(rows) == 4 and {row["name"]: row for row in rows} == whole

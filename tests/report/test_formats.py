"""JUnit, Markdown and the JSON schema, each read by someone else's parser."""

import json
import os
import resource
import subprocess

import jsonschema
import junitparser
import pytest
from helpers import ADD_HALF, COMMAND, EXAMPLES, ROOT, cli, codelet_file, elementwise, refusal, report
from markdown_it import MarkdownIt

NASTY = "</failure>]]><b x='\"'>&amp; `` ``` | *bold* [a](b)"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    def rude(a):
        if len(a) == 2:
            raise ValueError(f"{NASTY}\n```\n# heading \x00\x1b\udc80")
        return -a

    folder, path = tmp_path_factory.mktemp("reports"), codelet_file(elementwise(rude, operation="neg", data_type="f16"))
    files = {
        "a|<i>`x`.opts": f"--codelet {path} --size 1..3",
        "b.opts": f"{' '.join(ADD_HALF)} --ignore-data --baseline cycles.json",
        "c.opts": "accuracy --operation exp --data-type half",
        "d.opts": "tensor --operation abs --shape 100 --tiles 2",
        "e.opts": f"--codelet '{EXAMPLES}/faulty.py' --vertexRE '^(un|overw|cr)' --size 0 7",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    cli(*ADD_HALF, "--size", 3, "--save-baseline", folder / "cycles.json")
    assert cli("batch", ".", "--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", cwd=folder).code == 1
    return folder


def test_json_follows_its_schema_and_has_no_field_that_the_schema_lacks(written):
    def closed(node):
        return node | {"additionalProperties": False} if node.get("type") == "object" else node

    schema = json.loads((ROOT / "docs/report.schema.json").read_text(), object_hook=closed)
    jsonschema.validate(json.loads((written / "r.json").read_text()), schema)
    kernel = ("--codelet", EXAMPLES / "add.c", "--call", "add_f32(a, b, out, n)", *ADD_HALF[2:4], "--data-type", "f32")
    jsonschema.validate(report(*kernel, "--size", 0, 1, 64, "--cycles", "--shard", "1/2"), schema)


def test_junit_has_the_tests_of_the_json_report(written):
    expected, suites = json.loads((written / "r.json").read_text()), junitparser.JUnitXml.fromfile(written / "r.xml")
    cases = [(suite.name, case) for suite in suites for case in suite]
    assert [
        (file, case.name, "passed" if case.is_passed else "unchecked" if case.is_skipped else "failed")
        for file, case in cases
    ] == [(test["file"], test["name"], test["status"]) for test in expected["tests"]]
    assert [(suite.tests, suite.failures, suite.skipped) for suite in suites] == [
        tuple(file["summary"][key] for key in ("total", "failed", "unchecked")) for file in expected["files"]
    ]
    (failure,) = cases[1][1].result
    assert failure.type == "crash" and NASTY in failure.message and NASTY in failure.text
    assert expected["tests"][1]["repro"] in failure.text


def test_in_markdown_users_text_stays_text(written):
    page = MarkdownIt("commonmark").enable("table").render((written / "r.md").read_text())
    assert "<td><code>a|&lt;i&gt;`x`.opts</code></td>" in page
    assert "&lt;/failure&gt;]]&gt;&lt;b x=" in page and "1 new, 1 missing" in page
    assert not any(markup in page for markup in ("<b ", "<i>", "<em>", "<a ", "<h1>", "\x1b"))


def test_two_reports_cannot_share_a_place(tmp_path):
    assert "both write to standard output" in refusal(*ADD_HALF, "--json", "-", "--junit", "-")
    assert "both write to" in refusal(*ADD_HALF, "--json", "x", "--markdown", "./x", cwd=tmp_path)


@pytest.mark.parametrize("flag", ["--json", "--junit", "--markdown", "--save-baseline"])
def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, flag):
    cli(*ADD_HALF, flag, tmp_path / "out")
    earlier = (tmp_path / "out").read_text()
    done = subprocess.run(
        [*COMMAND, *ADD_HALF, "--size", "1..9", flag, "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        # Python would leave its compiled modules cut off at the limit, and every later start would fail.
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (done.returncode, done.stderr) == (
        2,
        f"codelet-test: error: {flag} 'out' can't be written: File too large\n",
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": earlier}

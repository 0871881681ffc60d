"""`codelet_test.pytest_tests`, under a pytest of its own."""

import os
import subprocess
import sys

import junitparser
from helpers import EXAMPLES, report


def test_each_test_is_a_case_and_a_failure_has_our_report(tmp_path):
    (tmp_path / "a.opts").write_text(f"--codelet '{EXAMPLES}/faulty.py' --vertexRE '^(un|overw)' --size 7 8")
    (tmp_path / "b.opts").write_text("tensor --operation abs --shape 100 --tiles 2")
    (tmp_path / "c.opts").write_text("accuracy --operation sqrt --data-type half")
    (tmp_path / "test_it.py").write_text(
        "from codelet_test import pytest_tests\n"
        "test_file = pytest_tests('@a.opts')\n"
        "test_batch = pytest_tests('batch', 'b.opts', 'c.opts')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "--junitxml=out.xml", "-p", "no:cacheprovider"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True).returncode == 1
    cases = [case for suite in junitparser.JUnitXml.fromfile(tmp_path / "out.xml") for case in suite]
    tests = report("@a.opts", cwd=tmp_path)["tests"] + report("batch", "b.opts", "c.opts", cwd=tmp_path)["tests"]
    for case, test in zip(cases, tests, strict=True):
        assert case.name.endswith(f"{test['name']}]") and case.is_passed == (test["status"] == "passed")
        for fault in test["faults"]:
            assert fault["message"].partition("\n")[0] in case.result[0].text and test["repro"] in case.result[0].text
    assert any("The smallest test" in case.result[0].text for case in cases if case.result)

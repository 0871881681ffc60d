"""The lines of PopLibs' own CI."""

import shlex

import pytest
from helpers import cli, shared_table

LINES = 42


def commands():
    return [row for row in shared_table("commands.tsv") if row["tool"] in ("unary", "binary", "cast")]


@pytest.mark.parametrize("line", range(LINES))
def test_line_passes_with_its_exact_count(line):
    rows = commands()
    assert len(rows) == LINES, "a line would be left out"
    row = rows[line]
    device = row["variants"].split(",")[0]
    outcome = cli("--family", row["tool"], *shlex.split(row["args"]), "--device-type", device, "--quiet")
    summary = f"{row['expected_tests']} codelets tests run in total; All passed\n"
    assert (outcome.code, outcome.out) == (0, summary), row["name"]

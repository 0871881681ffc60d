"""The text output."""

import contextlib
import io
import re

import pytest
from helpers import ADD_HALF, EXAMPLES, cli, codelet_file, elementwise, report

from codelet_test.cli.main import main

UNWRITTEN = ("--codelet", EXAMPLES / "faulty.py", "--vertex", "unwritten_odd_element")


@pytest.mark.parametrize(
    ("words", "name", "width", "rest"),
    [
        ("UnaryOp1D --ope sin", "UnaryOp1D<SIN,half>", 70, "[25]"),
        ("UnaryOp2D --ope sin --align-start 2", "UnaryOp2D<SIN,half>", 70, "[25,12,21]  offs:2"),
        ("Cast1D --cast uint", "Cast1D<half,unsigned int>", 60, "[25]"),
        ("BinaryOp1D --ope add", "BinaryOp1D<ADD,half>", 79, "in1: [25];  in2: [25]"),
        ("BinaryOp2DInPlace --ope add", "BinaryOp2DInPlace<ADD,half>", 79, "in1Out: [25,12,21];  in2: [25,12,21]"),
        (
            "BroadcastVectorOuterByRow1D --ope add --size 80x30 --size2 7 --allow-misaligned false",
            "BroadcastVectorOuterByRow1D<ADD,half,false>",
            79,
            "data: [80x32];  B: [7]",
        ),
    ],
)
def test_a_line_is_worded_as_in_poplibs(words, name, width, rest):
    outcome = cli("--data-type", "half", "--vertex", *words.split())
    assert outcome == (0, f"{name:{width}}{rest}\n1 codelets tests run in total; All passed\n", "")


def test_cycles_are_appended():
    (test,) = report(*ADD_HALF)["tests"]
    assert cli(*ADD_HALF, "--cycles").out.splitlines()[0].endswith(f"[25]  cycles:{test['cycles']}")


def test_an_alignment_is_rounded_down_with_a_warning():
    outcome = cli(*ADD_HALF, "--align-start", 3)
    assert outcome.out.splitlines()[0].endswith("  offs:2")
    assert "warning: --align-start 3 is rounded down to 2" in outcome.err


def test_failures_with_one_cause_are_shown_once_by_the_smallest_test():
    outcome = cli(*UNWRITTEN, "--size", 11, 4, 7, 15, "--quiet")
    assert outcome.code == 1
    assert outcome.out.count("FAILED") == outcome.out.count("codelet-test --") == 1
    for text in ("unwritten in 3 tests", "out[2]", "[ooX]", "shrunk from in1: [7]", "--size 3\n"):
        assert text in outcome.out
    assert "[4]" not in outcome.out
    assert outcome.out.endswith("\n4 codelets tests run in total; 3 failed\n")


def test_the_map_of_a_long_row_stays_short():
    late = elementwise(lambda a: -a[: len(a) - (len(a) > 120)], operation="negate", data_type="half")
    (line,) = [line for line in cli("--codelet", codelet_file(late), "--size", 121).out.splitlines() if "ooo" in line]
    assert "oX]" in line and len(line) < 100


def test_ignore_data_skips_the_values_and_says_so():
    outcome = cli(*UNWRITTEN, "--size", 7, "--ignore-data")
    assert outcome.code == 0
    assert "\nResult not checked for correctness\n" in outcome.out
    summary = report(*UNWRITTEN, "--size", 7, "--ignore-data")["summary"]
    assert summary == {"total": 1, "passed": 0, "failed": 0, "unchecked": 1}


def test_buffers_are_printed_row_by_row_and_in_place_inputs_as_they_were():
    words = "--vertex UnaryOp2DInPlace --operation negate --data-type int --size [1,2] --random-seed 0 --print-buffers"
    assert cli(*words.split()).out.splitlines()[1:-1] == [
        *("inOut: {", "{10},", "{11, 12},", "}"),
        *("inOut: {", "{-10},", "{-11, -12},", "}"),
    ]


def tile_rows(*args):
    """Batch, tile, tests, memory, cycles and balance."""
    text = cli(*args, "--report", "--quiet").out.replace(",", "")
    rows = re.findall(r"^ +(\d+) +(\d+) +(\d+) +(\d+) \(.*\) +(\d+) +(\d+)%$", text, re.MULTILINE)
    return [tuple(map(int, row)) for row in rows]


def test_the_tile_report_adds_up_each_tiles_tests():
    words = (*ADD_HALF, "--size", 1200, 2400, 3600, 4800, "--num-tiles", 2, "--group-tests", 3)
    a, b, c, d = (test["cycles"] for test in report(*words)["tests"])
    rows = tile_rows(*words)
    assert [(*row[:3], row[4]) for row in rows] == [(0, 0, 2, a + c), (0, 1, 1, b), (1, 0, 1, d)]
    for row, elements in zip(rows, (4800, 2400, 4800), strict=True):
        assert 6 * elements < row[3] < 6 * elements + 500


def test_the_tile_report_shows_idle_workers():
    rows = tile_rows("--vertex", "BinaryOp1D", "BinaryOp2D", *ADD_HALF[2:], "--size", 2400)
    assert [row[5] for row in rows] == [100, 17]


class Tty(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "no_color", "has_colour"), [(Tty, "", True), (Tty, "1", False), (io.StringIO, "", False)]
)
def test_colour_is_for_terminals(monkeypatch, stream, no_color, has_colour):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    with contextlib.redirect_stdout(stream()) as out:
        assert main(ADD_HALF) == 0
    assert ("\x1b[32m" in out.getvalue()) == has_colour

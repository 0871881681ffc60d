"""How a command line is read: sizes, several values, prefixes and switches."""

import re
import shlex

import pytest
from helpers import ADD_HALF, cli, refusal, report
from hypothesis import given
from hypothesis import strategies as st


def sizes(*words, vertex="BinaryOp2D"):
    return [test["size"] for test in report("--vertex", vertex, *ADD_HALF[2:], *words)["tests"]]


@pytest.mark.parametrize(
    ("words", "rows", "lengths"),
    [
        ("", [[25, 12, 21]], [25]),
        ("--size 0", [[0]], [0]),
        ("--size 1 2 [3,4] 2x5", [[1], [2], [3, 4], [5, 5]], [1, 2, 3, 10]),
        ("--size [1, 2] 3", [[1, 2], [3]], [1, 3]),
        ("--size '[ 1 , 2 ]'", [[1, 2]], [1]),
        ("--size 2 x 5 3", [[5, 5], [3]], [10, 3]),
        ("--size '2 x 5' 2X3 2x 1 2 x2", [[5, 5], [3, 3], [1, 1], [2, 2]], [10, 6, 2, 4]),
        ("--size 2..4 7..7", [[2], [3], [4], [7]], [2, 3, 4, 7]),
        ("--size 3 3", [[3], [3]], [3, 3]),
        ("--size=1 2 --size 3", [[1], [2], [3]], [1, 2, 3]),
    ],
)
def test_sizes(words, rows, lengths):
    assert sizes(*shlex.split(words)) == rows
    assert sizes(*shlex.split(words), vertex="BinaryOp1D") == [[length] for length in lengths]


@st.composite
def descriptors(draw):
    """A size with spaces anywhere inside, and the rows of the tests that it stands for."""
    a, b, c = (draw(st.integers(1, 12)) for _ in range(3))
    tokens, tests = draw(
        st.sampled_from(
            [
                ([a], [[a]]),
                (["[", a, ",", b, ",", c, "]"], [[a, b, c]]),
                ([a, draw(st.sampled_from("xX")), b], [[b] * a]),
                ([a, "..", a + 1], [[a], [a + 1]]),
            ]
        )
    )
    return "".join(str(token) + draw(st.sampled_from(["", " "])) for token in tokens), tests


@given(st.lists(descriptors(), min_size=1, max_size=4), st.booleans())
def test_spaces_and_quotes_do_not_change_a_size(drawn, is_quoted):
    words = [word for text, _ in drawn for word in ([text] if is_quoted else text.split())]
    assert sizes("--size", *words) == [rows for _, tests in drawn for rows in tests]


@given(st.text("0129xX[],. -", max_size=6))
def test_any_size_is_either_read_or_refused(text):
    outcome = cli("list", *ADD_HALF, f"--size={text}")
    assert (outcome.code, "ADD" in outcome.out, "error" in outcome.err) in ((0, True, False), (2, False, True))


@pytest.mark.parametrize(
    "words",
    [
        "--vertex BinaryOp1D --ope add --data half --size 5 6 --group-test 1",
        "--vertex=binaryop1d --operation=Add --data-type=HALF --size=5 --size=6 --gr=1 --dev=SIM2",
    ],
)
def test_prefixes_equals_signs_and_letter_case(words):
    assert cli(*words.split(), "--report") == cli(*ADD_HALF, "--size", 5, 6, "--group-tests", 1, "--report")


@pytest.mark.parametrize(
    ("prefix", "flags"),
    [("--op", "--operation --options-file"), ("--vert", "--vertex --vertexRE"), ("--cycle", "--cycles --cycle-thr")],
)
def test_an_ambiguous_prefix_is_refused_with_the_choices(prefix, flags):
    message = refusal(prefix, "add")
    assert [word for word in ["ambiguous", *flags.split()] if word not in message] == []


@pytest.mark.parametrize(
    ("value", "is_on"),
    [*((v, True) for v in ("", "true", "1", "YES", "On")), *((v, False) for v in ("false", "0", "no", "OFF"))],
)
def test_a_switch_takes_an_optional_value(value, is_on):
    for words in (["--cycles", *value.split()], [f"--cycles={value}".rstrip("=")]):
        outcome = cli(*words, *ADD_HALF)
        assert (outcome.code, "  cycles:" in outcome.out) == (0, is_on)


@pytest.mark.parametrize("words", [(), ("--help",), ("-h",), ("list", "--help"), ("accuracy", "-h")])
def test_help_is_short_and_opens_with_examples(words):
    outcome = cli(*words)
    assert (outcome.code, outcome.err) == (0, "") and outcome.out.count("\n") < 60
    assert [text for text in ("Usage:", "Examples:", "--data-type", "--help TOPIC") if text not in outcome.out] == []


@pytest.mark.parametrize("command", [(), ("accuracy",), ("tensor",)])
def test_the_topics_that_help_names_have_all_flags_between_them(command):
    def flags_in(*words):
        return set(re.findall(r"(?m)^  (--[\w-]+)", cli(*command, "--help", *words).out))

    topics = re.findall(r"[\w-]+(?=[,;])", cli(*command, "--help").out.rpartition("TOPIC`:")[2])
    assert set().union(*map(flags_in, topics)) == flags_in("ALL") > flags_in() | {"--timeout"}
    assert "did you mean checks?" in refusal(*command, "--help", "check")


def test_help_lists_operations_of_every_kind_and_an_unknown_one_points_there():
    listed = set(re.findall(r"\w+", cli("--help", "operations").out))
    assert {"add", "silu", "scaled_add", "conjugate", "softmax", "matmul", "square_add"} <= listed
    assert "did you mean SOFTMAX? `codelet-test --help operations`" in refusal("--operation", "sofmax")
    assert "did you mean" not in refusal("--operation", "groupnorm")


def test_a_log_shows_the_progress_of_a_quiet_run(monkeypatch):
    monkeypatch.setattr("codelet_test.report.console._SECONDS_BETWEEN_LINES", 0)
    outcome = cli(*ADD_HALF, "--size", "1..1000", "--quiet")
    assert outcome.out == "1000 codelets tests run in total; All passed\n"
    assert "codelet-test: tests: 400 of 1,000\n" in outcome.err

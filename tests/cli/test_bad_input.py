"""Unusable calls exit 2 before any test runs, with one message, and leave an earlier report alone."""

import os
import shlex

import pytest
from helpers import ADD_HALF, EXAMPLES, cli_process, refusal

ADD = " ".join(ADD_HALF)
INNER = "--vertex BroadcastVectorInner1D"

# The words, then what the message must hold.
BAD_CALLS = [
    *(
        (f"--size '{size}'", repr(size), "RxC")
        for size in ("7x", "x5", "[1,2", "[]", "[1,,2]", "1.5", "-3", "2x3x4", "")
    ),
    ("--size 9..3", "'9..3'", "3..9"),
    ("--size", "--size", "needs a value"),
    ("--sise 3", "'--sise'", "did you mean --size"),
    ("--vertex BinaryOp1", "'BinaryOp1'", "did you mean BinaryOp1D"),
    ("--operation multipy", "'multipy'", "MULTIPLY"),
    ("--operation shift_r", "'shift_r'", "SHIFT_RIGHT_SIGN_EXTEND"),
    ("--data-type hlaf", "'hlaf'", "did you mean half"),
    ("--device-type Simm2", "'Simm2'", "did you mean Sim2"),
    ("--device-type Hw", "Hw", "needs an IPU"),
    ("--family trinary", "'trinary'", "ternary"),
    ("--fp8-format F134", "'F134'", "F143"),
    ("--vertexRE '('", "'('", "regular expression"),
    ("--vertex Add --vertexRE 1D", "--vertex and --vertexRE"),
    ("add", "stray word 'add'"),
    ("-size 3", "'-size'", "two hyphens"),
    ("--cycles maybe", "'maybe'", "true"),
    ("--max-ulp nan", "--max-ulp 'nan'"),
    ("--cycle-threshold -1", "--cycle-threshold '-1'"),
    ("--timeout 0", "--timeout '0'"),
    ("--random-seed -1", "--random-seed '-1'"),
    ("--alignment 3", "power of two", "4"),
    ("--domain 2:1", "'2:1'", "1:2"),
    ("--domain 1", "'1'", "LOW:HIGH"),
    (f"{ADD} --domain 1e-9:2e-9", "--domain", "no half value"),
    ("--device-type Cpu --compare-cycles", "Cpu", "Sim2"),
    (f"{INNER} --size 10 --size2 4", "--size2 4", "divide", "nearest"),
    (f"{INNER} --size 10 --size2 0", "--size2 0", "divide"),
    (f"{INNER} --size 10 --b-slices 3", "--b-slices 3", "divide"),
    (f"{ADD} --size 100 --offset-operands 8", "--offset-operands 8", "at least"),
    (f"{ADD} --offset-operands 1001", "'1001'", "multiple of 8"),
    # Empty selections.
    ("--operation sin --data-type int", "no vertex matches", "half, float"),
    ("--vertexRE Nothing", "no vertex matches", "Nothing"),
    ("--family unary --vertex BinaryOp1D", "no vertex matches"),
    ("--vertex Add --operation sin", "ADD", "SIN"),
    (f"{ADD} --size 3 --min-size 4", "--min-size"),
    # Files.
    ("@missing.opts", "'missing.opts'", "No such file"),
    ("@.", "'.'", "directory"),
    ("--codelet missing.py", "'missing.py'", "does not exist"),
    ("--codelet .", "folder"),
    # Limits.
    (f"{ADD} --device-type IpuModel2 --size 268435457", "2^28"),
    (f"{ADD} --device-type IpuModel2 --size 65536x65536", "2^28"),
    (f"{ADD} --device-type IpuModel2 --size [268435456,1]", "2^28"),
    (f"--size {'9' * 5000}", "2^28"),
    (f"{ADD} --size 1 200000", "624 KiB", "IpuModel2"),
    (f"{ADD} --size 1..200000", "624 KiB"),
    ("--size 1..10000", "10 million"),
    (f"{ADD} --device-type Cpu --size 0..10000000", "10 million"),
    ("--num-tiles 65537", "65,536"),
    ("--fp8-scale 32", "31"),
    ("--fp8-scale -33", "-32"),
]


@pytest.mark.parametrize("call", BAD_CALLS, ids=lambda call: call[0][-60:])
def test_a_bad_call_is_refused_and_the_old_report_stays(tmp_path, call):
    words, *wanted = call
    (tmp_path / "old.json").write_text("earlier results")
    message = refusal(*shlex.split(words), "--json", "old.json", cwd=tmp_path)
    assert [text for text in wanted if text.lower() not in message.lower()] == [], message
    assert len(message) < 500
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.json": "earlier results"}


@pytest.mark.parametrize(
    ("path", "cause"),
    [("missing/out.json", "folder does not exist"), (".", "is a folder"), ("file/out.json", "Not a directory")],
)
def test_a_report_that_cannot_be_written_is_refused_before_the_run(tmp_path, path, cause):
    (tmp_path / "file").touch()
    message = refusal(*ADD_HALF, "--json", path, cwd=tmp_path)
    assert repr(path) in message and cause in message


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anything")
def test_a_read_only_report_is_refused(tmp_path):
    (tmp_path / "out.json").touch(0o444)
    assert "Permission denied" in refusal(*ADD_HALF, "--json", tmp_path / "out.json")


def test_a_report_never_replaces_an_input(tmp_path):
    source = (EXAMPLES / "correct.py").read_text()
    (tmp_path / "mine.py").write_text(source)
    assert "own inputs" in refusal("--codelet", "mine.py", "--json", "./mine.py", cwd=tmp_path)
    assert (tmp_path / "mine.py").read_text() == source


def test_the_process_exits_2_without_a_traceback():
    outcome = cli_process("--size", "7x")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)

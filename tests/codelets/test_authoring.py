"""Declaring codelets, and loading the files that hold them."""

import pytest
from helpers import cli, cli_process, refusal, report

from codelet_test import UsageError, codelet

NEGATE = """
from codelet_test import codelet

@codelet(operation="negate", data_type=["half", "float"])
def {name}(worker, a, out):
    start, stop = worker.share(len(out), 4)
    worker.store(out, start, -worker.load(a, start, stop), width=4)
"""


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({}, "either operation="),
        ({"operation": "add", "cast": "float"}, "either operation="),
        ({"operation": "multipy"}, "(?i)did you mean multiply"),
        ({"operation": "add", "data_type": "hlaf"}, "did you mean half"),
        ({"operation": "add", "data_type": []}, "names no type"),
        ({"operation": "sin", "data_type": "int"}, "SIN is not defined for int"),
        ({"operation": "add", "alignment": 3}, "alignment=3"),
        ({"operation": "add", "shape": "BinaryOp3D"}, "unknown vertex shape 'BinaryOp3D'"),
        ({"operation": "add", "shape": "UnaryOp1D"}, "does not fit ADD"),
        ({"operation": "add", "output_type": "float"}, "needs a 2Types"),
        ({"operation": "add", "shape": "BroadcastScalar2Types1D"}, "needs output_type="),
        ({"operation": "equal", "shape": "BinaryOp1DInPlace"}, "can't work in place"),
        ({"operation": "sin"}, r"must take \(worker, a, out\)"),
        ({"operation": "add", "shape": "BroadcastVectorOuterByRow1D"}, r"must take \(worker, data, B, out, columns\)"),
    ],
)
def test_a_wrong_declaration_is_refused(declaration, message):
    with pytest.raises(UsageError, match=message):
        codelet(**{"data_type": "half"} | declaration)(lambda worker, a, b, out: None)


def test_a_codelet_can_still_be_called():
    assert codelet(operation="sin", data_type="half")(lambda worker, a, out: (worker, a, out))(1, 2, 3) == (1, 2, 3)


def test_files_replace_the_built_in_vertices_and_can_be_narrowed(tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(NEGATE.format(name=name))
    both = ("--codelet", "first.py", "second.py", "--size", 9)
    assert [test["name"] for test in report(*both, cwd=tmp_path)["tests"] if test["status"] == "passed"] == [
        f"{name}<NEGATE,{data_type}> [9]" for name in ("first", "second") for data_type in ("half", "float")
    ]
    narrowed = report(*both, "--vertex", "second", "--data-type", "float", cwd=tmp_path)
    assert [test["name"] for test in narrowed["tests"]] == ["second<NEGATE,float> [9]"]


def test_a_file_imports_its_neighbours_and_is_not_run_as_a_script(tmp_path):
    (tmp_path / "neighbour.py").write_text(NEGATE.format(name="negate"))
    (tmp_path / "mine.py").write_text("from neighbour import negate\nassert __name__ != '__main__'\n")
    outcome = cli_process("--codelet", tmp_path / "mine.py", "--size", 9, "--quiet")
    assert outcome == (0, "2 codelets tests run in total; All passed\n", "")


def test_an_edited_file_is_read_again(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(NEGATE.format(name="negate"))
    assert cli("--codelet", path, "--size", 9).code == 0
    path.write_text(NEGATE.format(name="negate").replace("-worker", "+worker"))
    assert cli("--codelet", path, "--size", 9, diagnose=False).code == 1


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"def broken(:\n", ["does not import", "SyntaxError", "line 1"]),
        (b"\nimport no_such_module\n", ["does not import at line 2", "no_such_module"]),
        (b"import sys\nsys.exit(0)\n", ["does not import at line 2", "SystemExit"]),
        (b"\x00\xff\xfe", ["does not import"]),
        (b"x = 1\n", ["declares no codelet", "@codelet("]),
        (NEGATE.replace("half", "hlaf").format(name="f").encode(), ["line 4", "did you mean half"]),
    ],
)
def test_an_unusable_file_is_refused(tmp_path, source, words):
    (tmp_path / "mine.py").write_bytes(source)
    message = refusal("--codelet", "mine.py", cwd=tmp_path)
    assert [word for word in ["mine.py", *words] if word not in message] == []

"""Shell completion."""

import os
import subprocess
import sys

import pytest
from helpers import cli


@pytest.mark.parametrize(
    "line, expected",
    [
        ("te", ["tensor"]),
        ("--data-t", ["--data-type"]),
        ("tensor --sha", ["--shape", "--shape1", "--shape2", "--shape3", "--shard"]),
        ("--data-type half ulo", ["ulonglong"]),
        ("--operation add subt", ["subtract"]),
        ("--device-type ipumodel2", ["IpuModel2", "IpuModel21"]),
        ("tensor --reduce sq", ["square_add"]),
        ("@sm", ["@smoke.opts"]),
        ("@ sm", ["@smoke.opts"]),
    ],
)
def test_what_is_offered(monkeypatch, tmp_path, line, expected):
    (tmp_path / "smoke.opts").touch()
    monkeypatch.setenv("_CODELET_TEST_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"codelet-test {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
    assert cli(cwd=tmp_path).out.split() == [f"plain,{word}" for word in expected]


def test_bash_takes_the_script():
    script = cli("--completion", "bash").out + (
        "\nCOMP_WORDS=(codelet-test --family bi); COMP_CWORD=2; "
        '_codelet_test_completion codelet-test; echo "${COMPREPLY[@]}"'
    )
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    assert subprocess.run(["bash", "-c", script], env=environment, capture_output=True).stdout == b"binary\n"

"""Every C and C++ example gives the faults that its comment names, and no other, with default settings."""

import shutil
import subprocess

import pytest
from helpers import kinds
from kernels import CORPUS, needs_compiler

from codelet_test import run

pytestmark = needs_compiler


@pytest.mark.parametrize("name", CORPUS)
def test_an_example_has_exactly_its_faults(name):
    """Wording failures takes most of the time, so a sweep is left once some hundreds have shown every kind."""
    found, failures = set(), 0
    for result in run(*CORPUS[name].args):
        assert result.status != "unchecked"
        found |= kinds([result])
        failures += bool(result.faults)
        if failures >= 200 and found >= CORPUS[name].kinds:
            break
    assert result and found == CORPUS[name].kinds


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_clang_measures_an_unaligned_overread_exactly(monkeypatch):
    monkeypatch.setenv("CC", "clang")
    args = (*CORPUS["add_whole_load"].args, "--size", "1..16", "--align-start", 63, "--allow-overread")
    assert (kinds(run(*args, 14)), kinds(run(*args, 15))) == ({"overread"}, set())


def test_the_corpus_covers_every_kind_that_a_function_can_have():
    faulty = [example.kinds for example in CORPUS.values() if example.kinds]
    assert len(faulty) >= 30 and len(CORPUS) - len(faulty) >= 15
    memory = {"unwritten", "overwrite", "overread", "clobber", "misaligned"}
    others = {"mismatch", "fp-state", "race", "undefined", "fp-exception", "abi", "leak", "crash", "timeout"}
    assert set().union(*faulty) == memory | others


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-g++"), reason="needs aarch64-linux-gnu-gcc and -g++")
def test_the_examples_compile_for_arm(tmp_path):
    for path in {example.args[1] for example in CORPUS.values()}:
        compiler = "aarch64-linux-gnu-" + ("gcc" if path.endswith(".c") else "g++")
        done = subprocess.run([compiler, "-Wall", "-c", path], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

"""Files, compilers and single runs, for the tests of how a user's kernel is built and called."""

import os
import shutil
import subprocess

import pytest
from helpers import cli
from kernels import ADD as ADD_FLOAT

ADD = "void add(const float *a, const float *b, float *o, int n) { for (int i = 0; i < n; i++) o[i] = a[i] + b[i]; }\n"
CALL_ADD = ("--call", "add(a, b, out, n)", *ADD_FLOAT)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(params=[("gcc", "g++"), ("clang", "clang++")], ids=["gcc", "clang"])
def each_compiler(request, monkeypatch):
    """For what depends on the wording of a compiler's messages."""
    for variable, name in zip(("CC", "CXX"), request.param, strict=True):
        if not shutil.which(name):
            pytest.skip(f"needs {name}")
        monkeypatch.setenv(variable, name)


def write(files):
    for name, text in files.items():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "w", encoding="utf-8", newline="") as stream:
            stream.write(text)


def prebuild(target, text, *flags):
    """An object, or else a shared library."""
    kind = ["-c"] if target.endswith(".o") else ["-shared", "-fPIC"]
    subprocess.run(["cc", *kind, "-o", target, "-x", "c", "-", "-x", "none", *flags], input=text, text=True, check=True)


def outcome_of(*args):
    """Of one test, which is long enough to hold every edge value."""
    return cli(*args, "--size", 3000, "--quiet")


def assert_passes(*args):
    """Returns all that was printed."""
    outcome = outcome_of(*args)
    assert outcome.code == 0 and "All passed" in outcome.out, outcome.out + outcome.err
    return outcome.out + outcome.err


def error_of(*args):
    outcome = outcome_of(*args)
    assert (outcome.code, outcome.out) == (2, ""), outcome
    assert outcome.err.startswith("codelet-test: error: ") and "Traceback" not in outcome.err
    return outcome.err

"""A seed gives the data that it always gave, and a default sweep has the same tests in the same order."""

import hashlib
import re
import shlex
from pathlib import Path

import pytest
from helpers import cli, report

HERE = Path(__file__).parent


def recorded(name):
    """Returns a test for each line of a file, which holds a digest and then the words of a command."""
    lines = (HERE / "recorded" / name).read_text().splitlines()
    rows = [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]
    return [pytest.param(digest, words, id=words) for digest, words in rows]


def digest_of(lines):
    assert lines
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def data_digest(words):
    outcome = cli(*shlex.split(words), "--print-buffers", "--quiet", cwd=HERE)
    assert outcome.code == 0, outcome
    return digest_of(re.findall(r"^\w+: \{[^:]*\}$", outcome.out, flags=re.MULTILINE))


def sweep_digest(words):
    tests = report(*shlex.split(words), "--ignore-data", cwd=HERE)["tests"]
    return digest_of([test["name"] for test in tests])


@pytest.mark.parametrize(("digest", "words"), recorded("data.txt"))
def test_the_data_is_the_same(digest, words):
    assert data_digest(words) == digest


@pytest.mark.parametrize(("digest", "words"), recorded("sweeps.txt"))
def test_the_default_sweep_is_the_same(digest, words):
    assert sweep_digest(words) == digest

import os
import re
import tempfile

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("helpers", "building")

# The same few examples on every run.
settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")

# What a skipped test says if it lacks a tool, and not a kind of processor or ../shared.
_LACKS_A_TOOL = r"needs .*(gcc|g\+\+|\bcc\b|clang|compiler|qemu|chromium|nasm|rustc|the extra)"


def pytest_addoption(parser):
    parser.addoption("--require-tools", action="store_true", help="fail the tests that would skip for want of a tool")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.config.getoption("--require-tools") and report.skipped and re.search(_LACKS_A_TOOL, str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"with --require-tools: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _empty_cache():
    """Kernels are compiled afresh, and not into the user's own cache."""
    with tempfile.TemporaryDirectory(prefix="cache-") as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        yield


@pytest.fixture
def unforked(monkeypatch):
    """Runs Python codelets in this process. For tests of values alone, where forking pytest takes most of the time."""
    monkeypatch.delattr("codelet_test.backends.tile.isolated.IsolatedKernel.outcomes")

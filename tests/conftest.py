import gc
import os
import re
import shutil
import tempfile

import pytest
from hypothesis import settings

# As in codelet_test/__main__.py, which a call in this process goes round. It must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
bytes(30 * 2**20)

pytest.register_assert_rewrite("helpers", "building")

# The same few examples on every run.
settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")

# What a skipped test says if it lacks a tool, and not a kind of processor or ../shared.
_LACKS_A_TOOL = r"needs .*(gcc|g\+\+|\bcc\b|clang|compiler|qemu|chromium|nasm|rustc|nvcc|the extra)"

# A worker takes a whole file, whose tests share what they compile. To even out the end, the longest goes first.
_FIRST, _LAST = ("docs",), ("numerics", "plan", "promises")


def pytest_configure(config):
    """Kernels are compiled afresh, and not into the user's own cache. Workers inherit this one."""
    if not hasattr(config, "workerinput"):
        os.environ["XDG_CACHE_HOME"] = folder = tempfile.mkdtemp(prefix="cache-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait on the clock."""
    from codelet_test.executors.system import all_cores

    return all_cores() + 1


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (item.path.parent.name not in _FIRST, item.path.parent.name in _LAST))


def pytest_collection_finish():
    """The collector need not walk the modules and the tests again and again, nor make each fork copy them."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_addoption(parser):
    parser.addoption("--require-tools", action="store_true", help="fail the tests that would skip for want of a tool")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.config.getoption("--require-tools") and report.skipped and re.search(_LACKS_A_TOOL, str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"with --require-tools: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _one_job(pytestconfig):
    """Where workers fill every core, a run's own pool would only add work. So it has one only under --jobs."""
    with pytest.MonkeyPatch.context() as patch:
        if hasattr(pytestconfig, "workerinput"):
            patch.setattr("codelet_test.session.executors.all_cores", lambda: 1)
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_progress_lines():
    """What a run prints must not depend on how busy the machine is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("codelet_test.report.console._SECONDS_BETWEEN_LINES", 3600)
        yield


@pytest.fixture
def unforked(monkeypatch):
    """Runs Python codelets in this process. For tests of values alone, where forking pytest takes most of the time."""
    monkeypatch.delattr("codelet_test.backends.tile.isolated.IsolatedKernel.outcomes")

import os
import tempfile

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("helpers", "building")

# The same few examples on every run.
settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _empty_cache():
    """Kernels are compiled afresh, and not into the user's own cache."""
    with tempfile.TemporaryDirectory(prefix="cache-") as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        yield


@pytest.fixture
def unforked(monkeypatch):
    """Runs Python codelets in this process. For tests of values alone, where forking pytest takes most of the time."""
    monkeypatch.delattr("codelet_test.devices.tile.isolated.IsolatedKernel.outcomes")

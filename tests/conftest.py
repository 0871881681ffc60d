import pytest
from hypothesis import settings

pytest.register_assert_rewrite("helpers")

# The same few examples on every run.
settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")

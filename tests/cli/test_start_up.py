"""What a first command loads, since every import is paid for at each start."""

import subprocess
import sys

FIRST_COMMAND = """
import sys
from codelet_test.cli.main import main

assert main("--vertex Add --data-type half --size 7x5 --jobs 1".split()) == 0
print(*sys.modules, file=sys.stderr)
"""
OURS = """
    api popops accuracy tensor backends.native backends.ipu_asm backends.tile.isolated expr.parse cli.completion
    executors.cluster executors.remote executors.worker resolve.tensor session.listing
    session.measuring session.tensors report.html_report report.junit report.markdown report.profile report.for_pytest
    reference.by_function reference.complexes reference.converted reference.expression reference.fold
    backends.python resolve.callables
"""
LIBRARIES = (
    "scipy gmpy2 ml_dtypes rich tabulate distributed multiprocessing subprocess tempfile pytest torch triton jax numba"
)


def test_a_first_command_loads_nothing_that_only_other_commands_need():
    done = subprocess.run([sys.executable, "-c", FIRST_COMMAND], capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert "codelet_test.engine.judge" in loaded
    assert loaded & {*(f"codelet_test.{name}" for name in OURS.split()), *LIBRARIES.split()} == set()

"""The hooks are private to Triton. So before anything is trusted, a kernel with known faults must be caught."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from codelet_test.backends.python.triton.watch import Watch

_EXPECTED = {"overread", "overwrite", "race", "uninitialised"}


def _faulty(x: Any, y: Any) -> None:
    lanes = tl.arange(0, 4)
    values = tl.load(x + lanes).to(tl.bfloat16)
    tl.store(y + 4, 0.0)
    tl.store(y, tl.sum((values * values).to(tl.float32), 0) + tl.program_id(0))
    if tl.sum(tl.load(x + lanes, lanes < 2), 0) > 0:
        tl.store(y + 1, 1.0)


def flaw(watch: Watch) -> str:
    """Returns what has gone wrong, if anything has."""
    memory = np.full(16, 1.5, np.float32)  # If the hook is dead, the stray accesses stay inside this.
    x, y = (np.frombuffer(memory.data[start:stop], np.float32) for start, stop in ((0, 3), (8, 10)))
    triton.jit(_faulty)[(2,)](x, y)
    if missed := _EXPECTED - {event.kind for event in watch.take_events()}:
        return f"a kernel's {' and '.join(sorted(missed))} went unseen"
    return "" if y[0] == 3 * 1.5**2 + 1 else "its bfloat16 arithmetic is wrong"

"""Calls one of a module's functions for a scan, on plain arrays, to see what it takes and gives."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from codelet_test.backends.python.child.frames import in_words
from codelet_test.backends.python.child.libraries import LIBRARIES, as_numpy, dtype_named, make_ready
from codelet_test.backends.python.child.namespace import Namespace
from codelet_test.backends.python.protocol import COMPILING_LIBRARIES, LaunchOnImport
from codelet_test.numerics.formats import Array

_SECONDS_FOR_COMPILERS = 60
# In elements, on either side.
_ROOM = 1024


class Probe(NamedTuple):
    # As a call would name it.
    function: str
    library: str
    type_name: str
    takes_output: bool
    # Which of its results is meant, if it has several.
    result: int | None
    # The inputs of each call, as they are stored.
    calls: Sequence[Sequence[Array]]
    # The runner dies of SIGALRM after so long, and of SIGPROF if the last call takes so much CPU time.
    seconds: float
    cpu_seconds: float = 0


class Outputs(NamedTuple):
    type_name: str
    stored: list[Array]


class Trouble(NamedTuple):
    kind: Literal["raises", "is no kernel", "has effects", "crashes", "hangs"]
    text: str


def outputs_in(folder: str, probe: Probe, namespace: Namespace) -> Outputs | Trouble:
    """Makes the calls in an empty folder."""
    dtype = dtype_named(probe.type_name)
    make_ready(namespace.is_forked, has_wide_types=dtype.itemsize >= 8)
    function, results = eval(probe.function, dict(namespace.names)), []
    is_compiled = any(name in sys.modules for name in COMPILING_LIBRARIES)
    seconds = max(probe.seconds, _SECONDS_FOR_COMPILERS) if is_compiled else probe.seconds
    with chdir(folder):
        for inputs in probe.calls:
            with _ended_after(seconds, probe.cpu_seconds if inputs is probe.calls[-1] else 0):
                result = _result_of(function, [each.view(dtype) for each in inputs], probe)
            if os.listdir():
                return Trouble("has effects", "it writes files")
            if isinstance(result, Trouble):
                return result
            results.append(result)
    return Outputs(results[0].dtype.name, [each.view(f"V{each.itemsize}") for each in results])


def _result_of(function: Callable[..., Any], inputs: list[Array], probe: Probe) -> Array | Trouble:
    arrays = [_with_room(each) for each in (*inputs, *([np.zeros_like(inputs[0])] if probe.takes_output else []))]
    try:
        returned = function(*map(LIBRARIES[probe.library]().array, arrays))
        returned = returned if probe.result is None else returned[probe.result]
        result = arrays[-1] if probe.takes_output else as_numpy(returned)
    except LaunchOnImport:
        return Trouble("raises", "it launches a Triton kernel, which a scan does not run; test it with --call")
    except BaseException as error:
        return Trouble("raises", f"it raises {in_words(error)}")
    changed = [now for now, before in zip(arrays, inputs, strict=False) if now.tobytes() != before.tobytes()]
    if any(result is None or np.shares_memory(result, each) for each in changed):
        return Trouble("is no kernel", "it works in place")
    if result is None or result.shape != inputs[0].shape or result.dtype.hasobject:
        return Trouble("is no kernel", "it gives no array of its input's shape")
    return np.array(result)


def _with_room(values: Array) -> Array:
    """Returns a copy that a function may overrun. Its tests will report that, and here it must not harm the heap."""
    copy = np.zeros(len(values) + 2 * _ROOM, values.dtype)[_ROOM:-_ROOM]
    copy[:] = values
    return copy


@contextmanager
def _ended_after(seconds: float, cpu_seconds: float) -> Iterator[None]:
    """No handler in Python could end a loop in compiled code, so the signals end the process."""
    handler = signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGALRM, handler)

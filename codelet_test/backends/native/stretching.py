"""Runs a test whose rows are repeated to billions of elements. runtime/stretched.h is the other side."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from codelet_test.backends.native.build import build
from codelet_test.backends.native.build_spec import BuildSpec
from codelet_test.backends.native.counts import UNKNOWN, CountingShim, too_long
from codelet_test.backends.native.exchange import MOST_VERSIONS, VERSION_TABLE_BYTES, Exchange
from codelet_test.backends.native.shim import CallShim
from codelet_test.model.kernel import Event, Job, Observation, Window
from codelet_test.model.limits import PERIOD, WINDOW, ceil_div

# As `enum skip_reason` in runtime/exchange.h.
_SKIP_REASONS = (
    "",
    "at the kernel's speed it would take too long; a longer --timeout allows it",
    "the kernel takes memory in proportion to n",
    "the kernel's results don't repeat as its inputs do",
    "the address space is limited (ulimit -v)",
)


def stretching_build(build_spec: BuildSpec) -> BuildSpec:
    # Signed overflow wraps in it. Otherwise the compiler may widen an `int`, and hide the bug in this build alone.
    return replace(
        build_spec, sanitize=False, checks_undefined=False, stretches=True, flags=(*build_spec.flags, "-fwrapv")
    )


@lru_cache
def why_not_stretched(build_spec: BuildSpec, length: int) -> str | None:
    """Returns why the kernel can't be called at this length, if it can't."""
    if build_spec.tools.runner:
        return "they would take too long under a runner"
    if not isinstance(build_spec.shim, CallShim):
        return "a Poplar vertex is meant for a tile's memory"
    if build_spec.shim.call.is_element_wise:
        return "the call is about one element or vector, so the loop is not the kernel's"
    notes = build(replace(stretching_build(build_spec), shim=CountingShim(build_spec.shim, length))).notes
    if too_long(length) in notes:
        return too_long(length)
    return UNKNOWN if UNKNOWN in notes and length >= 2**31 else None


def stretched_observation(job: Job, seen: Observation, exchange: Exchange) -> Observation:
    """Returns what the runtime saw of the job's one test, with the output as its distinct windows."""
    events = seen.events.get(0, [])
    skip_reason = _SKIP_REASONS[exchange.tests["skip_reason"][0]] or next(
        filter(None, map(_skip_reason_in, events)), ""
    )
    if skip_reason:
        return Observation({}, unfinished={0}, skip_reasons={0: skip_reason})
    if seen.unfinished:
        return seen
    case, (result,) = job.cases[0], exchange.outputs().values()
    count = ceil_div(case.stretched_to, WINDOW)
    numbers = result.view(np.uint8)[:count].astype(np.int64)
    versions = result.view(np.uint8)[VERSION_TABLE_BYTES:].view(result.dtype).reshape(MOST_VERSIONS, WINDOW)
    # The last window stands alone, since it reaches past the row's end.
    keys = numbers[:-1] * PERIOD + np.arange(count - 1) % PERIOD
    _, firsts, repeats = np.unique(keys, return_index=True, return_counts=True)
    found = [*sorted(zip(firsts.tolist(), repeats.tolist(), strict=True)), (count - 1, 1)]
    windows = [Window(first * WINDOW, times, versions[numbers[first]].copy()) for first, times in found]
    return replace(seen, windows=windows)


def _skip_reason_in(event: Event) -> str:
    # A kernel that stops itself, as an `assert` on n or a failed `new` does, has given no wrong answer.
    if event.kind == "timeout" and not event.start:
        return _SKIP_REASONS[1]
    if event.kind == "crash" and " at address " not in event.text and "SIGFPE" not in event.text:
        return f"the kernel {event.text}"
    return ""

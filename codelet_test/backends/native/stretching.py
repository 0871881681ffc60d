"""Runs a test whose rows are repeated to billions of elements. runtime/stretched.h is the other side."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from codelet_test.backends.native.build import build
from codelet_test.backends.native.counts import UNKNOWN, CountingShim, too_long
from codelet_test.backends.native.exchange import MOST_VERSIONS, VERSION_TABLE_BYTES, Exchange
from codelet_test.backends.native.recipe import Recipe
from codelet_test.backends.native.shim import CallShim
from codelet_test.model.kernel import Event, Job, Observation, Window
from codelet_test.model.limits import PERIOD, WINDOW, ceil_div

# As `enum excuse` in runtime/exchange.h.
_EXCUSES = (
    "",
    "at the kernel's speed it would take too long; a longer --timeout allows it",
    "the kernel takes memory in proportion to n",
    "the kernel's results don't repeat as its inputs do",
    "the address space is limited (ulimit -v)",
)


def stretching_recipe(recipe: Recipe) -> Recipe:
    """Signed overflow wraps in it. Otherwise the compiler may widen an `int`, and hide the bug in this build alone."""
    return replace(recipe, sanitize=False, checks_undefined=False, stretches=True, flags=(*recipe.flags, "-fwrapv"))


@lru_cache
def why_not_stretched(recipe: Recipe, lengths: tuple[int, ...]) -> dict[int, str]:
    if recipe.tools.runner:
        return dict.fromkeys(lengths, "they would take too long under a runner")
    if not isinstance(recipe.shim, CallShim):
        return dict.fromkeys(lengths, "a Poplar vertex is meant for a tile's memory")
    if recipe.shim.call.is_element_wise:
        return dict.fromkeys(lengths, "the call is about one element or vector, so the loop is not the kernel's")
    notes = build(replace(stretching_recipe(recipe), shim=CountingShim(recipe.shim, lengths))).notes
    reasons = {length: UNKNOWN for length in lengths if UNKNOWN in notes and length >= 2**31}
    return reasons | {length: too_long(length) for length in lengths if too_long(length) in notes}


def stretched_observation(job: Job, seen: Observation, exchange: Exchange) -> Observation:
    """What the runtime saw of the job's one test, with the output as its distinct windows."""
    events = seen.events.get(0, [])
    excuse = _EXCUSES[exchange.tests["excuse"][0]] or next(filter(None, map(_excuse_in, events)), "")
    if excuse:
        return Observation((), unfinished={0}, excuses={0: excuse})
    if seen.unfinished:
        return seen
    case, (result,) = job.cases[0], exchange.outputs()
    count = ceil_div(case.stretched_to, WINDOW)
    numbers = result.view(np.uint8)[:count].astype(np.int64)
    versions = result.view(np.uint8)[VERSION_TABLE_BYTES:].view(result.dtype).reshape(MOST_VERSIONS, WINDOW)
    # The last window stands alone, since it reaches past the row's end.
    keys = numbers[:-1] * PERIOD + np.arange(count - 1) % PERIOD
    _, firsts, repeats = np.unique(keys, return_index=True, return_counts=True)
    found = [*sorted(zip(firsts.tolist(), repeats.tolist(), strict=True)), (count - 1, 1)]
    windows = [Window(first * WINDOW, times, versions[numbers[first]].copy()) for first, times in found]
    return replace(seen, windows=windows)


def _excuse_in(event: Event) -> str:
    """A kernel that stops itself, as an `assert` on n or a failed `new` does, has given no wrong answer."""
    if event.kind == "timeout" and not event.start:
        return _EXCUSES[1]
    if event.kind == "crash" and " at address " not in event.text and "SIGFPE" not in event.text:
        return f"the kernel {event.text}"
    return ""

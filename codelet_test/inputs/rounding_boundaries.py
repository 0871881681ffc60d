"""Finds the inputs at which a quantised result steps: its ties, and the points where it starts to clamp.

They are found by bisection on the reference, so they follow any scale and offset, even those of a `--setup`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from codelet_test.inputs.domain import Domain, domain_of
from codelet_test.inputs.edges import tie_values
from codelet_test.inputs.stream import stream_of
from codelet_test.model.spec import Spec
from codelet_test.numerics.conversion import as_floats
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.ordinals import ordinals_of, values_at
from codelet_test.numerics.rounding import decode, encode, round_to, spacing

_SAMPLES = 2048
# Levels across the output's range, besides those at zero and at its ends.
_SPREAD = 13
# The result, as float64, for ordinals of the first input.
_Curve = Callable[[Array], Array]
# The results as numbers, for the stored values of each input; or None if the reference call failed.
_Evaluate = Callable[[list[Array]], Array | None]


class _ReferenceFailedError(Exception):
    pass


def rounding_boundaries(spec: Spec, target: Format, evaluate: _Evaluate, is_call: bool) -> list[list[Array]]:
    """Returns sets of stored values of each input. If `is_call`, `evaluate` gives results that are quantised."""
    domain, found = domain_of(spec, 0), []
    if domain.low == domain.high:
        return []
    try:
        for others in _other_inputs(spec):
            with np.errstate(all="ignore"):
                first = _points(target, domain, partial(_curve, evaluate, domain.format, others), is_call)
            found.append([first, *(np.repeat(value, len(first)) for value in others)])
    except _ReferenceFailedError:
        return []  # The tests will say how.
    return found


def _curve(evaluate: _Evaluate, fmt: Format, others: Sequence[Array], at: Array) -> Array:
    results = evaluate([values_at(fmt, at), *(np.repeat(value, len(at)) for value in others)])
    if results is None:
        raise _ReferenceFailedError
    return as_floats(results)


def _other_inputs(spec: Spec) -> Iterator[list[Array]]:
    """Yields a value of each input but the first: ordinary ones, then 1, under which a product or sum is exact."""
    ordinary = [values[:1] for values in stream_of(spec, 1).moderate_run()[1:]]
    yield ordinary
    domains = [domain_of(spec, index) for index in range(1, len(spec.values.inputs))]
    ones = [encode(domain.format, np.ones(1)) for domain in domains]
    # A scale that a --param fixes keeps its value.
    ones = [ordinary[at] if domain.low == domain.high else ones[at] for at, domain in enumerate(domains)]
    if ones and all(domain.holds(one).all() for domain, one in zip(domains, ones, strict=True)):
        yield ones


def _points(target: Format, domain: Domain, curve: _Curve, is_call: bool) -> Array:
    """Returns two values of the first input on either side of each place where the curve passes a level."""
    fmt = domain.format
    low, high = ordinals_of(fmt, domain.ends()).tolist()
    samples = [low + (high - low) * step // _SAMPLES for step in range(_SAMPLES + 1)]
    if fmt.is_integer:
        samples += [sign << bit for bit in range(8 * fmt.size - 1) for sign in (1, -1) if low <= sign << bit <= high]
    at = np.unique(np.array(samples, np.int64))
    results = curve(at)
    levels = _levels(target, results if is_call else None)
    is_above = results >= levels[:, np.newaxis]
    is_known = ~np.isnan(results)
    passes = (is_above[:, 1:] != is_above[:, :-1]) & is_known[1:] & is_known[:-1]
    # The passage nearest to zero: further out, a result may have wrapped.
    nearest = np.where(passes, np.abs(at[1:].astype(np.float64)), np.inf).argmin(axis=1)
    is_passed = passes.any(axis=1)
    levels, left, right = levels[is_passed], at[nearest[is_passed]], at[nearest[is_passed] + 1]
    starts_above = is_above[is_passed, nearest[is_passed]]
    while (right - left > 1).any():
        middle = left + (right - left) // 2
        is_left = (curve(middle) >= levels) == starts_above
        left, right = np.where(is_left, middle, left), np.where(is_left, right, middle)
    if is_call and len(right) > 1:
        right = np.concatenate([right, _further_steps(fmt, right)])
    return values_at(fmt, np.unique(np.clip(right[:, np.newaxis] + np.arange(-2, 2), low, high)))


def _levels(target: Format, outputs: Array | None) -> Array:
    """Returns the levels in order. A call's `outputs` show where it clamps, which may be short of the type's ends."""
    low, high = float(target.lowest), float(target.highest)
    if outputs is not None and np.isfinite(outputs).any():
        low, high = outputs[np.isfinite(outputs)].min(), outputs[np.isfinite(outputs)].max()
    if target.is_float:
        values = round_to(target, np.geomspace(target.smallest_normal, target.highest / 2, _SPREAD))
        sizes = np.array([*tie_values(target), *(values + spacing(target, values) / 2), high])
        return np.unique(np.concatenate([sizes, -sizes]))
    spread = np.floor(np.linspace(low, high, _SPREAD + 2)[1:-1]) + np.arange(_SPREAD) % 2
    ties = np.concatenate([np.arange(-4, 4), spread, low + np.arange(-2, 2), high + np.arange(-2, 2)]) + 0.5
    # Where truncation steps, and where a conversion through a wider integer overflows.
    wholes = [-2, -1, 1, 2, low - 1, low, high, high + 1, *(sign * 2.0**bit for bit in (15, 31) for sign in (1, -1))]
    return np.unique(ties if outputs is not None else np.concatenate([ties, wholes]))


def _further_steps(fmt: Format, steps: Array) -> Array:
    """A call that clamps shows no step beyond the last, so the two at each end say where the next would be."""
    numbers = decode(fmt, values_at(fmt, steps)).astype(np.float64)
    ends, inner = numbers[[0, -1], np.newaxis], numbers[[1, -2], np.newaxis]
    further = (ends + (ends - inner) * np.array([0.5, 1, 1.25, 1.5, 2])).ravel()
    return ordinals_of(fmt, encode(fmt, np.clip(np.nan_to_num(further), fmt.lowest, fmt.highest)))

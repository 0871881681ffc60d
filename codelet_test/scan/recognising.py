"""Recognises a known operation from what a function gives for ordinary values, whatever its name."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, permutations, product

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode
from codelet_test.resolve.signatures import read_signature
from codelet_test.scan.by_element import AGREEING, recognise_by_element
from codelet_test.scan.by_formula import Samples, formula_for
from codelet_test.scan.calls import CallForm
from codelet_test.scan.known import Known
from codelet_test.scan.watching import NotUnderstoodError, Watcher, is_same

_MOST_ORDERS = 8
# For a variant whose name leaves a doubt: the sets of data on which it is compared, and how near it must come.
_TURNS, _NEAR = 6, 0.02


def recognise(watcher: Watcher, form: CallForm) -> Known | None:
    if any(each.format.kind == "struct" for each in form.operands.values()) or not form.inputs:
        return None
    with np.errstate(all="ignore"), suppress(NotUnderstoodError):
        if form.is_shaped:
            return _with_signature(watcher, form)
        if candidate := recognise_by_element(watcher, form, form.outputs[0]):
            return Known(candidate.name, (*candidate.words, *candidate.conversion))
    return None


def _with_signature(watcher: Watcher, form: CallForm) -> Known | None:
    """Every output must be recognised, and every input must have a part in one."""
    candidates = {at: recognise_by_element(watcher, form, at) for at in form.outputs}
    conversions = {each.conversion if each else () for each in candidates.values()}
    if len(conversions) > 1:  # A command has one for all its outputs.
        return None
    samples = {at: Samples(watcher, form, at) for at in form.outputs}
    for text in _signatures(form):
        signature = read_signature(text, None, {}).signature
        parts = {at: each.text if each else formula_for(samples[at], signature) for at, each in candidates.items()}
        if not all(parts.values()):
            continue
        statements = "; ".join(f"{form.names[at]} = {part}" for at, part in parts.items())
        expression = statements if len(parts) > 1 else statements.partition(" = ")[2]
        if {form.names[at] for at in form.inputs} <= set(re.findall(r"\w+", expression)):
            conversion = conversions.pop()
            name = " ".join([re.sub(r"longlong\((\w)\)", r"\1", expression), *conversion])
            return Known(name, ("--signature", text, "--expr", expression, *conversion))
    return None


def _signatures(form: CallForm) -> Iterator[str]:
    """The reach into a matrix with no stride does not say which of its sizes counts the rows, so each is tried."""
    arrays = form.understanding.arrays
    matrices = [at for at, each in arrays.items() if each.shape.lengths[1:] and each.shape.stride is None]
    for orders in islice(product(*(permutations(form.lengths(at)) for at in matrices)), _MOST_ORDERS):
        yield form.signature(dict(zip(matrices, orders, strict=True)))


def agree(twin: Watcher, variant: Watcher, form: CallForm) -> bool:
    """Returns whether two functions give nearly the same for most of their results. `form` is the twin's."""
    understanding = form.understanding
    calls = [understanding.values(twin, understanding.usual_sizes(), turn) for turn in range(_TURNS)]
    sightings = twin.watch(calls), variant.watch(calls)
    for at in form.outputs:
        wanted, got = (np.concatenate([one.after[at][: form.count(at)] for one in each]) for each in sightings)
        if is_near(form.operands[at].format, wanted, got).mean() < AGREEING:
            return False
    return True


def is_near(fmt: Format, expected: Array, actual: Array) -> Array:
    if fmt.kind == "struct" or not fmt.part.is_float:
        return is_same(expected, actual)
    with np.errstate(all="ignore"):
        wanted, got = decode(fmt, expected), decode(fmt, actual)
        is_equal = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
        return np.asarray(is_equal | (np.abs(got - wanted) <= max(_NEAR, 4 * fmt.part.epsilon) * np.abs(wanted)))

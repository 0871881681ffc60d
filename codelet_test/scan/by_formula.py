"""Recognises a sum, a matrix product, a softmax or the like from a function's results.

As in by_element.py, a wrong result that stays with a place is a fault, and one that follows the data is another
operation.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product

import numpy as np

from codelet_test.errors import Span, UsageError
from codelet_test.expr.parse_formula import Declared, Scope, parse_formula
from codelet_test.model.case import Layout
from codelet_test.model.reference import Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import case_of
from codelet_test.model.signature import Operand, Signature
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode, encode
from codelet_test.reference.shaped.by_formula import ByFormula
from codelet_test.scan.by_element import AGREEING, NEAR, ROLLS
from codelet_test.scan.calls import CallForm
from codelet_test.scan.known import EPSILONS, FOLDS, INTEGER_FOLDS, ON_ROWS
from codelet_test.scan.watching import Sighting, Values, Watcher

# The sets of ordinary data: where the result is one value, and where it is an array. Further sets are unusual.
_SETS_FOR_A_VALUE, _SETS_FOR_AN_ARRAY, _UNUSUAL_SETS = 8, 3, 3
_NEAR_FOR_ARITHMETIC = 2.0**-14
_APPROXIMATED = re.compile(r"sqrt|exp|log|softmax")


@dataclass
class Samples:
    """A function's results for one output, on some sets of data. Where that is one value, each set is also rolled."""

    watcher: Watcher
    form: CallForm
    output: int
    # Whether the data are zeros but for a few in the middle. A sum is then right even if it loses a lane or an end.
    is_sparse: bool = False
    # Whether no value is negative, as a logarithm needs.
    is_positive: bool = False

    @cached_property
    def rolls(self) -> Sequence[int]:
        return (0,) if self.form.lengths(self.output) else ROLLS

    @cached_property
    def ordinary_sets(self) -> int:
        return _SETS_FOR_AN_ARRAY if self.form.lengths(self.output) else _SETS_FOR_A_VALUE

    @cached_property
    def sightings(self) -> list[Sighting]:
        turns = range(self.ordinary_sets + _UNUSUAL_SETS)
        return self.watcher.watch([self._values(turn, roll) for turn in turns for roll in self.rolls])

    @cached_property
    def inputs(self) -> dict[str, Array]:
        return {
            self.form.names[at]: np.concatenate([each.before[at][: self.form.count(at)] for each in self.sightings])
            for at in self.form.inputs
        }

    @cached_property
    def results(self) -> Array:
        stored = np.concatenate([each.after[self.output][: self.form.count(self.output)] for each in self.sightings])
        return self.by_set(decode(self.form.operands[self.output].format, stored))

    def by_set(self, results: Array) -> Array:
        """Returns them with an axis for the sets of data, one for the rolls, and one for the places."""
        return results.reshape(self.ordinary_sets + _UNUSUAL_SETS, len(self.rolls), -1)

    def takes_the_last_of_equals(self) -> bool:
        values = dict(self._values(0, 0))
        for at in self.form.inputs:
            values[at] = np.full_like(values[at], values[at][0])
        index = self.watcher.watch([values])[0].after[self.output][0]
        return bool(index and index == self.form.count(self.form.inputs[0]) - 1)

    def _values(self, turn: int, roll: int) -> Values:
        understanding, unusual = self.form.understanding, turn - self.ordinary_sets
        values = understanding.values(self.watcher, understanding.usual_sizes(), turn, is_wide=unusual >= 0)
        for at in (each for each in self.form.inputs if self.form.lengths(each)):
            count = self.form.count(at)
            data = values[at][:count].copy()
            if unusual >= 0:
                data = _unusual(self.form.operands[at].format, data, unusual)
            if self.is_positive:
                data = encode(self.form.operands[at].format, np.abs(decode(self.form.operands[at].format, data)))
            if self.is_sparse:
                places = np.arange(count)
                data[(places % 16 != 2) | (places > count - 30)] = 0
            values[at] = np.concatenate([np.roll(data, roll), values[at][count:]])
        return values


def _unusual(fmt: Format, data: Array, which: int) -> Array:
    """Returns small floats, which show what is added under a root; or integers at their ends, which show saturation."""
    if fmt.is_float:
        exponent = max(-20, fmt.min_exponent // 2) if which else max(-10, fmt.min_exponent // 3)
        return encode(fmt, np.ldexp(decode(fmt, data), exponent))
    if fmt.kind == "signed" and which:
        return np.resize(np.array([fmt.lowest, fmt.highest][:which], fmt.dtype), len(data))
    return data


def formula_for(samples: Samples, signature: Signature) -> str | None:
    """Returns the expression that comes nearest to the output, if any comes near."""
    output = signature[samples.form.names[samples.output]]
    texts = list(dict.fromkeys(_texts(signature, output)))
    if np.isnan(samples.results).all():
        samples = replace(samples, is_positive=True)
    # There are many shifts to try, and few functions need one.
    errors = _errors(samples, signature, [text for text in texts if ">>" not in text])
    errors = errors or _errors(samples, signature, [text for text in texts if ">>" in text])
    if not errors and not output.axes:
        sums = [text for text in texts if re.search(r"\b(sum|mean)\(", text) and ">>" not in text]
        samples = replace(samples, is_sparse=True)
        errors = _errors(samples, signature, sums)
    if output.format.is_integer and output.format.size < 8:
        limits = f"{output.format.lowest}, {output.format.highest}"
        errors |= _errors(samples, signature, [f"clamp({text}, {limits})" for text in errors if "arg" not in text])
    best = min(errors, key=errors.__getitem__, default=None)
    # To take the last of equal extremes throughout is a convention, which no expression has.
    return None if best and best.startswith("arg") and samples.takes_the_last_of_equals() else best


def _errors(samples: Samples, signature: Signature, texts: Sequence[str]) -> dict[str, float]:
    """Returns the mean error of each expression that the function may be."""
    form, errors = samples.form, {}
    if not texts:
        return {}
    output = signature[form.names[samples.output]]
    sizes = {form.names[at]: size for at, size in form.understanding.usual_sizes().items() if at in form.names}
    layout = Layout([case_of(signature, sizes)] * len(samples.sightings))
    for text in texts:
        with suppress(UsageError):
            expected = samples.by_set(_expected(text, signature, output, layout, samples.inputs))
            error = _relative_errors(samples.results, expected, output.format)
            if _agrees(samples, expected, error <= _limit(text, form)):
                errors[text] = float(np.minimum(error, 1).mean())
    return errors


def _expected(text: str, signature: Signature, output: Operand, layout: Layout, inputs: dict[str, Array]) -> Array:
    def declared(operand: Operand) -> Declared:
        return Declared(operand.format, tuple(dim.name for dim, _ in operand.axes), Span.of("", ""))

    used = {each.name: declared(each) for each in signature.inputs if each.name in re.findall(r"\w+", text)}
    formula = parse_formula(text, Scope(used, {output.name: declared(output)}, signature.variables, {}))
    others = (replace(each, role="in") for each in signature.inputs if each.name != output.name)
    spec = Spec(label="", operation=formula, signature=Signature((*others, output), dims=signature.dims))
    expectation = ByFormula().expect(spec, layout, Inputs(inputs, inputs), Settings())
    return decode(output.format, expectation.outputs[0].stored)


def _relative_errors(results: Array, expected: Array, fmt: Format) -> Array:
    """Terms may cancel, so an error is measured against the usual size of a set's results too."""
    is_same = (results == expected) | (np.isnan(results) & np.isnan(expected))
    if not fmt.part.is_float:
        return np.where(is_same, 0.0, 1.0)
    sizes = np.nan_to_num(np.abs(expected), posinf=0)
    usual = sizes.mean(axis=(1, 2), keepdims=True)
    usual[:-_UNUSUAL_SETS] = np.maximum(usual[:-_UNUSUAL_SETS], np.median(usual[:-_UNUSUAL_SETS]))
    return np.where(is_same, 0, np.nan_to_num(np.abs(results - expected) / np.maximum(sizes, usual), nan=np.inf))


def _limit(text: str, form: CallForm) -> float:
    formats = [each.format.part for each in form.operands.values()]
    if not any(form.operands[at].format.part.is_float for at in form.outputs):
        return 0
    rounding = max(8 * fmt.epsilon for fmt in formats if fmt.is_float)
    return min(max(NEAR if _APPROXIMATED.search(text) else _NEAR_FOR_ARITHMETIC, rounding), 0.5)


def _agrees(samples: Samples, expected: Array, is_near: Array) -> bool:
    """Integers from the whole range count only where small ones tell nothing, since an overflow is a fault."""
    ordinary = samples.ordinary_sets
    has_integers = samples.form.operands[samples.form.inputs[0]].format.is_integer
    if has_integers and len(np.unique(expected[:ordinary])) > 2:
        expected, is_near = expected[:ordinary], is_near[:ordinary]
    if len(np.unique(expected)) < 3 or is_near.mean() < AGREEING:
        return False
    if len(samples.rolls) > 1:
        return bool(is_near.any(axis=1).all())
    # A place that is wrong at all must be so for most data.
    wrong = (~is_near).mean(axis=(0, 1))
    return not wrong.any() or bool(wrong[wrong > 0].mean() > 0.6)


def _texts(signature: Signature, output: Operand) -> Iterator[str]:
    """Yields each known expression that the operands suit."""
    arrays = [each for each in signature.inputs if each.axes]
    singles = [each.name for each in signature.inputs if not each.axes]
    kept = [dim.name for dim, _ in output.axes]
    lost = list(dict.fromkeys(dim.name for each in arrays for dim, _ in each.axes if dim.name not in kept))
    counts = len(arrays), len(singles)
    templates = (FOLDS if lost else ON_ROWS).get(counts, ())
    if lost and arrays[0].format.is_integer:
        templates += INTEGER_FOLDS.get(counts, ())
    along = lost or kept[-1:]
    axis = f", axis={along[0] if len(along) == 1 else '(' + ', '.join(along) + ')'}" if kept else ""
    count = along[0] if len(along) == 1 and along[0].isalnum() else f"({'*'.join(f'({each})' for each in along)})"
    bits = math.floor(math.log2(arrays[0].format.highest + 1)) if arrays and arrays[0].format.is_integer else 0
    for template in templates:
        epsilons = EPSILONS if "{eps}" in template else (0,)
        shifts = range(bits // 4, bits + 2) if "{shift}" in template else (0,)
        for order, values, eps, shift in product(permutations(arrays), permutations(singles), epsilons, shifts):
            names = (*(each.name for each in order), *values)
            yield template.format(*names, axis=axis, n=count, eps=eps, bits=bits, shift=shift)

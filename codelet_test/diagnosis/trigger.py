"""Finds the input value that sets off a fault other than a mismatch, such as a hang on infinity."""

from bisect import bisect_left
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.model.case import Arrays, Case
from codelet_test.model.limits import ceil_div
from codelet_test.model.result import Result
from codelet_test.model.signature import Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimal_and_hex

_FILLERS = 4


class Trigger(NamedTuple):
    text: str
    # It is None if no one element is enough.
    position: int | None


def trigger_of(failure: Result, probe: Probe) -> Trigger | None:
    """Puts the test's own values back among ordinary ones, to see which it takes. Returns None if it takes none."""
    case, operands = failure.case, probe.spec.values.inputs
    if probe.kind in ("mismatch", "cycles") or not 0 < case.elements <= LARGE or case.calls > 1:
        return None
    drawn = probe.draw(case)
    filler = _harmless(case, drawn, probe)
    if not filler:
        return None

    def fails_with(start: int, stop: int, harmless: Container[Operand] = ()) -> bool:
        inputs = {name: values.copy() for name, values in filler.items()}
        for operand in operands:
            if operand not in harmless:
                span = slice(start // operand.per, ceil_div(stop, operand.per)) if operand.is_full else slice(None)
                inputs[operand.name][span] = drawn[operand.name][span]
        return probe.fails_on(case, inputs)

    last = bisect_left(range(case.elements), True, key=lambda at: fails_with(0, at + 1))
    if last == case.elements:
        return None
    if not fails_with(last, last + 1):
        return Trigger("only for some values: it passes at this size with others", None)
    harmless: list[Operand] = []
    for operand in operands:
        if len(harmless) < len(operands) - 1 and fails_with(last, last + 1, [*harmless, operand]):
            harmless.append(operand)
    named = [_named(operand, drawn[operand.name], last) for operand in operands if operand not in harmless]
    position = probe.start_of(case) + last - last % probe.block
    return Trigger(f"set off by a value: {' with '.join(named)}", position)


def _harmless(case: Case, drawn: Arrays, probe: Probe) -> Arrays | None:
    """Returns inputs of one moderate value each, with which the test passes."""
    if not probe.landmarks:
        return None
    moderate = probe.landmarks.moderate()
    if any(moderate[name].dtype != own.dtype for name, own in drawn.items()):
        return None  # An operand of random structs has no moderate value.
    for at in range(_FILLERS):
        filler = {name: np.full_like(own, moderate[name][at]) for name, own in drawn.items()}
        if not probe.fails_on(case, filler):
            return filler
    return None


def _named(operand: Operand, values: Array, element: int) -> str:
    if not operand.is_full and len(values) > 1:
        return f"one of {operand.name}"
    fmt, at = operand.format, element // operand.per if operand.is_full else 0
    text, number = f"{operand.name}[{at}] = {decimal_and_hex(fmt, values, at)}", decode(fmt, values[at : at + 1])[0]
    if fmt.is_float and 0 < abs(number) < fmt.smallest_normal:
        return f"{text}, a subnormal"
    if fmt.kind == "signed" and number == fmt.lowest:
        return f"{text}, the lowest {fmt.name}"
    return text

"""Finds the input value that sets off a fault other than a mismatch, such as a hang on infinity."""

from bisect import bisect_left
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.inputs.data import draw_inputs
from codelet_test.inputs.stream import stream_of
from codelet_test.model.case import Case
from codelet_test.model.result import Result
from codelet_test.model.subject import Operand
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.text import decimal_and_hex

_FILLERS = 4


class Trigger(NamedTuple):
    text: str
    # In the stream; None if no one element is enough.
    position: int | None


def trigger_of(failure: Result, probe: Probe) -> Trigger | None:
    """None if the test also fails on ordinary values. Otherwise its own values are put back, to see which it takes."""
    case, operands = failure.case, probe.vertex.plain.inputs
    if probe.kind in ("mismatch", "cycles") or not 0 < case.elements <= LARGE or case.calls > 1:
        return None
    drawn = draw_inputs([case], probe.settings.seed)
    filler = _harmless(case, drawn, probe)
    if not filler:
        return None

    def fails_with(start: int, stop: int, spared: Container[int] = ()) -> bool:
        inputs = [values.copy() for values in filler]
        for index, operand in enumerate(operands):
            if index not in spared:
                span = slice(start // operand.per, -(-stop // operand.per)) if operand.extent == "full" else slice(None)
                inputs[index][span] = drawn[index][span]
        return probe.fails_on(case, inputs)

    last = bisect_left(range(case.elements), True, key=lambda at: fails_with(0, at + 1))
    if last == case.elements:
        return None
    if not fails_with(last, last + 1):
        return Trigger("only for some values: it passes at this size with others", None)
    spared: list[int] = []
    for index in range(len(operands)):
        if len(spared) < len(operands) - 1 and fails_with(last, last + 1, [*spared, index]):
            spared.append(index)
    named = [_named(operand, drawn[index], last) for index, operand in enumerate(operands) if index not in spared]
    position = probe.start_of(case) + last - last % probe.vertex.block
    return Trigger(f"set off by a value: {' with '.join(named)}", position)


def _harmless(case: Case, drawn: list[Array], probe: Probe) -> list[Array] | None:
    """Inputs of one moderate value each, with which the test passes."""
    moderate = stream_of(case.vertex, probe.settings.seed).moderate_run()
    if any(values.dtype != own.dtype for values, own in zip(moderate, drawn, strict=True)):
        return None  # An operand of random structs has no moderate value.
    for at in range(_FILLERS):
        filler = [np.full_like(own, values[at]) for values, own in zip(moderate, drawn, strict=True)]
        if not probe.fails_on(case, filler):
            return filler
    return None


def _named(operand: Operand, values: Array, element: int) -> str:
    if operand.extent != "full" and len(values) > 1:
        return f"one of {operand.name}"
    fmt, at = operand.format, element // operand.per if operand.extent == "full" else 0
    text, number = f"{operand.name}[{at}] = {decimal_and_hex(fmt, values, at)}", decode(fmt, values[at : at + 1])[0]
    if fmt.is_float and 0 < abs(number) < fmt.smallest_normal:
        return f"{text}, a subnormal"
    if fmt.kind == "signed" and number == fmt.lowest:
        return f"{text}, the lowest {fmt.name}"
    return text

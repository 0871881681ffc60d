"""For `--lanes`: whether a wrong value is due to its lane, or to what the other lanes hold."""

from collections.abc import Iterator

import numpy as np

from codelet_test.diagnosis.findings import Pattern
from codelet_test.diagnosis.probe import Probe
from codelet_test.model.case import Arrays
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimals


def its_vector(failure: Result, probe: Probe) -> Result:
    """Returns the test of just the vector that is wrong, with every lane where it was."""
    focus, lanes = probe.focus_of(failure), probe.spec.signature.lanes
    start = focus - (focus - probe.start_of(failure.case)) % lanes
    case = probe.starting_at(probe.resized(failure.case, 1), start)
    return (probe.first_failure([case]) if case.elements < failure.case.elements else None) or failure


def lane_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    fault, lanes = probe.fault_in(smallest), probe.spec.signature.lanes
    assert fault and fault.element is not None
    own, first, places = fault.element % lanes, fault.element - fault.element % lanes, np.arange(lanes)
    # Its inputs in every lane; then with one lane of the vector put back; then the vector, turned round.
    alike = np.full((1, lanes), own)
    restored = np.where(np.eye(lanes, dtype=bool), places, own)
    turned = (places[None, :] - places[:, None] + own) % lanes
    drawn = probe.draw(smallest.case)
    is_wrong = _wrong_lanes(smallest, probe, drawn, first + np.concatenate([alike, restored, turned]))
    failing = np.flatnonzero(is_wrong[1 + lanes :].diagonal()).tolist()
    causes = np.flatnonzero(is_wrong[1 : 1 + lanes, own] & ~is_wrong[0, own])
    depends = f"lane {own} is right if all lanes hold its input"
    if len(causes):
        vectors = [operand for operand in probe.spec.values.inputs if operand.is_full]
        shown = ", ".join(decimals(each.format, drawn[each.name][first + causes[:1]])[0] for each in vectors)
        yield Pattern(f"{depends}, and wrong once lane {causes[0]} holds {shown}", blames_neighbour=True)
    elif 0 < len(failing) < lanes:
        noun = "lanes" if len(failing) > 1 else "lane"
        yield Pattern(f"that input is wrong only in {noun} {', '.join(map(str, failing))}")
    elif failing and not is_wrong[0, own]:
        yield Pattern(depends, blames_neighbour=True)


def _wrong_lanes(smallest: Result, probe: Probe, drawn: Arrays, vectors: Array) -> Array:
    """`vectors` has a row for each vector to try, with the positions of its lanes in `drawn`."""
    case = probe.resized(smallest.case, vectors.size)
    places = np.resize(vectors, case.elements)
    inputs = {name: values[places] if probe.spec.values[name].is_full else values for name, values in drawn.items()}
    wrong = [at for mismatch in probe.trial([case], inputs).found.mismatches for at in mismatch.at]
    return np.isin(np.arange(vectors.size), wrong).reshape(vectors.shape)

"""For `--lanes`: whether a wrong value is due to its lane, or to what the other lanes hold."""

from collections.abc import Iterator

import numpy as np

from codelet_test.diagnosis.pattern import Pattern
from codelet_test.diagnosis.probe import Probe
from codelet_test.engine.judge import Trial
from codelet_test.inputs.data import draw_inputs
from codelet_test.model.result import Result
from codelet_test.numerics.formats import Array
from codelet_test.numerics.text import decimals


def its_vector(failure: Result, probe: Probe) -> Result:
    """The test of just the vector that is wrong, with every lane where it was."""
    focus, lanes = probe.focus_of(failure), probe.vertex.contract.lanes
    start = focus - (focus - probe.start_of(failure.case)) % lanes
    case = probe.starting_at(probe.resized(failure.case, probe.lengths(1, 1)[0]), start)
    return (probe.first_failure([case]) if case.elements < failure.case.elements else None) or failure


def lane_patterns(smallest: Result, probe: Probe) -> Iterator[Pattern]:
    fault, lanes = probe.fault_in(smallest), probe.vertex.contract.lanes
    assert fault and fault.element is not None
    own, first, places = fault.element % lanes, fault.element - fault.element % lanes, np.arange(lanes)
    # Its inputs in every lane; then with one lane of the vector put back; then the vector, turned round.
    alike = np.full((1, lanes), own)
    restored = np.where(np.eye(lanes, dtype=bool), places, own)
    turned = (places[None, :] - places[:, None] + own) % lanes
    drawn = draw_inputs([smallest.case], probe.settings.seed)
    is_wrong = _wrong_lanes(smallest, probe, drawn, first + np.concatenate([alike, restored, turned]))
    failing = np.flatnonzero(is_wrong[1 + lanes :].diagonal()).tolist()
    causes = np.flatnonzero(is_wrong[1 : 1 + lanes, own] & ~is_wrong[0, own])
    depends = f"lane {own} is right if all lanes hold its input"
    if len(causes):
        vectors = [pair for pair in zip(probe.vertex.inputs, drawn, strict=True) if pair[0].extent == "full"]
        shown = ", ".join(decimals(each.format, values[first + causes[:1]])[0] for each, values in vectors)
        yield Pattern(f"{depends}, and wrong once lane {causes[0]} holds {shown}", blames_neighbour=True)
    elif 0 < len(failing) < lanes:
        yield Pattern(f"that input is wrong only in lane{'s' * (len(failing) > 1)} {', '.join(map(str, failing))}")
    elif failing and not is_wrong[0, own]:
        yield Pattern(depends, blames_neighbour=True)


def _wrong_lanes(smallest: Result, probe: Probe, drawn: list[Array], vectors: Array) -> Array:
    """`vectors` has a row for each vector to try, with the positions of its lanes in `drawn`."""
    case = probe.resized(smallest.case, probe.lengths(vectors.size, 1)[0])
    places = np.resize(vectors, case.elements)
    pairs = zip(case.vertex.inputs, drawn, strict=True)
    trial = Trial(
        [case], [values[places] if each.extent == "full" else values for each, values in pairs], probe.settings
    )
    return np.isin(np.arange(vectors.size), trial.suspects(trial.comparisons[0])[0]).reshape(vectors.shape)

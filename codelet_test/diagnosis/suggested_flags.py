"""Tries a flag of the kernel's contract before a report names it."""

from dataclasses import replace
from itertools import chain

from codelet_test.diagnosis.pattern import Excuse
from codelet_test.diagnosis.probe import LARGE, Probe
from codelet_test.model.case import sized
from codelet_test.model.result import Result
from codelet_test.plan.sizes import Size
from codelet_test.plan.sweep import legal_length, sweep

# The tile is slow, so there a large size is tried only if it has failed before.
_LONGEST_ON_A_TILE = 300
_MOST_REPEATED = 4


def failure_despite(excuse: Excuse, probe: Probe) -> Result | None:
    """A test that has the fault even so: of the default sweep, or at a size that has failed."""
    changes = dict(excuse)
    settings = replace(probe.settings, max_ulp=changes.pop("max_ulp", probe.settings.max_ulp))
    vertex = probe.vertex.under(replace(probe.vertex.contract, **changes), ())
    longest = LARGE if vertex.is_native else _LONGEST_ON_A_TILE
    # The long runs of --thorough would take minutes, for the sake of a hint.
    swept = (case for case in sweep(vertex, replace(settings, thorough=False)) if case.elements <= longest)
    large = sorted({legal_length(vertex, each.n) for each in probe.failed if each.n > _LONGEST_ON_A_TILE})
    affordable = [n for n in large if n <= LARGE]
    lengths = [*affordable[:_MOST_REPEATED], *affordable[_MOST_REPEATED:][-1:], *large[len(affordable) :][:1]]
    repeated = (sized(vertex, Size((n,))) for n in lengths)
    return next(filter(probe.fault_in, probe.results(chain(swept, repeated), settings)), None)

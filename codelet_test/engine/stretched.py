"""Judges a test of billions of elements: each distinct window of its output is a small trial of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from codelet_test.engine.events import faults_of
from codelet_test.engine.judge import Trial
from codelet_test.model.case import Case
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Event, Job, Observation, Window
from codelet_test.model.limits import PERIOD, WINDOW
from codelet_test.model.settings import Settings
from codelet_test.numerics.formats import Array
from codelet_test.plan.sizes import Size

_MISMATCHES_PER_CHANCE = 50
# The number of values in a fault's last line.
_COUNT = r"(?:(?<=Failed: )|(?<=Failed: mismatch on ))\d+"


class StretchedTrial:
    def __init__(self, case: Case, inputs: Sequence[Array], settings: Settings) -> None:
        self._case, self._inputs, self._settings = case, inputs, settings
        vertex = case.vertex
        # An ordinary trial knows what the output must hold at the start, so that no untouched element is right.
        listener = _Listener()
        self._trial(listener, slice(0, case.elements))
        self._initial = listener.contents[vertex.operands.index(vertex.outputs[0])]
        self.observation: Observation = vertex.kernel.run(Job([case], listener.contents, settings))

    def faults(self) -> dict[int, list[Fault]]:
        events = [*map(_worded, self.observation.events.get(0, ())), *self._overwrites()]
        faults = faults_of(self._case.at_full_length, events)
        firsts: dict[str, Fault] = {}
        counts: dict[str, int] = {}
        for window in self.observation.windows:
            for fault in self._faults_in(window):
                firsts.setdefault(fault.kind, self._moved(fault, window.start))
                if count := re.search(_COUNT, fault.message):
                    counts[fault.kind] = counts.get(fault.kind, 0) + int(count[0]) * window.repeats
        # Among many wrong bytes, some are by chance what the output held before.
        if counts.get("unwritten", 0) * _MISMATCHES_PER_CHANCE < counts.get("mismatch", 0):
            firsts.pop("unwritten", None)
        for kind, fault in firsts.items():
            faults.append(replace(fault, message=re.sub(_COUNT, str(counts.get(kind)), fault.message)))
        return {0: faults} if faults else {}

    def _part(self, window: Window) -> slice:
        """The drawn elements that it repeats."""
        start = window.start % (PERIOD * WINDOW)
        return slice(start, start + min(WINDOW, self._case.stretched_to - window.start))

    def _faults_in(self, window: Window) -> list[Fault]:
        part = self._part(window)
        recording = _Recording(self._initial[part], window.values[: part.stop - part.start])
        return self._trial(recording, part).faults().get(0, [])

    def _trial(self, stand_in: "_Listener | _Recording", part: slice) -> Trial:
        vertex, length = self._case.vertex, part.stop - part.start
        case = self._case._replace(
            vertex=replace(vertex, kernel=stand_in), size=Size((length,)), rows=(length,), stretched_to=0
        )
        pairs = zip(vertex.inputs, self._inputs, strict=True)
        inputs = [values[part] if operand.extent == "full" else values for operand, values in pairs]
        return Trial([case], inputs, replace(self._settings, strict=False, thorough=False))

    def _moved(self, fault: Fault, start: int) -> Fault:
        """With the kernel's own indices, in place of those in the window."""

        def moved(label: re.Match[str]) -> str:
            return f"[{'..'.join(str(start + int(index)) for index in label[1].split('..'))}]"

        message = re.sub(r"(?<=\w)\[(\d+(?:\.\.\d+)?)\]", moved, fault.message)
        message = re.sub(r"(?m)^\.\.\. and \d+ more$", "... and more", message)
        return Fault(fault.kind, message)

    def _overwrites(self) -> Iterator[Event]:
        """Into the rest of the last window."""
        for window in self.observation.windows[-1:]:
            part, output = self._part(window), self._case.vertex.outputs[0]
            before = self._initial[part.stop : part.start + WINDOW].view(np.uint8)
            changed = np.flatnonzero(window.values[part.stop - part.start :].view(np.uint8) != before).tolist()
            if changed:
                end = self._case.stretched_to * output.format.size
                yield Event("overwrite", operand=output.name, start=end + changed[0], stop=end + changed[-1] + 1)


class _Listener:
    """Stands in for the kernel, and only keeps what it is given."""

    contents: Sequence[Array] = ()

    def run(self, job: Job) -> Observation:
        self.contents = [np.array(values) for values in job.contents]
        return Observation([_output_in(job)], unfinished={0})


@dataclass(frozen=True)
class _Recording:
    """Stands in for the kernel: it writes what the kernel wrote, and leaves the rest as the job has it."""

    before: Array
    after: Array

    def run(self, job: Job) -> Observation:
        raw = f"V{self.after.itemsize}"
        is_untouched = self.after.view(raw) == self.before.view(raw)
        return Observation([np.where(is_untouched, _output_in(job), self.after)])


def _output_in(job: Job) -> Array:
    vertex = job.cases[0].vertex
    return job.contents[vertex.operands.index(vertex.outputs[0])]


def _worded(event: Event) -> Event:
    if event.kind != "timeout":
        return event
    if event.start < 0:
        return replace(event, text="ran for seconds without getting any further in its operands")
    return replace(
        event, text=f"went back after element {event.start - 1}, as a counter that wraps does, so never ends"
    )

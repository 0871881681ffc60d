"""A call in Python, whose jobs go to a runner."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from codelet_test.backends.common.overlap import run_overlapping
from codelet_test.backends.common.timeouts import TIMEOUT_MESSAGE, TimeoutPolicy
from codelet_test.backends.python.host import ImportedProgram, Runner
from codelet_test.backends.python.protocol import HEADER_BYTES, IDLE, Death, Facts, Findings, Rows, Task
from codelet_test.backends.python.views import Spread, Views, apart_from_its_operand, run_on_views
from codelet_test.errors import UsageError
from codelet_test.executors.system import death_of
from codelet_test.model.case import Case
from codelet_test.model.kernel import Effort, Event, Feature, Job, Kernel, Metrics, Mode, Observation, Traits
from codelet_test.model.limits import NATIVE_VECTOR_BYTES, round_up
from codelet_test.model.preceding import leading_dim
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format

_FEATURES: frozenset[Feature] = frozenset({"alias", "structs", "complex"})
_SECONDS_PER_ELEMENT = 2e-5
# The runner's own alarm comes first, and can name the line. These are for a hang that no Python signal handler ends.
_GRACE_SECONDS, _GRACE_FOR_COMPILERS = 0.25, 2.0
# In one job. To replace a runner takes up to 40 ms, with torch.
_MOST_DEATHS = 20
# After so many, a job ends at its first.
_MOST_HANGS = 3
_NEAR = 2000
# A Triton kernel takes about a millisecond for each row of a matrix.
_MOST_SWEPT_ROWS = 1100


def traits_of(facts: Facts, is_element_wise: bool) -> Traits:
    """Triton compiles a kernel anew for misaligned pointers, so their alignment can't matter, and is not swept."""
    if "triton" in facts.libraries:
        effort = Effort(step=20, element=4000, row=1_000_000, test=4_000_000, budgets=20)
        return Traits(vector_bytes=1, speed="interpreted", effort=effort, supports=_FEATURES | {"huge grids"})
    if "jax" in facts.libraries:  # It compiles for each shape, and copies a misaligned array.
        effort = Effort(step=1, element=40, row=0, test=3_000_000, budgets=3)
        return Traits(vector_bytes=1, speed="simulated", effort=effort, supports=_FEATURES)
    if facts.has_loops or is_element_wise:
        return Traits(vector_bytes=16, speed="simulated", supports=_FEATURES | {"calls"})
    supports: frozenset[Feature] = _FEATURES.union(("calls", "skews", "long rows"))
    return Traits(vector_bytes=NATIVE_VECTOR_BYTES, speed="compiled", supports=supports)


@dataclass(eq=False)
class PythonKernel(Kernel):
    program: ImportedProgram
    call: str
    setup: str
    flag: str
    facts: Facts
    library: str
    traits: Traits
    # The outputs that the call only assigns, and so is not given.
    returned: frozenset[str] = frozenset()
    views: Views = ()
    config: int | None = None
    notes: Sequence[str] = ()
    _must_start_afresh: bool = True
    # The work of each test that has hung.
    _hung_at: tuple[int, ...] = ()
    # If some test's calls differed in the last job: its tests, and what their first calls gave.
    _first_calls: tuple[Sequence[Case], Observation] | None = None

    def prepare(self, settings: Settings, mode: Mode) -> list[str]:
        notes = [*self.facts.notes, *self.notes]
        if settings.measures_time and "triton" in self.facts.libraries:
            notes.append("--cycles shows nothing for Triton: the time would be the interpreter's, and not a GPU's")
        return notes

    def forget_earlier_calls(self) -> None:
        self._must_start_afresh = True

    def files(self) -> Sequence[str]:
        return self.facts.files

    def alias_obstacles(self, spec: Spec) -> dict[str, str]:
        names = [operand.name for operand in spec.signature.inputs]
        if self.views:
            return dict.fromkeys(names, "its operands are views")
        return dict.fromkeys(names, "it returns its result") if self.returned else {}

    def is_meant_for(self, spec: Spec, case: Case) -> bool:
        if "triton" not in self.facts.libraries:
            return True
        rows = (math.prod(each.shape(case.dims)[:-1]) for each in spec.signature.full)
        return max(rows) <= _MOST_SWEPT_ROWS

    def run(self, job: Job) -> Observation:
        if job.mode == "time" and "triton" in self.facts.libraries:
            return Observation({})
        run, aliased = partial(run_on_views, self._run, views=self.views), job.spec.signature.aliased
        return run_overlapping(run, job) if aliased and aliased.lead else run(job)

    def _run(self, job: Job, spread: dict[str, Spread]) -> Observation:
        if job.mode == "first call" and self._first_calls and self._first_calls[0] == job.cases:
            return self._first_calls[1]  # A kernel that keeps state would not give the same again.
        host = self.program.host()
        if self._needs_a_new_process(job):
            host.drop_runner()
            self._must_start_afresh = False
        try:
            runner = host.runner()
            task = self._task(job, _written(runner, job, spread))
            seen, changed = self._observe(runner, task, job)
        except BaseException:
            host.drop_runner()  # It may be in the middle of a task.
            raise
        for test, events in seen.events.items():
            if job.cases[test].preceded_by:
                events[:] = [apart_from_its_operand(each, each.operand) if each.operand else each for each in events]
        seen = replace(seen, outputs=_outputs(runner, task, spread))
        self._first_calls = (job.cases, _after_first_calls(seen, changed, spread)) if changed else None
        return seen

    def _task(self, job: Job, operands: list[Rows]) -> Task:
        spec, cases, contract = job.spec, job.cases, job.spec.contract
        signature, leading = spec.signature, leading_dim(spec)
        if signature.is_shaped:
            variables = sorted(
                (dim for dim in signature.dims if dim.kind == "variable"), key=lambda dim: dim != leading
            )
            sizes = {dim.name: [case.dims[dim.index] for case in cases] for dim in variables}
        else:
            sizes = {"n": (job.layout.lengths(signature.full[0]) * signature.full[0].per).tolist()}
        return Task(
            call=self.call,
            setup=self.setup,
            flag=self.flag,
            library=self.library,
            uses_triton="triton" in self.facts.libraries,
            config=self.config,
            constants={param.name: param.value for param in spec.params if param.name not in signature},
            operands=operands,
            sizes=sizes,  # type: ignore[arg-type]
            preceded_by=[case.preceded_by if self.flag == "--call" else 0 for case in cases],
            calls=[1 if job.mode == "first call" else case.calls for case in cases],
            mode=job.mode,
            is_strict=job.settings.strict,
            is_sweep=job.settings.is_sweep,
            saturates=spec.tolerance.saturate,
            boundary=max(NATIVE_VECTOR_BYTES, *(operand.alignment for operand in signature.operands)),
            allowed_overread=contract.allow_overread,
            skip=frozenset(test for test in range(len(cases)) if test in job.skip) if job.skip else frozenset(),
        )

    def _observe(self, runner: Runner, task: Task, job: Job) -> tuple[Observation, list[Findings]]:
        """Runs a task to its end, past tests that crash or hang. Each costs time, so few are put up with.

        It also returns the findings of the tests whose calls gave different results.
        """
        seen, changed, work = Observation({}), list[Findings](), np.array([case.work for case in job.cases])
        timeouts = TimeoutPolicy(job.settings.timeout, _SECONDS_PER_ELEMENT, bool(self._hung_at))
        most_hangs, deaths = max(_MOST_HANGS - len(self._hung_at), 1), 0
        grace = _GRACE_FOR_COMPILERS if self.facts.compiles else _GRACE_SECONDS
        while task.first < len(work) and timeouts.hangs < most_hangs and deaths < _MOST_DEATHS:
            seconds = timeouts.seconds_on_the_clock(work)
            task = task._replace(seconds=seconds.tolist(), skip=task.skip | self._too_long(work, task.first))
            for answer in runner.answers(task, seconds + grace):
                if isinstance(answer, int):
                    task = task._replace(first=answer)
                    break
                findings = answer if isinstance(answer, Findings) else _findings_at_death(answer, runner, seen)
                _note(findings, seen)
                if findings.change:
                    changed.append(findings)
                if findings.has_hung:
                    timeouts.note_hang()
                    self._hung_at += (int(work[findings.test]),)
                if findings is not answer:
                    task, deaths = task._replace(first=findings.test + 1), deaths + 1
                    break
            self.program.show(runner.take_printed())
        seen.unfinished.update(task.skip, range(task.first, len(work)))
        return seen, changed

    def _too_long(self, work: Array, first: int) -> set[int]:
        """Returns the tests that a kernel which keeps hanging is spared: those longer than one that has hung."""
        if len(self._hung_at) < _MOST_HANGS:
            return set()
        # A test that comes alone may be from the diagnosis, which needs to try the neighbours of a failure.
        longest = max(self._hung_at) + _NEAR if len(work) == 1 else min(self._hung_at)
        return set((first + np.flatnonzero(work[first:] > longest)).tolist())

    def _needs_a_new_process(self, job: Job) -> bool:
        """Most jobs are spared one, since it is slow to start. A run of calls is counted from the first."""
        if self.facts.compiles or "triton" in self.facts.libraries or job.mode not in ("watch", "first call"):
            return False
        return self._must_start_afresh or any(case.calls > 1 for case in job.cases)


def _findings_at_death(death: Death | None, runner: Runner, seen: Observation) -> Findings:
    test, last_line = runner.current, runner.last_line
    if test == IDLE:
        raise UsageError(f"Python {death_of(death.ending if death else -9)} between two tests. {last_line}".strip())
    if test in seen.unfinished:  # It has told the cause itself.
        return Findings(test)
    if not death:
        return Findings(test, [Event("timeout", TIMEOUT_MESSAGE)], is_finished=False)
    words = death_of(death.ending) + (f", after printing: {last_line}" if last_line else "")
    return Findings(test, [Event("crash", words)], is_finished=False)


def _note(findings: Findings, seen: Observation) -> None:
    test = findings.test
    if findings.events:
        seen.events.setdefault(test, []).extend(findings.events)
    if not findings.is_finished:
        seen.unfinished.add(test)
    if findings.skip_reason:
        seen.skip_reasons[test] = findings.skip_reason
    if findings.timing:
        seen.metrics[test] = Metrics(timing=findings.timing)
    if findings.change:
        seen.changes[test] = findings.change


def _outputs(runner: Runner, task: Task, spread: dict[str, Spread]) -> dict[str, Array]:
    return {
        rows.name: runner.memory[rows.starts[0] : rows.starts[-1]].view(spread[rows.name].items.dtype).copy()
        for rows in task.operands
        if rows.is_output
    }


def _after_first_calls(seen: Observation, changed: list[Findings], spread: dict[str, Spread]) -> Observation:
    first = replace(deepcopy(seen), changes={})
    for findings in changed:
        for (name, items), contents in zip(first.outputs.items(), findings.first_results, strict=True):
            start, stop = spread[name].starts[findings.test : findings.test + 2]
            items[start:stop] = np.frombuffer(contents, items.dtype)
    return first


def _written(runner: Runner, job: Job, spread: dict[str, Spread]) -> list[Rows]:
    """Puts the operands into the shared memory, and returns where they lie."""
    pieces, operands, at = [], [], HEADER_BYTES
    for operand in job.spec.signature.operands:
        own = spread[operand.name]
        rows = _rows(job, operand, own, at)
        for values in (own.items, own.is_gap):
            if values is not None:
                rows = rows._replace(gaps_at=at) if values is own.is_gap else rows
                pieces.append((at, values))
                at += round_up(values.nbytes, 64)
        operands.append(rows)
    runner.reserve(at)
    for at, values in pieces:
        runner.memory[at : at + values.nbytes] = values.view(np.uint8)
    return operands


def _rows(job: Job, operand: Operand, spread: Spread, at: int) -> Rows:
    fmt, leading = operand.format, leading_dim(job.spec)
    return Rows(
        name=operand.name,
        type_name=type_name_of(fmt),
        size=fmt.size,
        is_input=operand.is_input,
        is_output=operand.is_output,
        is_by_value=job.spec.signature.is_shaped and not (operand.axes or operand.is_output),
        axes=tuple(axis.dim.name for axis in operand.axes),
        starts=(at + spread.starts * fmt.size).tolist(),
        offsets=job.layout.offsets(operand).tolist(),
        shapes=spread.shapes if operand.axes else [(1,)] * len(job.cases),
        steps=spread.steps,
        same_as=operand.same_as,
        lead=operand.lead,
        can_be_preceded=bool(operand.axes) and operand.axes[0].dim == leading,
    )


def type_name_of(fmt: Format) -> str:
    """A format that neither NumPy nor ml_dtypes has is passed as it is stored."""
    return "bool" if fmt.kind == "bool" else (not fmt.scale and fmt.extension) or fmt.dtype.name

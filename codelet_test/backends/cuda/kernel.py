"""A call in CUDA C++, whose program has a simulated GPU in it; and the events which that GPU reports."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from codelet_test.backends.common.overlap import run_overlapping
from codelet_test.backends.common.timeouts import TIMEOUT_MESSAGE, TimeoutPolicy
from codelet_test.backends.cuda.build import CudaProgram, build
from codelet_test.backends.native.build_spec import BuildSpec
from codelet_test.backends.native.exchange import RuntimeMode
from codelet_test.backends.native.execution import KINDS, NativeExecution, quoted
from codelet_test.backends.native.kernel import process_of
from codelet_test.backends.native.process import RuntimeGoneError
from codelet_test.errors import UsageError
from codelet_test.model.case import Case
from codelet_test.model.kernel import Effort, Event, Job, Kernel, Mode, Observation, Traits
from codelet_test.model.preceding import leading_dim
from codelet_test.model.settings import Settings
from codelet_test.model.signature import Operand
from codelet_test.model.spec import Param, Spec
from codelet_test.numerics.formats import FORMATS

# As in runtime/findings.h and ptx/module.py.
_ON_THE_DEVICE = -2
_LINE_BITS, _FILE_BITS = 21, 10
_SECONDS_PER_ELEMENT = 5e-5
# To find races takes 52 bytes for each element that can be written.
_MOST_ELEMENTS = 2**24
_UNDEFINED = "which nothing here defines; if it is yours, give its file to --link, and if it is CUDA's, it needs a GPU"
_TRAITS = Traits(
    # The widest access that a thread can make.
    vector_bytes=16,
    speed="simulated",
    effort=Effort(step=12, element=60, row=15_000, test=60_000, budgets=2),
    supports=frozenset({"alias", "structs", "complex", "huge grids"}),
)


class CudaKernel(Kernel):
    traits = _TRAITS

    def __init__(self, build_spec: BuildSpec, params: Sequence[Param] = (), spare: BuildSpec | None = None) -> None:
        """Its tests bring the values of `params`. The `spare` build has them as constants, if its code needs that."""
        self.build_spec, self._params, self._spare, self._is_known_to_hang = build_spec, params, spare, False
        self._built: CudaProgram | None = None

    @property
    def _program(self) -> CudaProgram:
        try:
            self._built = self._built or build(self.build_spec)
        except UsageError as error:
            if not (self._params and self._spare and "constant" in str(error)):
                raise
            self._built, self._params = build(self._spare), ()
        return self._built

    def prepare(self, settings: Settings, mode: Mode) -> list[str]:
        notes = list(self._program.executable.notes)
        if settings.measures_time:
            notes.append("--cycles shows nothing for CUDA: the time would be the simulation's, and not a GPU's")
        return notes

    def files(self) -> Sequence[str]:
        return self._program.executable.inputs

    def unfit_reason(self, spec: Spec, case: Case) -> str | None:
        if case.elements > _MOST_ELEMENTS:
            return (
                "it is past the limit of 2^24 elements in a test of a CUDA kernel; --thorough tries offsets past 2^31"
            )
        return super().unfit_reason(spec, case)

    def alias_obstacles(self, spec: Spec) -> dict[str, str]:
        return dict.fromkeys(
            (operand.name for operand in spec.signature.inputs), "PTX does not show whether __restrict__ forbids it"
        )

    def run(self, job: Job) -> Observation:
        if job.mode == "time":
            return Observation({})
        aliased = job.spec.signature.aliased
        return run_overlapping(self._check, job) if aliased and aliased.lead else self._check(job)

    def _check(self, job: Job) -> Observation:
        name = job.spec.label.partition("<")[0]
        timeouts = TimeoutPolicy(job.settings.timeout, _SECONDS_PER_ELEMENT, self._is_known_to_hang)
        try:
            process = process_of(self._program.executable)
            process.exchange.write(_with_params(job, self._params), RuntimeMode.CHECK, 1)
            _describe_zeros(process.exchange.tests, job)
            execution = _Execution(name, process, job, timeouts, RuntimeMode.CHECK)
            execution.sources = self._program.sources
            seen = execution.observe()
        except RuntimeGoneError as error:
            raise UsageError(f"the program that runs {name} does not start: {error}") from None
        self._is_known_to_hang = timeouts.is_known_to_hang
        return replace(seen, outputs=process.exchange.take_outputs())


def operand_for(param: Param) -> Operand:
    """It has the type that C gives the value."""
    if isinstance(param.value, float):
        name = "float" if param.is_float else "double"
    else:
        name = "int" if -(2**31) <= param.value < 2**31 else "longlong" if param.value < 2**63 else "ulonglong"
    return Operand(param.name, FORMATS[name], (), "in", FORMATS[name].alignment)


def _with_params(job: Job, params: Sequence[Param]) -> Job:
    if not params:
        return job
    operands, arrays = list(job.spec.signature.operands), dict(job.arrays)
    for param in params:
        operands.append(operand := operand_for(param))
        arrays[param.name] = np.full(len(job.cases), param.value, operand.format.dtype)
    signature = replace(job.spec.signature, operands=tuple(operands))
    return replace(job, spec=replace(job.spec, signature=signature), arrays=arrays)


def _describe_zeros(tests: Any, job: Job) -> None:
    """A helper call gets the test's data alone."""
    if job.mode != "helper" and any(case.preceded_by for case in job.cases) and (dim := leading_dim(job.spec)):
        operands = enumerate(job.spec.signature.operands)
        tests["preceded_by"], tests["leading_dim"] = [case.preceded_by for case in job.cases], dim.index
        tests["led_operands"] = sum(1 << at for at, each in operands if each.axes and each.axes[0].dim == dim)


class _Execution(NativeExecution):
    sources: Sequence[str]

    def note_record(self, record: Any) -> None:
        test, number, operand, _, start, stop, worker, place, detail, damaged, damage, words = record
        if worker != _ON_THE_DEVICE:
            return super().note_record(record)
        kind, text, source = KINDS[number], words.decode(errors="replace"), self._lines_at(place)
        if kind == "refused" and detail:
            self._seen.skip_reasons[test] = text
            return None
        if kind == "refused":
            cause = (
                _UNDEFINED if text.startswith(("the function", "the variable")) else "which can't be run without a GPU"
            )
            where = f"\n  at {source}" if source else ""
            raise UsageError(f"{self._name} uses {text}, {cause}{where}", "--call")
        if kind in ("race", "barrier") and detail:
            source += f"\n  and {self._lines_at(detail)}"
        name = self._job.spec.signature.operands[operand].name if operand >= 0 else None
        lead = {
            "race": "a race: " if name else "has a race: ",
            "misaligned": "" if name else "made a ",
            "timeout": TIMEOUT_MESSAGE,
        }
        shown = tuple(map(tuple, damage[:damaged].tolist()))
        return self.note(
            test, Event(kind, lead.get(kind, "") + text, name, 0, start, stop, None, shown, damaged, source)
        )

    def _lines_at(self, place: int) -> str:
        halves = (divmod(half, 2**_LINE_BITS) for half in divmod(place, 2 ** (_LINE_BITS + _FILE_BITS))[::-1])
        return "\n  from ".join(quoted(self.sources[file - 1], line) for file, line in halves if file)

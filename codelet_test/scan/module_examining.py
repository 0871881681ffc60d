"""Takes the functions of Python modules to their rows of the table, one for each type that a function takes."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from codelet_test.backends.calls.call import INPUT_NAMES
from codelet_test.backends.python.child.members import Member
from codelet_test.backends.python.child.probing import Trouble
from codelet_test.backends.python.modules import Module
from codelet_test.engine.running import groups
from codelet_test.errors import NoFunctionError, UsageError, nearest
from codelet_test.model.case import Case, Layout
from codelet_test.model.code import Coverage
from codelet_test.model.scanned import Function
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.resolve.limits import BY_MODULE_SCAN, check
from codelet_test.resolve.request import Request
from codelet_test.scan.findings import HANDED_ON, Examiner, Finding, Progress, Reader, finding_of
from codelet_test.scan.module_functions import Usage, recognise, usages_of
from codelet_test.scan.preconditions import Precondition
from codelet_test.scan.sampling import sample
from codelet_test.scan.sweeping import Outcome, Trial
from codelet_test.scan.watching import NotUnderstoodError

ITSELF = "itself"
_ONLY_ITSELF = "only compared with itself, one element at a time"
# Each leaves another tail. JAX compiles for each size, so it gets few.
_SMALL_SIZES, _SIZES_FOR_JAX = (0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33, 67, 143), (1, 67)
# So many elements follow the last edge value, so that it lies in a whole vector.
_AFTER_THE_EDGES = 131
# Past NumPy's buffer of 8,192 elements; and past the sizes at which torch starts threads, and 16 bits wrap.
_LARGE, _LARGEST = 8269, 70_001
# For one call on values of every kind.
_CPU_SECONDS = 0.1
# What a row's name adds to its function's.
_ROW_NAME = re.compile(r"(\[\d\])?<\w+>$")
_NARROWINGS = (("--finite-only",), ("--domain", "-100:100"), ("--domain", "1:7"))


@dataclass
class ModuleExaminer(Examiner):
    usages: dict[Function, Usage]

    def build(self, called: Sequence[Function], folder: str, jobs: int, progress: Progress) -> None:
        """The modules have been imported already."""

    def coverage(self, called: Sequence[Function]) -> list[Coverage]:
        return []

    def subject_of(self, finding: Finding) -> Subject:
        return Trial(self.read, finding.row.words).subject()[0]

    def _finding_for(self, function: Function) -> Finding:
        """A known operation's limit may hide a difference between its own paths, so every function gets both tests."""
        usage = self.usages[function]
        words = (*_call_words(usage), *self.request.repro_flags(*HANDED_ON, "--alignment"))
        words, remarks = _with_sizes_that_it_takes(usage, words)
        if not (known := recognise(usage)):
            outcome = self._against_itself(usage, words, ())
            remarks = [*remarks, *([] if outcome.result.faults else [_ONLY_ITSELF])]
            return finding_of(function, _remarked(outcome, remarks), ITSELF)
        if known.name == "POWER" and usage.source.kind == "signed" and not self.request.domain:
            # Libraries don't agree on a negative exponent: NumPy raises, and torch gives 1 for -1 ** -2.
            words = (*words, "--domain", f"b=0:{usage.source.highest}")
        sampler = sample if self.request.thorough else partial(_sample, usage, (_LARGEST,))
        outcome = Trial(self.read, (*words, *known.words), sampler=sampler).run()
        if not outcome.result.faults:
            # The name leaves out the inputs for which an integer operation is undefined.
            other = self._against_itself(usage, words, known.words if usage.source.is_integer else ())
            if other.result.faults:
                return finding_of(function, _remarked(other, remarks), ITSELF)
            outcome = outcome._replace(tests=outcome.tests + other.tests)
        return finding_of(function, _remarked(outcome, remarks), known.name)

    def _against_itself(self, usage: Usage, words: tuple[str, ...], naming: tuple[str, ...]) -> Outcome:
        """One element at a time is too slow for a whole sweep, so its command names the sizes."""
        words = (*words, "--reference-call", _one_at_a_time(usage), *(naming if "--operation" in naming else ()))
        domain = self._domain_for(usage, words)
        words, is_thorough = (*words, *domain.words), self.request.thorough
        large = (*range(130), _LARGE, _LARGEST) if is_thorough else (_LARGE,) if usage.member.is_users else ()
        sampler = partial(_sample, usage, large)
        sizes = (str(case.elements) for group in sampler(*Trial(self.read, words).subject()) for case in group)
        words = (*words, "--size", *sorted(sizes, key=int), "--data-start", "0")
        outcome = Trial(self.read, words, sampler=sampler, is_own_reference=True, varies_position=True).run()
        return _remarked(outcome, [domain.text])

    def _domain_for(self, usage: Usage, words: tuple[str, ...]) -> Precondition:
        """A function may refuse some inputs, and one that is given an order may take as long as that says."""
        trouble = self._trouble_with(usage, words)
        if not trouble or not (trouble.kind == "raises" or (trouble.kind == "hangs" and usage.arity > 1)):
            return Precondition((), "")
        for flags in _NARROWINGS if trouble.kind == "raises" else _NARROWINGS[1:]:
            if not (self.request.domain or self._trouble_with(usage, (*words, *flags))):
                return Precondition(flags, f"tested with {' '.join(flags)}, since otherwise {trouble.text}")
        if trouble.kind == "hangs":
            raise NotUnderstoodError(f"it does not take every value: {trouble.text}")
        return Precondition((), "")  # The values are not the cause, so its tests show the exception.

    def _trouble_with(self, usage: Usage, words: tuple[str, ...]) -> Trouble | None:
        """The first call is on ordinary values, so that the second has nothing left to compile."""
        subject, settings = Trial(self.read, words).subject()
        case = _sample(usage, (), subject, settings)[0][0]
        inputs = list(subject.data.draw(subject.spec, Layout([case]), settings.seed).values())
        seconds = self.request.timeout or (_CPU_SECONDS if usage.arity > 1 else 1)
        outputs = usage.outputs(usage.ordinary(case.elements), inputs, cpu_seconds=seconds)
        return outputs if isinstance(outputs, Trouble) else None


def examiner_of(request: Request, read: Reader, progress: Progress) -> ModuleExaminer:
    """Unless it is a dry run, it calls the functions that are asked for, since their types decide the rows."""
    check(BY_MODULE_SCAN, request, None)
    found = [(module, member) for module in _modules(request) for member in module.members()]
    asked = [each for each in found if _is_asked_for(*each, request.match)]
    if not asked:
        raise _nothing_to_scan(request, found)
    functions, usages = list[Function](), dict[Function, Usage]()
    progress.expect(len(asked), "Trying functions")
    for module, member in asked:
        function = Function(module.called(member), member.path, member.line, module.name, refusal=member.refusal)
        try:
            own = [] if member.refusal or request.dry_run else usages_of(module, member, request.timeout)
        except NotUnderstoodError as error:
            own, function = [], function._replace(refusal=str(error))
        typed = {function._replace(name=function.name + each.ending): each for each in own}
        typed = {key: each for key, each in typed.items() if _is_row_asked_for(each, request.match)}
        usages |= typed
        functions += typed or [function._replace(refusal="it does not take that type") if own else function]
        progress.advance(1)
    others = 0 if request.match else len(found) - len(asked)
    notes = [f"{others:,} other functions were not called, since their library does not declare them element-wise"]
    return ModuleExaminer(request, read, functions, functions, {}, notes if others else [], usages)


def _modules(request: Request) -> Iterator[Module]:
    for path in {os.path.realpath(each): each for each in request.path}.values():
        if not os.path.isfile(path):
            raise UsageError(f"{path!r} does not exist; give a Python file, or a module to --import", path)
        yield Module(path, is_file=True)
    yield from {(module := Module(text, is_file=False)).name: module for text in request.imports}.values()


def _is_asked_for(module: Module, member: Member, patterns: Sequence[str]) -> bool:
    """Most of a library's functions are no kernels, and get a row only if they are asked for by name."""
    if not patterns:
        return member.is_users or member.is_declared_element_wise
    names = (*member.names, *(f"{module.name}.{name}" for name in member.names))
    return any(fnmatchcase(name, _ROW_NAME.sub("", glob)) for name in names for glob in patterns)


def _is_row_asked_for(usage: Usage, patterns: Sequence[str]) -> bool:
    """A row's whole name, such as `numpy.modf[0]<half>`, asks for that row alone."""
    own = (glob for glob in patterns if _is_asked_for(usage.module, usage.member, [glob]))
    endings = [match[0] if (match := _ROW_NAME.search(glob)) else "" for glob in own]
    return not patterns or any(map(usage.ending.endswith, endings))


def _nothing_to_scan(request: Request, found: Sequence[tuple[Module, Member]]) -> NoFunctionError:
    if not (request.match and found):
        return NoFunctionError(f"{' '.join((*request.path, *request.imports))} has no element-wise function")
    near = nearest(request.match[0].strip("*"), [member.names[0] for _, member in found])
    return NoFunctionError(f"no function matches --match {' '.join(request.match)}; the nearest is {near}", "--match")


def _call_words(usage: Usage) -> Iterator[str]:
    yield from (*usage.module.words, "--call", _call(usage, ""), "--data-type", usage.source.name)
    if usage.target != usage.source:
        yield from ("--output-type", usage.target.name)
    if usage.library == "numpy" and "torch" in usage.member.imported:
        yield from ("--arrays", "numpy")
    if "jax" in usage.member.imported and usage.source.is_float:  # XLA does so on a CPU, by design.
        yield "--flush-subnormals"


def _call(usage: Usage, part: str) -> str:
    inputs = ", ".join(name + part for name in INPUT_NAMES[: usage.arity])
    if usage.member.takes_output:
        return f"{usage.function}({inputs}, out{part})"
    return f"out{part} = {usage.function}({inputs}){usage.subscript}"


def _one_at_a_time(usage: Usage) -> str:
    if usage.library != "torch" or usage.member.takes_output:
        return _call(usage, "[i:i+1]")
    # A slice costs torch more than the function does.
    pieces = ", ".join(f"{name}.split(1)" for name in INPUT_NAMES[: usage.arity])
    return f"ys = [{usage.function}(*x) for x in zip({pieces})]; out = torch.cat(ys)"


def _with_sizes_that_it_takes(usage: Usage, words: tuple[str, ...]) -> tuple[tuple[str, ...], list[str]]:
    outputs = usage.outputs([each[:0] for each in usage.ordinary()]) if usage.member.is_users else None
    if isinstance(outputs, Trouble) and outputs.kind == "raises" and "--min-size" not in words:
        return (*words, "--min-size", "1"), ["it takes no empty array"]
    return words, []


def _sample(usage: Usage, more: Sequence[int], subject: Subject, settings: Settings) -> list[list[Case]]:
    """Returns a test with values of every kind, and then the other sizes, which start with ordinary values."""
    spec, landmarks = subject.spec, subject.data.landmarks(subject.spec, settings.seed)
    assert landmarks
    # The rest of the data is of ordinary values and runs of one value, which only long tests can afford.
    length = landmarks.length if more else landmarks.moderate_start
    small = _SIZES_FOR_JAX if "jax" in usage.member.imported else _SMALL_SIZES
    sizes = dict.fromkeys(map(spec.legal_length, (length + _AFTER_THE_EDGES, *small, *more)))
    first, *rest = (subject.case_for_size(size)._replace(data_start=0) for size in sizes)
    return [[first], *(rest[part] for part in groups([subject.kernel.footprint(spec, case) for case in rest]))]


def _remarked(outcome: Outcome, remarks: Sequence[str]) -> Outcome:
    return outcome._replace(reason="; ".join(filter(None, (outcome.reason, *remarks))))

"""Judges a group of tests of one subject: draw, expect, observe, compare, confirm, and word what failed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codelet_test.engine import recurrence, stretched
from codelet_test.engine.describe import ValueFaults
from codelet_test.engine.events import false_flag_faults, faults_of
from codelet_test.engine.helpers import Faults, HelperFailures, encode
from codelet_test.engine.observe import Run, observe
from codelet_test.engine.performance import timings, with_cycles
from codelet_test.engine.values import ValueCheck, WrongValues, avoided_values
from codelet_test.inputs.uniform import has_undefined_inputs
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.fault import Fault
from codelet_test.model.kernel import Mode
from codelet_test.model.reference import Expectation, Inputs
from codelet_test.model.result import Verdict
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import decode

# Retries are run in groups of at most this many tests and elements.
_MOST_RETRIED_TESTS, _MOST_RETRIED_ELEMENTS = 400, 2**18


class Trial(NamedTuple):
    """One run of a group, with all that was expected of it and found in it. A test that passed has no `faults`."""

    layout: Layout
    inputs: Inputs
    expectation: Expectation
    run: Run
    found: WrongValues
    faults: Faults
    # The tests whose values were not judged: they did not finish, or a helper failed on them.
    unjudged: set[int]


class Judgement(NamedTuple):
    verdicts: list[Verdict]
    trial: Trial


def judge(subject: Subject, cases: Sequence[Case], settings: Settings, inputs: Arrays | None = None) -> Judgement:
    """Without `inputs`, each test gets its own data, or that of its first retry which shows more."""
    chosen = cases if inputs is not None else _with_retries(subject, cases, settings)
    layout = Layout(chosen)
    drawn = subject.data.draw(subject.spec, layout, settings.seed) if inputs is None else inputs
    trial = _trial(subject, layout, drawn, settings, "watch")
    if changes := trial.run.seen.changes:
        first = _trial(subject, layout, drawn, settings, "first call")
        for test, note in changes.items():
            trial.faults[test] = _with_later_call(first.faults.get(test, []), trial.faults.get(test, []), note)
    verdicts = _verdicts(subject, trial, settings)
    if chosen is not cases:
        pairs = zip(verdicts, cases, chosen, strict=True)
        verdicts = [verdict if retry is case else verdict._replace(retry=retry) for verdict, case, retry in pairs]
    return Judgement(verdicts, trial)


def _trial(subject: Subject, layout: Layout, drawn: Arrays, settings: Settings, mode: Mode) -> Trial:
    spec, cases, failures = subject.spec, layout.cases, HelperFailures()
    inputs = Inputs(drawn, failures.kept(encode(subject.helpers, spec, layout, drawn, settings)))
    badly_encoded = set(failures.unjudged)
    # With --strict, some tests only show whether the kernel survives its inputs.
    undefined = {test for test, case in enumerate(cases) if case.input_values and has_undefined_inputs(spec, case)}

    run, is_unjudged = None, None
    if (aliased := spec.signature.aliased) and aliased.lead:
        # Under --alias a+1 the inputs are known only once the kernel has run.
        run, inputs, is_unjudged = recurrence.run_recurrence(subject, layout, drawn, settings, mode)
    expectation = subject.reference.expect(spec, layout, inputs, settings) if settings.check_values else Expectation(())
    helper_faults = recurrence.without_deaths(expectation.faults) if run else expectation.faults
    failures.add(helper_faults, expectation.unjudged, blameless=undefined)
    avoid = avoided_values(subject, expectation)
    run = run or observe(subject.kernel, spec, layout, inputs.operands, settings, mode, avoid=avoid)

    seen, found = run.seen, WrongValues()
    if cases[0].stretched_to:
        faults, found = stretched.findings(spec, layout, expectation, run)
    else:
        faults = {t: faults_of(spec, cases[t], events) for t, events in seen.events.items() if t not in badly_encoded}
        if settings.check_values:
            check = ValueCheck(subject, layout, inputs, expectation, run, settings, mode, is_unjudged)
            found = check.wrong_values(seen.unfinished | undefined | failures.unjudged, failures)
    faults = failures.beside(faults)
    for test in undefined & faults.keys():
        faults[test] = [_on_undefined_inputs(fault) for fault in faults[test] if fault.kind != "undefined"]
    unjudged = seen.unfinished | failures.unjudged
    for test in seen.fp_flags.keys() - unjudged - undefined if expectation.outputs else ():
        faults.setdefault(test, []).extend(
            false_flag_faults(spec, layout, inputs, expectation, test, seen.fp_flags[test])
        )
    worded = found if settings.words_mismatches else replace(found, mismatches=[])
    for each in () if settings.words_mismatches else found.mismatches:
        faults.setdefault(each.test, []).append(Fault("mismatch", f"Failed: mismatch on {each.total} value(s)"))
    for test, fault in ValueFaults(subject, layout, inputs, worded, seen.writers, settings.strict):
        faults.setdefault(test, []).append(fault)
    return Trial(layout, inputs, expectation, run, found, {t: each for t, each in faults.items() if each}, unjudged)


def _verdicts(subject: Subject, trial: Trial, settings: Settings) -> list[Verdict]:
    """Most tests share one verdict, so only those with something of their own cost any time."""
    seen, cases = trial.run.seen, trial.layout.cases
    usual = Verdict("passed" if settings.check_values else "unchecked", (), _expects_only_nan(trial.expectation))
    verdicts = [usual] * len(cases)
    for test in trial.unjudged:
        reason = seen.skip_reasons.get(test)
        note = f"{subject.name_of(cases[test])} was not checked: {reason}" if reason else ""
        verdicts[test] = usual._replace(status="unchecked", note=note)
    for test, faults in trial.faults.items():
        if faults:
            verdicts[test] = verdicts[test]._replace(status="failed", faults=tuple(_noted(subject, f) for f in faults))
    for test, metrics in seen.metrics.items():
        verdicts[test] = with_cycles(verdicts[test], subject, cases[test], metrics, settings)
    if settings.keep_buffers and seen.outputs:
        verdicts = [verdict._replace(buffers=_buffers(subject, trial, test)) for test, verdict in enumerate(verdicts)]
    if settings.measures_time and not cases[0].stretched_to:
        passed = [test for test, verdict in enumerate(verdicts) if verdict.status == "passed"]
        for index, timing in timings(subject, [cases[test] for test in passed], settings).items():
            verdict = verdicts[passed[index]]
            verdicts[passed[index]] = verdict._replace(metrics=verdict.metrics._replace(timing=timing))
    return verdicts


def _buffers(subject: Subject, trial: Trial, test: int) -> tuple[Array, ...]:
    signature, part = subject.spec.signature, trial.layout.part
    inputs = (trial.run.inputs[each.name][part(each, test)] for each in signature.inputs)
    return (*inputs, *(trial.run.seen.outputs[each.name][part(each, test)] for each in signature.outputs))


def _expects_only_nan(expectation: Expectation) -> bool | None:
    """A kernel can give NaN without computing anything. It returns None if no value is expected at all."""
    outputs = [(each.field.format, each.stored) for each in expectation.outputs if len(each.stored)]
    # The first few values settle nearly every group.
    parts = ((fmt, part) for fmt, values in outputs for part in (values[:16], values))
    return all(fmt.part.is_float and np.isnan(decode(fmt, part)).all() for fmt, part in parts) if outputs else None


def _with_retries(subject: Subject, cases: Sequence[Case], settings: Settings) -> Sequence[Case]:
    """Returns each test as it is, or its first retry that shows a kind of fault which the test itself does not."""
    spec, traits = subject.spec, subject.kernel.traits
    retries_of = subject.data.retries
    retries = {test: more for test, case in enumerate(cases) if (more := retries_of(spec, traits, case))}
    if not (retries and settings.check_values):
        return cases
    firsts = _kinds(subject, [cases[test] for test in retries], settings)
    known = {test: kinds for test, kinds in zip(retries, firsts, strict=True) if not kinds & {"mismatch", "stopped"}}
    chosen = list(cases)
    for chunk in _chunks((test, case) for test in list(known) for case in retries[test] if test in known):
        for (test, case), kinds in zip(chunk, _kinds(subject, [case for _, case in chunk], settings), strict=True):
            if test in known and kinds - known[test] - {"stopped"}:
                chosen[test] = case
                del known[test]
    return chosen


def _kinds(subject: Subject, cases: list[Case], settings: Settings) -> list[set[str]]:
    """Returns the kinds of each test's faults, with "stopped" if it was not judged."""
    layout, settings = Layout(cases), replace(settings, words_mismatches=False)
    trial = _trial(subject, layout, subject.data.draw(subject.spec, layout, settings.seed), settings, "watch")
    kinds = [{fault.kind for fault in trial.faults.get(test, ())} for test in range(len(cases))]
    for test in trial.unjudged:
        kinds[test].add("stopped")
    return kinds


def _chunks(retries: Iterable[tuple[int, Case]]) -> Iterator[list[tuple[int, Case]]]:
    chunk, elements = [], 0
    for test, case in retries:
        chunk.append((test, case))
        elements += case.elements + len(case.folds)
        if len(chunk) == _MOST_RETRIED_TESTS or elements >= _MOST_RETRIED_ELEMENTS:
            yield chunk
            chunk, elements = [], 0
    if chunk:
        yield chunk


def _with_later_call(first: list[Fault], later: list[Fault], note: str) -> list[Fault]:
    """Calls that give different results may each be right: threads can sum in any order, for one."""
    faults = list(first)
    for fault in later:
        if any(fault.kind == each.kind for each in first):
            continue
        lines = fault.message.split("\n")
        if fault.kind in ("mismatch", "unwritten"):
            # The line with the count stays the last.
            lines.insert(len(lines) - 1 if lines[-1].startswith("Failed:") else len(lines), note)
        faults.append(replace(fault, message="\n".join(lines)))
    return faults


def _on_undefined_inputs(fault: Fault) -> Fault:
    note = "the operation is undefined for these inputs, which a kernel need survive only under --strict"
    return replace(fault, message=f"{note}\n{fault.message}")


def _noted(subject: Subject, fault: Fault) -> Fault:
    note, out = subject.fault_note, subject.spec.signature.aliased
    if not note and out and out.lead and fault.kind == "mismatch":
        note = f"out is {out.alias_name}, so each {out.same_as}[i] must be read after out[i-{out.lead}] is stored there"
    return replace(fault, message=f"{fault.message}\n{note}") if note else fault

"""Makes a test's calls of `--reference-call`, `--encode` and `--decode`, and keeps their faults apart."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from codelet_test.engine.events import faults_of
from codelet_test.engine.observe import observe
from codelet_test.engine.places import places_that_differ
from codelet_test.model.case import Arrays, Layout
from codelet_test.model.fault import Fault
from codelet_test.model.reference import HelperRun
from codelet_test.model.settings import Settings
from codelet_test.model.signature import VALUES, Operand
from codelet_test.model.spec import Spec
from codelet_test.model.subject import HelperKernel

Faults = dict[int, list[Fault]]
# What a call that stores only out[0], such as a dot product, does when it is taken as element-wise.
_ONE_VALUE = re.compile(r"nothing was written to out\[1\]|wrote .* which has 0 element")


@dataclass
class HelperFailures:
    """The tests whose values mean nothing through no fault of the kernel, and the faults that say why."""

    faults: Faults = field(default_factory=dict)
    unjudged: set[int] = field(default_factory=set)

    def add(
        self, faults: Mapping[int, list[Fault]], unusable: Collection[int], blameless: Collection[int] = ()
    ) -> None:
        """A test shows only the first call that fails, and none that was given rubbish."""
        skipped = {*self.unjudged, *blameless}
        self.faults |= {test: found for test, found in faults.items() if test not in skipped}
        self.unjudged |= set(unusable) - skipped

    def kept(self, run: HelperRun, blameless: Collection[int] = ()) -> Arrays:
        """Notes a call's failures, and returns its outputs."""
        self.add(run.faults, run.unusable, blameless)
        return run.outputs

    def beside(self, own: Faults) -> Faults:
        """Returns these faults with the kernel's. Inputs on which a helper dies too are undefined, and no fault."""
        return own | {
            test: [*faults, *(fault for fault in own.get(test, ()) if not _is_shared_death(fault, faults))]
            for test, faults in self.faults.items()
        }


def run_helper(helper: HelperKernel, spec: Spec, layout: Layout, arrays: Arrays, settings: Settings) -> HelperRun:
    """Runs it at the sizes and alignments of the kernel's own tests. `arrays` may hold more than its inputs."""
    spec = helper_spec(helper, spec)
    inputs = {operand.name: arrays[operand.name] for operand in spec.signature.inputs}
    run, who = observe(helper.kernel, spec, layout, inputs, settings, "helper"), f"the {helper.role} call"
    faults = {test: faults_of(spec, layout.cases[test], events, who) for test, events in run.seen.events.items()}
    unusable = {*faults, *run.seen.unfinished}
    # A second run would wait for each timeout again.
    if not (spec.signature.works_in_place or run.has_timed_out):
        again = observe(helper.kernel, spec, layout, inputs, settings, "helper", swapped=True)
        for output in spec.signature.outputs:
            for untouched, differing in places_that_differ(output, run, again):
                for test, own in untouched.by_test(layout):
                    if test not in unusable:
                        faults.setdefault(test, [Fault("unwritten", f"nothing was written to {own.first_label}")])
                for test, own in differing.by_test(layout):
                    text = f"differs from one run to the next; if the call reads {output.name}, write it in place"
                    if test not in unusable:
                        faults.setdefault(test, [Fault("mismatch", f"{own.first_label} {text}")])
    attributed = {test: [_attributed_to(helper, fault) for fault in found] for test, found in faults.items()}
    return HelperRun(run.seen.outputs, attributed, frozenset({*unusable, *faults}))


@lru_cache(256)
def helper_spec(helper: HelperKernel, spec: Spec) -> Spec:
    """Returns the spec with the helper's operands, under the kernel's contract."""
    return replace(spec, signature=helper.signature.aligned(spec.contract.alignment), contents=None)


def encode(helpers: Sequence[HelperKernel], spec: Spec, layout: Layout, drawn: Arrays, settings: Settings) -> HelperRun:
    """Returns the kernel's inputs, which are the drawn ones unless an encode call makes them."""
    if not spec.encoded:
        return HelperRun(drawn)
    arrays, failures = dict(drawn), HelperFailures()
    for helper in helpers:
        if helper.role == "encode":
            given = arrays | {VALUES: arrays[helper.signature.outputs[0].name]}
            arrays |= failures.kept(run_helper(helper, spec, layout, given, settings))
    inputs = {operand.name: arrays[operand.name] for operand in spec.signature.inputs}
    return HelperRun(inputs, failures.faults, frozenset(failures.unjudged))


def decode(
    helpers: Sequence[HelperKernel], spec: Spec, layout: Layout, arrays: Arrays, settings: Settings
) -> HelperRun:
    """Returns the outputs that are compared. `arrays` holds all of the kernel's operands after a call."""
    return _decoded(spec.values.outputs, helpers, spec, layout, arrays, settings)


def decoded_inputs(
    helpers: Sequence[HelperKernel], spec: Spec, layout: Layout, inputs: Arrays, settings: Settings
) -> HelperRun:
    """Returns the numbers that those of the kernel's inputs stand for which have a decode call."""
    return _decoded(
        [each for each in spec.values.inputs if each.name in spec.decoded], helpers, spec, layout, inputs, settings
    )


def _decoded(
    operands: Sequence[Operand],
    helpers: Sequence[HelperKernel],
    spec: Spec,
    layout: Layout,
    arrays: Arrays,
    settings: Settings,
) -> HelperRun:
    values, failures = {}, HelperFailures()
    for name in (operand.name for operand in operands):
        decoders = (each for each in helpers if each.role == "decode" and name in each.signature)
        if name in spec.decoded:
            values[name] = failures.kept(run_helper(next(decoders), spec, layout, arrays, settings))[VALUES]
        else:
            values[name] = arrays[name]
    return HelperRun(values, failures.faults, frozenset(failures.unjudged))


def reference_outputs(
    helpers: Sequence[HelperKernel], spec: Spec, layout: Layout, inputs: Arrays, settings: Settings
) -> HelperRun:
    """Returns what `--reference-call` gives for the kernel's inputs, decoded as the kernel's own outputs are."""
    helper, failures = next(each for each in helpers if each.role == "reference"), HelperFailures()
    outputs = failures.kept(run_helper(helper, spec, layout, inputs, settings))
    # Either call may work in place where the other does not.
    names = (operand.name for operand in spec.signature.outputs)
    stored = dict(zip(names, (outputs[operand.name] for operand in helper.signature.outputs), strict=True))
    values = failures.kept(decode(helpers, spec, layout, {**inputs, **stored}, settings))
    return HelperRun(values, failures.faults, frozenset(failures.unjudged))


def _is_shared_death(fault: Fault, attributed: list[Fault]) -> bool:
    is_death = fault.kind in ("crash", "timeout")
    return is_death and any(each.message.startswith(f"{fault.kind} in ") for each in attributed)


def _attributed_to(helper: HelperKernel, fault: Fault) -> Fault:
    lines = [f"{fault.kind} in {helper.flag}, not in the kernel", fault.message.replace("--call", helper.flag)]
    if "SIGFPE" in fault.message:
        lines.append("to leave out the inputs for which it is undefined, name its --operation, or give a --domain")
    if helper.role == "encode" and fault.kind == "unwritten":
        lines.append("if it may leave that as it was, start the --encode call with a memset")
    if helper.role == "reference" and not helper.signature.is_shaped and _ONE_VALUE.search(fault.message):
        inputs = ", ".join(f"{each.name}: T{'[n]' if each.axes else ''}" for each in helper.signature.inputs)
        output = helper.signature.outputs[0].format.name
        lines.insert(1, f"if the kernel gives one value, say so with --signature '{inputs} -> out: {output}'")
    return replace(fault, kind=helper.role, message="\n".join(lines))

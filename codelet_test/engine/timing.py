"""Times a kernel at the sizes and alignments of its tests, on ordinary values."""

from collections.abc import Sequence

from codelet_test.engine.helpers import encode, helper_spec
from codelet_test.engine.observe import observe
from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.kernel import Kernel, Timing
from codelet_test.model.reference import expect_elements
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.model.subject import Subject
from codelet_test.numerics.formats import Array


def timings(subject: Subject, cases: Sequence[Case], settings: Settings) -> dict[int, Timing]:
    """Returns them by the test's index, with the time of --reference-call on the same values if there is one."""
    if not cases:
        return {}
    spec, layout, helper = subject.spec, Layout(cases), subject.helper("reference")

    def evaluate(inputs: Arrays) -> Array:
        return expect_elements(subject.reference, spec, inputs, settings).stored

    def timed(kernel: Kernel, spec: Spec) -> dict[int, Timing]:
        metrics = observe(kernel, spec, layout, inputs, settings, "time").seen.metrics
        return {test: each.timing for test, each in metrics.items() if each.timing}

    values = subject.data.typical(spec, layout, settings.seed or 1, None if helper or spec.contents else evaluate)
    inputs = encode(subject.helpers, spec, layout, values, settings).outputs
    found = timed(subject.kernel, spec)
    for test, other in timed(helper.kernel, helper_spec(helper, spec)).items() if helper else ():
        if test in found:
            found[test] = found[test]._replace(reference_ns_per_element=other.ns_per_element)
    return found

"""Leaves out the empty dimensions for which a kernel's reference has no result, as `max` has none for no element."""

from dataclasses import replace

from codelet_test.engine.helpers import encode
from codelet_test.engine.running import prepare
from codelet_test.errors import UsageError
from codelet_test.model.case import Case, Layout
from codelet_test.model.reference import Inputs
from codelet_test.model.settings import Settings
from codelet_test.model.shapes import nearest_case
from codelet_test.model.subject import Subject

_SMALL = 3


def without_undefined_sizes(subject: Subject, settings: Settings) -> Subject:
    """It compiles and runs the reference, and changes nothing if that fails where no dimension is empty too."""
    spec, variables = subject.spec, subject.spec.signature.variables
    if not (subject.helper("reference") or spec.operation.function) or not settings.check_values:
        return subject
    prepare([subject], settings)
    small = dict.fromkeys(variables, _SMALL)
    empties = {name: nearest_case(spec, small, fixed={name: 0}) for name in variables}
    names = [name for name, case in empties.items() if case and not _has_result(subject, case, settings)]
    # A function that raises here too is wrong at any size, and this error says more than one about an empty array.
    if not names or not ((filled := nearest_case(spec, small)) and _gives_values(subject, filled, settings)):
        return subject
    note = f"the reference has no result where {' or '.join(names)} is 0, so those sizes were left out"
    spec = replace(spec, defined_for=(*spec.defined_for, *(f"{name}>0" for name in names)))
    return replace(subject, spec=spec, notes=(*subject.notes, note))


def _has_result(subject: Subject, case: Case, settings: Settings) -> bool:
    try:
        return _gives_values(subject, case, settings)
    except UsageError:  # A function has raised.
        return False


def _gives_values(subject: Subject, case: Case, settings: Settings) -> bool:
    spec, layout = subject.spec, Layout([case])
    values = subject.data.draw(spec, layout, settings.seed)
    encoded = encode(subject.helpers, spec, layout, values, settings)
    expectation = subject.reference.expect(spec, layout, Inputs(values, encoded.outputs), settings)
    return not (encoded.unusable or expectation.unjudged)

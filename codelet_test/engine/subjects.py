"""Makes a subject of a kernel that a backend has loaded."""

from functools import partial

from codelet_test.engine.helpers import reference_outputs
from codelet_test.inputs.sources import source_for
from codelet_test.ipu.sizing import RowSizing
from codelet_test.model.source import Loaded
from codelet_test.model.subject import Subject
from codelet_test.reference.by_kernel import ByKernel
from codelet_test.reference.choose import reference_for


def subject_of(loaded: Loaded) -> Subject:
    """Returns it with the reference, the data source and the sizing that suit its spec."""
    spec, helpers = loaded.spec, loaded.helpers
    has_reference_call = any(helper.role == "reference" for helper in helpers)
    return Subject(
        spec=spec,
        kernel=loaded.kernel,
        reference=ByKernel(partial(reference_outputs, helpers)) if has_reference_call else reference_for(spec),
        data=source_for(spec),
        sizing=RowSizing(loaded.naming.name, spec.signature, loaded.column_multiple),
        naming=loaded.naming,
        helpers=helpers,
        estimate=loaded.estimate,
    )

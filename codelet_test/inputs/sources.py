"""Chooses the data source that suits what a kernel computes."""

from codelet_test.inputs.folds.source import FoldRows
from codelet_test.inputs.stream_source import StreamSource
from codelet_test.model.data import DataSource
from codelet_test.model.spec import Spec


def source_for(spec: Spec) -> DataSource:
    return FoldRows() if spec.operation.is_fold else StreamSource()

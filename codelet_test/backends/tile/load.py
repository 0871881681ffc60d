"""Loads the codelets that a user's Python file declares."""

from collections.abc import Iterator

from codelet_test.backends.common.python_files import run_file
from codelet_test.backends.tile.authoring import Codelet
from codelet_test.backends.tile.isolated import IsolatedKernel
from codelet_test.errors import UsageError
from codelet_test.ipu.forms import CatalogueEntry
from codelet_test.ipu.naming import loaded_vertex
from codelet_test.model.source import Loaded


class PythonFile:
    """A catalogue of the vertices that one file declares."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.codelets = {name: value for name, value in run_file(path).items() if isinstance(value, Codelet)}
        if not self.codelets:
            raise UsageError(
                f"{path} declares no codelet; mark a function with "
                "@codelet(operation='add', data_type='half'), imported from codelet_test",
                path,
            )

    def candidates(self) -> Iterator[CatalogueEntry]:
        for name, declared in self.codelets.items():
            misaligned = True if declared.form.broadcast == "outer" else None
            for operation, source, target in declared.claims:
                yield CatalogueEntry(name, declared.form, operation, source, target, misaligned, declared.input_types)

    def build(self, entry: CatalogueEntry) -> Loaded:
        declared = self.codelets[entry.name]
        kernel = IsolatedKernel(declared.function, entry)
        return loaded_vertex(entry, kernel, [declared.alignment] * 2, ("--codelet", self.path))

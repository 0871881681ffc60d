"""Loads the codelets that a user's Python file declares."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codelet_test.backends.tile.authoring import Codelet
from codelet_test.backends.tile.isolated import IsolatedKernel
from codelet_test.errors import UsageError
from codelet_test.ipu.naming import vertex_for
from codelet_test.model.subject import Vertex
from codelet_test.poplibs.choice import Candidate
from codelet_test.printable import prints_made_safe


class PythonFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.codelets = {name: value for name, value in run_file(path).items() if isinstance(value, Codelet)}
        if not self.codelets:
            raise UsageError(
                f"{path} declares no codelet; mark a function with "
                "@codelet(operation='add', data_type='half'), imported from codelet_test",
                path,
            )

    def candidates(self) -> Iterator[Candidate]:
        for name, declared in self.codelets.items():
            for operation, source, target in declared.claims:
                misaligned = True if declared.shape.second == "outer" else None
                yield Candidate(name, declared.shape, operation, source, target, misaligned, declared.input_types)

    def build(self, candidate: Candidate) -> Vertex:
        declared = self.codelets[candidate.name]
        return vertex_for(
            candidate, IsolatedKernel(declared.function), [declared.alignment] * 2, ("--codelet", self.path)
        )


def run_file(path: str, names: dict[str, Any] | None = None) -> dict[str, Any]:
    """The names that a Python file defines. As a script does, it can import the files beside it."""
    folder = str(Path(path).resolve().parent)
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        with prints_made_safe():
            return runpy.run_path(path, names, run_name=f"codelets_of_{Path(path).stem}")
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        cause = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
        place = f" at line {lines[-1]}" if lines else ""
        raise UsageError(f"{path} does not import{place}: {cause}", path) from None

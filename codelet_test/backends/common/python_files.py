"""Runs a user's Python file, which declares codelets or references."""

import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from codelet_test.errors import UsageError
from codelet_test.printable import prints_made_safe


def run_file(path: str, names: dict[str, Any] | None = None) -> dict[str, Any]:
    """Returns the names that a Python file defines. As a script does, it can import the files beside it."""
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

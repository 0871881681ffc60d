"""Imports the modules and runs the files that give a call its names."""

import ast
import builtins
import os
import re
import sys
import tokenize
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from codelet_test.backends.python.child.frames import in_words, is_users
from codelet_test.backends.python.protocol import LaunchOnImport, Program, Refusal

# A call may use these without importing them. All but NumPy and math must have been brought in by something else.
USUAL_NAMES = {"np": "numpy", "numpy": "numpy", "math": "math", "torch": "torch", "triton": "triton"}
USUAL_NAMES |= {"tl": "triton.language", "jax": "jax", "jnp": "jax.numpy"}
_EXTRAS = ("torch", "triton", "jax")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class Namespace:
    def __init__(self, program: Program) -> None:
        self.names: dict[str, Any] = dict(program.functions)
        self.is_forked = bool(program.functions)
        self.notes: list[str] = []
        self._folders = [_root_of(path)[0] for path in program.files]
        sys.path += [*self._folders, *map(os.path.dirname, program.files), os.getcwd()]
        with _triton_prepared_when_imported():
            for text in program.imports:
                self._import(text)
            for path in program.files:
                self.names |= self._run(path)
        usual = {name: sys.modules[module] for name, module in USUAL_NAMES.items() if module in sys.modules}
        self.names = usual | self.names

    def files(self) -> list[str]:
        """Returns the user's files that have been imported. Installed packages may lie below their folders too."""
        found = []
        for name, module in list(sys.modules.items()):
            path, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
            if path and is_users(top) and path.startswith(tuple(os.path.join(each, top) for each in self._folders)):
                found.append(path)
        return found

    def _import(self, text: str) -> None:
        if not (match := re.fullmatch(r"\s*(\w+(?:\.\w+)*)(?:\s+as\s+(\w+))?\s*", text)) or text.endswith(".py"):
            raise Refusal(
                f"--import {text!r} is no module's name; give one such as torch, or a file to --codelet", text
            )
        name, alias = match.groups()
        try:
            module = builtins.__import__(name) and import_module(name)
        except (Exception, SystemExit, LaunchOnImport) as error:
            raise Refusal(f"--import {name} fails: {in_words(error)}{_advice(error)}", text) from None
        top = name.partition(".")[0]
        self.names |= {alias or name.rpartition(".")[2]: module, top: sys.modules[top]}

    def _run(self, path: str) -> dict[str, Any]:
        """Runs a file statement by statement. One that launches a kernel is left out, with those that then fail."""
        shown, line, left_out = min(path, os.path.relpath(path), key=len), 0, []
        try:
            names = _new_module(path)
            with tokenize.open(path) as stream:
                tree = ast.parse(stream.read(), path)
            futures = [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
            for statement in tree.body:
                line = statement.lineno
                try:
                    exec(compile(ast.Module([*futures, statement], []), path, "exec", dont_inherit=True), names)
                except LaunchOnImport:
                    left_out.append(line)
                except Exception:
                    if not left_out or isinstance(statement, _DEFINITIONS):
                        raise
        except (Exception, SystemExit) as error:
            lines = [
                frame.lineno
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename == path and frame.lineno
            ]
            line = lines[-1] if lines else getattr(error, "lineno", line)
            place = f" at line {line}" if line else ""
            raise Refusal(f"{shown} does not import{place}: {in_words(error)}{_advice(error)}", shown) from None
        if left_out:
            self.notes.append(
                f"{shown} launches a kernel on import, at line {left_out[0]}; such statements were not run"
            )
        return names


def _root_of(path: str) -> tuple[str, str]:
    """Returns the folder from which a file is imported, and the package that it is in."""
    folder, parts = os.path.dirname(path), list[str]()
    while os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.basename(folder).isidentifier():
        folder, part = os.path.split(folder)
        parts.insert(0, part)
    return folder, ".".join(parts)


def _new_module(path: str) -> dict[str, Any]:
    """Returns the names of an empty module for a file. It takes the file's own name, unless that is another's."""
    stem = os.path.splitext(os.path.basename(path))[0].replace(".", "_")
    name = ".".join(filter(None, (_root_of(path)[1], stem)))
    name = name if is_users(name) and name not in sys.modules else f"{name}_under_test"
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, path))
    assert spec
    if spec.parent:  # It may import the file too, which must then find no half-made module.
        builtins.__import__(spec.parent)
    sys.modules[name] = module = module_from_spec(spec)
    return vars(module)


def _advice(error: BaseException) -> str:
    if isinstance(error, ImportError) and "relative import" in str(error):
        return "; its folder, and each above it in the package, needs an __init__.py"
    is_extra = isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS
    return f"; install it beside codelet-test, with `{sys.executable} -m pip install {error.name}`" if is_extra else ""  # type: ignore[attr-defined]


@contextmanager
def _triton_prepared_when_imported() -> Iterator[None]:
    """Puts the stand-in for a GPU in place once the user's code imports Triton. torch may do so for its own ends."""
    plain = builtins.__import__

    def watched(name: str, names: Any = None, *rest: Any, **more: Any) -> Any:
        importer = (names or {}).get("__name__", "")
        if name.partition(".")[0] == "triton" and is_users(importer) and builtins.__import__ is watched:
            builtins.__import__ = plain
            plain("triton")
            import_module("codelet_test.backends.python.triton.install").install()
        return plain(name, names, *rest, **more)

    builtins.__import__ = watched  # type: ignore[assignment]
    try:
        yield
    finally:
        builtins.__import__ = plain

"""Finds each `--param` that nothing reads."""

import ast
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from codelet_test.backends.registry import PYTHON_CALLS
from codelet_test.errors import UsageError
from codelet_test.model.subject import Subject
from codelet_test.operations.shaped import find_shaped
from codelet_test.resolve.request import Request

_COMMENT_OR_TEXT = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
# Neither a struct's member, nor a Poplar field that is given a value. ## is found too, since it makes names.
_NAME = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*\b(?!\s*=[^=])|##")
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?(.*)", re.MULTILINE)


def unused_params(subject: Subject, request: Request) -> Iterator[str]:
    """Yields a note for each. Where there is doubt, a name counts as used."""
    calls = [request.call, request.reference_call, *request.setup, *request.encode, *request.decode]
    is_python = request.backend_of_files is PYTHON_CALLS
    used = {name for call in calls if call for name in (re.findall(r"\w+", call) if is_python else _c_names(call))}
    used.update(re.findall(r"\w+", (request.expr or "").partition("#")[0]))
    used.update(re.findall(r"\w+", " ".join((request.signature or "", *request.require))))
    used.update(
        name for word in request.operation if (row := find_shaped(word)) for name in re.findall(r"\w+", row.expression)
    )
    if request.reference:
        used |= _python_names(Path(request.reference.rpartition(":")[0]), set())
        # Those that are passed as arguments.
        used.update(getattr(getattr(subject.spec.operation.function, "function", None), "keywords", ()))
    if any(param.name not in used for param in subject.spec.params):
        used = _through_macros(used, _macros(subject, request))
    for param in subject.spec.params:
        if param.name not in used and "##" not in used:
            yield f"--param {param.name} is unused: no call, set-up, expression or reference reads it"


def _c_names(code: str) -> set[str]:
    return set(_NAME.findall(_COMMENT_OR_TEXT.sub(" ", code)))


def _through_macros(names: set[str], macros: dict[str, set[str]]) -> set[str]:
    reached: set[str] = set()
    while names:
        reached |= names
        names = {inner for name in names for inner in macros.get(name, ())} - reached
    return reached


def _macros(subject: Subject, request: Request) -> dict[str, set[str]]:
    """Returns the names in each macro that the user's files and flags define, other than its own parameters."""
    paths = [*request.codelet, *request.include]
    with suppress(UsageError):  # `list` works without a build.
        paths += subject.kernel.files()
    texts = [Path(path).read_text(errors="replace") for path in set(paths) if Path(path).is_file()]
    flags = "\n".join(word for text in request.cflags for word in shlex.split(text))
    texts += [f"#define {each.replace('=', ' ', 1)}" for each in re.findall(r"(?m)^-D\n?(.*)", flags)]
    macros = defaultdict[str, set[str]](set)
    for text in texts:
        code = _COMMENT_OR_TEXT.sub(" ", text.replace("\\\n", " "))
        for name, parameters, body in _DEFINITION.findall(code):
            macros[name] |= _c_names(body) - _c_names(parameters)
    return macros


def _python_names(path: Path, seen: set[Path]) -> set[str]:
    """Returns the names that a file reads, or one beside it that it imports. A string may be a key of `globals()`."""
    if path in seen or not path.is_file():
        return set()
    seen.add(path)
    names: set[str] = set()
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                names.add(node.value)
            elif isinstance(node, ast.ImportFrom) and node.module:
                names |= _python_names(path.parent / f"{node.module.replace('.', '/')}.py", seen)
    return names

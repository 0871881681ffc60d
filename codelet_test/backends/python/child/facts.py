"""Finds out about a call without making it, by following its names through the user's functions."""

import builtins
import dis
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from codelet_test.backends.python.call import PythonCall
from codelet_test.backends.python.child.frames import is_users
from codelet_test.backends.python.child.namespace import USUAL_NAMES, Namespace
from codelet_test.backends.python.protocol import COMPILING_LIBRARIES, Facts, Inquiry, Refusal
from codelet_test.errors import nearest, shortened

_LIBRARIES = frozenset({"torch", "triton", "jax", "numba"})
_INSTALL = "codelet_test.backends.python.triton.install"


def facts_about(inquiry: Inquiry, namespace: Namespace) -> Facts:
    call, names = PythonCall(inquiry.code), namespace.names
    for name in sorted(call.free_names - inquiry.own - names.keys() - vars(builtins).keys()):
        near = nearest(name, [*inquiry.own, *names], likeness=0.6)
        advice = f"did you mean {near}?" if near else "give its file to --codelet, or its module to --import"
        if module := USUAL_NAMES.get(name):
            advice = f"give --import {module}"
        raise Refusal(f"--call {shortened(call.text.strip())!r} uses {name}, which nothing defines; {advice}", "--call")
    code = compile(call.tree, "<--call>", "exec")
    reached = _reached(
        FunctionType(code, {name: names[name] for name in call.free_names - inquiry.own if name in names})
    )
    codes = [each for function in reached if _is_users_function(function) for each in _codes_in(function.__code__)]
    # What a test suite has imported says nothing about one callable of it.
    libraries = _libraries_among(reached)
    if not namespace.is_forked:
        libraries = (libraries & {"triton", "jax"}) | (_LIBRARIES - {"triton", "jax"}) & sys.modules.keys()
    configs, notes = [], list(namespace.notes)
    if "triton" in libraries or _INSTALL in sys.modules:
        libraries |= {"triton"}
        configs, more = import_module(_INSTALL).survey(reached)
        notes += more
    has_loops = any("BACKWARD" in each.opname for code in codes for each in dis.get_instructions(code))
    compiles = any(name in sys.modules for name in COMPILING_LIBRARIES)
    return Facts(frozenset(libraries), has_loops, compiles, configs, namespace.files(), notes)


def libraries_of(functions: Iterable[object]) -> frozenset[str]:
    return _libraries_among(_reached(list(functions)))


def _libraries_among(reached: list[Any]) -> frozenset[str]:
    """A function may import one itself."""
    codes = [each for function in reached if _is_users_function(function) for each in _codes_in(function.__code__)]
    packages = {*map(_package_of, reached), *(name for each in codes for name in each.co_names)}
    return _LIBRARIES & {"jax" if each == "jaxlib" else each for each in packages}


def _reached(root: object) -> list[Any]:
    found, waiting = {}, [root]
    while waiting:
        if id(thing := waiting.pop()) not in found:
            found[id(thing)] = thing
            waiting += _named_by(thing)
    return list(found.values())


def _named_by(thing: Any) -> Iterable[object]:
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or () if cell != CellType()]
        return [*cells, *_globals_of(thing)] if _is_users_function(thing) else cells
    if isinstance(thing, MethodType | staticmethod | classmethod):
        return [thing.__func__, getattr(thing, "__self__", None)]
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, type):
        return [*vars(thing).values(), *thing.__bases__] if is_users(thing.__module__) else ()
    if isinstance(thing, list | tuple | dict) and len(thing) <= 100:
        return thing.values() if isinstance(thing, dict) else thing
    if _package_of(type(thing)) == "triton":  # A kernel itself gives its function's module as its own.
        return [type(thing), getattr(thing, "__dict__", {}).get("fn")]
    if type(thing).__name__ == "CustomOpDef":  # What torch's `custom_op` and `triton_op` make of a function.
        return [vars(thing).get("_init_fn")]
    return [type(thing)]


def _globals_of(function: FunctionType) -> Iterator[object]:
    """Yields what its names stand for, among its globals and in the user's modules that those name."""
    names = {name for code in _codes_in(function.__code__) for name in code.co_names}
    scopes, seen = [function.__globals__], set[int]()
    while scopes:
        scope = scopes.pop()
        for value in (scope[name] for name in sorted(names & scope.keys())):
            if isinstance(value, ModuleType) and is_users(value.__name__) and id(value) not in seen:
                seen.add(id(value))
                scopes.append(vars(value))
            yield value


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _is_users_function(thing: object) -> bool:
    return isinstance(thing, FunctionType) and is_users(thing.__globals__.get("__name__"))


def _package_of(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return str(name or type(thing).__module__).partition(".")[0]

"""Lists a module's functions for a scan, and says of each whether it may be called. It calls none."""

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from codelet_test.backends.calls.call import INPUT_NAMES
from codelet_test.backends.python.child.frames import is_users
from codelet_test.backends.python.child.namespace import Namespace

# Functions of NumPy, torch and JAX that are element-wise, though nothing in the library says so.
_UNDECLARED = frozenset({
    "angle", "around", "clip", "fix", "floor_divide", "hardswish", "i0", "isclose", "isneginf", "isposinf",
    "nan_to_num", "round", "sinc",
})  # fmt: skip
# The words of a function's name, and the names in its code, that point to more than a computation.
_EFFECTS = frozenset({
    "save", "savetxt", "savez", "load", "loadtxt", "dump", "read", "write", "open", "close", "set", "reset", "seed",
    "delete", "remove", "unlink", "rmtree", "rename", "mkdir", "makedirs", "system", "kill", "exit", "quit", "main",
    "send", "download", "upload", "install", "plot", "show", "test",
})  # fmt: skip
_EFFECTS_IN_CODE = _EFFECTS - {"set", "test"} | {
    "savez_compressed", "tofile", "write_text", "write_bytes", "touch", "savefig", "to_csv", "subprocess", "Popen",
    "shutil", "socket", "urlopen", "requests", "input", "manual_seed", "seterr",
}  # fmt: skip
_OUTPUT_NAMES = ("out", "output", "dst", "dest", "result")
_NOT_DECLARED = "its library does not declare it element-wise"


class Member(NamedTuple):
    # Those that the module has for it. The first is its own.
    names: tuple[str, ...]
    path: str
    line: int
    # Why it is never called, if it is not.
    refusal: str
    # The numbers of inputs that it may have, and whether an output follows them.
    arities: tuple[int, ...]
    takes_output: bool
    # How many arrays it returns.
    results: int
    # The libraries whose arrays it may take, the likeliest first; and those that have been imported.
    libraries: tuple[str, ...]
    imported: frozenset[str]
    is_declared_element_wise: bool
    is_users: bool


def members_of(module_name: str | None, namespace: Namespace) -> list[Member]:
    """Without a name, it returns those of the program's one file."""
    module = sys.modules[module_name or namespace.names["__name__"]]
    found: dict[int, tuple[Any, list[str]]] = {}
    for name, thing in _public(module):
        found.setdefault(id(thing), (thing, []))[1].append(name)
    members = [_member(module, thing, names) for thing, names in found.values()]
    return sorted(members, key=lambda each: (each.path, each.line, each.names))


def _public(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """What a user's module has only imported is left out, unless `__all__` or its own package has it."""
    scope, package = vars(module), module.__name__.partition(".")[0]
    for name, thing in list(scope.items()):
        if name.isidentifier() and name[0] != "_" and callable(thing) and not isinstance(thing, type):
            with suppress(Exception):  # An object may answer for its attributes in any way.
                is_own = not is_users(package) or name in scope.get("__all__", ()) or _home_of(thing) in (package, "")
                if is_own:
                    yield name, thing


def _home_of(thing: Any) -> str:
    """Returns the package that defines it. A ufunc of an extension does not say, and gives an empty name."""
    if isinstance(thing, np.ufunc):
        owners = (
            name for name in ("numpy", "scipy.special") if getattr(sys.modules.get(name), thing.__name__, 0) is thing
        )
        return next(owners, "")
    return str(getattr(_plain(thing), "__module__", None) or "").partition(".")[0]


def _plain(thing: Any) -> Any:
    """Returns the function that Numba, `np.vectorize`, `partial` or a decorator was given."""
    if isinstance(thing, partial):
        return _plain(thing.func)
    dispatcher = getattr(thing, "_dispatcher", thing)
    return inspect.unwrap(getattr(thing, "pyfunc", None) or getattr(dispatcher, "py_func", thing))


def _member(module: ModuleType, thing: Any, names: list[str]) -> Member:
    names.sort(key=lambda name: name != getattr(thing, "__name__", None))
    package, plain = module.__name__.partition(".")[0], _plain(thing)
    is_ufunc = all(isinstance(getattr(thing, each, None), int) for each in ("nin", "nout"))
    code = plain.__code__ if isinstance(plain, FunctionType) and is_users(package) else None
    is_declared = is_ufunc or (not is_users(package) and _is_declared(module.__name__, names[0]))
    parameters = None if is_ufunc or not is_users(package) else _required_parameters(getattr(thing, "pyfunc", thing))
    takes_output = bool(parameters and parameters[1:] and parameters[-1] in _OUTPUT_NAMES)
    arities: tuple[int, ...]
    if is_ufunc:
        arities, refusal = (thing.nin,), _refusal_of_ufunc(thing)
    else:
        arities = (1, 2, 3) if parameters is None else (len(parameters) - takes_output,)
        refusal = _effect_of(names[0], plain) if is_users(package) else "" if is_declared else _NOT_DECLARED
    if not (refusal or 0 < arities[0] <= len(INPUT_NAMES)):
        refusal = f"it has {arities[0]} inputs, and a kernel has 1 to {len(INPUT_NAMES)}"
    may_take_tensors = package == "torch" or (is_users(package) and not is_ufunc and "torch" in sys.modules)
    return Member(
        names=tuple(names),
        path=code.co_filename if code else module.__name__,
        line=code.co_firstlineno if code else 0,
        refusal=refusal,
        arities=arities,
        takes_output=takes_output,
        results=thing.nout if is_ufunc else 1,
        libraries=("torch",) if package == "torch" else ("torch", "numpy") if may_take_tensors else ("numpy",),
        imported=frozenset({"torch", "jax"} & sys.modules.keys()),
        is_declared_element_wise=is_declared,
        is_users=is_users(package),
    )


def _refusal_of_ufunc(ufunc: Any) -> str:
    signature = getattr(ufunc, "signature", None)
    return f"it is not element-wise: its signature is {signature}" if signature else ""


def _is_declared(module_name: str, name: str) -> bool:
    """torch tags its operators, and JAX has NumPy's names."""
    package = module_name.partition(".")[0]
    if package == "torch":
        torch, prefixes = sys.modules["torch"], ("special_", "") if module_name == "torch.special" else ("",)
        operators = filter(None, (getattr(torch.ops.aten, prefix + name, None) for prefix in prefixes))
        tags = {tag.name for each in operators for one in each.overloads() for tag in getattr(each, one).tags}
        if "pointwise" in tags:
            return "nondeterministic_seeded" not in tags and not name.endswith("_")
    if package == "jax" and isinstance(namesake := vars(np).get(name), np.ufunc):
        return not namesake.signature and namesake.nout == 1
    return package in ("numpy", "torch", "jax") and name in _UNDECLARED


def _required_parameters(function: Any) -> list[str] | None:
    """Returns None if only calling it can tell."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return None
    return [each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]


def _effect_of(name: str, function: Any) -> str:
    words = re.split(r"_|(?<=[a-z])(?=[A-Z])", name)
    if word := next((each for each in words if each.lower() in _EFFECTS), None):
        return f"it may have side effects: its name says {word}"
    if used := sorted(_EFFECTS_IN_CODE & set(_names_used_by(function, set()))):
        return f"it may have side effects: its code uses {used[0]}"
    return ""


def _names_used_by(function: Any, seen: set[int]) -> Iterator[str]:
    """Yields the global names and attributes in its code, and in that of the user's functions which it names."""
    if not isinstance(function, FunctionType) or id(function) in seen or not is_users(function.__module__):
        return
    seen.add(id(function))
    codes, names = [function.__code__], set[str]()
    for code in codes:
        names.update(code.co_names)
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    yield from names
    named = [function.__globals__.get(name) for name in names]
    modules = [vars(each) for each in named if isinstance(each, ModuleType) and is_users(each.__name__)]
    for each in (*named, *(scope.get(name) for scope in modules for name in names)):
        yield from _names_used_by(getattr(each, "__wrapped__", each), seen)

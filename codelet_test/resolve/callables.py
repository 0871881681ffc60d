"""Writes the `--call` for a callable that is given to `codelet_test.check`."""

import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from codelet_test.backends.calls.call import INPUT_NAMES
from codelet_test.backends.python.child.frames import is_users
from codelet_test.errors import UsageError
from codelet_test.operations.shaped import as_called, find_shaped
from codelet_test.operations.table import ALL_OPERATIONS, operation_named
from codelet_test.resolve.request import Request
from codelet_test.resolve.signatures import read_signature

Function = Callable[..., Any]
_TAKEN_NAMES = (*INPUT_NAMES, "out", "n", "i", "scalar", "stride", "reference", "reference_call")


def with_callables(request: Request, function: Function, others: dict[str, Function]) -> Request:
    """`others` holds those of `reference` and `reference_call`, if they are callables."""
    name, fields = _name_of(function), dict[str, Any]()
    if not request.call:
        fields["call"] = _call_of(name, function, request)
    if "reference" in others and not request.reference:
        fields["reference"] = "reference"
    if "reference_call" in others and not request.reference_call:
        fields["reference_call"] = _call_of("reference_call", others["reference_call"], request, like=function)
    words = [f"--{field.replace('_', '-')}={text}" for field, text in fields.items()]
    if (path := _file_of(function)) and not (others or re.search(r"\bfunction\b", request.call or "")):
        words.append(f"--codelet={path}")
    else:
        fields["callables"] = (name, *(f"{field}={_name_of(other, field)}" for field, other in others.items()))
    functions = (("function", function), (name, function), *others.items())
    return replace(request, given=(*request.given, *words), functions=functions, **fields)


def _name_of(function: Function, default: str = "function") -> str:
    name = str(getattr(function, "__name__", ""))
    return name if name.isidentifier() and name not in _TAKEN_NAMES else default


def _file_of(function: Function) -> str | None:
    """Returns the user's file in which `--codelet` would find it. A script's own would run its `check` again."""
    module_name = getattr(function, "__module__", None) or ""
    module = sys.modules.get(module_name) if is_users(module_name) and module_name != "__main__" else None
    path = getattr(module, "__file__", None) or ""
    if getattr(module, _name_of(function), None) is not function or not path.endswith(".py"):
        return None
    return min(path, os.path.relpath(path), key=len)


def _call_of(name: str, function: Function, request: Request, like: Function | None = None) -> str:
    """Operands go by name if its parameters have their names, and else in order. It returns the other outputs."""
    needed = _needed_by(function)
    inputs, outputs, sizes = _names(request, needed if like is None else _needed_by(like))
    if needed and {*inputs} <= {*needed} <= {*inputs, *outputs, *sizes}:
        passed = needed
    else:
        every = list(dict.fromkeys([*inputs, *outputs, *sizes]))
        passed = every[: max(len(inputs), len(needed))]
    # One that is updated in place may be returned or not.
    returned = [each for each in outputs if each not in passed]
    call = f"{name}({', '.join(passed)})"
    if returned:
        return f"{', '.join(returned)} = {call}"
    is_updated = len(outputs) == 1 and outputs[0] in inputs
    return f"result = {call}; {outputs[0]} = {outputs[0]} if result is None else result" if is_updated else call


def _needed_by(function: Function) -> list[str]:
    """Returns its positional parameters that have no default, as far as it tells them."""
    with suppress(ValueError, TypeError):
        parameters = inspect.signature(function).parameters.values()
        kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        return [each.name for each in parameters if each.kind in kinds and each.default is each.empty]
    return []


def _names(request: Request, needed: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Returns those of the inputs, the outputs and the sizes."""
    text, count = request.signature, len([each for each in needed if each not in ("out", "n")])
    if text is None and (row := next(map(find_shaped, request.operation), None)):
        # It has rows, and as many of the optional operands as it has parameters for.
        text = as_called(row.signature, lambda word: word in INPUT_NAMES[:count]).replace(": U", ": T")
    if text is not None:
        constants = dict.fromkeys(re.findall(r"(\w+)\s*=", " ".join(request.param)), 1)
        signature = read_signature(text, next(iter(request.data_type), None), constants).signature
        outputs = list(signature.written_outputs) or [each.name for each in signature.outputs]
        return [each.name for each in signature.inputs], outputs, list(signature.variables)
    if request.reduces or request.cast:
        count = count or 1
    elif request.operation:
        count = operation_named(request.operation[0], ALL_OPERATIONS).arity
    elif request.expr:
        count = max(
            (at + 1 for at, each in enumerate(INPUT_NAMES) if re.search(rf"\b{each}\b", request.expr)), default=1
        )
    if not count:
        raise UsageError("the callable does not tell its parameters; give a signature, an operation or an expr")
    return list(INPUT_NAMES[:count]), ["out"], ["n"]

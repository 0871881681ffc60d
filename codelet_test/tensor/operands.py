"""The arguments of a call of `popops`: each operand's type, which of them are constants, and the options."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codelet_test.backends.tile.row import register_type
from codelet_test.errors import UsageError, unknown_name
from codelet_test.expr.parse import constant, parse
from codelet_test.expr.tree import Apply, Input, Node
from codelet_test.frozen import frozen
from codelet_test.model.limits import MAX_TILES
from codelet_test.model.settings import Settings, device_named
from codelet_test.numerics.formats import BOOL, FLOAT, HALF, Array, Format, format_named
from codelet_test.operations.operation import Operation
from codelet_test.operations.spellings import camel_case
from codelet_test.operations.table import CAST
from codelet_test.tensor.lowering import stored
from codelet_test.tensor.tensors import Tensor, linear


class Operands:
    """A Python number is a constant. So is a NumPy scalar or 0-d array that `formats` gives another type."""

    def __init__(self, given: Sequence[ArrayLike], formats: Sequence[Format]) -> None:
        self.given, self.formats = given, list(formats)
        self.shapes = [np.shape(value) for value in given]
        self._is_constant = [_own_format(value) != fmt for value, fmt in zip(given, formats, strict=True)]
        self.values = [
            stored(constant(_number(value), fmt)) if is_constant else _flat(value, fmt)
            for value, fmt, is_constant in zip(given, formats, self._is_constant, strict=True)
        ]

    def tensors(self, tiles: int) -> list[Tensor]:
        tensors = []
        for index, fmt in enumerate(self.formats):
            mapping = {} if self._is_constant[index] else linear(len(self.values[index]), fmt, tiles)
            tensors.append(Tensor(f"operand {index + 1}", self.shapes[index], fmt, mapping))
        return tensors


def operation_operands(operation: Operation, values: Sequence[ArrayLike]) -> Operands:
    """Every single value takes the type that the operation needs in its place."""
    _check_some_array(values)
    data = values[:2] if operation.has_condition else values
    # Only a select of two numbers has no array to go by.
    data_type = _first_format(sorted(data, key=_is_single)) or format_of(np.result_type(*map(np.asarray, data)))
    formats = [
        operation.input_format(data_type, index) if _is_single(value) else _array_format(value)
        for index, value in enumerate(values)
    ]
    return Operands(values, formats)


def expression_operands(expression: str, values: Sequence[ArrayLike]) -> tuple[Node, Operands]:
    """NumPy's single values keep their types if the expression allows, as `float(a) * b` does for a float b."""
    _check_some_array(values)
    first = _first_format(values)
    assert first
    formats = [_own_format(value) or first for value in values]
    with suppress(UsageError):
        return parse(expression, formats), Operands(values, formats)
    numeric = [value for value in values if _own_format(value) != BOOL]
    data_type = _first_format(sorted(numeric, key=_is_single)) or first
    for index, value in enumerate(values):
        if _is_single(value):
            formats[index] = BOOL if np.asarray(value).dtype == bool else data_type
    return parse(expression, formats), Operands(values, formats)


def takes_destination_type(operation: Operation) -> bool:
    return operation is CAST or operation.name in ("VARIANCE_TO_INV_STD_DEV", "INV_STD_DEV_TO_VARIANCE")


def applied(operation: Operation, formats: Sequence[Format], target: Format | None) -> Apply:
    """Returns the operation on inputs of these types. `target` is the result's type, if the caller has named one."""
    name, source = operation.name, formats[0]
    operation.check_accepts(source, "--data-type")
    if target and not takes_destination_type(operation):
        raise UsageError(
            f"{name} takes no destination type, as only casts, variance conversions and reductions do; "
            f"cast its result to {target.name}"
        )
    if target and operation is not CAST and target != source and {source, target} != {HALF, FLOAT}:
        raise UsageError(f"{name} converts between half and float, not {source.name} and {target.name}")
    inputs = tuple(Input(index, fmt) for index, fmt in enumerate(formats))
    return Apply(operation, inputs, target or operation.result_format(source))


def format_of(dtype: np.dtype[Any]) -> Format:
    if dtype.kind in "cOSUMm":
        raise UsageError(f"tensors can't hold {dtype.name}; use a float, integer or bool type")
    return format_named(dtype.name)


def _check_some_array(values: Sequence[ArrayLike]) -> None:
    formats = [_own_format(value) for value in values]  # Of all, since it refuses a type that no tensor holds.
    if not any(formats):
        raise UsageError("every operand is a Python number; give at least one NumPy array")


def _first_format(values: Sequence[ArrayLike]) -> Format | None:
    return next(filter(None, map(_own_format, values)), None)


def _own_format(value: ArrayLike) -> Format | None:
    return None if type(value) in (bool, int, float) else _array_format(value)


def _array_format(value: ArrayLike) -> Format:
    return format_of(np.asarray(value).dtype)


def _is_single(value: ArrayLike) -> bool:
    return np.ndim(value) == 0


def _number(value: ArrayLike) -> int | float:
    number: int | float = np.asarray(value).item()
    return number


def _flat(value: ArrayLike, fmt: Format) -> Array:
    return np.ascontiguousarray(value, register_type(fmt)).reshape(-1).view(fmt.dtype)


@frozen(kw_only=True)
class Options:
    tiles: int = 4
    device_type: str = "IpuModel2"
    enable_optimisations: bool = True
    enable_expression_optimisations: bool = True
    fuse: bool = False
    # True fuses where PopLibs would, and False never does. None leaves it to `fuse`.
    enable_generate_codelet: bool | None = None

    @property
    def settings(self) -> Settings:
        return Settings(device=device_named(self.device_type))


_POPLIBS_NAMES = {
    "enable_vector_broadcast_optimisations": "enable_optimisations",
    "enable_expression_optimizations": "enable_expression_optimisations",
    "force_generate_codelet": "fuse",
}
_SNAKE_CASE = {field.name: field.name for field in fields(Options)} | _POPLIBS_NAMES
_FIELDS = _SNAKE_CASE | {camel_case(name): field for name, field in _SNAKE_CASE.items()}
# They change nothing: a sum of halves is always carried in float.
_ACCUMULATOR_OPTIONS = ("accumType.interTile", "accumType.inVertex")


def options_from(keywords: Mapping[str, Any], reduces: bool = False) -> Options:
    """Reads a call's keywords, and the entries of the mapping that its keyword `options` holds."""
    flags = keywords.get("options")
    if not isinstance(flags, Mapping | None):
        raise UsageError(f"options={flags!r} is no mapping; write options={{'forceGenerateCodelet': 'true'}}")
    given = [(name, value) for name, value in keywords.items() if name != "options"]
    chosen: dict[str, Any] = {}
    names: dict[str, str] = {}
    for name, value in [*given, *(flags or {}).items()]:
        if reduces and name in _ACCUMULATOR_OPTIONS:
            if value not in ("float", "half"):
                raise UsageError(f"the option {name} is {value!r}; give 'float' or 'half'")
            continue
        if name not in _FIELDS:
            known = [*_FIELDS, *_ACCUMULATOR_OPTIONS] if reduces else _FIELDS
            raise unknown_name("option", str(name), known)
        field = _FIELDS[name]
        setting = _setting(field, name, value)
        if chosen.setdefault(field, setting) != setting:
            raise UsageError(f"the options {names[field]} and {name} set one thing to two values; give one of them")
        names[field] = name
    return Options(**chosen)


def _setting(field: str, name: str, value: object) -> object:
    if field == "tiles":
        if not isinstance(value, int) or not 1 <= value <= MAX_TILES:
            raise UsageError(f"tiles={value!r} is not a whole number from 1 to the limit of {MAX_TILES:,}")
        return value
    if field == "device_type":
        return device_named(str(value)).name
    if not isinstance(value, str):
        return bool(value)
    if value.lower() not in ("true", "false"):
        raise UsageError(f"the option {name} is {value!r}; give 'true' or 'false'")
    return value.lower() == "true"

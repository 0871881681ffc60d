"""What a Python codelet is written with."""

import inspect
from collections.abc import Callable, Sequence
from typing import Never

from codelet_test.errors import UsageError
from codelet_test.expr.operation import expression_named
from codelet_test.frozen import frozen
from codelet_test.ipu.forms import FORMS, VertexForm, family_of, form_named, fused_form
from codelet_test.numerics.formats import Format, format_named
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import check_reduction_types, reduction_named
from codelet_test.operations.table import (
    ALL_OPERATIONS,
    CAST,
    InputTypes,
    check_conversion,
    check_mixable,
    input_types_from,
    operation_named,
)

Function = Callable[..., object]
_DEFAULT_FORMS = {"unary": "UnaryOp1D", "binary": "BinaryOp1D", "cast": "Cast1D"}


@frozen
class Codelet:
    """A function with what it claims to compute. Calling it calls the function."""

    function: Function
    form: VertexForm
    # Each is an operation, with its input and output type.
    claims: tuple[tuple[Operation, Format, Format], ...]
    alignment: int
    input_types: InputTypes = ()

    def __call__(self, *arguments: object, **state: object) -> object:
        return self.function(*arguments, **state)


def codelet(
    *misplaced: Never,
    data_type: str | Sequence[str] = (),
    operation: str | None = None,
    cast: str | None = None,
    expr: str | None = None,
    reduce: str | None = None,
    update: bool = False,
    input_types: Sequence[str] = (),
    output_type: str | None = None,
    shape: str | None = None,
    alignment: int = 8,
) -> Callable[[Function], Codelet]:
    """Declares a function as a codelet, which `--codelet FILE.py` then finds and tests.

    Each worker calls it as `function(worker, *inputs, *outputs)`. Give `operation`, `cast`, `expr` or `reduce`.
    `shape` names the built-in vertex with its operands: by default UnaryOp1D, BinaryOp1D, Cast1D, Select, Clamp,
    Reduce, Fill, or the Supervisor one of a scaled operation. `update` says that a reduction adds to its output.
    `input_types` stands for `data_type` where the operands of `expr` or of a scaled operation differ in type.
    `output_type` is for `expr`, `reduce`, and the 2Types and DualOutput shapes.
    `alignment` is what its rows need, in bytes.
    """
    if misplaced:
        raise UsageError("write @codelet with named arguments, such as @codelet(operation='add', data_type='half')")
    if [operation, cast, expr, reduce].count(None) != 3:
        raise UsageError(
            "a codelet needs either operation=, such as 'add', or cast=, such as 'half', or expr= or reduce="
        )
    if update and reduce is None:
        raise UsageError("update= is for a reduction; give reduce= too, or use an InPlace shape")
    if input_types and (data_type or (expr is None and operation is None)):
        raise UsageError("input_types= goes with expr= or a scaled operation=, in place of data_type=")
    if alignment not in (1, 2, 4, 8):
        raise UsageError(f"alignment={alignment!r} must be 1, 2, 4 or 8 bytes")
    sources = _formats("input_types", input_types) if input_types else _formats("data_type", data_type)
    performed: Sequence[Operation]
    mix: InputTypes = ()
    if reduce is not None:
        performed, form = [reduction_named(str(reduce))] * len(sources), form_named(shape or "Reduce")
        if update and form.family == "reduce":
            form = form.updating()
    elif expr is None:
        named = operation_named(operation, ALL_OPERATIONS) if operation else CAST
        if input_types:
            mix, sources = input_types_from(sources), sources[:1]
            check_mixable(named, mix)
        performed, form = [named] * len(sources), form_named(shape or _default_form_name(named))
    else:
        result = format_named(output_type) if output_type else None
        performed = [expression_named(str(expr), each, result) for each in ([sources] if input_types else sources)]
        sources = sources[: len(performed)]
        form = form_named(shape) if shape else fused_form(performed[0])
    claims = tuple(
        (each, *_checked_types(form, each, source, cast or output_type))
        for each, source in zip(performed, sources, strict=True)
    )
    for _, source, target in claims if operation else ():
        check_conversion([str(operation)], source, target)

    def declare(function: Function) -> Codelet:
        _check_parameters(function, form)
        return Codelet(function, form, claims, alignment, mix)

    return declare


def _default_form_name(operation: Operation) -> str:
    own = (form.name for form in FORMS.values() if form.operation == operation.name)
    return _DEFAULT_FORMS.get(family_of(operation)) or next(own, operation.name)


def _formats(argument: str, value: str | Sequence[str]) -> list[Format]:
    names = list(value) if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise UsageError(f"{argument}={value!r} names no type; give a name, such as 'half', or a list of them")
    return [format_named(str(name)) for name in names]


def _checked_types(form: VertexForm, operation: Operation, source: Format, target: str | None) -> tuple[Format, Format]:
    if form.family == family_of(operation) == "reduce":
        result = format_named(target) if target else source
        check_reduction_types(operation, source, result)
        return source, result
    if len(form.inputs) != operation.arity or form.family != family_of(operation):
        raise UsageError(f"the shape {form.name} does not fit {operation.name}; leave shape= out for one that does")
    operation.check_accepts(source)
    if form.converts and not target:
        raise UsageError(f"the shape {form.name} needs output_type=")
    result = format_named(target) if target else operation.result_format(source)
    if not form.converts and result != operation.result_format(source):
        raise UsageError(f"output_type={target!r} needs a 2Types or DualOutput shape, not {form.name}")
    if len(form.outputs) == 2 and not operation.gives_bool:
        raise UsageError(f"the shape {form.name} is for comparisons, not {operation.name}")
    if form.in_place and result != source:
        raise UsageError(f"{operation.name} turns {source.name} into {result.name}, so it can't work in place")
    return source, result


def _check_parameters(function: Function, form: VertexForm) -> None:
    positional = ["worker", *("a" if name == "in" else name for name in form.inputs), *form.outputs]
    state = dict.fromkeys(form.state, 0)
    try:
        inspect.signature(function).bind(*positional, **state)
    except TypeError:
        name = getattr(function, "__name__", "the codelet")
        raise UsageError(f"as a {form.name}, {name} must take ({', '.join([*positional, *state])})") from None

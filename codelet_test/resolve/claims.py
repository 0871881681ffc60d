"""Finds what a request says that a user's kernel computes, and in which types."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from codelet_test.backends.common.python_files import run_file
from codelet_test.errors import UsageError, attributed_to, unknown_name
from codelet_test.model.source import Claim, Inferred
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import check_reduction_types, find_reduction, reduction_named
from codelet_test.operations.table import (
    ALL_OPERATIONS,
    CAST,
    FOR_COMPLEX,
    check_conversion,
    find_operation,
    operation_named,
)
from codelet_test.resolve.limits import BY_CALL, BY_CLAIM, check
from codelet_test.resolve.request import Request
from codelet_test.resolve.variants import Variant

# The flags that each say what a kernel computes. --reference-call does too, but it may stand beside a name.
_WAYS = ("--operation", "--cast", "--expr", "--reference")


def claims_from(request: Request, variant: Variant, inferred: Inferred) -> list[Claim]:
    """Returns a claim for each operation and type. What the kernel's operands imply stands in for absent flags."""
    check(BY_CALL, request, inferred)
    if request.reduces:
        claims = _reduction_claims(request, variant)
    else:
        claims = list(_elementwise_claims(request, _with_inferred(request, variant, inferred), inferred.arity))
    for claim in claims:
        check(BY_CLAIM, request, claim)
    return claims


def _with_inferred(request: Request, variant: Variant, inferred: Inferred) -> Variant:
    if inferred.data_type and not variant.data_types:
        variant = replace(variant, data_types=(inferred.data_type,))
    if target := inferred.output_type:
        flag, given = ("--cast", request.cast) if request.cast else ("--output-type", request.output_type)
        if other := next((fmt for fmt in given if fmt != target), None):
            raise UsageError(f"--operand says that out holds {target.name}, and {flag} says {other.name}", flag)
        variant = replace(variant, output_types=(target,))
    if inferred.is_round_trip and not any(map(request.has, (*_WAYS, "--reference-call"))):
        variant = replace(variant, operation_words=("cast",), output_types=variant.output_types or variant.data_types)
    return variant


def _reduction_claims(request: Request, variant: Variant) -> list[Claim]:
    if not (variant.operation_words and variant.data_types):
        raise UsageError("say which reduction the kernel computes, and of which type: --reduce add --data-type float")
    claims = [
        Claim(reduction_named(word), source, target, is_update, variant.input_types or ())
        for word, source, is_update in product(variant.operation_words, variant.data_types, request.update or [False])
        for target in variant.output_types or [source]
    ]
    for claim in claims:
        check_reduction_types(claim.operation, claim.data_type, claim.output_type)
    if not request.reference:
        return claims
    # The reduction's name still chooses the rows.
    function = users_operation(request, 1, variant.constants).function
    return [replace(claim, operation=replace(claim.operation, function=function)) for claim in claims]


def _elementwise_claims(request: Request, variant: Variant, arity: int) -> Iterator[Claim]:
    operations = _named_operations(request, variant, arity)
    if not variant.data_types:
        raise UsageError("say which type the kernel's inputs have, such as --data-type float")
    if request.expr is not None:
        from codelet_test.resolve.expressions import expression_claims  # Most runs are spared its imports.

        yield from expression_claims(request, variant)
        return
    if request.reference:
        operations = [users_operation(request, arity, variant.constants)]
    for operation, source in product(operations, variant.data_types):
        _check_defined(operation, source)
        for target in request.cast or variant.output_types or [operation.result_format(source)]:
            if operation is CAST:
                words = [word for word in variant.operation_words if find_operation(word) is CAST]
                check_conversion(words, source, target)
            formats = request.with_metadata(source), request.with_metadata(target)
            yield Claim(_giving(operation, target), *formats, input_types=variant.input_types or ())


def _named_operations(request: Request, variant: Variant, arity: int) -> list[Operation]:
    """Returns those of `--operation`, `--cast` or `--reference-call`, if just one flag says what is computed."""
    words = variant.operation_words
    for word in words:
        if (reduction := find_reduction(word)) and not find_operation(word):
            raise UsageError(f"{word!r} is a reduction; write --reduce {reduction.name}", "--operation")
    ways = [flag for flag in _WAYS if request.has(flag) or (flag == "--operation" and words)]
    operations = [operation_named(word, ALL_OPERATIONS) for word in words] or [CAST]
    if words and set(operations) == {CAST}:
        # f2s and its like say only what kind of cast it is.
        ways, operations = [way for way in ways if way != "--cast"], [CAST]
        if not (request.cast or variant.output_types):
            raise UsageError(f"say which type {words[0]} gives, with --cast TYPE", "--operation")
    if request.reference_call is not None and not ways:
        return [unnamed_operation(request, arity)]
    if len(ways) != 1:
        cause = f"{ways[0]} and {ways[1]} both say" if ways else "nothing says"
        raise UsageError(
            f"{cause} what the kernel computes; "
            "give one of --operation NAME, --cast TYPE, --expr EXPRESSION, --reference FILE.py:FUNCTION "
            "and --reference-call CALL"
        )
    return operations


def _check_defined(operation: Operation, source: Format) -> None:
    if operation.accepts(source):
        return
    advice = f"but is for {operation.types}"
    if source.is_complex and not operation.is_users:
        advice = f"which has {', '.join(FOR_COMPLEX[:-1])}; for anything else give --reference or --reference-call"
    raise UsageError(f"{operation.name} is not defined for {source.name}, {advice}", "--data-type")


def _giving(operation: Operation, target: Format) -> Operation:
    """Returns the operation with a user's function told whether its result is complex."""
    if not operation.function:
        return operation
    from codelet_test.reference.by_function import UsersFunction  # Most runs are spared its imports.

    assert isinstance(operation.function, UsersFunction)
    return replace(operation, function=replace(operation.function, gives_complex=target.is_complex))


def unnamed_operation(request: Request, arity: int) -> Operation:
    from codelet_test.resolve.calls import call_in  # Most runs on a tile are spared its imports.

    with attributed_to("--reference-call"):
        function = call_in(request, request.reference_call or "").function
    return Operation(function[1] if function else "reference", arity, "", is_unnamed=True)


def users_operation(request: Request, arity: int, constants: dict[str, int | float]) -> Operation:
    from codelet_test.reference.by_function import UsersFunction, with_constants  # Most runs are spared its imports.

    text = request.reference or ""
    path, _, name = text.rpartition(":")
    if text in dict(request.functions):
        functions = dict(request.functions)
    elif os.path.isfile(path):
        functions = {key: value for key, value in run_file(path, constants).items() if callable(value)}
    else:
        cause = f"names {path!r}, which is no file" if path else "is not FILE.py:FUNCTION"
        raise UsageError(f"--reference {text!r} {cause}", text)
    if name not in functions:
        raise UsageError(f"{path} has no such function: {unknown_name('name', name, functions)}", text)
    return Operation(name, arity, "", function=UsersFunction(text, with_constants(functions[name], arity, constants)))

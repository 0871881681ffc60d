"""Turns the options that say what a user's kernel computes into claims."""

import os
from dataclasses import replace
from itertools import product

from codelet_test.backends.native.call import INPUT_NAMES
from codelet_test.backends.native.load import Claim
from codelet_test.backends.native.reference_call import unnamed_operation
from codelet_test.backends.tile.load import run_file
from codelet_test.cli.command import Options
from codelet_test.errors import UsageError, unknown_name
from codelet_test.numerics.formats import Format
from codelet_test.operations.input_types import check_mixable
from codelet_test.operations.reductions import check_reduction_types, find_reduction, reduction_named
from codelet_test.operations.table import (
    ALL_OPERATIONS,
    CAST,
    FOR_COMPLEX,
    Operation,
    check_conversion,
    find_operation,
    operation_named,
)
from codelet_test.reference.by_function import UsersFunction, knowing


def claims_from(options: Options, arity: int) -> list[Claim]:
    """`arity` is the number of inputs that the kernel takes."""
    if options.family == "reduce":
        return _reduction_claims(options)
    if options.update:
        raise UsageError("--update is for a reduction; give --reduce NAME too, or leave it out", "--update")
    for word in options.operation:
        if (reduction := find_reduction(word)) and not find_operation(word):
            raise UsageError(f"{word!r} is a reduction; write --reduce {reduction.name}", "--operation")
    ways = [flag for flag in ("operation", "cast", "expr", "reference") if getattr(options, flag) not in (None, ())]
    operations = [operation_named(word, ALL_OPERATIONS) for word in options.operation] or [CAST]
    if options.operation and set(operations) == {CAST}:
        # f2s and its like say only what kind of cast it is.
        ways, operations = [way for way in ways if way != "cast"], [CAST]
        if not (options.cast or options.output_type):
            raise UsageError(f"say which type {options.operation[0]} gives, with --cast TYPE", "--operation")
    if options.reference_call is not None and not ways:
        ways, operations = ["reference-call"], [unnamed_operation(options, arity)]
    if len(ways) != 1:
        cause = f"--{ways[0]} and --{ways[1]} both say" if ways else "nothing says"
        raise UsageError(
            f"{cause} what the kernel computes; "
            "give one of --operation NAME, --cast TYPE, --expr EXPRESSION, --reference FILE.py:FUNCTION "
            "and --reference-call CALL"
        )
    if not options.data_type:
        raise UsageError("say which type the kernel's inputs have, such as --data-type float")
    if options.expr is not None:
        return _expression_claims(options)
    if options.reference:
        operations = [_users_operation(options.reference, arity, options.constants)]
    claims = []
    for operation, source in product(operations, options.data_type):
        if not operation.is_users:
            _check_complex(operation, source, options.output_type)
        if not operation.accepts(source):
            raise UsageError(
                f"{operation.name} is not defined for {source.name}, but is for {operation.types}", "--data-type"
            )
        check_mixable(operation, input_types := options.input_types or ())
        for target in options.cast or options.output_type or [operation.result_format(source)]:
            if operation is CAST:
                check_conversion([w for w in options.operation if find_operation(w) is CAST], source, target)
            if operation.formulas and target != source:
                raise UsageError(f"{operation.name} gives {source.name}; leave --output-type out", "--output-type")
            formats = options.with_metadata(source), options.with_metadata(target)
            claims.append(Claim(_giving(operation, target), *formats, input_types=input_types))
    return claims


def _giving(operation: Operation, target: Format) -> Operation:
    if not isinstance(operation.function, UsersFunction):
        return operation
    return replace(operation, function=replace(operation.function, gives_complex=target.is_complex))


def _check_complex(operation: Operation, source: Format, targets: tuple[Format, ...]) -> None:
    if source.is_complex and not operation.accepts(source):
        raise UsageError(
            f"{operation.name} is not defined for {source.name}, which has {', '.join(FOR_COMPLEX[:-1])}; "
            "for anything else give --reference or --reference-call",
            "--data-type",
        )
    result = operation.result_format(source)
    if any(target != result and (source.is_complex or target.is_complex) for target in targets):
        raise UsageError(
            f"{operation.name} of {source.name} gives {result.name}; leave --output-type out, or give --reference",
            "--output-type",
        )


def _reduction_claims(options: Options) -> list[Claim]:
    if other := options.repeat("--cast", "--reference", "--expr"):
        raise UsageError(f"{other[0]} is for element-wise kernels; leave it out for a reduction", other[0])
    if not (options.operation and options.data_type):
        raise UsageError("say which reduction the kernel computes, and of which type: --reduce add --data-type float")
    claims = [
        Claim(reduction_named(word), source, target, is_update)
        for word, source, is_update in product(options.operation, options.data_type, options.update or [False])
        for target in options.output_type or [source]
    ]
    for claim in claims:
        check_mixable(claim.operation, options.input_types or ())
        check_reduction_types(claim.operation, claim.data_type, claim.output_type)
    return claims


def _expression_claims(options: Options) -> list[Claim]:
    from codelet_test.resolve.expressions import expressions_from  # Most runs have no expression.

    claims = [Claim(each, source, each.node.format) for each, source in expressions_from(options)]
    if (arity := claims[0].operation.arity) > len(INPUT_NAMES):
        raise UsageError(f"--expr has {arity} operands, but a C or C++ kernel gets a, b and c at most", "--expr")
    return claims


def _users_operation(text: str, arity: int, constants: dict[str, int | float]) -> Operation:
    path, _, name = text.rpartition(":")
    if not os.path.isfile(path):
        cause = f"names {path!r}, which is no file" if path else "is not FILE.py:FUNCTION"
        raise UsageError(f"--reference {text!r} {cause}", text)
    functions = {key: value for key, value in run_file(path, constants).items() if callable(value)}
    if name not in functions:
        raise UsageError(f"{path} has no such function: {unknown_name('name', name, functions)}", text)
    return Operation(name, arity, "", function=UsersFunction(text, knowing(functions[name], arity, constants)))

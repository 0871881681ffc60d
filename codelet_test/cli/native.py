"""Turns the options for a C or C++ kernel into vertices."""

import os
import shlex
from dataclasses import replace
from functools import partial
from itertools import product

from codelet_test.cli.command import Options
from codelet_test.cli.flags import NATIVE_FLAGS
from codelet_test.cli.lanes import check_lanes
from codelet_test.cli.reference_call import check_reference_call, unnamed_operation, with_reference_call
from codelet_test.cli.tools import compiler_flags, tools_from
from codelet_test.codelets.native_file import Claim, Sources, inputs_used, is_native, plain_vertices
from codelet_test.codelets.poplar_file import PoplarFile, includes_poplar
from codelet_test.codelets.python_file import run_file
from codelet_test.devices.native.build import language_of
from codelet_test.devices.native.call import INPUT_NAMES, Call, name_pattern
from codelet_test.devices.native.poplar.classes import listed
from codelet_test.devices.native.poplar.request import Request, parse_request
from codelet_test.errors import UsageError, unknown_name
from codelet_test.numerics.formats import Format, check_real
from codelet_test.numerics.input_types import check_mixable
from codelet_test.numerics.operations import (
    ALL_OPERATIONS,
    CAST,
    FOR_COMPLEX,
    Operation,
    check_conversion,
    find_operation,
    operation_named,
)
from codelet_test.numerics.reductions import check_reduction_types, find_reduction, reduction_named
from codelet_test.plan.vertex import Vertex
from codelet_test.reference.users_function import UsersFunction, knowing

_STRUCTURING = ("--operand", "--encode", "--decode")


def native_vertices(options: Options) -> list[Vertex]:
    for path in options.codelet:
        if not is_native(path):
            kinds = ".py, .c, .cpp, .h, .hpp, .so or .S"
            raise UsageError(f"--codelet {path!r} is of no kind that can be run; give a {kinds} file", path)
    sources, flags = sources_from(options), options.repeat("--codelet", *NATIVE_FLAGS) + compiler_flags(options)
    if options.lanes:
        check_lanes(options)
    if options.reference_call is not None:
        check_reference_call(options)
    structuring = options.repeat(*_STRUCTURING)
    if poplar := _poplar_vertices(options, sources, flags):
        if structuring:
            raise UsageError(f"{structuring[0]} is for plain functions, not for a Poplar vertex", structuring[0])
        if options.reference_call is not None:
            raise UsageError("--reference-call is for plain functions; for a vertex, give --expr", "--reference-call")
        if options.lanes:
            raise UsageError("--lanes is for plain functions; leave it out for a Poplar vertex", "--lanes")
        return poplar
    if options.ignore_races:
        raise UsageError("--ignore-races applies only to a Poplar vertex in a --codelet file", "--ignore-races")
    if not options.call:
        raise UsageError(
            "say how the kernel is called, with --call 'add(a, b, out, n)' or --call 'out[i] = f(a[i])'",
            "--codelet",
        )
    call = Call(options.call)
    if structuring or (call.uses("out2") and not Call(f"{sources.setup}\n;{call.text}").declares("out2")):
        return _structured_vertices(options, sources, call, flags)
    return _call_vertices(
        options, sources, call, claims_from(options, max(len(inputs_used(call, sources.setup)), 1)), flags
    )


def _structured_vertices(options: Options, sources: Sources, call: Call, flags: tuple[str, ...]) -> list[Vertex]:
    from codelet_test.cli.operands import structure_from, with_coders, with_implied  # Most kernels have none.

    what = (*options.repeat(*_STRUCTURING), "out2")[0].partition("=")[0]
    if options.family == "reduce":
        raise UsageError(f"{what} is for element-wise kernels; leave it out for a reduction", what)
    structure = structure_from(options, sources, call)
    claims = claims_from(with_implied(options, structure), max(len(structure.plain_names("encode")), 1))
    if formulas := next((claim.operation.formulas for claim in claims if claim.operation.formulas), None):
        raise UsageError(f"{what} does not go with a scaled operation; give --expr {formulas[0]!r} and --param", what)
    vertices = _call_vertices(options, sources, call, [replace(each, structure=structure) for each in claims], flags)
    if options.lanes and vertices[0].contents:
        raise UsageError("--lanes is for one output and plain numbers; call a function of arrays instead", "--lanes")
    return [with_coders(vertex, structure, sources) for vertex in vertices]


def _call_vertices(
    options: Options, sources: Sources, call: Call, claims: list[Claim], flags: tuple[str, ...]
) -> list[Vertex]:
    claims = [replace(claim, lanes=options.lanes or 0) for claim in claims]
    vertices = list(plain_vertices(sources, call, claims, flags))
    if options.reference_call is not None:
        pairs = zip(vertices, claims, strict=True)
        vertices = [with_reference_call(*pair, sources, options.reference_call) for pair in pairs]
    return vertices


def _poplar_vertices(options: Options, sources: Sources, flags: tuple[str, ...]) -> list[Vertex]:
    """Empty, unless the options are about a vertex class."""
    request = parse_request(_with_literals(options)) if options.call else None
    names_fields = request and any(name for name, _ in request.arguments)
    if not sources.source or (language_of(sources.source) == "c" and not sources.source.endswith(".h")):
        return []
    if not (includes_poplar(sources.source) or names_fields or (options.vertex and not options.call)):
        return []
    file = PoplarFile(sources, finds_races=not options.ignore_races)
    names = listed([each.full_name for each in file.classes])
    if not names and options.call and not includes_poplar(sources.source):
        return []
    if not names:
        raise UsageError(f"{sources.source} has no class that derives from poplar::Vertex or MultiVertex", "--codelet")
    if options.call and not request:
        raise UsageError(f"write --call as 'Vertex<half>(field=a, ...)'; {sources.source} has {names}", "--call")
    if options.call and options.vertex:
        raise UsageError("--call and --vertex both name the vertex; give one of them", "--vertex")
    for fmt in (*options.data_type, *options.output_type):
        check_real(fmt, "--data-type")
    claims_for = partial(claims_from, options)
    if request:
        return list(file.vertices(request, claims_for, flags))
    if options.vertexre or not (options.vertex or len(file.classes) == 1):
        raise UsageError(f"say which vertex to test, with --vertex NAME; {sources.source} has {names}", "--codelet")
    return [
        vertex
        for word in options.vertex or [file.classes[0].full_name]
        for vertex in file.vertices(parse_request(word) or Request(word, ()), claims_for, (*flags, "--vertex", word))
    ]


def _with_literals(options: Options) -> str:
    """The call with each param's value in place of its name, unless that is a field's."""
    text: str = options.call
    for param in options.params:
        text = Call(text).substituted(rf"{name_pattern(param.name)}(?!\s*=[^=])", repr(param.value)).text
    return text


def sources_from(options: Options) -> Sources:
    for path in options.link:
        if not path.startswith("-") and not os.path.isfile(path):
            raise UsageError(f"--link {path!r} is no file; give a source, an object, a library, or -lNAME", path)
    try:
        cflags = tuple(word for text in options.cflags for word in shlex.split(text))
    except ValueError as error:
        raise UsageError(f"--cflags can't be split into words: {error}", "--cflags") from None
    setup = "\n".join(f"{statements}\n;" for statements in options.setup)
    return Sources(
        files=options.codelet,
        includes=options.include,
        links=options.link,
        cflags=cflags,
        setup=setup,
        params=options.params,
        tools=tools_from(options, cflags),
    )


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
    from codelet_test.cli.expressions import expressions_from  # Most runs have no expression.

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

"""Turns the options for a C or C++ kernel into vertices."""

import os
import shlex
from dataclasses import replace
from functools import partial

from codelet_test.backends.native.call import Call, name_pattern
from codelet_test.backends.native.load import Claim, Sources, inputs_used, is_native, plain_vertices
from codelet_test.backends.native.poplar.classes import listed
from codelet_test.backends.native.poplar.load import PoplarFile, includes_poplar
from codelet_test.backends.native.poplar.request import Request, parse_request
from codelet_test.backends.native.recipe import language_of
from codelet_test.backends.native.reference_call import check_reference_call, with_reference_call
from codelet_test.backends.native.tools import compiler_flags, tools_from
from codelet_test.cli.command import Options
from codelet_test.cli.flags import NATIVE_FLAGS
from codelet_test.errors import UsageError
from codelet_test.model.subject import Vertex
from codelet_test.numerics.formats import check_real
from codelet_test.resolve.claims import claims_from
from codelet_test.resolve.lanes import check_lanes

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
    from codelet_test.backends.native.operands import (  # Most kernels have none.
        structure_from,
        with_coders,
        with_implied,
    )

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

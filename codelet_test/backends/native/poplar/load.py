"""Loads the Poplar vertex classes of a C++ file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codelet_test.backends.calls.call import INPUT_NAMES, Call, name_pattern
from codelet_test.backends.calls.infer import inputs_in_words
from codelet_test.backends.common.compiler import tools_of
from codelet_test.backends.native.build_spec import BuildSpec, language_of
from codelet_test.backends.native.kernel import NativeKernel, traits_of
from codelet_test.backends.native.poplar.binding import Request, Wanted, bind, parse_request, uses
from codelet_test.backends.native.poplar.classes import listed, type_named, vertex_classes
from codelet_test.backends.native.poplar.fields import Declaration, declaration_of
from codelet_test.backends.native.poplar.shim import Body, cxx_type, vertex_shim, wired_body
from codelet_test.backends.native.poplar.source import read_source
from codelet_test.backends.native.poplar.wiring import Wiring
from codelet_test.backends.native.sources import Sources
from codelet_test.errors import UsageError
from codelet_test.ipu.naming import loaded_call
from codelet_test.model.signature import Signature
from codelet_test.model.source import Claim, Claims, Inferred, Loaded


def load_vertices(sources: Sources, claims: Claims) -> list[Loaded]:
    """Returns the vertices that are asked for, or nothing if the command is not about a vertex class."""
    given, path = sources.given, sources.main
    if not path or (language_of(path) == "c" and not path.endswith(".h")):
        return []
    request = parse_request(_with_literals(given.call, sources)) if given.call else None
    names_fields = request and any(name for name, _ in request.arguments)
    if not (_includes_poplar(path) or names_fields or (given.vertex_names and not given.call)):
        return []
    file = _PoplarFile(path, sources)
    names = listed([each.full_name for each in file.classes])
    if not names and given.call and not _includes_poplar(path):
        return []
    if not names:
        raise UsageError(f"{path} has no class that derives from poplar::Vertex or MultiVertex", "--codelet")
    if given.call and not request:
        raise UsageError(f"write --call as 'Vertex<half>(field=a, ...)'; {path} has {names}", "--call")
    if given.call and given.vertex_names:
        raise UsageError("--call and --vertex both name the vertex; give one of them", "--vertex")
    if request:
        return list(file.vertices(request, claims, given.flags))
    if not (given.vertex_names or len(file.classes) == 1):
        raise UsageError(f"say which vertex to test, with --vertex NAME; {path} has {names}", "--codelet")
    loaded: list[Loaded] = []
    for word in given.vertex_names or [file.classes[0].full_name]:
        loaded += file.vertices(parse_request(word) or Request(word, ()), claims, (*given.flags, "--vertex", word))
    return loaded


def _includes_poplar(path: str) -> bool:
    return bool(re.search(rb'^\s*#\s*include\s*([<"]poplar/|<Vertex\.hpp>)', Path(path).read_bytes(), re.MULTILINE))


def _with_literals(text: str, sources: Sources) -> str:
    """Returns the call with each param's value in place of its name, unless that is a field's or an operand's."""
    signature = sources.given.signature
    for param in (each for each in sources.given.params if not (signature and each.name in signature)):
        text = Call(text).substituted(rf"{name_pattern(param.name)}(?!\s*=[^=])", repr(param.value)).text
    return text


class _PoplarFile:
    def __init__(self, path: str, sources: Sources) -> None:
        self._sources, given = sources, sources.given
        self._source = read_source(path, given.includes, given.cflags, tools_of(given))
        self.classes = vertex_classes(self._source.code)

    def vertices(self, request: Request, claims: Claims, flags: tuple[str, ...]) -> Iterator[Loaded]:
        """Yields the vertex once for each claim. Only a user's reference leaves the number of its inputs open."""
        if signature := self._sources.given.signature:
            claimed = claims(Inferred(len(signature.inputs), has_fields=True))
            yield from (self._shaped_vertex(request, signature, claim, flags) for claim in claimed)
            return
        for index, claim in enumerate(claims(Inferred(arity=1, has_fields=True))):
            _check_can_be_bound(claim)
            operation = claim.operation
            vertex_type = type_named(request.vertex, self.classes, cxx_type(claim.data_type))
            declaration = declaration_of(self._source, vertex_type)
            arity = None if operation.is_users else max(operation.arity, 1)
            wanted = Wanted(arity, claim.data_type, claim.output_type, operation.is_fold)
            binding = bind(request, declaration, wanted, self._source.code)
            wiring = Wiring(binding, claim)
            if arity is None:
                claim = claims(Inferred(max(sum(uses(binding, name) for name in INPUT_NAMES), 1)))[index]
            yield self._vertex(request, declaration, wiring, claim, flags)

    def _vertex(
        self, request: Request, declaration: Declaration, wiring: Wiring, claim: Claim, flags: tuple[str, ...]
    ) -> Loaded:
        inputs = INPUT_NAMES[: max(claim.operation.arity, 1)]
        for name in INPUT_NAMES:
            if uses(wiring.binding, name) != (name in inputs):
                raise UsageError(
                    f"{claim.operation.name} has the {inputs_in_words(inputs)}, but "
                    f"{'no' if name in inputs else 'a'} field of {request.vertex} is bound to {name}; "
                    f"its fields are {', '.join(field.name for field in declaration.fields) or 'none'}",
                    "--operation",
                )
        operands = wiring.operands(inputs)
        body, signature = wired_body(declaration, wiring, operands), Signature(tuple(operands.values()))
        loaded = self._loaded(request, declaration, body, wiring.notes, signature, claim, flags)
        limit = min(filter(None, (wiring.length_limit, loaded.spec.length_limit)), default=None)
        spec = replace(loaded.spec, contents=wiring.contents(operands), length_limit=limit, orders_bounds=True)
        return loaded._replace(spec=spec)

    def _shaped_vertex(self, request: Request, signature: Signature, claim: Claim, flags: tuple[str, ...]) -> Loaded:
        from codelet_test.backends.native.poplar.shaped import shaped_wiring  # Most runs are spared its imports.

        declaration = declaration_of(self._source, type_named(request.vertex, self.classes, cxx_type(claim.data_type)))
        wiring = shaped_wiring(request, declaration, signature)
        claim = replace(claim, defined_for=(*claim.defined_for, *wiring.size_rules()))
        return self._loaded(request, declaration, wiring.body(), wiring.notes, wiring.signature, claim, flags)

    def _loaded(
        self,
        request: Request,
        declaration: Declaration,
        body: Body,
        wiring_notes: tuple[str, ...],
        signature: Signature,
        claim: Claim,
        flags: tuple[str, ...],
    ) -> Loaded:
        given, notes = self._sources.given, self._source.notes
        workers = 1 if given.ignore_races else declaration.workers
        if notes and workers > 1 and claim.output_type.size < 4:
            notes += ("if the workers share words only in code that no IPU runs, give --ignore-races",)
        build_spec = BuildSpec(
            shim=vertex_shim(self._source, declaration, body, given.setup, not given.ignore_races),
            language="c++",
            source=self._sources.main,
            includes=given.includes,
            links=self._sources.linked,
            flags=self._source.flags,
            tools=self._source.tools,
            notes=notes + wiring_notes,
        )
        name, bracket, _ = request.vertex.partition("<")
        kernel = NativeKernel(build_spec, traits_of(None, workers))
        return loaded_call(name.strip(), claim, signature, kernel, flags, request.vertex if bracket else None)


def _check_can_be_bound(claim: Claim) -> None:
    """Refuses what no binding of fields can be written for."""
    if claim.operation.is_scaled and (claim.operation.arity != 3 or claim.input_types):
        raise UsageError(
            "of the scaled family, a Poplar vertex can be tested only as SCALED_ADD or SCALED_SUBTRACT, with "
            "one --data-type and c[0] as its scale; for another, give it constant scales and use --expr",
            "--operation",
        )

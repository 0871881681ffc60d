"""Makes vertices of the Poplar vertex classes in a C++ file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from codelet_test.backends.native.call import INPUT_NAMES, OUTPUT_NAMES
from codelet_test.backends.native.kernel import NativeKernel
from codelet_test.backends.native.load import Claim, Sources, native_vertex
from codelet_test.backends.native.poplar.binding import bind
from codelet_test.backends.native.poplar.choice import read_source
from codelet_test.backends.native.poplar.classes import type_named, vertex_classes
from codelet_test.backends.native.poplar.fields import Declaration, declaration_of
from codelet_test.backends.native.poplar.request import Request
from codelet_test.backends.native.poplar.roles import Wanted
from codelet_test.backends.native.poplar.shim import cxx_type, vertex_shim
from codelet_test.backends.native.poplar.wiring import Wiring
from codelet_test.backends.native.recipe import Recipe
from codelet_test.errors import UsageError
from codelet_test.ipu.forms import Shape, family_of, users_reduce_shape
from codelet_test.model.subject import Vertex
from codelet_test.operations.table import CAST


def includes_poplar(path: str) -> bool:
    return bool(re.search(rb'^\s*#\s*include\s*([<"]poplar/|<Vertex\.hpp>)', Path(path).read_bytes(), re.MULTILINE))


class PoplarFile:
    def __init__(self, sources: Sources, finds_races: bool) -> None:
        assert sources.source
        self._sources, self._finds_races = sources, finds_races
        self.source = read_source(sources.source, sources.includes, sources.cflags, sources.tools)
        self.classes = vertex_classes(self.source.code)

    def vertices(
        self, request: Request, claims_for: Callable[[int], list[Claim]], flags: tuple[str, ...]
    ) -> Iterator[Vertex]:
        """`claims_for` takes the number of the vertex's inputs, which only a user's reference leaves open."""
        for index, claim in enumerate(claims_for(1)):
            if claim.operation.formulas and (claim.operation.arity != 3 or claim.input_types):
                raise UsageError(
                    "of the scaled family, a Poplar vertex can be tested only as SCALED_ADD or SCALED_SUBTRACT, with "
                    "one --data-type and c[0] as its scale; for another, give it constant scales and use --expr",
                    "--operation",
                )
            vertex_type = type_named(request.vertex, self.classes, cxx_type(claim.data_type))
            declaration = declaration_of(self.source, vertex_type)
            arity = None if claim.operation.function else max(claim.operation.arity, 1)
            reduces = family_of(claim.operation) == "reduce"
            wanted = Wanted(arity, claim.data_type, claim.output_type, reduces)
            binding = bind(request, declaration, wanted, self.source.code)
            wiring = Wiring(binding, claim.data_type, claim.output_type, reduces, claim.is_update, arity is None)
            if arity is None:
                claim = claims_for(max(sum(map(wiring.uses, INPUT_NAMES)), 1))[index]
            yield self._vertex(request, declaration, wiring, claim, flags)

    def _vertex(
        self, request: Request, declaration: Declaration, wiring: Wiring, claim: Claim, flags: tuple[str, ...]
    ) -> Vertex:
        operation, sources = claim.operation, self._sources
        inputs = INPUT_NAMES[: max(operation.arity, 1)]
        for name in INPUT_NAMES:
            if wiring.uses(name) != (name in inputs):
                raise UsageError(
                    f"{operation.name} has the input{'s' * (len(inputs) > 1)} {' and '.join(inputs)}, but "
                    f"{'no' if name in inputs else 'a'} field of {request.vertex} is bound to {name}; "
                    f"its fields are {', '.join(field.name for field in declaration.fields) or 'none'}",
                    "--operation",
                )
        operands = wiring.operands(inputs)
        shape = Shape(
            "vertex",
            family_of(operation),
            inputs=tuple(operands[name].name for name in inputs),
            outputs=tuple(operands[name].name for name in OUTPUT_NAMES if name in operands and "out" in operands),
            second=next((operand.extent for operand in operands.values() if operand.extent != "full"), "full"),
            is_2d=wiring.rank == 2,
            workers=declaration.workers if self._finds_races else 1,
            converts=operation is CAST or claim.output_type != operation.result_format(claim.data_type),
        )
        if wiring.reduces:
            source, target = (operand.name for operand in operands.values())
            shape = replace(
                users_reduce_shape("vertex", source, target, claim.is_update, shape.is_2d), workers=shape.workers
            )
        shim = vertex_shim(self.source, declaration, wiring, operands, sources.setup, self._finds_races)
        notes = self.source.notes
        if notes and shape.workers > 1 and claim.output_type.size < 4:
            notes += ("if the workers share words only in code that no IPU runs, give --ignore-races",)
        recipe = Recipe(
            shim=shim, language="c++", source=sources.source, includes=sources.includes, links=sources.linked,
            flags=self.source.flags, tools=self.source.tools, notes=notes + wiring.notes,
        )  # fmt: skip
        name, bracket, _ = request.vertex.partition("<")
        vertex = native_vertex(name.strip(), shape, claim, (1, 1), flags)
        return replace(
            vertex,
            label=request.vertex if bracket else vertex.label,
            operands=tuple(operands.values()),
            contents=wiring.contents(operands),
            kernel=NativeKernel(recipe),
            length_limit=min(filter(None, (wiring.length_limit, vertex.length_limit)), default=None),
        )

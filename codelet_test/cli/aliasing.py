"""`--alias`: repeats a kernel's tests with `out` being one of its inputs."""

import re
from collections.abc import Iterator
from dataclasses import replace

from codelet_test.cli.command import Options
from codelet_test.devices.native.kernel import NativeKernel
from codelet_test.devices.native.prelude import alias_lines
from codelet_test.devices.native.shim import CallShim
from codelet_test.errors import UsageError, shortened
from codelet_test.plan.vertex import Alias, Vertex


def with_aliases(vertex: Vertex, options: Options) -> Iterator[Vertex]:
    if not options.alias:
        raise UsageError("--alias-only needs --alias, with the input that out is to be", "--alias-only")
    if not options.alias_only:
        yield vertex
    for name in dict.fromkeys(re.split(r"[\s,]+", " ".join(options.alias).lower().strip(", "))):
        index, recipe = _input_named(vertex, name), vertex.kernel.recipe
        shim = replace(recipe.shim, prelude=(*recipe.shim.prelude, *alias_lines(name)))
        yield replace(
            vertex,
            label=f"{vertex.label} out={name}",
            kernel=NativeKernel(replace(recipe, shim=shim)),
            flags=(*vertex.flags, "--alias", name, "--alias-only"),
            alias=Alias(index, vertex),
        )


def _input_named(vertex: Vertex, name: str) -> int:
    """Its index, if `out` can be that input."""
    names = [operand.name for operand in vertex.inputs]
    if vertex.contract.lanes:
        cause = "is for arrays in memory, and --lanes passes vectors in registers; give one of them"
    elif not (isinstance(vertex.kernel, NativeKernel) and isinstance(vertex.kernel.recipe.shim, CallShim)):
        cause = "is for a plain C or C++ function, given with --call"
    elif vertex.shape.family == "reduce":
        cause = "is for element-wise kernels; leave it out for a reduction"
    elif vertex.shape.in_place:
        cause = "needs a call with `out`, and this one works in place already; leave it out"
    elif name not in names:
        cause = f"is no input of the call, which has {' and '.join(names)}"
    elif (operand := vertex.inputs[names.index(name)]).extent != "full":
        cause = "is a single value, so out can't be it"
    elif operand.format.size != (out := vertex.outputs[0]).format.size:
        cause = f"holds {operand.format.name} and out holds {out.format.name}, which differ in size"
    elif (operand.per, operand.format.alignment) != (out.per, out.format.alignment):
        cause = "and out differ in their number of items, or in alignment"
    else:
        return names.index(name)
    raise UsageError(f"--alias {shortened(name)!r} {cause}", "--alias")

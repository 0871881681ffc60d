"""`--reference-call`: gives each vertex of a kernel the call that says what it must compute."""

import re
from dataclasses import replace
from pathlib import Path

from codelet_test.backends.native.call import INPUT_NAMES, OUTPUT_NAMES, Call
from codelet_test.backends.native.load import Claim, Sources, plain_vertices
from codelet_test.backends.native.recipe import is_header, is_source
from codelet_test.cli.command import Options
from codelet_test.errors import UsageError, attributed_to
from codelet_test.model.subject import SideCall, Vertex
from codelet_test.operations.table import Operation

_FLAG = "--reference-call"


def check_reference_call(options: Options) -> None:
    """Refuses what contradicts it."""
    if other := options.repeat("--expr", "--reference"):
        flag = other[0].partition("=")[0]
        raise UsageError(f"{flag} and {_FLAG} both say what the kernel computes; give one of them", _FLAG)
    if options.family == "reduce":
        raise UsageError(f"{_FLAG} is for element-wise kernels; leave it out for a reduction", _FLAG)
    if options.command_name == "accuracy":
        raise UsageError(
            f"accuracy measures against the exact result, which {_FLAG} does not give; "
            "give --operation, --expr or --reference, or leave out `accuracy` and give --max-ulp",
            _FLAG,
        )


def unnamed_operation(options: Options, arity: int) -> Operation:
    with attributed_to(_FLAG):
        call = Call(options.reference_call)
    return Operation(call.function[1] if call.function else "reference", arity, "", is_unnamed=True)


def with_reference_call(vertex: Vertex, claim: Claim, sources: Sources, text: str) -> Vertex:
    with attributed_to(_FLAG):
        call = Call(text)
    if claim.structure:
        _check_same_operands(vertex, Call(f"{sources.setup}\n;{text}"))
    with attributed_to(_FLAG):
        (side,) = plain_vertices(sources_for(call, sources), call, [replace(claim, prefers_elements=True)], ())
    if side.shape.second != vertex.shape.second:
        raise UsageError(f"b is a single value in only one of --call and {_FLAG}; write it the same in both", _FLAG)
    return replace(vertex, side_calls=(*vertex.side_calls, SideCall("reference", _FLAG, side)))


def _check_same_operands(vertex: Vertex, call: Call) -> None:
    for name in (*INPUT_NAMES, *OUTPUT_NAMES):
        if (call.uses(name) and not call.declares(name)) != any(operand.name == name for operand in vertex.operands):
            raise UsageError(f"only one of --call and {_FLAG} uses {name}; give both the same operands", _FLAG)


def sources_for(call: Call, sources: Sources) -> Sources:
    """If the function is in another of the --codelet sources, that is the one to include, so it needs no header."""
    if not (call.function and sources.source):
        return sources
    mention = re.compile(rf"\b{call.function[1].rpartition(':')[2]}\s*\(".encode())
    candidates = [sources.source, *(path for path in sources.files if is_source(path) and not is_header(path))]
    home = next((path for path in candidates if mention.search(Path(path).read_bytes())), sources.source)
    return sources if home == sources.source else replace(sources, files=(home, *sources.files))

"""`--operand`, `--encode` and `--decode`: reads them, and gives each vertex its encode and decode calls."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from codelet_test.backends.native.c_types import formats_of_c_types
from codelet_test.backends.native.call import INPUT_NAMES, OUTPUT_NAMES, Call
from codelet_test.backends.native.kernel import NativeKernel
from codelet_test.backends.native.load import Sources, inputs_used, recipe_for
from codelet_test.backends.native.reference_call import sources_for
from codelet_test.backends.native.structure import Coder, Declaration, Structure
from codelet_test.cli.command import Options
from codelet_test.errors import UsageError, attributed_to, shortened, unknown_name
from codelet_test.model.subject import VALUES, SideCall, Vertex
from codelet_test.numerics.formats import Format, find_format
from codelet_test.numerics.structs import Struct

_NAMES = (*INPUT_NAMES, *OUTPUT_NAMES)
_MOST_PER_ITEM = 2**16
_SYNTAX = re.compile(r"\s*(\w+)\s*:\s*((?:::|[\w\s<>,*])+?)\s*(?::\s*([^:]*?)\s*)?", re.ASCII)
_EXAMPLES = {"encode": "quantize(values, a, n)", "decode": "dequantize(out, values, n)"}


class _Written(NamedTuple):
    name: str
    type: str
    per: int


def structure_from(options: Options, sources: Sources, call: Call) -> Structure:
    everything = Call(f"{sources.setup}\n;{call.text}")
    inputs = inputs_used(call, sources.setup)
    outputs = tuple(name for name in OUTPUT_NAMES if everything.uses(name) and not everything.declares(name))
    if outputs == ("out2",):
        raise UsageError("--call uses out2 but not out; name the first output out", "--call")
    written = [_read(text) for text in dict.fromkeys(options.operand)]
    for index, (name, _, _) in enumerate(written):
        if name not in (*inputs, *outputs):
            raise UsageError(f"--operand declares {name}, which --call {call.text!r} does not use", "--operand")
        if name in (each.name for each in written[:index]):
            raise UsageError(f"--operand declares {name} twice; keep one", "--operand")
    structure = Structure(inputs, outputs or inputs[:1], options.reference_call is not None)
    for role in _EXAMPLES:
        for text in getattr(options, role):
            coder = _coder(role, text, structure, [each.name for each in written], everything, sources.setup)
            structure = replace(structure, coders=(*structure.coders, coder))
    return replace(structure, declarations=tuple(_declarations(written, sources, call)))


def with_implied(options: Options, structure: Structure) -> Options:
    """With the types that the operands imply; and, if nothing else says what is expected, the values themselves."""
    declared = {each.name: each for each in structure.declarations}
    changes: dict[str, tuple[Format, ...]] = {}
    first, out = declared.get("a"), declared.get("out")
    if first and not (options.data_type or isinstance(first.format, Struct) or structure.is_coded("a", "encode")):
        changes["data_type"] = (first.format,)
    if out and not structure.is_coded("out", "decode") and not isinstance(out.format, Struct):
        flag, given = ("--cast", options.cast) if options.cast else ("--output-type", options.output_type)
        if other := next((fmt for fmt in given if fmt != out.format), None):
            raise UsageError(f"--operand says that out holds {out.format.name}, and {flag} says {other.name}", flag)
        changes["output_type"] = (out.format,)
    options = Options(**vars(options) | changes)
    is_said = options.operation or options.cast or options.repeat("--expr", "--reference", "--reference-call")
    if structure.coders and not is_said and len(structure.plain_names("encode")) == 1:
        return Options(
            **vars(options) | {"operation": ("cast",), "output_type": options.output_type or options.data_type}
        )
    return options


def with_coders(vertex: Vertex, structure: Structure, sources: Sources) -> Vertex:
    sides = []
    for coder in structure.coders:
        operands = coder.operands(vertex)
        kernel = NativeKernel(recipe_for(sources_for(coder.call, sources), coder.call, operands))
        inputs, outputs = (tuple(each.name for each in operands if each.is_input == kind) for kind in (True, False))
        shape = replace(vertex.shape, inputs=inputs, outputs=outputs)
        side = replace(vertex, shape=shape, operands=operands, contents=(), kernel=kernel, side_calls=())
        sides.append(SideCall(coder.role, f"--{coder.role}", side))
    return replace(vertex, side_calls=(*vertex.side_calls, *sides))


def _read(text: str) -> _Written:
    if not (match := _SYNTAX.fullmatch(text)) or not match[2].strip() or match[2].isdigit():
        raise UsageError(f"--operand {shortened(text)!r} is not NAME:TYPE[:PER], such as out:block_q8:32", text)
    name, c_type, per = match[1].lower(), " ".join(match[2].split()), "1" if match[3] is None else match[3]
    if name not in _NAMES:
        raise UsageError(f"--operand {text!r}: {unknown_name('operand', name, _NAMES)}", text)
    if not re.fullmatch(r"[0-9]{1,6}", per) or not 1 <= int(per) <= _MOST_PER_ITEM:
        raise UsageError(
            f"--operand {shortened(text)!r} needs the elements in an item as a number from 1 to {_MOST_PER_ITEM:,}",
            text,
        )
    return _Written(name, c_type, int(per))


def _declarations(written: list[_Written], sources: Sources, call: Call) -> Iterator[Declaration]:
    unknown = list(dict.fromkeys(each.type for each in written if not find_format(each.type)))
    try:
        with attributed_to("--operand"):
            formats = formats_of_c_types(unknown, recipe_for(sources, call, ())) if unknown else []
    except UsageError as error:
        heading, _, complaint = str(error).partition("\n")
        if heading != "--operand does not compile:":
            raise
        culprit = next((name for name in unknown if name.split()[-1] in complaint), " or ".join(unknown))
        raise UsageError(f"--operand names the unknown or incomplete C type {culprit}:\n{complaint}", culprit) from None
    for name, c_type, per in written:
        fmt = find_format(c_type)
        yield Declaration(name, fmt or formats[unknown.index(c_type)], per, "" if fmt else c_type)


def _coder(role: str, text: str, structure: Structure, declared: list[str], kernel: Call, setup: str) -> Coder:
    flag = f"--{role}"
    with attributed_to(flag):
        call = Call(text)
    candidates = structure.inputs if role == "encode" else structure.outputs
    named = [name for name in candidates if call.uses(name) and not call.declares(name)]
    if not (named and call.uses(VALUES)):
        missing = VALUES if named else " or ".join(candidates)
        raise UsageError(f"{flag} {shortened(text)!r} does not use {missing}; write it as '{_EXAMPLES[role]}'", flag)
    if not set(named) & set(declared):
        raise UsageError(f"{flag} needs the type of {named[0]}; give --operand {named[0]}:TYPE[:PER]", flag)
    coded = [name for name in named if role == "decode" or (name in declared and not kernel.is_scalar(name))]
    if not coded:
        raise UsageError(f"{flag} makes an array, but the call uses only the first element of {named[0]}", flag)
    if twice := [name for name in coded if structure.is_coded(name, role)]:
        raise UsageError(f"two {flag} calls are about {twice[0]}; keep one", flag)
    if role == "encode" and coded[1:] and coded[1:] != list(candidates[1 - len(coded) :]):
        raise UsageError(f"{flag} makes {' and '.join(coded)}; name the inputs so that {coded[1]} is the last", flag)
    used = Call(f"{setup}\n;{text}")
    return Coder(role, call, tuple(coded), tuple(x for x in structure.inputs if used.uses(x) and x not in coded))

"""Loads a C or C++ kernel, with the further calls of its tests: `--reference-call`, `--encode` and `--decode`."""

import os
import re
from dataclasses import replace

from codelet_test.backends.common.compiler import compiler_flags
from codelet_test.backends.native.build_spec import is_source
from codelet_test.backends.native.call import INPUT_NAMES, OUTPUT_NAMES, Call
from codelet_test.backends.native.declarations import Coder, Declarations, DeclaredType, declarations_of
from codelet_test.backends.native.infer import inferred_from, read_call
from codelet_test.backends.native.kernel import NativeKernel, traits_of
from codelet_test.backends.native.poplar.load import load_vertices
from codelet_test.backends.native.sources import Sources
from codelet_test.backends.native.toolchains.table import ASSEMBLY, toolchain_of
from codelet_test.errors import UsageError, attributed_to
from codelet_test.ipu.naming import loaded_call
from codelet_test.model.signature import VALUES, Operand, Signature
from codelet_test.model.source import Claim, Claims, Loaded, Loader, Source
from codelet_test.model.spec import Spec
from codelet_test.model.subject import HelperKernel

_FLAG = "--reference-call"


def load(source: Source, claims: Claims) -> list[Loaded]:
    """Returns a kernel for each claim that the command line makes of it."""
    sources = Sources(replace(source, flags=source.flags + compiler_flags(source)))
    if vertices := load_vertices(sources, claims):
        if source.reference_call is None:
            return vertices
        # Only the vertex's own shim can include its file.
        others = sources.changed(files=tuple(path for path in source.files if path != sources.main))
        if source.signature:
            return [_with_shaped_helpers(each, others) for each in vertices]
        text = source.reference_call
        return [each._replace(helpers=_foreign_reference(text, others, each.spec)) for each in vertices]
    if not source.call:
        raise UsageError(
            "say how the kernel is called, with --call 'add(a, b, out, n)' or --call 'out[i] = f(a[i])'",
            "--codelet",
        )
    call = Call(source.call)
    if source.signature:
        from codelet_test.backends.native.shaped import ShapedCall  # Most runs are spared its imports.

        shaped, name = ShapedCall(sources, call), _name_of(call, source)
        claimed = claims(shaped.inferred(passes_sizes=True))
        loaded = (loaded_call(name, each, shaped.signature, shaped.kernel(), sources.given.flags) for each in claimed)
        return list(map(shaped.with_helpers, loaded))
    declared = declarations_of(sources, call)
    return [_loaded(call, sources, declared, claim) for claim in claims(inferred_from(call, source.setup, declared))]


def load_with_helpers(load_kernels: Loader, source: Source, claims: Claims) -> list[Loaded]:
    """Returns another backend's kernels, whose `--call` names operands as C's does, with their helper calls in C.

    Each gets the operands and the helpers that a C function of the same shape would. The files are shared out by kind.
    """
    files = tuple(filter(_is_native, source.files))
    links = tuple(word for word in source.links if word.startswith("-") or _is_native(word))
    sources = Sources(replace(source, files=files, links=links))
    theirs = replace(
        source,
        files=tuple(path for path in source.files if path not in files),
        links=tuple(word for word in source.links if word not in links),
    )
    if not source.call:
        return load_kernels(theirs, claims)
    call = Call(source.call)
    if source.signature:
        from codelet_test.backends.native.shaped import ShapedCall  # Most runs are spared its imports.

        shaped = ShapedCall(sources, call)
        kernels = load_kernels(replace(theirs, signature=shaped.signature), lambda _: claims(shaped.inferred()))
        return [_with_shaped_helpers(each, sources) for each in kernels]
    declared = declarations_of(sources, call)
    claimed = claims(inferred_from(call, "", declared))
    formats = tuple((name, each.format) for name, each in declared.types.items())
    kernels = load_kernels(replace(theirs, operand_formats=formats), lambda _: claimed)
    return [_with_helpers(each, sources, declared, claim) for each, claim in zip(kernels, claimed, strict=True)]


def _with_shaped_helpers(loaded: Loaded, sources: Sources) -> Loaded:
    """The helpers get the signature as the kernel's backend has completed it, which may have further strides."""
    from codelet_test.backends.native.shaped import ShapedCall  # Most runs are spared its imports.

    call = Call(sources.given.call or loaded.naming.name)
    return ShapedCall(sources.changed(signature=loaded.spec.signature), call).with_helpers(loaded)


def _with_helpers(loaded: Loaded, sources: Sources, declared: Declarations, claim: Claim) -> Loaded:
    own = loaded.spec.signature
    if not own.is_one_row:
        return loaded  # resolve/limits.py refuses it.
    arguments = (each.name if each.axes or each.is_output else f"scalar({each.name})" for each in own.operands)
    twin = _loaded(Call(f"kernel({', '.join(arguments)}, n)"), sources, declared, claim)
    signature = twin.spec.signature.changed(
        lambda operand: replace(operand, alignment=max(operand.alignment, own[operand.name].alignment))
    )
    spec = replace(twin.spec, label=loaded.spec.label, signature=signature, half_overflows=loaded.spec.half_overflows)
    return loaded._replace(spec=spec, helpers=twin.helpers)


def _loaded(call: Call, sources: Sources, declared: Declarations, claim: Claim) -> Loaded:
    given, reading = sources.given, read_call(call, sources, declared, claim)
    kernel = NativeKernel(reading.sources.build_spec(reading.call, reading.signature), traits_of(call))
    loaded = loaded_call(_name_of(call, given), claim, reading.signature, kernel, given.flags)
    encoded, decoded = declared.coded("encode"), declared.coded("decode")
    spec = replace(loaded.spec, contents=reading.contents, encoded=encoded, decoded=decoded, orders_bounds=True)
    helpers = [_coder_helper(coder, reading.sources, spec) for coder in declared.coders]
    if given.reference_call is not None:
        helpers.insert(0, _reference_helper(given.reference_call, sources, declared, claim, spec))
    return loaded._replace(spec=spec, helpers=tuple(helpers))


def _name_of(call: Call, source: Source) -> str:
    function = call.substituted(r"\bstride(_bytes)?\s*\(", "(").function if source.signature else call.function
    if function:
        return function[1]
    return os.path.basename(source.files[0]).partition(".")[0] if source.files else "call"


def _is_native(path: str) -> bool:
    """Returns whether it is for the host even beside IPU assembly, which any .S file then is."""
    is_shared = bool(re.search(r"\.so(\.[0-9]+)*$", path, re.IGNORECASE))
    return is_source(path) or is_shared or toolchain_of(path) not in (None, ASSEMBLY)


def _coder_helper(coder: Coder, sources: Sources, spec: Spec) -> HelperKernel:
    def operands(names: tuple[str, ...], are_inputs: bool) -> list[Operand]:
        return [replace(spec.signature[name], role="in" if are_inputs else "out") for name in names]

    plain = spec.values.inputs if coder.role == "encode" else spec.values.outputs
    values = replace(next(operand for operand in plain if operand.name == coder.coded[0]), name=VALUES)
    if coder.role == "encode":
        signature = Signature((values, *operands(coder.others, True), *operands(coder.coded, False)))
    else:
        signature = Signature((*operands(coder.coded, True), *operands(coder.others, True), values))
    kernel = NativeKernel(sources.for_helper(coder.call).build_spec(coder.call, signature), traits_of(coder.call))
    return HelperKernel(coder.role, f"--{coder.role}", kernel, signature)


def _reference_helper(text: str, sources: Sources, declared: Declarations, claim: Claim, spec: Spec) -> HelperKernel:
    """Returns the call that says what a kernel must compute. Either of the two may work in place."""
    call = _call_of(text)
    if declared.types or len(spec.signature.outputs) > 1:
        _check_same_names(call.after(sources.given.setup), spec.signature)
    return _reference(call, sources, declared, claim, spec.signature)


def _foreign_reference(text: str, sources: Sources, spec: Spec) -> tuple[HelperKernel, ...]:
    """Returns the reference call for a kernel that is no plain call, and so may have other names for its operands."""
    signature = spec.signature
    if any(operand.is_ragged for operand in signature.operands):
        return ()  # resolve/limits.py refuses it.
    is_update = spec.operation.is_fold and signature.works_in_place
    input_types = tuple(operand.format for operand in signature.inputs)
    claim = Claim(spec.operation, spec.data_type, spec.output_type, is_update, input_types)
    types = {"out2": DeclaredType(signature.outputs[1].format)} if signature.outputs[1:] else {}
    return (_reference(_call_of(text), sources, Declarations(types), claim, signature),)


def _call_of(text: str) -> Call:
    with attributed_to(_FLAG):
        return Call(text)


def _reference(call: Call, sources: Sources, declared: Declarations, claim: Claim, tested: Signature) -> HelperKernel:
    with attributed_to(_FLAG):
        reading = read_call(call, sources.for_helper(call), declared, claim)
        build_spec = reading.sources.build_spec(reading.call, reading.signature, prefers_elements=True)
        kernel = NativeKernel(build_spec, traits_of(call))
        loaded_call("reference", claim, reading.signature, kernel, ())  # It must suit the claim as a kernel must.
    return HelperKernel("reference", _FLAG, kernel, _named_as(reading.signature, tested))


def _check_same_names(whole: Call, kernel: Signature) -> None:
    for name in (*INPUT_NAMES, *OUTPUT_NAMES):
        if bool(whole.operands_among([name])) != (name in kernel):
            raise UsageError(f"only one of --call and {_FLAG} uses {name}; give both the same operands", _FLAG)


def _named_as(own: Signature, kernel: Signature) -> Signature:
    """Returns a reference call's signature with the names of the kernel's inputs, by which it is given their data."""
    if (len(own.inputs), len(own.outputs)) != (len(kernel.inputs), len(kernel.outputs)):
        raise UsageError(f"--call and {_FLAG} differ in their number of operands; give both the same ones", _FLAG)
    for ours, theirs in zip((*own.inputs, *own.outputs), (*kernel.inputs, *kernel.outputs), strict=True):
        if ours.axes != theirs.axes:
            cause = f"{ours.name} is a single value in only one of --call and {_FLAG}"
            raise UsageError(f"{cause}; write it the same in both", _FLAG)
    operands = [replace(ours, name=theirs.name) for ours, theirs in zip(own.inputs, kernel.inputs, strict=True)]
    taken = {operand.name for operand in operands}
    for result in own.operands[len(operands) :]:
        operands.append(replace(result, name=f"{result.name}'") if result.name in taken else result)
    return replace(own, operands=tuple(operands))

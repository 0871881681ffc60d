"""Loads a kernel from its `--call`, with the helper calls of `--reference-call`, `--encode` and `--decode`."""

import os
import re
from dataclasses import replace

from codelet_test.backends.calls.call import INPUT_NAMES, OUTPUT_NAMES, Call
from codelet_test.backends.calls.declarations import Coder, Declarations, DeclaredType, declarations_of
from codelet_test.backends.calls.infer import inferred_from, read_call
from codelet_test.backends.calls.language import Language
from codelet_test.errors import UsageError, attributed_to
from codelet_test.ipu.naming import loaded_call
from codelet_test.model.signature import VALUES, Operand, Signature
from codelet_test.model.source import Claim, Claims, Loaded, Source
from codelet_test.model.spec import Spec
from codelet_test.model.subject import HelperKernel

_FLAG = "--reference-call"


def load_call(sources: Language, claims: Claims) -> list[Loaded]:
    """Returns a kernel for each claim that the command line makes of the call."""
    given = sources.given
    call = sources.read(given.call or "")
    if given.signature:
        from codelet_test.backends.calls.shaped import ShapedCall  # Most runs are spared its imports.

        shaped, name = ShapedCall(sources, call), _name_of(call, given)
        claimed = claims(shaped.inferred(passes_sizes=call.passes_sizes))
        loaded = (loaded_call(name, each, shaped.signature, shaped.kernel(), given.flags) for each in claimed)
        return list(map(shaped.with_helpers, loaded))
    declared = declarations_of(sources, call)
    return [loaded_for(call, sources, declared, claim) for claim in claims(inferred_from(call, given.setup, declared))]


def loaded_for(call: Call, sources: Language, declared: Declarations, claim: Claim) -> Loaded:
    given, reading = sources.given, read_call(call, sources, declared, claim)
    kernel = reading.sources.kernel(reading.call, reading.signature)
    loaded = loaded_call(_name_of(call, given), claim, reading.signature, kernel, given.flags)
    encoded, decoded = declared.coded("encode"), declared.coded("decode")
    spec = replace(loaded.spec, contents=reading.contents, encoded=encoded, decoded=decoded, orders_bounds=True)
    helpers = [_coder_helper(coder, reading.sources, spec) for coder in declared.coders]
    if given.reference_call is not None:
        helpers.insert(0, _reference_helper(given.reference_call, sources, declared, claim, spec))
    return loaded._replace(spec=spec, helpers=tuple(helpers))


def _name_of(call: Call, source: Source) -> str:
    function = call.substituted(r"\bstride(_bytes)?\s*\(", "(").function if source.signature else call.function
    # A launch says more than the cudaMemset before it.
    if function := re.search(r"([\w:]+)\s*(?:<[^();]*?>\s*)?<<<", call.code) or function:
        return function[1]
    return os.path.basename(source.files[0]).partition(".")[0] if source.files else "call"


def _coder_helper(coder: Coder, sources: Language, spec: Spec) -> HelperKernel:
    def operands(names: tuple[str, ...], are_inputs: bool) -> list[Operand]:
        return [replace(spec.signature[name], role="in" if are_inputs else "out") for name in names]

    plain = spec.values.inputs if coder.role == "encode" else spec.values.outputs
    values = replace(next(operand for operand in plain if operand.name == coder.coded[0]), name=VALUES)
    if coder.role == "encode":
        signature = Signature((values, *operands(coder.others, True), *operands(coder.coded, False)))
    else:
        signature = Signature((*operands(coder.coded, True), *operands(coder.others, True), values))
    kernel = sources.for_helper(coder.call).kernel(coder.call, signature, f"--{coder.role}")
    return HelperKernel(coder.role, f"--{coder.role}", kernel, signature)


def _reference_helper(text: str, sources: Language, declared: Declarations, claim: Claim, spec: Spec) -> HelperKernel:
    """Returns the call that says what a kernel must compute. Either of the two may work in place."""
    call = _call_of(text, sources)
    if declared.types or len(spec.signature.outputs) > 1:
        _check_same_names(call.after(sources.given.setup), spec.signature)
    return _reference(call, sources, declared, claim, spec.signature)


def foreign_reference(text: str, sources: Language, spec: Spec) -> tuple[HelperKernel, ...]:
    """Returns the reference call for a kernel that is no plain call, and so may have other names for its operands."""
    signature = spec.signature
    if any(operand.is_ragged for operand in signature.operands):
        return ()  # resolve/limits.py refuses it.
    is_update = spec.operation.is_fold and signature.works_in_place
    input_types = tuple(operand.format for operand in signature.inputs)
    claim = Claim(spec.operation, spec.data_type, spec.output_type, is_update, input_types)
    types = {"out2": DeclaredType(signature.outputs[1].format)} if signature.outputs[1:] else {}
    return (_reference(_call_of(text, sources), sources, Declarations(types), claim, signature),)


def _call_of(text: str, sources: Language) -> Call:
    with attributed_to(_FLAG):
        return sources.read(text)


def _reference(call: Call, sources: Language, declared: Declarations, claim: Claim, tested: Signature) -> HelperKernel:
    with attributed_to(_FLAG):
        reading = read_call(call, sources.for_helper(call), declared, claim)
        kernel = reading.sources.kernel(reading.call, reading.signature, _FLAG)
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

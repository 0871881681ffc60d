"""Loads a C or C++ kernel, and gives another backend's kernel its helper calls in C."""

import re
from dataclasses import replace

from codelet_test.backends.calls.call import Call
from codelet_test.backends.calls.declarations import Declarations, declarations_of
from codelet_test.backends.calls.infer import inferred_from
from codelet_test.backends.calls.load import foreign_reference, load_call, loaded_for
from codelet_test.backends.common.compiler import compiler_flags
from codelet_test.backends.native.build_spec import is_source
from codelet_test.backends.native.poplar.load import load_vertices
from codelet_test.backends.native.sources import Sources
from codelet_test.backends.native.toolchains.table import ASSEMBLY, toolchain_of
from codelet_test.errors import UsageError
from codelet_test.model.source import Claim, Claims, Loaded, Loader, Source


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
        return [each._replace(helpers=foreign_reference(text, others, each.spec)) for each in vertices]
    if not source.call:
        raise UsageError(
            "say how the kernel is called, with --call 'add(a, b, out, n)' or --call 'out[i] = f(a[i])'",
            "--codelet",
        )
    return load_call(sources, claims)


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
        from codelet_test.backends.calls.shaped import ShapedCall  # Most runs are spared its imports.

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
    from codelet_test.backends.calls.shaped import ShapedCall  # Most runs are spared its imports.

    call = Call(sources.given.call or loaded.naming.name)
    return ShapedCall(sources.changed(signature=loaded.spec.signature), call).with_helpers(loaded)


def _with_helpers(loaded: Loaded, sources: Sources, declared: Declarations, claim: Claim) -> Loaded:
    own = loaded.spec.signature
    if not own.is_one_row:
        return loaded  # resolve/limits.py refuses it.
    arguments = (each.name if each.axes or each.is_output else f"scalar({each.name})" for each in own.operands)
    twin = loaded_for(Call(f"kernel({', '.join(arguments)}, n)"), sources, declared, claim)
    signature = twin.spec.signature.changed(
        lambda operand: replace(operand, alignment=max(operand.alignment, own[operand.name].alignment))
    )
    spec = replace(twin.spec, label=loaded.spec.label, signature=signature, half_overflows=loaded.spec.half_overflows)
    return loaded._replace(spec=spec, helpers=twin.helpers)


def _is_native(path: str) -> bool:
    """Returns whether it is for the host even beside IPU assembly, which any .S file then is."""
    is_shared = bool(re.search(r"\.so(\.[0-9]+)*$", path, re.IGNORECASE))
    return is_source(path) or is_shared or toolchain_of(path) not in (None, ASSEMBLY)

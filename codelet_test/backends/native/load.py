"""Loads a C or C++ kernel: a plain function or expression that `--call` gives, or a Poplar vertex."""

import os
import re
from dataclasses import replace

from codelet_test.backends.common.compiler import compiler_flags
from codelet_test.backends.native.build_spec import is_source
from codelet_test.backends.native.call import Call
from codelet_test.backends.native.declarations import Declarations, declarations_of
from codelet_test.backends.native.helpers import coder_helper, foreign_reference, reference_helper
from codelet_test.backends.native.infer import inferred_from, read_call
from codelet_test.backends.native.kernel import NativeKernel, traits_of
from codelet_test.backends.native.poplar.load import load_vertices
from codelet_test.backends.native.sources import Sources
from codelet_test.errors import UsageError
from codelet_test.ipu.naming import loaded_call
from codelet_test.model.source import Claim, Claims, Loaded, Source
from codelet_test.model.spec import Spec
from codelet_test.model.subject import HelperKernel


def load(source: Source, claims: Claims) -> list[Loaded]:
    """Returns a kernel for each claim that the command line makes of it."""
    sources = Sources(replace(source, flags=source.flags + compiler_flags(source)))
    if vertices := load_vertices(sources, claims):
        if source.reference_call is None:
            return vertices
        # Only the vertex's own shim can include its file.
        others = sources.changed(files=tuple(path for path in source.files if path != sources.main))
        text = source.reference_call
        return [each._replace(helpers=(foreign_reference(text, others, each.spec),)) for each in vertices]
    if not source.call:
        raise UsageError(
            "say how the kernel is called, with --call 'add(a, b, out, n)' or --call 'out[i] = f(a[i])'",
            "--codelet",
        )
    call = Call(source.call)
    declared = declarations_of(sources, call)
    return [_loaded(call, sources, declared, claim) for claim in claims(inferred_from(call, source.setup, declared))]


def helper_for(source: Source, role: str, text: str, spec: Spec) -> HelperKernel:
    """Returns a call in C or C++ that serves another backend's kernel. That backend's own files are left out."""
    if role != "reference":
        raise UsageError(f"--{role} is for a plain C or C++ function; leave it out", f"--{role}")
    files = tuple(filter(_is_native, source.files))
    links = tuple(word for word in source.links if word.startswith("-") or _is_native(word))
    return foreign_reference(text, Sources(replace(source, files=files, links=links, reference_call=text)), spec)


def _loaded(call: Call, sources: Sources, declared: Declarations, claim: Claim) -> Loaded:
    given, reading = sources.given, read_call(call, sources, declared, claim)
    fallback = os.path.basename(given.files[0]).partition(".")[0] if given.files else "call"
    kernel = NativeKernel(reading.sources.build_spec(reading.call, reading.signature), traits_of(call))
    loaded = loaded_call(call.function[1] if call.function else fallback, claim, reading.signature, kernel, given.flags)
    encoded, decoded = declared.coded("encode"), declared.coded("decode")
    spec = replace(loaded.spec, contents=reading.contents, encoded=encoded, decoded=decoded, orders_bounds=True)
    helpers = [coder_helper(coder, reading.sources, spec) for coder in declared.coders]
    if given.reference_call is not None:
        helpers.insert(0, reference_helper(given.reference_call, sources, declared, claim, spec))
    return loaded._replace(spec=spec, helpers=tuple(helpers))


def _is_native(path: str) -> bool:
    return is_source(path) or bool(re.search(r"\.(so(\.[0-9]+)*|a|o)$", path, re.IGNORECASE))

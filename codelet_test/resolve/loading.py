"""Finds the backend that a request is for, and has it load the kernels."""

import os
import shlex
from functools import partial

from codelet_test.backends.registry import BACKENDS, C_AND_CXX, Backend, backend_for
from codelet_test.errors import UsageError
from codelet_test.model.source import Loaded, Source
from codelet_test.resolve.catalogues import selected_from
from codelet_test.resolve.claims import claims_from
from codelet_test.resolve.limits import CALL_FLAGS
from codelet_test.resolve.request import Request
from codelet_test.resolve.variants import Variant

# A command that repeats a test gets these from its contract and its alias, or not at all.
_NOT_OF_THE_SOURCE = ("--lanes", "--alias", "--alias-only", "--trace")


def backend_of(request: Request) -> Backend | None:
    """Returns the backend of the user's kernel, or None for built-in vertices and the fused codelet of `--expr`."""
    for path in request.codelet:
        if not os.path.isfile(path):
            raise UsageError(f"--codelet {path!r} {'is a folder' if os.path.isdir(path) else 'does not exist'}", path)
    if request.codelet or any(request.has(flag) for flag in CALL_FLAGS.split() if flag != "--expr"):
        return backend_for(request.codelet)
    return None


def load(backend: Backend | None, request: Request, variant: Variant) -> list[Loaded]:
    """Returns the kernels of one variant of the request."""
    if backend is None and request.expr is not None:
        from codelet_test.resolve.expressions import fused_codelets  # Most runs are spared its imports.

        return list(fused_codelets(request, variant))
    if backend is None:
        return selected_from((), request, variant)
    if backend.is_catalogue:
        return selected_from([backend.catalogue(path) for path in request.codelet], request, variant)
    if backend is C_AND_CXX:
        _check_recognised(request.codelet)
    return backend.load(_source(backend, request, variant), partial(claims_from, request, variant))


def _check_recognised(paths: tuple[str, ...]) -> None:
    """Refuses a file that has come to the default backend only because no other knows it."""
    for path in paths:
        if not C_AND_CXX.recognises(path):
            *suffixes, last = (suffix for backend in BACKENDS for suffix in backend.suffixes)
            kinds = f"{', '.join(suffixes)} or {last}"
            raise UsageError(f"--codelet {path!r} is of no kind that can be run; give a {kinds} file", path)


def _source(backend: Backend, request: Request, variant: Variant) -> Source:
    for path in request.link:
        if not path.startswith("-") and not os.path.isfile(path):
            raise UsageError(f"--link {path!r} is no file; give a source, an object, a library, or -lNAME", path)
    return Source(
        files=request.codelet,
        call=request.call,
        vertex_names=request.vertex,
        includes=request.include,
        links=request.link,
        cflags=_cflags(request),
        setup="\n".join(f"{statements}\n;" for statements in request.setup),
        params=variant.params,
        cc=request.cc or "",
        cxx=request.cxx or "",
        runner=_runner(request),
        lanes=request.lanes or 0,
        operands=request.operand,
        encode=request.encode,
        decode=request.decode,
        reference_call=request.reference_call,
        ignore_races=request.ignore_races,
        workers=request.workers,
        operand_distance=request.offset_operands,
        separate_operands=request.separate_operands,
        alignment=request.alignment,
        allow_misaligned=any(request.allow_misaligned),
        flags=request.repro_flags("--codelet", *(flag for flag in backend.flags if flag not in _NOT_OF_THE_SOURCE)),
    )


def _cflags(request: Request) -> tuple[str, ...]:
    try:
        return tuple(word for text in request.cflags for word in shlex.split(text))
    except ValueError as error:
        raise UsageError(f"--cflags can't be split into words: {error}", "--cflags") from None


def _runner(request: Request) -> tuple[str, ...]:
    try:
        runner = tuple(shlex.split(request.runner or ""))
    except ValueError as error:
        raise UsageError(f"--runner is no command: {error}", "--runner") from None
    if request.runner is not None and not runner:
        raise UsageError("--runner is empty; give a command such as qemu-aarch64", "--runner")
    return runner

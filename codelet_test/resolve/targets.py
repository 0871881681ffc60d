"""Makes one request for each `--target`, with the compiler and the runner that it stands for."""

import os
from dataclasses import replace

from codelet_test.model.targets import NATIVE_TARGET
from codelet_test.resolve.limits import BY_TARGET, check
from codelet_test.resolve.loading import backend_of
from codelet_test.resolve.request import Request


def takes_target(request: Request) -> bool:
    """Returns whether its kernels are built for a processor, as built-in vertices and IPU assembly are not."""
    if request.command == "scan":
        return True
    backend = backend_of(request) if request.command != "tensor" else None
    return backend is not None and "--target" in backend.flags


def for_each_target(request: Request) -> list[Request]:
    """Returns requests of one target each. Only `given` goes into commands, so those name the target and no tool."""
    if not request.target or not takes_target(request):
        return [request]
    check(BY_TARGET, request, None)
    targets = list(dict.fromkeys(request.target))
    others = tuple(word for word in request.given if not word.startswith("--target="))
    requests = []
    for target in targets:
        one = replace(request, target=(target,), given=(*others, f"--target={target}"))
        if request.save is not None and len(targets) > 1:
            one = replace(one, save=os.path.join(request.save, target.replace(":", "-")))
        requests.append(one if target == NATIVE_TARGET else _with_toolchain(one))
    return requests


def _with_toolchain(request: Request) -> Request:
    from codelet_test.backends.native.cross import toolchain_for  # Most runs are spared its imports.

    cc, cxx, runner = toolchain_for(request.target_name, request.cc or "", request.cxx or "")
    return replace(request, cc=cc or None, cxx=cxx or None, runner=runner)

"""NVIDIA's compiler: where it is, and how it makes a host object and PTX of one file."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.common.build_inputs import BuildInputs, existing, header_search, values_of
from codelet_test.backends.common.compiler import Tools, call_compiler, prerequisites
from codelet_test.errors import UsageError

# An A100's. Code for later ones takes paths whose instructions are not simulated.
DEFAULT_ARCHITECTURE = "80"
_ARCHITECTURE_FLAGS = r"(?:-arch|--gpu-architecture|-gencode|--generate-code|-code|--gpu-code)"
# Flags of the user's own build that would make no object, or no PTX that can be read.
_UNUSABLE = (
    r"-(c|E|M|MM|M?MD|MP|G|dc|dlto|ptx|cubin|fatbin|shared|rdc.*|l(?!ineinfo).*)"
    r"|--(relocatable-device-code.*|device-debug)"
)
_FLAGS = (
    *("-lineinfo", "-O1", "-w", "--expt-relaxed-constexpr", "--extended-lambda", "-forward-unknown-to-host-compiler"),
    *("-Xcompiler", "-gdwarf-4,-g1,-ffp-contract=off,-ffunction-sections,-fdata-sections"),
)


class Compiled(NamedTuple):
    ptx: str
    inputs: BuildInputs


def find_nvcc() -> str:
    """Returns the one on the path, or else that of the extra."""
    package = find_spec("nvidia")
    folders = (Path(each) for each in (package and package.submodule_search_locations) or ())
    installed = (str(path) for folder in folders for path in sorted(folder.glob("*/bin/nvcc"), reverse=True))
    if not (path := shutil.which("nvcc") or next(installed, None)):
        raise UsageError(
            "a CUDA kernel needs nvcc, though no GPU: put it on the path, or install the extra codelet-test[cuda], "
            "with `pip install '.[cuda]'` in codelet-test's folder"
        )
    return path


def identity() -> object:
    path = os.path.realpath(find_nvcc())
    return (
        path,
        os.stat(path).st_mtime_ns,
        [os.environ.get(f"NVCC_{each}") for each in ("PREPEND_FLAGS", "APPEND_FLAGS", "CCBIN")],
    )


def _call(arguments: Sequence[str]) -> str:
    return call_compiler(Tools(cxx=shlex.quote(find_nvcc())), "c++", arguments)


@cache
def include_folders() -> list[str]:
    """Returns those of CUDA's own headers."""
    listed = re.findall(r"(?m)^#\$ (?:SYSTEM_)?INCLUDES=(.*)", _call(["--dryrun", "-c", "-x", "cu", os.devnull]))
    return [os.path.realpath(word.removeprefix("-I")) for word in shlex.split(" ".join(listed)) if word != "-isystem"]


def is_users(path: str) -> bool:
    """Returns whether a file is neither CUDA's, nor the system's, nor ours."""
    others = (*include_folders(), "/usr/include", "/usr/lib", str(Path(__file__).parents[1]))
    return os.path.isfile(path) and not os.path.realpath(path).startswith(
        tuple(os.path.join(each, "") for each in others)
    )


def flags_for(users: Sequence[str], host_compiler: str) -> list[str]:
    """Of the architectures that the user names, the last counts. Only its PTX is made, which is the quickest."""
    text = "\n".join(users)
    naming = rf"(?m)^{_ARCHITECTURE_FLAGS}[=\n].*\n?"
    numbers = re.findall(r"(?:sm|compute)_(\d+[af]?)", " ".join(re.findall(naming, text))) or [DEFAULT_ARCHITECTURE]
    kept = [flag for flag in re.sub(naming, "", text).splitlines() if not re.fullmatch(_UNUSABLE, flag)]
    own = [flag for flag in _FLAGS if not (flag == "-O1" and any(re.fullmatch(r"-O\d", each) for each in kept))]
    chosen = [f"-arch=compute_{numbers[-1]}", f"-code=compute_{numbers[-1]}"]
    return [*own, *chosen, *(["-ccbin", host_compiler] if host_compiler else []), *kept]


def compile_cuda(source: str, target: Path, flags: Sequence[str], registering: str) -> Compiled:
    """The object gets its module by calling `registering`, where it would hand a binary to CUDA's library."""
    kept, listing = target.with_suffix(".kept"), target.with_suffix(".d")
    kept.mkdir(exist_ok=True)
    own = ["--keep", "--keep-dir", str(kept), "-MD", "-MF", str(listing), "-MT", "object"]
    own += ["-Xcompiler", f"-D__cudaRegisterFatBinary={registering}"]
    _call([*flags, *own, "-c", "-x", "cu", source, "-o", str(target)])
    read = existing(prerequisites(listing)).outside(str(target.parent)).files
    users = frozenset(filter(is_users, read))
    # CUDA's headers are many and large, so only their times of change count.
    inputs = BuildInputs(users, read - users) | header_search(users, values_of("-I", flags), flags)
    return Compiled(next(kept.glob("*.ptx")).read_text("latin-1"), inputs)

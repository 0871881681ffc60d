"""The C and C++ kernels under examples/, and kernels that a test writes for itself."""

import re
import shlex
import shutil
import sys
from importlib.util import find_spec
from typing import NamedTuple

import pytest
from helpers import EXAMPLES

needs_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not (shutil.which("cc") and shutil.which("c++")),
    reason="needs Linux and C and C++ compilers, as cc and c++",
)
needs_nvcc = pytest.mark.skipif(
    sys.platform != "linux" or not (shutil.which("nvcc") or (find_spec("nvidia") and find_spec("nvidia.cu13"))),
    reason="needs Linux and nvcc, on the path or from the extra `cuda`",
)
ADD = ("--operation", "add", "--data-type", "float")


class Example(NamedTuple):
    kinds: set[str]
    args: tuple[str, ...]


def _examples():
    for path in sorted([*EXAMPLES.glob("*.c"), EXAMPLES / "templates.cpp"]):
        for kinds, flags in re.findall(r"^// ([a-z -]+): (--call .*)", path.read_text(), re.MULTILINE):
            name = re.search(r"(\w+)\(", flags)[1]
            yield name, Example(set(kinds.split()) - {"correct"}, ("--codelet", str(path), *shlex.split(flags)))


CORPUS = dict(_examples())


def adding(folder, statements):
    """The arguments that test a correct addition, which then goes on to `statements`."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("signal", "stdio", "stdlib", "unistd"))
    loop = "for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];"
    path = folder / "add.c"
    path.write_text(f"{headers}void add(float *a, float *b, float *out, size_t n) {{\n{loop}\n{statements}\n}}\n")
    return ("--codelet", path, "--call", "add(a, b, out, n)", *ADD)


def kinds_by_size(written):
    """From a JSON report: the kinds of fault at each size that has any."""
    return {t["size"][0]: {fault["kind"] for fault in t["faults"]} for t in written["tests"] if t["faults"]}

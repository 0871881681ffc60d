"""Which files a native kernel says that it was built from."""

import subprocess
from pathlib import Path

import pytest
from building import ADD, CALL_ADD, each_compiler, folder, write  # noqa: F401
from kernels import needs_compiler

from codelet_test import run

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

VERTEX = """#include <poplar/Vertex.hpp>
#include <cmath>
#include "sign.hpp"
struct Negate : poplar::Vertex {
  poplar::InOut<poplar::Vector<float>> x;
  void compute() { for (auto &each : x) each = SIGN each; }
};
"""


def files_of(*args):
    (result,) = run(*args, "--size", 1)
    assert result.status == "passed"
    return {str(Path(path).relative_to(Path.cwd())) for path in result.subject.kernel.files()}


@pytest.mark.usefixtures("each_compiler")
def test_sources_headers_and_libraries_but_not_the_systems():
    source = f'#include <math.h>\n#include <vendor.h>\n#include "own.h"\n{ADD}'
    write({"k.c": source, "own.h": "", "unused.h": "", "vendor/vendor.h": "", "more.c": "int more;", "lib/x.c": ""})
    subprocess.run(["cc", "-c", "lib/x.c", "-o", "x.o"], check=True)
    subprocess.run(["ar", "rc", "lib/libx.a", "x.o"], check=True)
    args = ("--codelet", "k.c", "--link", "more.c", "x.o", "--cflags=-isystem vendor -Llib -lx -lm", *CALL_ADD)
    built, cached = files_of(*args), files_of(*args)
    assert built == cached == {"k.c", "own.h", "vendor/vendor.h", "more.c", "x.o", "lib/libx.a"}


def test_a_poplar_vertex():
    write({"k.cpp": VERTEX, "sign.hpp": "#define SIGN -"})
    assert files_of("--codelet", "k.cpp", "--operation", "negate", "--data-type", "float") == {"k.cpp", "sign.hpp"}

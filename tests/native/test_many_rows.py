"""More rows than a process can have mappings for, and a runtime that has to give up."""

import pytest

from tests.helpers import EXAMPLES, cli, report

ROWS = """
#include <poplar/Vertex.hpp>
using namespace poplar;
#define VERTEX(name, fault)                                           \\
  struct name : Vertex {                                              \\
    Vector<Input<Vector<float>>> in;                                  \\
    Vector<Output<Vector<float>>> out;                                \\
    void compute() {                                                  \\
      for (unsigned r = 0; r < out.size(); r++)                       \\
        for (unsigned i = 0; i < out[r].size(); i++) out[r][i] = -in[r][i]; \\
      volatile float *from = const_cast<float *>(&in[900][0]), *to = &out[900][0]; \\
      fault;                                                          \\
    }                                                                 \\
  };
VERTEX(Right, (void)from[2]; (void)to[2])
VERTEX(WritesAfter, to[3] = 1)
VERTEX(WritesBefore, to[-1] = 1)
VERTEX(ReadsAfter, (void)from[3])
VERTEX(ChangesInput, from[1] = 12345)
"""


def test_an_example_passes_with_many_rows():
    vertex = ("--codelet", EXAMPLES / "vertices.cpp", "--vertex", "ScaleRows", "--operation", "multiply")
    assert cli(*vertex, "--data-type", "float", "--size", "11000x3").code == 0


@pytest.mark.parametrize(
    ("name", "kind", "place"),
    [
        ("Right", None, None),
        ("WritesAfter", "overwrite", "out[900][3]"),
        ("WritesBefore", "overwrite", "out[900][-1]"),
        ("ReadsAfter", "overread", "in[900][3]"),
        ("ChangesInput", "clobber", "in[900][1]"),
    ],
)
def test_a_stray_access_between_late_rows_is_found(tmp_path, name, kind, place):
    (tmp_path / "rows.cpp").write_text(ROWS)
    flags = ("--vertex", name, "--operation", "negate", "--data-type", "float", "--size", "1000x3")
    (test,) = report("--codelet", tmp_path / "rows.cpp", *flags, diagnose=False)["tests"]
    assert [(fault["kind"], place in fault["message"]) for fault in test["faults"]] == ([(kind, True)] if kind else [])


def test_a_runtime_without_resources_does_not_blame_the_kernel(tmp_path):
    (tmp_path / "k.c").write_text("""
        #include <stddef.h>
        #include <sys/resource.h>
        __attribute__((constructor)) static void no_files(void) { setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}); }
        void f(const float *a, float *o, size_t n) { for (size_t i = 0; i < n; i++) o[i] = -a[i]; }
    """)
    flags = ("--call", "f(a, out, n)", "--operation", "negate", "--data-type", "float", "--size", 5)
    outcome = cli("--codelet", tmp_path / "k.c", *flags)
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert "no memory for the operands" in outcome.err

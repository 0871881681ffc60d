"""Poplar vertices, compiled against the stand-in headers."""

import shlex
import shutil

import pytest
from helpers import EXAMPLES, cli, kinds, messages, refusal, report

from codelet_test import run

pytestmark = [
    pytest.mark.skipif(not any(map(shutil.which, ("c++", "g++", "clang++"))), reason="needs a C++ compiler"),
]

CORRECT = ("--codelet", EXAMPLES / "vertices.cpp")
FAULTY = ("--codelet", EXAMPLES / "faulty_vertices.cpp")
ADD_HALF = ("--operation", "add", "--data-type", "half")

AWKWARD = """
#include <poplar/Vertex.hpp>
using namespace poplar;

namespace outer::inner {
enum class Mode { PLAIN, SCALED };

template <class T> class Base : public MultiVertex {
protected:
  Base();
  Input<Vector<T, VectorLayout::ONE_PTR, 16>> x;
};

template <Mode mode, class T> class [[poplar::constraint("elem(*x) != elem(*y)")]] Axpy : public Base<T> {
  Axpy();
  Input<Vector<T, VectorLayout::ONE_PTR>> y;
  Input<float> scale;
  Output<Vector<T, VectorLayout::ONE_PTR, 8>> result;
  const signed char count;
  T offset = T(3);
  Vector<int> terms;

public:
  bool compute(unsigned worker) {
#ifdef __IPU__
#error not for this target
#endif
    for (int i = worker; i < count; i += this->numWorkers()) result[i] = this->x[i] + y[i] * *scale;
    bool is_aligned = (std::uintptr_t)&this->x[0] % 16 == 0 && (std::uintptr_t)&result[0] % 8 == 0;
    return is_aligned && offset == 3 && terms.size() == 2 && terms[1] == 7;
  }
};
template class Axpy<Mode::SCALED, float>;
}

struct Clamp : Vertex {
  InOut<VectorList<half, VectorListLayout::DELTANELEMENTS>> rows;
  Vector<Input<half>, VectorLayout::ONE_PTR> floors;
  void compute() {
    for (unsigned r = 0; r < rows.size(); r++)
      for (half &value : rows[r]) value = std::fmax(value, *floors[r]);
  }
};

struct Narrow : Vertex {
  Input<float> in;
  Output<half> out;
  void compute() { out = *in; }
};
"""
AXPY = "Axpy<SCALED,float>(x=a, y=b, scale={}, result=out, count=n, terms={{5, 7}})"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    path = tmp_path_factory.mktemp("poplar") / "awkward.cpp"
    path.write_text(AWKWARD)
    return ("--codelet", path)


def test_the_order_of_declaration_binds_a_vertex():
    assert kinds(run(*CORRECT, "--vertex", "VectorAdd<half>", *ADD_HALF, "--size", "0..40")) == set()
    wrong = run(*CORRECT, "--vertex", "vectoradd", "--operation", "sub", "--data-type", "half", "--size", 9)
    assert kinds(wrong) == {"mismatch"}
    unbound = refusal(*CORRECT, "--vertex", "ParallelMultiply<half>", *ADD_HALF)
    assert "--call 'ParallelMultiply<half>(x=a, y=b, product=out, count=n)'" in unbound


def test_workers_that_keep_to_their_own_words_pass():
    call = "ParallelMultiply<half>(x=a, y=b, product=out, count=n)"
    options = ("--operation", "mul", "--data-type", "half", "--size", "0..40", "--align-start", 0, 2)
    assert kinds(run(*CORRECT, "--call", call, *options)) == set()


def test_two_workers_in_one_word_race_and_the_repro_repeats_it():
    tests = report(
        *FAULTY, "--vertex", "UndeclaredAlignment", *ADD_HALF, "--size", 4, "--align-start", 0, 2, diagnose=False
    )["tests"]
    assert [[fault["kind"] for fault in test["faults"]] for test in tests] == [[], ["race"]]
    assert "workers 0 and 1" in tests[1]["faults"][0]["message"]
    (again,) = report(*shlex.split(tests[1]["repro"])[1:], diagnose=False)["tests"]
    assert (again["name"], again["faults"]) == (tests[1]["name"], tests[1]["faults"])


def test_races_can_be_ignored_with_every_worker_still_run():
    options = (*FAULTY, "--vertex", "SharedWord", *ADD_HALF, "--size", 13)
    assert kinds(run(*options)) == {"race"}
    assert kinds(run(*options, "--ignore-races")) == set()


def test_each_row_has_its_own_guards():
    even, ragged = run(*FAULTY, "--vertex", "FirstRowsLength", *ADD_HALF, "--size", "3x5", "[5,4,5]")
    assert not even.faults
    assert kinds([ragged]) == {"overwrite", "overread"}
    assert "past the end of row 1" in messages([ragged])


def test_fields_of_every_sort_are_found_and_bound(awkward):
    options = (*awkward, "--call", AXPY.format(-1), "--operation", "sub", "--data-type", "float")
    results = list(run(*options))
    assert kinds(results) == set()
    assert max(result.case.elements for result in results) == 127
    assert {result.case.align for result in results} >= {0, 4, 8, 12, 16}
    assert "count counts up to 127" in refusal(*options, "--size", 128)
    outcome = cli(*options, "--size", 1)
    assert "__IPU__ branches of awkward.cpp were not run" in outcome.out + outcome.err


def test_a_reference_with_a_broadcast_third_input(awkward, tmp_path):
    (tmp_path / "axpy.py").write_text("def axpy(a, b, c):\n    return a + b * c\n")
    options = ("--reference", f"{tmp_path}/axpy.py:axpy", "--data-type", "float", "--domain", "1:2", "--size", "0..20")
    assert kinds(run(*awkward, "--call", AXPY.format("c[0]"), *options)) == set()


def test_rows_in_place_with_a_value_for_each(awkward):
    results = run(
        *awkward, "--vertex", "Clamp", "--operation", "max", "--data-type", "half", "--size", "[9,0,4]", "7x3"
    )
    assert kinds(results) == set()


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_scalar_edges_and_half_with_clang(awkward, monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    options = ("--data-type", "float", "--cast", "half", "--data-start", 0, "--size", 20_000)
    assert kinds(run(*awkward, "--vertex", "Narrow", *options)) == set()


def test_slips_are_refused_with_the_nearest_choice(awkward):
    def refused(call, data_type="half"):
        return refusal(*CORRECT, "--call", call, "--operation", "add", "--data-type", data_type)

    assert "did you mean VectorAdd?" in refused("VectorAd<half>(x=a, y=b, sum=out)")
    assert "did you mean sum?" in refused("VectorAdd<half>(x=a, y=b, sums=out)")
    assert "(x=a, y=b, sum=out)" in refused("VectorAdd<half>(x=a, sum=out)")
    assert "give --data-type half" in refused("VectorAdd<half>(x=a, y=b, sum=out)", "float")
    assert "write sum=out" in refused("VectorAdd<half>(x=a, y=a, sum=b)")
    assert "such as 'Axpy<SCALED,float>'" in refusal(*awkward, "--vertex", "Axpy", *ADD_HALF)
    assert "VectorAdd, ParallelMultiply, ScaleRows" in refusal(*CORRECT, *ADD_HALF)

"""Poplar vertices with second outputs, scratch, state and quarter operands."""

import re
import shutil

import pytest
from helpers import cli, kinds, messages, refusal

from codelet_test import run

pytestmark = [
    pytest.mark.skipif(not any(map(shutil.which, ("c++", "g++", "clang++"))), reason="needs a C++ compiler"),
]

# Most bugs are switched on by the size, so that a vertex and its faulty twins share one compilation.
SOURCE = """
#include <poplar/Vertex.hpp>
using namespace poplar;

struct Staged : Vertex {
  Output<Vector<float>> tmp;
  Input<Vector<float>> x;
  Output<Vector<float>> y;
  void compute() {
    unsigned n = x.size();
    for (unsigned i = n == 21; i < n; i++) tmp[i] = x[i];
    if (n == 22) tmp[n] = 0;
    for (unsigned i = 0; i < n; i++) y[i] = -tmp[i + (n == 23)];
  }
};

struct Shared : MultiVertex {
  Input<Vector<float>> x;
  Output<Vector<float>> y;
  Output<Vector<float>> slots;
  void compute(unsigned worker) {
    float &slot = x.size() == 21 ? slots[0] : slots[worker];
    for (unsigned i = worker; i < x.size(); i += 6) slot = x[i], y[i] = -slot;
  }
};

struct Rows : Vertex {
  Vector<InOut<Vector<int>>> data;
  Vector<Output<Vector<short>>> halves;
  Input<Vector<int>> table;
  InOut<unsigned> calls;
  bool compute() {
    for (unsigned r = 0; r < data.size(); r++) {
      if (halves[r].size() != 2 * data[r].size()) return false;
      for (unsigned i = 0; i < data[r].size(); i++) halves[r][2 * i + 1] = 1, data[r][i] = table[data[r][i] & 15];
    }
    return ++*calls == 4;
  }
};

struct Relu : Vertex {
  InOut<Vector<int>> x;
  Output<Vector<bool>> mask;
  void compute() {
    for (unsigned i = 0; i < x.size(); i++) {
      if (x.size() != 21 || i < 20) mask[i] = (x[i] > 0) != (x.size() == 22);
      if (x[i] < 0) x[i] = 0;
    }
  }
};

struct Highest : Vertex {
  Input<Vector<int>> x;
  Output<Vector<int>> y;
  Output<int> highest;
  void compute() {
    for (unsigned i = 0; i < x.size(); i++) {
      y[i] = ~x[i];
      if (x.size() != 21 && (!i || (x[i] > *highest) != (x.size() == 22))) *highest = x[i];
    }
  }
};

struct RowHighest : Vertex {
  Vector<Input<Vector<int>>> x;
  Vector<Output<Vector<int>>> y;
  Output<Vector<int>> highest, pairs;
  void compute() {
    for (unsigned r = 0; r < x.size(); r++)
      for (unsigned i = 0; i < x[r].size(); i++) {
        y[r][i] = ~x[r][i], pairs[2 * i + 1] = 0;
        if (!i || (x[r][i] > highest[r] && r < 3)) highest[r] = x[r][i];
      }
  }
};

struct Swap : Vertex {
  InOut<Vector<int>> x, y;
  void compute() {
    for (unsigned i = 0; i < x.size(); i++) {
      int old = x[i];
      x[i] = y[i], y[i] = x.size() == 21 ? x[i] : old;
    }
  }
};

struct Narrow : Vertex {
  Input<Vector<half>> x;
  Output<Vector<quarter>> y;
  void compute() {
    quarter_metadata metadata = unpackMetadata(y.getMetadata());
    if (x.size() == 210) metadata.scale = 0;
    for (unsigned i = 0; i < x.size(); i++) y[i] = toQuarter(x[i], metadata);
  }
};

struct Widen : Vertex {
  Input<Vector<quarter>> x;
  Output<Vector<float>> y;
  void compute() {
    for (unsigned i = 0; i < x.size(); i++) y[i] = toFloat(x[i], unpackMetadata(x.getMetadata()));
  }
};
"""
REFERENCES = """
def relu(a): return a * (a > 0), a > 0
def highest(a): return ~a, a.max()
def swap(a, b): return b, a
def squares(a): return (a & 15) ** 2
"""
NEGATE = ("--operation", "neg", "--data-type", "float")
SOUND = ("--size", 0, 1, 5, 20, 64)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    (folder / "fields.cpp").write_text(SOURCE)
    (folder / "references.py").write_text(REFERENCES)
    return folder


def judged_by(folder, function):
    return "--reference", f"{folder}/references.py:{function}", "--data-type", "int"


def suggested(folder, vertex, *options):
    """The options with the call that the error for an unbound field suggests."""
    options = ("--codelet", folder / "fields.cpp", *options)
    return (*options, "--call", re.search(r"--call '(.*?)'", refusal(*options, "--vertex", vertex))[1])


def test_scratch_holds_rubbish_is_guarded_and_gets_a_note(folder):
    options = suggested(folder, "Staged", *NEGATE)
    assert options[-1] == "Staged(tmp=scratch, x=a, y=out)"
    outcome = cli(*options, *SOUND)
    assert outcome.code == 0 and "leaves in tmp were not checked" in outcome.out + outcome.err
    assert kinds(run(*options, "--size", 21)) == {"mismatch"}
    results = list(run(*options, "--size", 22))
    assert kinds(results) == {"overwrite"} and "field tmp, to which --call gives 88 bytes" in messages(results)
    assert kinds(run(*options, "--size", 23)) == {"overread"}


def test_a_zero_in_braces_is_as_long_as_the_test(folder):
    assert kinds(run(*suggested(folder, "Staged", *NEGATE)[:-1], "Staged(tmp={0}, x=a, y=out)", *SOUND)) == set()


def test_workers_share_scratch(folder):
    options = suggested(folder, "Shared", *NEGATE)
    assert "slots=scratch(6)" in options[-1]
    assert kinds(run(*options, *SOUND)) == set()
    results = list(run(*options, "--size", 21))
    assert kinds(results) == {"race"} and "word of slots" in messages(results)


def test_rows_of_scratch_a_table_and_state(folder):
    call = "Rows(data=a, halves=scratch(2*n), table=filled(16, i*i), calls=3)"
    options = ("--codelet", folder / "fields.cpp", *judged_by(folder, "squares"), "--call", call)
    assert kinds(run(*options, "--size", "[9,0,4]", "7x3")) == set()


@pytest.mark.parametrize(("vertex", "function"), [("Relu", "relu"), ("Highest", "highest")])
def test_a_second_output_is_judged(folder, vertex, function):
    options = suggested(folder, vertex, *judged_by(folder, function))
    assert "=out2" in options[-1]
    assert kinds(run(*options, *SOUND)) == set()
    assert kinds(run(*options, "--size", 21)) == {"unwritten"}
    assert kinds(run(*options, "--size", 22)) == {"mismatch"}


def test_an_output_of_one_value_for_each_row(folder):
    options = suggested(folder, "RowHighest", *judged_by(folder, "highest"))
    assert "highest=out2, pairs=scratch(2*n)" in options[-1]
    assert kinds(run(*options, "--size", "[9,0,4]")) == set()
    assert kinds(run(*options, "--size", "7x30")) == {"mismatch"}


def test_two_inputs_are_updated(folder):
    options = ("--codelet", folder / "fields.cpp", *judged_by(folder, "swap"), "--call", "Swap(x=a, y=inout(b))")
    assert kinds(run(*options, *SOUND)) == set()
    assert kinds(run(*options, "--size", 21)) == {"mismatch"}


@pytest.mark.parametrize(("layout", "scale"), [("F143", -3), ("F152", 2)])
def test_quarters_have_the_metadata_of_the_options(folder, layout, scale):
    options = ("--codelet", folder / "fields.cpp", "--fp8-format", layout, f"--fp8-scale={scale}")
    narrow = (*options, "--vertex", "Narrow", "--data-type", "half", "--cast", "quarter")
    assert kinds(run(*narrow, "--size", 20000)) == set()
    assert kinds(run(*narrow, "--size", 210)) == {"mismatch"}
    assert (
        kinds(run(*options, "--vertex", "Widen", "--data-type", "quarter", "--cast", "float", "--size", 4000)) == set()
    )


def test_values_that_do_not_fit_are_refused(folder):
    def refused(call):
        return refusal("--codelet", folder / "fields.cpp", *NEGATE, "--call", call)

    assert "tmp=scratch" in refused("Staged(tmp=out2, x=a, y=out)")
    assert "tmp=scratch(LENGTH)" in refused("Staged(tmp=scratch(2, n), x=a, y=out)")
    assert "tmp=filled(n, VALUE)" in refused("Staged(tmp=filled(), x=a, y=out)")

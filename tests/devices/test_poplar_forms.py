"""The many ways in which people write a Poplar codelet file."""

import shutil

import pytest
from helpers import cli, refusal

pytestmark = pytest.mark.skipif(not any(map(shutil.which, ("c++", "g++", "clang++"))), reason="needs a C++ compiler")

WITH_ITS_HOST_PROGRAM = """
#ifdef __POPC__
typedef uint16_t Count;
#include <Vertex.hpp>
struct Low : poplar::Vertex {
  poplar::Input<poplar::Vector<int>> from;
  poplar::Output<poplar::Vector<int>> to;
  poplar::InOut<int> mask;
  auto compute() -> bool {
    __builtin_assume(from.size() < 4096);
    mask <<= 2;
    mask |= 3;
    std::memcpy(&to[0], &from[0], from->size() * sizeof(int));
    for (Count i = 0; i < to->size(); i++) (*to)[i] &= mask;
    return true;
  }
};
#else
#include <poplar/Engine.hpp>
int main() {}
#endif
"""

CLASSES = """
#include <poplar/Vertex.hpp>
using namespace poplar;
#define EDGES(T) Input<Vector<T>> x; Output<Vector<T>> y;
#define NEGATE(...) void compute(__VA_ARGS__) { for (unsigned i = 0; i < x.size(); i++) y[i] = -x[i]; }

template <class T, std::enable_if_t<std::is_signed<T>{}, int> = 0> struct Constrained : Vertex { EDGES(T) NEGATE() };

template <class T> struct Specialised;
template <> struct Specialised<int> : Vertex { EDGES(int) NEGATE() };

template <class T, class Index> struct Partial {};
template <class T> struct Partial<T, short> : Vertex { EDGES(T) NEGATE() };
template struct Partial<int, short>;

struct [[poplar::constraint("elem(*x) != elem(*y)",
                            "elem(*y) != elem(*x)")]] Attributed : Vertex { EDGES(int) NEGATE() };

// Words that the harness uses too.
#define quarter 0.25f
#define element(i) x[i]
#define rank 2

struct Idle : Vertex { EDGES(int) };
struct Lonely : MultiVertex { EDGES(int) NEGATE() };
struct Numbered : Vertex { EDGES(int) NEGATE(unsigned) };
struct Virtual : Vertex { EDGES(int) virtual NEGATE() };
"""
ONLY_FOR_CLANG = """
#include <poplar/Vertex.hpp>
template <class T> struct Affine : poplar::Vertex {
  poplar::InOut<poplar::Vector<T>> x;
  void compute() {
    for (T &value : x) value = -__builtin_bitreverse32(__builtin_bitreverse32(value));
  }
};
template struct Affine<int>;
"""
NEGATE_INTS = ("--operation", "negate", "--data-type", "int")


def written(tmp_path, text):
    path = tmp_path / "codelets.cpp"
    path.write_text(text)
    return "--codelet", path, "--size", "8"


def test_a_file_may_rely_on_what_graphcores_compiler_provides(tmp_path):
    flags = (*written(tmp_path, WITH_ITS_HOST_PROGRAM), "--data-type", "int", "--call", "Low(from=a, to=out, mask=1)")
    assert cli(*flags, "--expr", "a & 7").code == 0
    assert cli(*flags, "--expr", "a & 3", diagnose=False).code == 1


@pytest.mark.parametrize("name", ["Constrained", "Specialised", "Partial<int,short>", "Attributed"])
def test_a_class_is_found_however_it_is_declared(tmp_path, name):
    assert cli(*written(tmp_path, CLASSES), "--vertex", name, *NEGATE_INTS).code == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Partial", "give its arguments, such as 'Partial<int,short>'"),
        ("Idle", "it needs a method compute()"),
        ("Lonely", "a MultiVertex needs a method compute(unsigned worker)"),
        ("Numbered", "no parameter unless it derives from MultiVertex"),
        ("Virtual", "it has virtual functions"),
    ],
)
def test_a_class_that_cannot_run_is_refused_with_the_reason(tmp_path, name, message):
    assert message in refusal(*written(tmp_path, CLASSES), "--vertex", name, *NEGATE_INTS)


@pytest.mark.skipif(not all(map(shutil.which, ("g++", "clang++"))), reason="needs g++ and clang++")
def test_clang_takes_a_file_that_gcc_rejects_unless_a_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CXX", raising=False)
    flags = (*written(tmp_path, ONLY_FOR_CLANG), *NEGATE_INTS, "--domain=-9:9")
    assert cli(*flags).code == 0
    assert "does not compile" in cli(*flags, "--cxx", "g++").err

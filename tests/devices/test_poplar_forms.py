"""The many ways in which people write a Poplar codelet file."""

import shutil

import pytest
from helpers import cli

pytestmark = pytest.mark.skipif(not any(map(shutil.which, ("c++", "g++", "clang++"))), reason="needs a C++ compiler")

WITH_ITS_HOST_PROGRAM = """
#ifdef __POPC__
typedef uint16_t Count;
#include <poplar/Vertex.hpp>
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


def written(tmp_path, text):
    path = tmp_path / "codelets.cpp"
    path.write_text(text)
    return "--codelet", path, "--size", "8"


def test_a_file_may_rely_on_what_graphcores_compiler_provides(tmp_path):
    flags = (*written(tmp_path, WITH_ITS_HOST_PROGRAM), "--data-type", "int", "--call", "Low(from=a, to=out, mask=1)")
    assert cli(*flags, "--expr", "a & 7").code == 0
    assert cli(*flags, "--expr", "a & 3").code == 1

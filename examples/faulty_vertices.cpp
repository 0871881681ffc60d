// Poplar vertices that add, each with one fault. For example:
//   codelet-test --codelet examples/faulty_vertices.cpp --vertex SharedWord --operation add --data-type half
#include <poplar/HalfFloat.hpp>
#include <poplar/Vertex.hpp>

using namespace poplar;

template <typename Base> class Adder : public Base {
public:
  Input<Vector<half>> x;
  Input<Vector<half>> y;
  Output<Vector<half>> sum;
};

// race: neighbouring halves share a 32-bit word, and go to different workers.
class SharedWord : public Adder<MultiVertex> {
public:
  void compute(unsigned worker) {
    for (unsigned i = worker; i < sum.size(); i += numWorkers()) sum[i] = x[i] + y[i];
  }
};

// race: each worker takes a pair, but nothing says that `sum` starts on a word.
class UndeclaredAlignment : public Adder<MultiVertex> {
public:
  void compute(unsigned worker) {
    for (unsigned i = 0; i < sum.size(); ++i)
      if (i / 2 % numWorkers() == worker) sum[i] = x[i] + y[i];
  }
};

// unwritten: the last element of an odd size is left out.
class NoTail : public Adder<Vertex> {
public:
  void compute() {
    for (unsigned i = 0; i < sum.size() / 2 * 2; ++i) sum[i] = x[i] + y[i];
  }
};

// overwrite and overread, or unwritten: every row is taken to be as long as the first.
class FirstRowsLength : public Vertex {
public:
  Vector<Input<Vector<half>>> x;
  Vector<Input<Vector<half>>> y;
  Vector<Output<Vector<half>>> sum;

  void compute() {
    for (unsigned row = 0; row < sum.size(); ++row)
      for (unsigned i = 0; i < sum[0].size(); ++i) sum[row][i] = x[row][i] + y[row][i];
  }
};

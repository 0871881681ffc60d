// The matrix's kernels as Poplar vertices.
#include <poplar/Vertex.hpp>

#include "flaws.h"

using namespace poplar;

struct Negate : Vertex {
  Input<Vector<float>> x;
  Output<Vector<float>> y;
  void compute() { scale(&x[0], -1, &y[0], x.size()); }
};

struct Scale : Vertex {
  Input<Vector<float>> x;
  Input<float> by;
  Output<Vector<float>> y;
  void compute() { scale(&x[0], *by, &y[0], x.size()); }
};

struct NegateInPlace : Vertex {
  InOut<Vector<float>> x;
  void compute() { scale(&x[0], -1, &x[0], x.size()); }
};

struct NegateAndScale : Vertex {
  Input<Vector<float>> x;
  Output<Vector<float>> y, z;
  void compute() { negate_and_scale(&x[0], &y[0], &z[0], x.size()); }
};

struct Sum : Vertex {
  Input<Vector<float>> x;
  Output<float> total;
  void compute() { *total = sum(&x[0], x.size()); }
};

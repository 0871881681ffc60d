// Correct Poplar vertices. docs/poplar.md has the command for each.
#include <cmath>
#include <poplar/HalfFloat.hpp>
#include <poplar/Vertex.hpp>

using namespace poplar;

template <typename T> class VectorAdd : public Vertex {
public:
  Input<Vector<T>> x;
  Input<Vector<T>> y;
  Output<Vector<T>> sum;

  bool compute() {
    for (unsigned i = 0; i < sum.size(); ++i) sum[i] = x[i] + y[i];
    return true;
  }
};
template class VectorAdd<half>;
template class VectorAdd<float>;

// The output starts on a word and each worker takes whole words, so no two write the same one.
template <typename T> class ParallelMultiply : public MultiVertex {
public:
  ParallelMultiply();

  Input<Vector<T, VectorLayout::ONE_PTR>> x;
  Input<Vector<T, VectorLayout::ONE_PTR>> y;
  Output<Vector<T, VectorLayout::ONE_PTR, 4>> product;
  const unsigned short count;

  void compute(unsigned worker) {
    constexpr unsigned perWord = 4 / sizeof(T);
    for (unsigned word = worker * perWord; word < count; word += numWorkers() * perWord)
      for (unsigned i = word; i < word + perWord && i < count; ++i) product[i] = x[i] * y[i];
  }
};
template class ParallelMultiply<half>;

// Rows, in place, with one factor for all of them.
class ScaleRows : public Vertex {
public:
  Vector<InOut<Vector<float>>> rows;
  Input<float> factor;

  void compute() {
    for (auto &row : rows)
      for (float &value : row) value *= *factor;
  }
};

// Poplar vertices that are not element-wise. docs/poplar.md says how to run them.
#include <poplar/HalfFloat.hpp>
#include <poplar/Vertex.hpp>

using namespace poplar;

template <typename T> class Dot : public Vertex {
public:
  Input<Vector<T>> x;
  Input<Vector<T, VectorLayout::ONE_PTR>> y;
  Output<T> s;

  void compute() {
    float sum = 0;
    for (unsigned i = 0; i < x.size(); ++i) sum += float(x[i]) * float(y[i]);
    *s = sum;
  }
};

// The rows of `a` start `lda` elements apart. Worker w takes the rows w, w + 6 and so on.
// It is right for floats. For halves it has a race, since a row of odd length shares a 32-bit word with the next.
template <typename T> class MatMul : public MultiVertex {
public:
  Input<Vector<T, VectorLayout::ONE_PTR>> a, b;
  Output<Vector<T, VectorLayout::ONE_PTR, 4>> c;
  unsigned short rows, inner, cols;
  unsigned lda;

  void compute(unsigned worker) {
    for (unsigned row = worker; row < rows; row += numWorkers())
      for (unsigned col = 0; col < cols; ++col) {
        float sum = 0;
        for (unsigned i = 0; i < inner; ++i) sum += float(a[row * lda + i]) * float(b[i * cols + col]);
        c[row * cols + col] = sum;
      }
  }
};

// y = alpha * a x + y, with `a` as a list of rows.
class Gemv : public Vertex {
public:
  Vector<Input<Vector<float, VectorLayout::SPAN, 8>>> a;
  Input<Vector<float>> x;
  InOut<Vector<float>> y;
  float alpha;

  void compute() {
    for (unsigned row = 0; row < a.size(); ++row) {
      float sum = 0;
      for (unsigned i = 0; i < a[row].size(); ++i) sum += a[row][i] * x[i];
      y[row] += alpha * sum;
    }
  }
};

// overread and mismatch: it takes each row to start where the one before it ends.
class GemvOfAdjacentRows : public Gemv {
public:
  void compute() {
    for (unsigned row = 0; row < a.size(); ++row) {
      const float *first = a[0].begin();
      float sum = 0;
      for (unsigned i = 0; i < x.size(); ++i) sum += first[row * x.size() + i] * x[i];
      y[row] += alpha * sum;
    }
  }
};

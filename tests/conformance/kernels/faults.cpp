// A vertex with the faults of faults.h, and a race.
#include <poplar/Vertex.hpp>

#include "faults.h"

using namespace poplar;

class Add : public MultiVertex {
public:
  Input<Vector<float>> a, b;
  Output<Vector<float>> sum;

  void compute(unsigned worker) {
    if (worker == 0 || sum.size() == RACE) add(&a[0], &b[0], &sum[0], sum.size());
  }
};

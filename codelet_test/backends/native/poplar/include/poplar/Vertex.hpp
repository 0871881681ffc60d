// A stand-in for Poplar's header: the base classes of a vertex, and the types of its fields.
#pragma once
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "HalfFloat.hpp"
#include "InOutTypes.hpp"
#include "Loops.hpp"
#include "QuarterFloat.hpp"
#include "VectorTypes.hpp"

namespace poplar {

// The number of the worker that is running.
inline unsigned ct_worker;

class Vertex {};
class SupervisorVertex {};
class MultiVertex {
public:
  static constexpr unsigned numWorkers() { return 6; }
};

template <bool IsSupervisor> using SupervisorVertexIf = std::conditional_t<IsSupervisor, SupervisorVertex, Vertex>;

} // namespace poplar

// The header for `half` on targets other than the IPU.
#pragma once
#include "HalfFloat.hpp"

namespace poplar {
using IeeeHalf = half;
}

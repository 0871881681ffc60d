// The IPU's own types: `half`, `quarter` and the vectors.
#pragma once
#include "poplar/QuarterFloat.hpp"
#include "short_vectors.hpp"

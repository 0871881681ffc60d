// The names of 8-bit floats, so that a file with such vertices compiles. Those vertices are never run.
#pragma once
#include "HalfFloat.hpp"

struct quarter {
  unsigned char ct_bits;
};

struct quarter_metadata {
  enum Format { f152, f143 } fmt;
  signed char scale;
};

namespace poplar {
using ::quarter;
using ::quarter_metadata;
using MetadataType = unsigned char;

inline quarter_metadata unpackMetadata(const MetadataType *) { __builtin_trap(); }
inline quarter toQuarter(float, quarter_metadata, bool = true) { __builtin_trap(); }
inline float toFloat(quarter, quarter_metadata) { __builtin_trap(); }
inline half toHalf(quarter, quarter_metadata) { __builtin_trap(); }
} // namespace poplar

// 8-bit floats. A code stands for its value in a format, times 2 to the power of a scale: these two are its metadata.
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
// Bit 7 is set for F143, and bits 0 to 5 are the signed scale.
using MetadataType = unsigned char;

// What every edge's getMetadata() points at.
inline MetadataType ct_metadata = 0x80;

inline quarter_metadata unpackMetadata(const MetadataType *packed) {
  return {*packed & 0x80 ? quarter_metadata::f143 : quarter_metadata::f152,
          static_cast<signed char>((*packed & 0x1F) - (*packed & 0x20))};
}

// Both formats have one NaN, and neither an infinity nor -0.
struct ct_quarter_format {
  static constexpr unsigned char sign = 0x80, nan = 0x80, largest = 0x7F;
  int mantissa_bits;
  // The subnormals are 2 to the power of this apart.
  int lowest_step;

  explicit ct_quarter_format(quarter_metadata metadata) {
    bool is_f143 = metadata.fmt == quarter_metadata::f143;
    mantissa_bits = is_f143 ? 3 : 2;
    lowest_step = (is_f143 ? -10 : -17) + metadata.scale;
  }
};

inline float toFloat(quarter value, quarter_metadata metadata) {
  ct_quarter_format format(metadata);
  if (value.ct_bits == format.nan) return __builtin_nanf("");
  int code = value.ct_bits & format.largest, exponent = code >> format.mantissa_bits;
  int doublings = exponent ? exponent - 1 : 0;
  float magnitude = __builtin_ldexpf(code - (doublings << format.mantissa_bits), format.lowest_step + doublings);
  return value.ct_bits & format.sign ? -magnitude : magnitude;
}

inline half toHalf(quarter value, quarter_metadata metadata) { return static_cast<half>(toFloat(value, metadata)); }

// Rounds to nearest, ties to even.
inline quarter toQuarter(float value, quarter_metadata metadata, bool nan_on_overflow = true) {
  ct_quarter_format format(metadata);
  if (!__builtin_isfinite(value)) return {format.nan};
  double steps = __builtin_ldexp(__builtin_fabs(value), -format.lowest_step);
  int doublings = steps < 2 << format.mantissa_bits ? 0 : __builtin_ilogb(steps) - format.mantissa_bits;
  int code = (doublings << format.mantissa_bits) + static_cast<int>(__builtin_nearbyint(__builtin_ldexp(steps, -doublings)));
  if (code > format.largest && nan_on_overflow) return {format.nan};
  if (code > format.largest) code = format.largest;
  return {static_cast<unsigned char>(code && value < 0 ? code | format.sign : code)};
}
} // namespace poplar

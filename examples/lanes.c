// Functions that take and return vectors in registers; simd.h says how to run one.
#include <math.h>

#include "simd.h"

// Adding 2^23 rounds away the fraction. From there up there is none, and a NaN must stay as it is.
static inline i32x4 is_small(f32x4 x) { return (f32x4)((u32x4)x & 0x7FFFFFFF) < 0x1p23f; }

static inline f32x4 floor_of_small(f32x4 x) {
  u32x4 sign = (u32x4)x & 0x80000000;
  f32x4 shift = (f32x4)(sign | 0x4B000000), nearest = (x + shift) - shift;
  return (f32x4)((u32x4)blend4(nearest > x, nearest - 1, nearest) | sign);
}

static inline int all_of(i32x4 mask) { return mask[0] & mask[1] & mask[2] & mask[3]; }

// correct: --call 'out[i] = floor4(a[i])' --lanes 4 --operation floor --data-type float
f32x4 floor4(f32x4 x) {
  if (all_of(is_small(x))) return floor_of_small(x);
  return (f32x4){floorf(x[0]), floorf(x[1]), floorf(x[2]), floorf(x[3])};
}

// The slow path is written for the large lanes, but the small ones take it too, and the negative ones are rounded up.
// mismatch: --call 'out[i] = floor4_truncating_slow_path(a[i])' --lanes 4 --operation floor --data-type float
f32x4 floor4_truncating_slow_path(f32x4 x) {
  if (all_of(is_small(x))) return floor_of_small(x);
  return (f32x4){truncf(x[0]), truncf(x[1]), truncf(x[2]), truncf(x[3])};
}

// The test for the slow path looks at lane 2 twice, and never at lane 3.
// mismatch: --call 'out[i] = floor4_missing_a_lane(a[i])' --lanes 4 --operation floor --data-type float
f32x4 floor4_missing_a_lane(f32x4 x) {
  i32x4 small = is_small(x);
  if (small[0] & small[1] & small[2] & small[2]) return floor_of_small(x);
  return (f32x4){floorf(x[0]), floorf(x[1]), floorf(x[2]), floorf(x[3])};
}

/* The arithmetic that PTX's instructions need and C lacks. Floats narrower than double are computed as doubles. */
#include <fenv.h>
#include <math.h>

enum rounding { NEAREST, TO_ZERO, DOWN, UP, NEAREST_AWAY };

static inline double from_f64(uint64_t bits) { return BITS_AS(double, uint64_t, bits); }
static inline uint64_t to_f64(double value) { return BITS_AS(uint64_t, double, value); }
static inline double from_f32(uint32_t bits) { return BITS_AS(float, uint32_t, bits); }
static inline double from_tf32(uint32_t bits) { return from_f32(bits >> 13 << 13); }
static inline double from_bf16(uint16_t bits) { return from_f32((uint32_t)bits << 16); }

static inline double from_f16(uint16_t bits) {
  uint64_t rest = bits & 0x7FFF;
  double size = rest < 0x400 ? rest * 0x1p-24 : from_f64((rest << 42) + ((1023ull - 15) << 52));
  if (rest >= 0x7C00) size = rest == 0x7C00 ? INFINITY : NAN;
  return bits >> 15 ? -size : size;
}

static inline double from_e5m2(uint8_t bits) { return from_f16(bits << 8); }

static inline double from_e4m3(uint8_t bits) {
  return (bits & 0x7F) == 0x7F ? NAN : 256 * from_f16((bits & 0x80) << 8 | (bits & 0x7F) << 7);
}

/* Returns the bits of a float with so many in its exponent and mantissa. A NaN has all of them set. */
static uint32_t narrowed(double value, int exponent_bits, int mantissa_bits, enum rounding rounding) {
  uint64_t bits = to_f64(value), sign = bits >> 63, all = (1ull << (exponent_bits + mantissa_bits)) - 1;
  if (isnan(value)) return all;
  /* How many binades it lies above the least normal number. A subnormal keeps fewer bits. */
  int biased = bits >> 52 & 0x7FF, binades = biased - 1023 + (1 << (exponent_bits - 1)) - 2;
  int dropped = 52 - mantissa_bits + (binades < 0 ? -binades : 0);
  if (dropped > 60) dropped = 60;
  uint64_t significand = (bits & ((1ull << 52) - 1)) | (uint64_t)(biased != 0) << 52;
  uint64_t kept = significand >> dropped, rest = significand - (kept << dropped), half = 1ull << (dropped - 1);

  int goes_outward = rounding == (sign ? DOWN : UP), is_nearest = rounding == NEAREST || rounding == NEAREST_AWAY;
  int is_past_half = rest > half || (rest == half && (rounding == NEAREST_AWAY || kept & 1));
  if (is_nearest ? is_past_half : goes_outward && rest) kept++;

  /* The leading 1, and a carry out of the mantissa, add to the exponent. E4M3 has a NaN in place of an infinity. */
  uint64_t code = kept + (binades < 0 ? 0 : (uint64_t)binades << mantissa_bits);
  uint64_t infinity = exponent_bits == 4 ? all : all >> mantissa_bits << mantissa_bits;
  if (code >= infinity) code = is_nearest || goes_outward || isinf(value) ? infinity : infinity - 1;
  return sign << (exponent_bits + mantissa_bits) | code;
}

static inline uint32_t to_f32(double value, enum rounding rounding) {
  if (rounding != NEAREST || isnan(value)) return narrowed(value, 8, 23, rounding);
  return BITS_AS(uint32_t, float, (float)value);
}

static inline uint32_t to_tf32(double value, enum rounding rounding) { return narrowed(value, 8, 10, rounding) << 13; }
static inline uint32_t to_f16(double value, enum rounding rounding) { return narrowed(value, 5, 10, rounding); }
static inline uint32_t to_bf16(double value, enum rounding rounding) { return narrowed(value, 8, 7, rounding); }
static inline uint32_t to_e5m2(double value, enum rounding rounding) { return narrowed(value, 5, 2, rounding); }
static inline uint32_t to_e4m3(double value, enum rounding rounding) { return narrowed(value, 4, 3, rounding); }

/* These keep only the sign of a subnormal. */
static inline uint64_t flushed_f64(uint64_t bits) { return bits & 0x7FFull << 52 ? bits : bits & 1ull << 63; }
static inline uint32_t flushed_f32(uint32_t bits) { return bits & 0x7F800000 ? bits : bits & 0x80000000; }
static inline uint16_t flushed_f16(uint16_t bits) { return bits & 0x7C00 ? bits : bits & 0x8000; }
static inline uint16_t flushed_bf16(uint16_t bits) { return bits & 0x7F80 ? bits : bits & 0x8000; }

static inline double saturated(double value) { return value > 1 ? 1 : value > 0 ? value : 0; }
static inline double rectified(double value) { return value > 0 || isnan(value) ? value : 0; }
static inline double clamped(double value, double most) { return fabs(value) > most ? copysign(most, value) : value; }

/* A NaN is ignored, and -0 is less than +0. */
static inline double lesser(double a, double b) { return isnan(b) || a < b || (a == b && signbit(a)) ? a : b; }
static inline double greater(double a, double b) { return isnan(b) || a > b || (a == b && !signbit(a)) ? a : b; }

/* Returns a + b rounded to odd, so that to round it to a narrower type is to round the exact sum. */
static inline double odd_sum(double a, double b, enum rounding rounding) {
  double sum = a + b, lost = (a - (sum - (sum - a))) + (b - (sum - a));
  if (sum == 0 && rounding == DOWN) return signbit(a) || signbit(b) ? -0.0 : 0.0;
  if (!isfinite(sum) || lost == 0 || to_f64(sum) & 1) return sum;
  return from_f64(to_f64(sum) + ((lost > 0) == (sum > 0) ? 1 : -1));
}

static inline double odd_integer(__int128 value) {
  return odd_sum((double)(int64_t)(value >> 32) * 0x1p32, (uint32_t)value, NEAREST);
}

/* For doubles. The operands are volatile, so that the operation stays between the two changes of mode. */
#define DIRECTED(rounding, x, y, z, expression)                                                   \
  ({                                                                                              \
    double first = x, second = y, third = z;                                                      \
    volatile double a = first, b = second, c = third;                                             \
    fesetround(rounding == TO_ZERO ? FE_TOWARDZERO : rounding == DOWN ? FE_DOWNWARD : FE_UPWARD); \
    volatile double result = expression;                                                          \
    fesetround(FE_TONEAREST);                                                                     \
    result;                                                                                       \
  })

static inline __int128 limited(__int128 value, __int128 least, __int128 most) {
  return value < least ? least : value > most ? most : value;
}

static inline __int128 integer_of(double whole, __int128 least, __int128 most, __int128 for_nan) {
  return isnan(whole) ? for_nan : whole <= (double)least ? least : whole >= (double)most ? most : (__int128)whole;
}

static inline uint64_t low_bits(int count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

static inline uint64_t reversed(uint64_t value, int width) {
  uint64_t result = 0;
  for (int bit = 0; bit < width; bit++) result = result << 1 | (value >> bit & 1);
  return result;
}

static inline uint64_t field_of(uint64_t value, int start, int length, int width, int is_signed) {
  int top = start + length < width ? start + length : width, taken = top > start ? top - start : 0;
  uint64_t field = taken ? value >> start & low_bits(taken) : 0;
  return is_signed && length && value >> (top - 1) & 1 ? field | ~low_bits(taken) : field;
}

static inline uint64_t with_field(uint64_t value, uint64_t field, int start, int length) {
  return value & ~(low_bits(length) << start) | (field & low_bits(length)) << start;
}

/* Returns where the nth bit that is set lies, counting from `base`: upward, or downward if n is negative. */
static inline int nth_set_bit(uint32_t mask, uint32_t base, int32_t n) {
  if (!n) return base < 32 && mask >> base & 1 ? base : -1;
  int step = n > 0 ? 1 : -1;
  for (uint32_t at = base; at < 32; at += step)
    if (mask >> at & 1 && !(n -= step)) return at;
  return -1;
}

static inline uint32_t permuted(uint64_t bytes, uint32_t selectors) {
  uint32_t result = 0;
  for (int at = 0; at < 4; at++, selectors >>= 4) {
    int8_t byte = bytes >> 8 * (selectors & 7);
    result |= (uint32_t)(uint8_t)(selectors & 8 ? byte >> 7 : byte) << 8 * at;
  }
  return result;
}

static inline uint32_t by_truth_table(uint32_t a, uint32_t b, uint32_t c, int table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

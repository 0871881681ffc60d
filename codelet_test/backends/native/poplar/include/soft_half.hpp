// `half` for the x86 compilers that lack _Float16: clang before 15 and gcc before 12.
#pragma once
#include <type_traits>

constexpr unsigned short ct_half_bits(double value) {
  auto wide = __builtin_bit_cast(unsigned long long, value);
  unsigned sign = wide >> 48 & 0x8000;
  int exponent = static_cast<int>(wide >> 52 & 0x7FF) - 1023;
  if (value != value) return sign | 0x7E00;
  if (exponent > 15) return sign | 0x7C00;
  if (exponent < -25) return sign;
  int subnormal_shift = exponent < -14 ? -14 - exponent : 0, dropped = 42 + subnormal_shift;
  auto digits = (wide & ((1ull << 52) - 1)) | 1ull << 52;
  auto rounded = (digits + (1ull << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  // The leading digit adds one to the exponent, and a carry another.
  return sign | (((exponent + subnormal_shift + 14) << 10) + rounded);
}

constexpr float ct_half_value(unsigned short bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 0x3FF;
  unsigned wide = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
  float magnitude = exponent ? __builtin_bit_cast(float, wide) : fraction * 0x1p-24f;
  return bits >> 15 ? -magnitude : magnitude;
}

#ifdef __clang__
// source.py makes __fp16 a full arithmetic type. The compiler calls these, and libgcc lacks them.
using half = __fp16;
extern "C" {
__attribute__((used)) inline float __gnu_h2f_ieee(unsigned short bits) { return ct_half_value(bits); }
__attribute__((used)) inline unsigned short __gnu_f2h_ieee(float value) { return ct_half_bits(value); }
__attribute__((used)) inline unsigned short __truncdfhf2(double value) { return ct_half_bits(value); }
}
#else
#define CT_HALF_IS_A_CLASS
struct half {
  half() = default;
  constexpr half(double value) : ct_bits(ct_half_bits(value)) {}
  constexpr operator float() const { return ct_half_value(ct_bits); }
  constexpr half operator-() const { return -static_cast<float>(*this); }

  unsigned short ct_bits;
};

// Half with half rounds to half. Any other mixture converts to float.
#define CT_OPERATOR(op)                                                                                                \
  template <class T, std::enable_if_t<std::is_same<T, half>::value, int> = 0> constexpr half operator op(T x, T y) {   \
    return static_cast<float>(x) op static_cast<float>(y);                                                             \
  }                                                                                                                    \
  template <class T> constexpr half &operator op##=(half &x, T y) { return x = x op y; }
CT_OPERATOR(+) CT_OPERATOR(-) CT_OPERATOR(*) CT_OPERATOR(/)
#undef CT_OPERATOR
#endif

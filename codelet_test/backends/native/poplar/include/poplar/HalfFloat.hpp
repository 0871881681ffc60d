// `half`, with its limits and maths. It is the compiler's own type where there is one, as on an IPU.
#pragma once
#include <cmath>
#include <cstdlib>
#include <limits>
#include <type_traits>

#if defined __FLT16_MAX__ && !(defined __aarch64__ && !defined __clang__ && __GNUC__ < 13)
using half = _Float16;
#elif defined __ARM_FP16_FORMAT_IEEE
using half = __fp16;
#else
#include "../soft_half.hpp"
#endif

namespace poplar {
using ::half;
template <class T> constexpr bool ct_is_half = std::is_same<T, half>::value;
// The result of a function of two numbers, of which at least one is a half.
template <class T, class U>
using ct_half_result = std::enable_if_t<ct_is_half<T> || ct_is_half<U>, decltype(T() + U())>;
} // namespace poplar

constexpr half operator""_h(long double value) { return static_cast<half>(static_cast<double>(value)); }
constexpr half operator""_h(unsigned long long value) { return static_cast<half>(static_cast<double>(value)); }

// Templates, so that a library's own overloads for the type win where it has them.
#define CT_OF_HALF(Result, name)                                                                                       \
  namespace std {                                                                                                      \
  template <class T, enable_if_t<poplar::ct_is_half<T>, int> = 0> Result name(T x) {                                   \
    return name(static_cast<float>(x));                                                                                \
  }                                                                                                                    \
  }                                                                                                                    \
  using std::name;
#define CT_UNARY(name) CT_OF_HALF(half, name)
#define CT_BINARY(name)                                                                                                \
  namespace std {                                                                                                      \
  template <class T, class U, class Result = poplar::ct_half_result<T, U>> Result name(T x, U y) {                     \
    return name(static_cast<double>(x), static_cast<double>(y));                                                       \
  }                                                                                                                    \
  }                                                                                                                    \
  using std::name;
CT_UNARY(abs) CT_UNARY(fabs) CT_UNARY(sqrt) CT_UNARY(cbrt) CT_UNARY(erf) CT_UNARY(erfc)
CT_UNARY(exp) CT_UNARY(exp2) CT_UNARY(expm1) CT_UNARY(log) CT_UNARY(log2) CT_UNARY(log10) CT_UNARY(log1p)
CT_UNARY(sin) CT_UNARY(cos) CT_UNARY(tan) CT_UNARY(asin) CT_UNARY(acos) CT_UNARY(atan)
CT_UNARY(sinh) CT_UNARY(cosh) CT_UNARY(tanh) CT_UNARY(asinh) CT_UNARY(acosh) CT_UNARY(atanh)
CT_UNARY(ceil) CT_UNARY(floor) CT_UNARY(trunc) CT_UNARY(round) CT_UNARY(rint) CT_UNARY(nearbyint)
CT_OF_HALF(bool, isnan) CT_OF_HALF(bool, isinf) CT_OF_HALF(bool, isfinite) CT_OF_HALF(bool, signbit)
CT_BINARY(pow) CT_BINARY(atan2) CT_BINARY(hypot) CT_BINARY(fmod) CT_BINARY(remainder)
CT_BINARY(fmax) CT_BINARY(fmin) CT_BINARY(fdim) CT_BINARY(copysign)
#undef CT_OF_HALF
#undef CT_UNARY
#undef CT_BINARY

#ifndef __STDCPP_FLOAT16_T__
template <> struct std::numeric_limits<half> : std::numeric_limits<float> {
  static constexpr int digits = 11, digits10 = 3, max_digits10 = 5;
  static constexpr int min_exponent = -13, max_exponent = 16, min_exponent10 = -4, max_exponent10 = 4;
  static constexpr half min() { return 0x1p-14f; }
  static constexpr half max() { return 65504.f; }
  static constexpr half lowest() { return -65504.f; }
  static constexpr half epsilon() { return 0x1p-10f; }
  static constexpr half denorm_min() { return 0x1p-24f; }
  static constexpr half infinity() { return __builtin_inff(); }
  static constexpr half quiet_NaN() { return __builtin_nanf(""); }
};
#endif

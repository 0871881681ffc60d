// The IPU's built-in functions that the host can run. dialect.py declares any other, so that reaching it is refused.
#pragma once
#include "arch/gc_tile_defines.h"
#include "ipu_vector_math"
#include "poplar/Vertex.hpp"

// A comparison sets all the bits of a lane, or none.
template <class T> T ct_mask(bool holds) {
  using Bits = std::conditional_t<sizeof(T) == 2, short, int>;
  return ct_lanes::bits_as<T>(static_cast<Bits>(holds ? -1 : 0));
}
inline unsigned ct_bits(float value) { return ct_lanes::bits_as<unsigned>(value); }
inline float ct_from_bits(unsigned value) { return ct_lanes::bits_as<float>(value); }
template <class T, class Bounds> T ct_clamp(T values, Bounds bounds) {
  auto bounded = [low = float(bounds[0]), high = float(bounds[1])](float x) {
    x = x < low ? low : x;
    return x > high ? high : x;
  };
  return ct_lanes::map<T>(bounded, values);
}

// In the global namespace itself, gcc lets no name that starts with __builtin_ be overloaded.
#define CT_GLOBAL(...) inline namespace ct_builtins { inline __VA_ARGS__ }
#define CT_ONE_TYPE(Result, name, parameters, ...)                                                                     \
  CT_GLOBAL(Result __builtin_ipu_##name parameters { return __VA_ARGS__; })                                            \
  namespace ipu { inline Result name parameters { return __VA_ARGS__; } }
// Most have three names: with their types, as __builtin_ipu_f32v2max; without, as __builtin_ipu_max; and ipu::max.
#define CT_BUILTIN(Result, typed, name, parameters, ...)                                                               \
  CT_GLOBAL(Result __builtin_ipu_##typed parameters { return __VA_ARGS__; })                                           \
  CT_ONE_TYPE(Result, name, parameters, __VA_ARGS__)
#ifdef CT_HALF_IS_A_CLASS
#define CT_WITH_HALVES(...)
#else
#define CT_WITH_HALVES(...) __VA_ARGS__
#endif

// Arithmetic and comparisons, lane by lane.
#define CT_LANES(T, prefix, name, formula)                                                                             \
  CT_BUILTIN(T, prefix##name, name, (T left, T right),                                                                 \
             ct_lanes::map<T>([](auto x, auto y) { return formula; }, left, right))
#define CT_BINARY(name, formula)                                                                                       \
  CT_LANES(float, f32, name, formula) CT_LANES(ct_float2, f32v2, name, formula)                                        \
  CT_WITH_HALVES(CT_LANES(ct_half2, f16v2, name, formula) CT_LANES(ct_half4, f16v4, name, formula))
#define CT_COMPARISON(name, op) CT_BINARY(name, ct_mask<decltype(x)>(x op y))
CT_BINARY(max, std::fmax(x, y))
CT_BINARY(min, std::fmin(x, y))
CT_BINARY(absadd, std::fabs(x) + std::fabs(y))
CT_BINARY(absmax, std::fmax(std::fabs(x), std::fabs(y)))
CT_COMPARISON(cmpeq, ==) CT_COMPARISON(cmpne, !=) CT_COMPARISON(cmplt, <)
CT_COMPARISON(cmple, <=) CT_COMPARISON(cmpgt, >) CT_COMPARISON(cmpge, >=)
CT_BUILTIN(float, f32clamp, clamp, (float x, ct_float2 bounds), ct_clamp(x, bounds))
CT_BUILTIN(ct_float2, f32v2clamp, clamp, (ct_float2 x, ct_float2 bounds), ct_clamp(x, bounds))
CT_BUILTIN(float, f32sigm, sigm, (float x), ipu::sigmoid(x))

// Functions that ipu_vector_math already has in the namespace.
#define CT_MATHS(name, function)                                                                                       \
  CT_GLOBAL(float __builtin_ipu_##name(float x) { return ipu::function(x); })                                          \
  CT_WITH_HALVES(CT_GLOBAL(ct_half2 __builtin_ipu_##name(ct_half2 x) { return ipu::function(x); })                     \
                 CT_GLOBAL(ct_half2 __builtin_ipu_f16v2##name(ct_half2 x) { return ipu::function(x); }))
CT_MATHS(exp, exp) CT_MATHS(exp2, exp2) CT_MATHS(ln, log) CT_MATHS(log2, log2) CT_MATHS(tanh, tanh)
namespace ipu {
template <class T> auto ln(T x) { return log(x); }
} // namespace ipu

#ifndef CT_HALF_IS_A_CLASS
CT_BUILTIN(ct_half2, f16v2clamp, clamp, (ct_half2 x, ct_half2 bounds), ct_clamp(x, bounds))
CT_BUILTIN(ct_half4, f16v4clamp, clamp, (ct_half4 x, ct_half2 bounds), ct_clamp(x, bounds))
CT_BUILTIN(ct_half2, f16v2sigm, sigm, (ct_half2 x), ipu::sigmoid(x))
// These combine neighbouring lanes.
CT_BUILTIN(float, f16v2sum, sum, (ct_half2 x), float(x[0]) + float(x[1]))
CT_BUILTIN(ct_float2, f16v4sum, sum, (ct_half4 x), ct_float2{float(x[0]) + float(x[1]), float(x[2]) + float(x[3])})
CT_BUILTIN(half, f16v2maxc, maxc, (ct_half2 x), std::fmax(float(x[0]), float(x[1])))
CT_BUILTIN(ct_half2, f16v4maxc, maxc, (ct_half4 x), ipu::max(ct_half2{x[0], x[2]}, ct_half2{x[1], x[3]}))
#endif

// Unlike a comparison, a test gives 1 or 0 in each lane.
#define CT_TEST_LANES(Result, T, suffix, name)                                                                         \
  CT_BUILTIN(Result, name##suffix, name, (T values),                                                                   \
             ct_lanes::map<Result>([](float x) { return std::name(x); }, values))
#define CT_TEST(name)                                                                                                  \
  CT_GLOBAL(int __builtin_ipu_##name(float x) { return std::name(x); })                                                \
  CT_GLOBAL(int __builtin_ipu_##name##_f32(float x) { return std::name(x); })                                          \
  namespace ipu {                                                                                                      \
  using std::name;                                                                                                     \
  }                                                                                                                    \
  CT_TEST_LANES(ct_int2, ct_float2, _v2f32, name)                                                                      \
  CT_WITH_HALVES(CT_TEST_LANES(ct_short2, ct_half2, _v2f16, name) CT_TEST_LANES(ct_short4, ct_half4, _v4f16, name))
CT_TEST(isnan) CT_TEST(isinf) CT_TEST(isfinite)

// Operations on bits. `and`, `or` and `not` are keywords, so they have no name in the namespace.
#define CT_BITWISE_AS(T, typed, name, ...)                                                                             \
  CT_GLOBAL(T typed(T x, T y) { return __VA_ARGS__; })                                                                 \
  CT_GLOBAL(T name(T x, T y) { return __VA_ARGS__; })
#define CT_BITWISE(name, op)                                                                                           \
  CT_BITWISE_AS(int, name##_i32, name, x op y)                                                                         \
  CT_BITWISE_AS(float, name##_f32, name, ct_from_bits(ct_bits(x) op ct_bits(y)))                                       \
  CT_BITWISE_AS(ct_float2, name##_v2f32, name, (ct_float2)((ct_int2)x op (ct_int2)y))                                  \
  CT_GLOBAL(int name(unsigned x, int y) { return x op y; })                                                            \
  CT_GLOBAL(int name(unsigned x, unsigned y) { return x op y; })
CT_BITWISE(__builtin_ipu_and, &) CT_BITWISE(__builtin_ipu_andc, &~) CT_BITWISE(__builtin_ipu_or, |)
CT_GLOBAL(float __builtin_ipu_not_f32(float x) { return ct_from_bits(~ct_bits(x)); })
CT_GLOBAL(ct_float2 __builtin_ipu_not_v2f32(ct_float2 x) { return (ct_float2) ~(ct_int2)x; })
CT_GLOBAL(float __builtin_ipu_not(float x) { return __builtin_ipu_not_f32(x); })
CT_GLOBAL(ct_float2 __builtin_ipu_not(ct_float2 x) { return __builtin_ipu_not_v2f32(x); })
namespace ipu {
template <class T, class U> auto andc(T x, U y) { return __builtin_ipu_andc(x, y); }
} // namespace ipu

// Shuffles.
CT_ONE_TYPE(ct_float2, sort4x32lo, (ct_float2 x, ct_float2 y), ct_float2{x[0], y[0]})
CT_ONE_TYPE(ct_float2, sort4x32hi, (ct_float2 x, ct_float2 y), ct_float2{x[1], y[1]})
CT_ONE_TYPE(ct_float2, roll32, (ct_float2 x, ct_float2 y), ct_float2{x[1], y[0]})
CT_ONE_TYPE(unsigned, roll8r, (unsigned x, unsigned y), x >> 8 | y << 24)
CT_ONE_TYPE(unsigned, shuf8x8lo, (unsigned x, unsigned y),
            (x & 0xFF) | (y & 0xFF) << 8 | (x & 0xFF00) << 8 | (y & 0xFF00) << 16)
CT_ONE_TYPE(unsigned, shuf8x8hi, (unsigned x, unsigned y), __builtin_ipu_shuf8x8lo(x >> 16, y >> 16))

// Of the control registers, only the worker's number is modelled. The optimiser drops the refusal for that index.
extern "C" unsigned ct_other_register() __asm__("ct_not_run___builtin_ipu_get");
CT_GLOBAL(unsigned __builtin_ipu_get_worker_id() { return poplar::ct_worker; })
CT_GLOBAL(__attribute__((always_inline)) unsigned __builtin_ipu_get(unsigned index) {
  return index == CSR_W_WSR__INDEX ? poplar::ct_worker : ct_other_register();
})

#undef CT_GLOBAL
#undef CT_BUILTIN
#undef CT_ONE_TYPE
#undef CT_WITH_HALVES
#undef CT_LANES
#undef CT_BINARY
#undef CT_COMPARISON
#undef CT_MATHS
#undef CT_TEST_LANES
#undef CT_TEST
#undef CT_BITWISE_AS
#undef CT_BITWISE

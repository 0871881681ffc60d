// The IPU compiler's vector types. A file may declare its own, so dialect.py gives these their plain names.
#pragma once
#include "poplar/HalfFloat.hpp"

// No type needs more than 8 bytes of alignment on an IPU.
#define CT_ALIGNED(bytes) aligned((bytes) < 8 ? (bytes) : 8)
#define CT_VECTOR(Element, name, lanes)                                                                                \
  typedef Element ct_##name##lanes                                                                                     \
      __attribute__((vector_size(lanes * sizeof(Element)), CT_ALIGNED(lanes * sizeof(Element))));
#define CT_VECTORS(Element, name) CT_VECTOR(Element, name, 2) CT_VECTOR(Element, name, 4) CT_VECTOR(Element, name, 8)
CT_VECTORS(float, float)
CT_VECTORS(int, int)
CT_VECTORS(unsigned, uint)
CT_VECTORS(short, short)
CT_VECTORS(unsigned short, ushort)
CT_VECTORS(char, char)
CT_VECTORS(unsigned char, uchar)
// An IPU's long has 32 bits, yet files overload on int2 and long2. wchar_t is the host's only other such signed type.
CT_VECTORS(wchar_t, long)
CT_VECTORS(long long, longlong)
#ifndef CT_HALF_IS_A_CLASS
CT_VECTORS(half, half)
#endif
#undef CT_VECTORS
#undef CT_VECTOR

namespace ct_lanes {

template <class V> using element = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V> constexpr unsigned count = sizeof(V) / sizeof(element<V>);

template <class V, class = void> constexpr bool is_vector = false;
template <class V> constexpr bool is_vector<V, std::void_t<element<V>>> = !std::is_class_v<V> && !std::is_pointer_v<V>;
template <class V> using if_vector = std::enable_if_t<is_vector<V>, V>;

// A scalar stands for itself in every lane.
template <class V> auto lane(V value, [[maybe_unused]] unsigned index) {
  if constexpr (is_vector<V>) return static_cast<element<V>>(value[index]);
  else return value;
}

template <class Result, class Function, class... Values> Result map(Function function, Values... values) {
  if constexpr (is_vector<Result>) {
    Result result = {};
    for (unsigned i = 0; i < count<Result>; i++) result[i] = function(lane(values, i)...);
    return result;
  } else {
    return function(values...);
  }
}

template <class To, class From> To bits_as(From value) { return __builtin_bit_cast(To, value); }

} // namespace ct_lanes

// C++ kernels, correct and faulty. simd.h says how to run one.
#include "simd.h"

namespace kernels {

template <class T> struct Pack {
  typedef T Vector __attribute__((vector_size(16)));
  static constexpr size_t lanes = 16 / sizeof(T);
  static Vector load(const T *from) { return LOAD(Vector, from); }
};

// One template for every type, called with a lambda.
// correct: --call 'kernels::zip(a, b, out, n, [](auto x, auto y) { return x * y; })' --operation mul --data-type double
template <class T, class Function> void zip(const T *a, const T *b, T *out, size_t n, Function function) {
  size_t i = 0;
  for (; i + Pack<T>::lanes <= n; i += Pack<T>::lanes)
    STORE(out + i, function(Pack<T>::load(a + i), Pack<T>::load(b + i)));
  for (; i < n; i++) out[i] = function(a[i], b[i]);
}

// A scratch buffer on the heap, of the right size.
// correct: --call 'kernels::convert(a, out, n)' --data-type double --cast int16
template <class From, class To> void convert(const From *a, To *out, size_t n) {
  To *scratch = new To[n];
  for (size_t i = 0; i < n; i++) scratch[i] = static_cast<To>(a[i]);
  memcpy(out, scratch, n * sizeof(To));
  delete[] scratch;
}

// The tail's start is worked out for four lanes, whatever the type.
// unwritten: --call 'kernels::add_four_lanes(a, b, out, n)' --operation add --data-type uint16
template <class T> void add_four_lanes(const T *a, const T *b, T *out, size_t n) {
  for (size_t i = 0; i + Pack<T>::lanes <= n; i += Pack<T>::lanes)
    STORE(out + i, Pack<T>::load(a + i) + Pack<T>::load(b + i));
  for (size_t i = n / 4 * 4; i < n; i++) out[i] = a[i] + b[i];
}

struct TooLong {};

// Nothing catches what it throws once its fixed buffer is too small.
// crash: --call 'kernels::negate_throwing(a, out, n)' --operation neg --data-type float
template <class T> void negate_throwing(const T *a, T *out, size_t n) {
  static T buffer[4096];
  if (n > 4096) throw TooLong();
  for (size_t i = 0; i < n; i++) buffer[i] = -a[i];
  memcpy(out, buffer, n * sizeof(T));
}

}  // namespace kernels

// Prints a line for each field of a vertex, which fields.py reads.
#pragma once
#include <new>
#include <utility>

#include "describe.hpp"

namespace ct_poplar {

template <class T> constexpr const char *kind_of() {
  if (std::is_same<T, quarter>::value) return "quarter";
  if (std::is_same<T, bool>::value) return "bool";
  if (std::is_same<T, half>::value || std::is_floating_point<T>::value) return "float";
  if (std::is_integral<T>::value) return std::is_signed<T>::value ? "signed" : "unsigned";
  return "other";
}

template <class V, class... Arguments>
auto has_compute(int) -> decltype(std::declval<V &>().compute(Arguments()...), std::true_type());
template <class V, class... Arguments> std::false_type has_compute(long);

// Why the class can't be run as a vertex, or null if it can.
template <class V> constexpr const char *obstacle() {
  if constexpr (std::is_polymorphic<V>::value) {
    return "it has virtual functions, which need a constructor to have run; make them plain ones";
  } else if constexpr (is_multi_vertex<V>) {
    if (!decltype(has_compute<V, unsigned>(0))::value) return "a MultiVertex needs a method compute(unsigned worker)";
  } else if (!decltype(has_compute<V>(0))::value) {
    return "it needs a method compute(), with no parameter unless it derives from MultiVertex";
  }
  return nullptr;
}

template <class V> struct probe {
  // Constructed over zeros and over ones, the two agree in the bytes that have an initial value.
  alignas(V) unsigned char copies[2][sizeof(V)];

  probe() {
    for (int i = 0; i < 2; i++) {
      __builtin_memset(copies[i], -i, sizeof(V));
      if constexpr (std::is_default_constructible<V>::value) new (copies[i]) V;
    }
    if (const char *reason = obstacle<V>()) __builtin_printf("obstacle %s\n", reason);
    __builtin_printf("workers %u\n", is_multi_vertex<V> ? poplar::MultiVertex::numWorkers() : 1);
  }

  template <class F, class Owner, std::enable_if_t<!std::is_function<F>::value, int> = 0>
  void print(const char *name, F Owner::*member) {
    using type = describe<F>;
    using element = element_of<F>;
    long offset = (unsigned char *)&((Owner *)copies[0]->*member) - copies[0];
    offset += (unsigned char *)(Owner *)(V *)copies[0] - copies[0];
    __builtin_printf("field %s %ld %d %u %s %zu %u %d %d =", name, offset, type::way, type::rank, kind_of<element>(),
                     sizeof(element), type::alignment, type::has_size, type::is_short);
    if (is_plain<F> && !std::is_pointer<F>::value && copies[0][offset] == copies[1][offset])
      for (unsigned i = 0; i < sizeof(F); i++) __builtin_printf("%02x", copies[0][offset + i]);
    __builtin_printf("\n");
  }
};

} // namespace ct_poplar

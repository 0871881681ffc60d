// Gives a vertex's fields their operands and values, and runs it.
#pragma once
#include <cstdio>
#include <cstdlib>

#include "../../runtime/call.h"
#include "describe.hpp"

namespace ct_poplar {

// No constructor is called, since Poplar's are often declared and never defined.
template <class V> class instance {
public:
  explicit instance(const ct_call *call) : call(call) {}
  ~instance() {
    while (block_count) std::free(blocks[--block_count]);
  }

  V *operator->() { return reinterpret_cast<V *>(storage); }

  template <class F> void set_bytes(const F &field, const char *bytes) {
    __builtin_memcpy((void *)&field, bytes, sizeof field);
  }

  template <class F, class... Values> void set(const F &field, Values... values) {
    using element = element_of<F>;
    if constexpr (!is_plain<F>) {
      element *elements = allocate<element>(sizeof...(values), describe<F>::alignment), *next = elements;
      ((*next++ = static_cast<element>(values)), ...);
      point(field, elements, sizeof...(values));
    } else if constexpr (std::is_array<F>::value) {
      F array = {static_cast<std::remove_all_extents_t<F>>(values)...};
      set_bytes(field, (const char *)&array);
    } else if constexpr (std::is_aggregate<F>::value) {
      F value = {values...};
      set_bytes(field, (const char *)&value);
    } else {
      F value = F(values...);
      set_bytes(field, (const char *)&value);
    }
  }

  template <class F> void set_row_lengths(const F &field, unsigned element_size) {
    auto *lengths = allocate<element_of<F>>(call->ct_row_count, describe<F>::alignment);
    for (std::size_t row = 0; row < call->ct_row_count; row++)
      lengths[row] = call->ct_bytes[row * call->ct_operands] / element_size;
    point(field, lengths, call->ct_row_count);
  }

  template <class F> void connect(const F &field, unsigned operand, std::size_t first = 0) {
    using element = element_of<F>;
    if constexpr (describe<F>::rank < 2) {
      point(field, (element *)call->ct_rows[operand] + first, call->ct_bytes[operand] / sizeof(element));
    } else {
      auto *rows = allocate_items(field, call->ct_row_count);
      for (std::size_t row = 0; row < call->ct_row_count; row++) connect(rows[row], row * call->ct_operands + operand);
    }
  }

  void run(unsigned worker) {
    poplar::ct_worker = worker;
    // The compiler must not take a const field to have kept its first value.
    __asm__ volatile("" : : "r"(storage) : "memory");
    ct_begin();
    if constexpr (std::is_void<decltype(compute(worker))>::value) {
      compute(worker);
    } else if (!compute(worker)) {
      std::fputs("compute() returned false\n", stderr);
      std::_Exit(1);
    }
    ct_end();
  }

private:
  auto compute([[maybe_unused]] unsigned worker) {
    if constexpr (is_multi_vertex<V>) return (*this)->compute(worker);
    else return (*this)->compute();
  }

  template <class F, class T> void point(const F &field, T *elements, std::size_t count) {
    using item = std::remove_pointer_t<decltype(field.ct_data)>;
    if constexpr (is_plain<item>) {
      const_cast<F &>(field).ct_data = elements;
      if constexpr (describe<F>::rank > 0) const_cast<F &>(field).ct_size = count;
    } else {
      auto *edges = allocate_items(field, count);
      for (std::size_t i = 0; i < count; i++) edges[i].ct_data = elements + i;
    }
  }

  template <class F> auto *allocate_items(const F &field, std::size_t count) {
    using item = std::remove_pointer_t<decltype(field.ct_data)>;
    const_cast<F &>(field).ct_size = count;
    return const_cast<F &>(field).ct_data = allocate<item>(count, alignof(item));
  }

  // Each on the heap and of its exact size, so that AddressSanitizer sees an index past the end.
  template <class T> T *allocate(std::size_t count, unsigned alignment) {
    if (posix_memalign(&blocks[block_count], larger(alignment, 16), count * sizeof(T))) std::abort();
    return static_cast<T *>(blocks[block_count++]);
  }

  const ct_call *call;
  // A field needs two blocks at most, and is then two words long.
  void *blocks[sizeof(V) / sizeof(void *) + 1];
  unsigned block_count = 0;
  // Last, so that an overrun of the vertex's own array leaves the object.
  alignas(V) unsigned char storage[sizeof(V)] = {};
};

} // namespace ct_poplar

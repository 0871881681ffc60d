// Gives a vertex's fields their operands and values, and runs it.
#pragma once
#include <cstdio>
#include <cstdlib>

#include "../../runtime/call.h"
#include "describe.hpp"

namespace ct_poplar {

// A quarter converts only with its metadata.
template <class To, class From> To converted(const From &value) {
  constexpr bool to_quarter = std::is_same<std::remove_cv_t<To>, quarter>::value;
  if constexpr (to_quarter == std::is_same<From, quarter>::value) return static_cast<To>(value);
  else if constexpr (to_quarter) return poplar::toQuarter(value, poplar::unpackMetadata(&poplar::ct_metadata));
  else return static_cast<To>(poplar::toFloat(value, poplar::unpackMetadata(&poplar::ct_metadata)));
}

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

  template <class F, class... Values> void set(const F &field, const char *name, Values... values) {
    using element = element_of<F>;
    if constexpr (!is_plain<F>) {
      auto [next, needs_values] = scratch<F>(name, sizeof...(values));
      point(field, next, sizeof...(values));
      if (needs_values) ((*next++ = converted<element>(values)), ...);
    } else if constexpr (sizeof...(values) == 1 && (std::is_same<F, quarter>::value || std::is_same<F, float>::value)) {
      F value = converted<F>(values...);
      set_bytes(field, (const char *)&value);
    } else if constexpr (std::is_array<F>::value) {
      F array = {converted<std::remove_all_extents_t<F>>(values)...};
      set_bytes(field, (const char *)&array);
    } else if constexpr (std::is_aggregate<F>::value) {
      F value = {values...};
      set_bytes(field, (const char *)&value);
    } else {
      F value = F(values...);
      set_bytes(field, (const char *)&value);
    }
  }

  // `length_of` takes a row's index, and `value_of` an element's. Without the latter, the elements hold rubbish.
  template <class F, class Length, class Value>
  void set_buffer(const F &field, const char *name, std::ptrdiff_t row_count, Length length_of, Value value_of) {
    if constexpr (describe<F>::rank < 2) {
      fill(field, name, length_of(0), value_of);
    } else {
      auto *rows = allocate_items(field, row_count > 0 ? row_count : 0);
      for (std::ptrdiff_t row = 0; row < row_count; row++) fill(rows[row], name, length_of(row), value_of);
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

  // The rows of a matrix, which start `step` elements apart.
  template <class F> void connect_rows(const F &field, unsigned operand, std::size_t count, std::size_t length, std::size_t step) {
    auto *rows = allocate_items(field, count);
    for (std::size_t row = 0; row < count; row++)
      point(rows[row], (element_of<F> *)call->ct_rows[operand] + (length ? row * step : 0), length);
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
  template <class T> struct buffer {
    T *elements;
    bool needs_values;
  };

  // A later worker finds what the earlier ones left.
  template <class F> buffer<element_of<F>> scratch(const char *name, std::size_t count) {
    int is_new;
    unsigned alignment = larger(larger(describe<F>::alignment, alignof(element_of<F>)), 16);
    void *start = ct_scratch(scratch_count++, count * sizeof(element_of<F>), alignment, name, &is_new);
    return {static_cast<element_of<F> *>(start), is_new || !is_multi_vertex<V>};
  }

  template <class F, class Value> void fill(const F &field, const char *name, std::ptrdiff_t length, Value value_of) {
    if (length < 0) length = 0;
    auto [elements, needs_values] = scratch<F>(name, length);
    point(field, elements, length);
    if (!needs_values) return;
    if constexpr (std::is_null_pointer<Value>::value) {
      // Large floats, of either sign.
      __builtin_memset((void *)elements, call->ct_n % 2 ? 0x7B : 0xFB, length * sizeof *elements);
    } else {
      for (std::ptrdiff_t i = 0; i < length; i++) elements[i] = converted<element_of<F>>(value_of(i));
    }
  }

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
  unsigned block_count = 0, scratch_count = 0;
  // Last, so that an overrun of the vertex's own array leaves the object.
  alignas(V) unsigned char storage[sizeof(V)] = {};
};

} // namespace ct_poplar

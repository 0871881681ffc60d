// What the declared type of a vertex's field says about it.
#pragma once
#include <poplar/Vertex.hpp>

namespace ct_poplar {
using poplar::VectorLayout;

// As `Direction` in fields.py.
enum direction { STATE, INPUT, OUTPUT, IN_OUT };

constexpr unsigned larger(unsigned x, unsigned y) { return x > y ? x : y; }

template <class T> struct describe {
  using element = T;
  static constexpr direction way = STATE;
  static constexpr unsigned rank = 0, alignment = 1;
  // Of the vector that holds the elements.
  static constexpr bool has_size = false, is_short = false;
};
template <class T> struct describe<const T> : describe<T> {};

template <class T, VectorLayout Layout, unsigned Alignment, bool Interleaved>
struct describe<poplar::Vector<T, Layout, Alignment, Interleaved>> : describe<T> {
  using inner = describe<T>;
  static constexpr unsigned scale = Layout == VectorLayout::SCALED_PTR32    ? 4
                                    : Layout == VectorLayout::SCALED_PTR64  ? 8
                                    : Layout == VectorLayout::SCALED_PTR128 ? 16
                                                                            : 1;
  static constexpr unsigned rank = inner::rank + 1;
  static constexpr unsigned alignment = inner::rank || inner::way ? inner::alignment : larger(Alignment, scale);
  static constexpr bool is_short = inner::rank ? inner::is_short : Layout == VectorLayout::SHORT_SPAN;
  static constexpr bool has_size = inner::rank ? inner::has_size : is_short || Layout == VectorLayout::SPAN;
};

template <class T, poplar::VectorListLayout Layout, unsigned Alignment, bool Interleaved>
struct describe<poplar::VectorList<T, Layout, Alignment, Interleaved>>
    : describe<poplar::Vector<poplar::Vector<T, VectorLayout::SPAN, Alignment>>> {};

template <class T, unsigned Alignment, direction Way> struct describe_edge : describe<T> {
  static constexpr direction way = Way;
  static constexpr unsigned alignment = larger(Alignment, describe<T>::alignment);
};
template <class T, unsigned A> struct describe<poplar::Input<T, A>> : describe_edge<T, A, INPUT> {};
template <class T, unsigned A> struct describe<poplar::Output<T, A>> : describe_edge<T, A, OUTPUT> {};
template <class T, unsigned A> struct describe<poplar::InOut<T, A>> : describe_edge<T, A, IN_OUT> {};

template <class F> using element_of = typename describe<F>::element;
template <class F> constexpr bool is_plain = describe<F>::rank == 0 && describe<F>::way == STATE;
template <class V> constexpr bool is_multi_vertex = std::is_base_of<poplar::MultiVertex, V>::value;

} // namespace ct_poplar

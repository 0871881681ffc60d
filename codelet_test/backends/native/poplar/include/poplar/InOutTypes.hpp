// Edges: a vertex's inputs and outputs, each a scalar, a vector or a list of vectors.
#pragma once
#include "VectorTypes.hpp"

namespace poplar {

template <class T> struct ct_scalar {
  T &operator*() const { return *ct_data; }
  T *operator->() const { return ct_data; }
  operator T &() const { return *ct_data; }
  MetadataType *getMetadata() const { return &ct_metadata; }

  T *ct_data;
};

template <class T> struct ct_writable : ct_scalar<T> {
  template <class U> T &operator+=(const U &value) const { return **this += value; }
  template <class U> T &operator-=(const U &value) const { return **this -= value; }
  template <class U> T &operator*=(const U &value) const { return **this *= value; }
  template <class U> T &operator/=(const U &value) const { return **this /= value; }
  template <class U> T &operator%=(const U &value) const { return **this %= value; }
  template <class U> T &operator&=(const U &value) const { return **this &= value; }
  template <class U> T &operator|=(const U &value) const { return **this |= value; }
  template <class U> T &operator^=(const U &value) const { return **this ^= value; }
  template <class U> T &operator<<=(const U &value) const { return **this <<= value; }
  template <class U> T &operator>>=(const U &value) const { return **this >>= value; }
};

template <class T, unsigned Alignment = 1> class Input : public ct_scalar<const T> {};

template <class T, unsigned Alignment = 1> class Output : public ct_writable<T> {
public:
  T &operator=(const T &value) const { return **this = value; }
  T &operator=(const Output &other) const { return **this = *other; }
};

template <class T, unsigned Alignment = 1> class InOut : public ct_writable<T> {
public:
  T &operator=(const T &value) const { return **this = value; }
  T &operator=(const InOut &other) const { return **this = *other; }
};

// An input's elements are not const, since codelets cast their addresses freely. A store to one is found when it runs.
#define CT_VECTOR_EDGE(Edge, Container, LayoutType)                                                                    \
  template <class T, LayoutType Layout, unsigned Alignment, bool Interleaved>                                          \
  class Edge<Container<T, Layout, Alignment, Interleaved>> : public Container<T, Layout, Alignment, Interleaved> {}
CT_VECTOR_EDGE(Input, Vector, VectorLayout);
CT_VECTOR_EDGE(Output, Vector, VectorLayout);
CT_VECTOR_EDGE(InOut, Vector, VectorLayout);
CT_VECTOR_EDGE(Input, VectorList, VectorListLayout);
CT_VECTOR_EDGE(Output, VectorList, VectorListLayout);
CT_VECTOR_EDGE(InOut, VectorList, VectorListLayout);
#undef CT_VECTOR_EDGE

} // namespace poplar

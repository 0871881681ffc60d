// Vectors. Every layout is a host pointer here, but offers only what it does on an IPU.
#pragma once
#include <cstddef>

#include "QuarterFloat.hpp"

namespace poplar {

namespace layout {
enum class Vector { SPAN, SHORT_SPAN, ONE_PTR, SCALED_PTR32, SCALED_PTR64, SCALED_PTR128, COMPACT_PTR };
enum class VectorList { DELTAN, DELTANELEMENTS, COMPACT_DELTAN };
} // namespace layout
using VectorLayout = layout::Vector;
using VectorListLayout = layout::VectorList;

template <class T, VectorLayout Layout = VectorLayout::SPAN, unsigned Alignment = 1, bool Interleaved = false>
class Vector {
public:
  using value_type = T;
  using iterator = T *;
  using const_iterator = const T *;

  // Addresses have 32 bits on an IPU, so an unsigned index that wraps round is a negative one.
  T &operator[](std::ptrdiff_t index) const { return ct_data[static_cast<int>(index)]; }
  unsigned size() const {
    static_assert(Layout == VectorLayout::SPAN || Layout == VectorLayout::SHORT_SPAN,
                  "only a SPAN or SHORT_SPAN vector knows its size");
    return ct_size;
  }
  bool empty() const { return size() == 0; }
  T *data() const { return ct_data; }
  T *begin() const { return ct_data; }
  T *end() const { return ct_data + size(); }
  // An edge can be used as a pointer to its vector: x->size(), (*x)[i].
  const Vector *operator->() const { return this; }
  const Vector &operator*() const { return *this; }
  MetadataType *getMetadata() const { return &ct_metadata; }

  T *ct_data;
  unsigned ct_size;
};

template <class T, VectorListLayout Layout, unsigned Alignment = 1, bool Interleaved = false>
class VectorList : public Vector<Vector<T, VectorLayout::SPAN, Alignment>> {};

} // namespace poplar

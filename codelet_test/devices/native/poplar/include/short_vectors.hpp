// The IPU compiler's vector types. A file may define its own, so these are included only where it uses them unasked.
#pragma once
#include "poplar/HalfFloat.hpp"

#define CT_VECTORS(Element, name)                                                                                      \
  typedef Element name##2 __attribute__((vector_size(2 * sizeof(Element))));                                           \
  typedef Element name##4 __attribute__((vector_size(4 * sizeof(Element)), aligned(sizeof(Element) > 1 ? 8 : 4)));
CT_VECTORS(float, float)
CT_VECTORS(int, int)
CT_VECTORS(unsigned, uint)
CT_VECTORS(short, short)
CT_VECTORS(unsigned short, ushort)
CT_VECTORS(char, char)
CT_VECTORS(unsigned char, uchar)
#ifndef CT_HALF_IS_A_CLASS
CT_VECTORS(half, half)
#endif
#undef CT_VECTORS

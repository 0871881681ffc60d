/* Types and conversions for the shim of a plain --call. It comes after the user's files, and includes nothing. */
#include "call.h"

#define CT_HELPER static __inline__ __attribute__((unused))
#define CT_QUOTE(...) #__VA_ARGS__
#define CT_STRING(...) CT_QUOTE(__VA_ARGS__)
/* Stops the compiler with the text of its argument, macros expanded. */
#define CT_SHOW(...) _Pragma(CT_STRING(GCC error CT_STRING(__VA_ARGS__)))

/* How a half is stored, and what an element of halves is in an expression. */
typedef __UINT16_TYPE__ ct_bits16;
typedef __UINT32_TYPE__ ct_bits32;
#if defined __FLT16_MAX__ && !(defined __cplusplus && defined __aarch64__ && !defined __clang__ && __GNUC__ < 13)
__extension__ typedef _Float16 ct_half, ct_half_value;
#elif defined __ARM_FP16_FORMAT_IEEE
typedef __fp16 ct_half;
typedef float ct_half_value;
#else
typedef ct_bits16 ct_half;
typedef float ct_half_value;
#endif

/* The conversions work on bits, since the compiler may have no such type, and may have been given -ffast-math. */
CT_HELPER ct_bits16 ct_bits_at(const void *place) {
  ct_bits16 bits;
  __builtin_memcpy(&bits, place, 2);
  return bits;
}

CT_HELPER void ct_store(void *place, ct_bits16 bits) { __builtin_memcpy(place, &bits, 2); }

CT_HELPER float ct_float_of(ct_bits32 bits) {
  float value;
  __builtin_memcpy(&value, &bits, 4);
  return value;
}

CT_HELPER float ct_value_of_bfloat16(ct_bits32 bits) { return ct_float_of(bits << 16); }

CT_HELPER float ct_value_of_half(ct_bits32 bits) {
  ct_bits32 sign = bits >> 15 << 31, rest = bits & 0x7FFF, exponent = 113;
  if (rest == 0) return ct_float_of(sign);
  if (rest >= 0x7C00) return ct_float_of(sign | 0x7F800000 | rest << 13);
  for (; rest < 0x400; rest <<= 1) exponent--;
  return ct_float_of(sign | ((rest << 13) + ((exponent - 1) << 23)));
}

/* A float's bits, rounded to odd, so that rounding them once more is as good as rounding the value itself. */
CT_HELPER ct_bits32 ct_rounded_to_odd(long double value) {
  float nearest = (float)value;
  ct_bits32 bits;
  __builtin_memcpy(&bits, &nearest, 4);
  if ((bits & 0x7FFFFFFF) >= 0x7F800000 || nearest == value) return bits;
  return (bits - (__builtin_fabsl(nearest) > __builtin_fabsl(value))) | 1;
}

CT_HELPER ct_bits32 ct_shifted_to_even(ct_bits32 bits, ct_bits32 shift) {
  return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

CT_HELPER ct_bits16 ct_bits_of_bfloat16(long double value) {
  ct_bits32 bits = ct_rounded_to_odd(value);
  return (ct_bits16)((bits & 0x7FFFFFFF) > 0x7F800000 ? bits >> 16 | 0x40 : ct_shifted_to_even(bits, 16));
}

CT_HELPER ct_bits16 ct_bits_of_half(long double value) {
  ct_bits32 bits = ct_rounded_to_odd(value), rest = bits & 0x7FFFFFFF, exponent = rest >> 23;
  ct_bits32 magnitude = rest > 0x7F800000 ? 0x7E00
                        : exponent > 142  ? 0x7C00
                        : exponent > 112  ? ct_shifted_to_even(rest - (112u << 23), 13)
                        : exponent > 101  ? ct_shifted_to_even((rest & 0x7FFFFF) | 0x800000, 126 - exponent)
                                          : 0;
  return (ct_bits16)(bits >> 31 << 15 | magnitude);
}

#ifdef __cplusplus
#define CT_AUTO auto
#define CT_BOOL bool
#else
#define CT_AUTO __auto_type
#define CT_BOOL _Bool
#endif

/* The type `char` holds signed values, also where C's own is unsigned, as on Arm. */
#ifdef __CHAR_UNSIGNED__
#define CT_CHAR signed char
#else
#define CT_CHAR char
#endif

/* A wider float is converted to the narrow format. Anything else, an integer or a struct, carries the format's bits. */
#define CT_STORE_NARROW(place, result, convert)                                                                    \
  __extension__({                                                                                                  \
    CT_AUTO ct_result = (result);                                                                                  \
    union { ct_bits16 ct_bits; float ct_single; double ct_double; long double ct_long; } ct_any = {0};             \
    __builtin_memcpy(&ct_any, &ct_result, sizeof ct_result < sizeof ct_any ? sizeof ct_result : sizeof ct_any);    \
    if (__builtin_classify_type(ct_result) == __builtin_classify_type(0.0) && sizeof ct_result > 2)                \
      ct_store(place, convert(sizeof ct_result == 4   ? ct_any.ct_single                                           \
                              : sizeof ct_result == 8 ? ct_any.ct_double                                           \
                                                      : ct_any.ct_long));                                          \
    else                                                                                                           \
      ct_store(place, ct_any.ct_bits);                                                                             \
  })

#ifdef __cplusplus
/* C++ converts no pointer to another by itself. */
struct ct_any_pointer {
  void *address;
  template <class T> operator T *() const { return static_cast<T *>(address); }
};
#endif

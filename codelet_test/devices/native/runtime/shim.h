/* Types and conversions for the shim of a plain --call. It comes after the user's files, and includes nothing. */
#include "call.h"

typedef __UINT16_TYPE__ ct_bits16;
#if defined __FLT16_MAX__ && !(defined __cplusplus && defined __aarch64__ && !defined __clang__ && __GNUC__ < 13)
typedef _Float16 ct_half;
#elif defined __ARM_FP16_FORMAT_IEEE
typedef __fp16 ct_half;
#else
typedef ct_bits16 ct_half;
#endif

static inline float ct_value_of_bfloat16(ct_bits16 bits) {
  __UINT32_TYPE__ wide = (__UINT32_TYPE__)bits << 16;
  float value;
  __builtin_memcpy(&value, &wide, 4);
  return value;
}

static inline ct_bits16 ct_bits_of_bfloat16(float value) {
  __UINT32_TYPE__ wide;
  __builtin_memcpy(&wide, &value, 4);
  return value != value ? 0x7FC0 : (ct_bits16)((wide + 0x7FFF + (wide >> 16 & 1)) >> 16);
}

/* A float is converted to the narrow format. Anything else, an integer or a struct, carries the format's bits. */
#ifdef __cplusplus
#define CT_AUTO auto
#define CT_BOOL bool
#else
#define CT_AUTO __auto_type
#define CT_BOOL _Bool
#endif
#define CT_STORE_NARROW(place, result, convert)                                                        \
  do {                                                                                                 \
    CT_AUTO ct_result = (result);                                                                      \
    int ct_is_float = __builtin_classify_type(ct_result) == __builtin_classify_type(0.0);              \
    if (ct_is_float && sizeof ct_result > 2) {                                                         \
      union { float ct_single; double ct_double; long double ct_long; } ct_wide;                       \
      __builtin_memcpy(&ct_wide, &ct_result, sizeof ct_result < sizeof ct_wide ? sizeof ct_result : sizeof ct_wide); \
      CT_AUTO ct_narrow = convert(sizeof ct_result == 4 ? ct_wide.ct_single                            \
                                  : sizeof ct_result == 8 ? ct_wide.ct_double : ct_wide.ct_long);      \
      __builtin_memcpy(&(place), &ct_narrow, 2);                                                       \
    } else {                                                                                           \
      __builtin_memcpy(&(place), &ct_result, sizeof ct_result < 2 ? 1 : 2);                            \
    }                                                                                                  \
  } while (0)

#ifdef __cplusplus
/* C++ converts no pointer to another by itself. */
struct ct_any_pointer {
  void *address;
  template <class T> operator T *() const { return static_cast<T *>(address); }
};
#endif

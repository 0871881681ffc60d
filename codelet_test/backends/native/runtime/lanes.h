/* Moves vectors for the shim of a call with --lanes. It comes after shim.h. */

/* A vector that is wider than the lanes, such as a conversion's input, gets them again and again. */
CT_HELPER void ct_fill_lanes(void *vector, __SIZE_TYPE__ size, const void *lanes, __SIZE_TYPE__ bytes) {
  __SIZE_TYPE__ at;
  for (at = 0; at < size; at += bytes) __builtin_memcpy((char *)vector + at, lanes, bytes < size - at ? bytes : size - at);
}

#define CT_LANES_AS(type, lanes, bytes) \
  __extension__({ type ct_vector; ct_fill_lanes(&ct_vector, sizeof ct_vector, lanes, bytes); ct_vector; })

/* A comparison gives an integer with a bit for each lane, or a vector whose true lanes are not zero. */
CT_HELPER void ct_store_mask(void *place, const void *mask, __SIZE_TYPE__ size, __SIZE_TYPE__ lanes, int is_integer) {
  const unsigned char *bytes = (const unsigned char *)mask;
  __SIZE_TYPE__ lane, at;
  is_integer |= size < lanes;
  for (lane = 0; lane < lanes; lane++) {
    int is_set = is_integer && bytes[lane / 8] >> lane % 8 & 1;
    for (at = 0; !is_integer && at < size / lanes; at++) is_set |= bytes[lane * (size / lanes) + at] != 0;
    ((unsigned char *)place)[lane] = (unsigned char)is_set;
  }
}

#define CT_IS_INTEGER(value) (__builtin_classify_type(value) == __builtin_classify_type(0))

#ifdef __cplusplus
template <bool> struct ct_only_if {};
template <> struct ct_only_if<true> { typedef int type; };

/* Becomes any vector or class that holds the lanes. */
template <__SIZE_TYPE__ bytes, bool must_fill> struct ct_any_lanes {
  const void *lanes;
  template <class T, typename ct_only_if<(must_fill ? sizeof(T) == bytes : sizeof(T) >= bytes)>::type = 0>
  operator T() const {
    alignas(T) char vector[sizeof(T)];
    ct_fill_lanes(vector, sizeof vector, lanes, bytes);
    return *(T *)(void *)vector;
  }
};
#endif

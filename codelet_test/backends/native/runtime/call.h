/* What a generated shim and the runtime know of each other. It includes nothing, so it disturbs no user's file. */
#ifndef CT_CALL_H
#define CT_CALL_H
#ifdef __cplusplus
extern "C" {
#endif

struct ct_call {
  /* Row r of operand k, and its bytes, are at [r * ct_operands + k]. A broadcast operand has row 0 alone. */
  void **ct_rows;
  const __SIZE_TYPE__ *ct_bytes;
  __SIZE_TYPE__ ct_operands, ct_row_count;
  /* The elements of all rows of the output together. */
  __SIZE_TYPE__ ct_n;
  unsigned ct_worker;
  /* Under a --signature: the value of each dimension and stride. */
  const __INT64_TYPE__ *ct_dims;
  /* Which function to call, in a shim that has several. */
  int ct_entry;
};

/* The shim defines this: it runs the user's set-up, then the kernel between ct_begin() and ct_end(). */
#ifdef __clang__
__attribute__((used))
#else
__attribute__((used, externally_visible))
#endif
void ct_invoke(const struct ct_call *ct);

void ct_begin(void);
void ct_end(void);
/* After ct_end(): whether to call the kernel once more, with the same set-up. */
int ct_again(void);

/* Guarded memory for a field that is no operand: see scratch.h. Each worker's call asks for the same ones, from index 0. */
void *ct_scratch(__SIZE_TYPE__ ct_index, __SIZE_TYPE__ ct_size, __SIZE_TYPE__ ct_alignment, const char *ct_field, int *ct_is_new);

/* Returns what to call in place of its target, so that the call is checked: see abi.h. Each place in the text of --call has
   a site of its own. A wide function takes or returns a vector of 256 bits or more. */
enum { CT_SITES = 8 };
enum { CT_WIDE = 1, CT_MS_ABI = 2 };
typedef void (*ct_code)(void);
ct_code ct_arm(int ct_site, ct_code ct_target, int ct_traits);

#ifdef __cplusplus
}
#endif
#endif

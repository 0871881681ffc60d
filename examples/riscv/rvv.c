/* Kernels for RISC-V's vector extension. Run them with --target rvv:BITS. */
#include <riscv_vector.h>

/* Since clang 16 and gcc 13, the intrinsics' names have a prefix. */
#if __riscv_v_intrinsic >= 11000
#define RVV(name) __riscv_##name
#else
#define RVV(name) name
#endif

void add_rvv(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0, length; i < n; i += length) {
    length = RVV(vsetvl_e32m1)(n - i);
    vfloat32m1_t x = RVV(vle32_v_f32m1)(a + i, length), y = RVV(vle32_v_f32m1)(b + i, length);
    RVV(vse32_v_f32m1)(out + i, RVV(vfadd_vv_f32m1)(x, y, length), length);
  }
}

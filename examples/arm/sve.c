/* Kernels for Arm's SVE, whose vectors have from 128 to 2048 bits. Run them with --target sve:BITS. */
#include <arm_sve.h>
#include <stddef.h>

void add_sve(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i += svcntw()) {
    svbool_t active = svwhilelt_b32(i, n);
    svst1(active, out + i, svadd_x(active, svld1(active, a + i), svld1(active, b + i)));
  }
}

/* Faulty: it steps by 8 floats, and so leaves gaps where a vector has fewer than 256 bits. */
void add_sve_256(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i += 8) {
    svbool_t active = svwhilelt_b32(i, n);
    svst1(active, out + i, svadd_x(active, svld1(active, a + i), svld1(active, b + i)));
  }
}

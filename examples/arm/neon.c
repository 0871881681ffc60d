// NEON kernels. The comment above each is as ../simd.h describes. On another processor than AArch64, add:
//   --cc aarch64-linux-gnu-gcc --runner qemu-aarch64
#include <arm_neon.h>
#include <math.h>
#include <stddef.h>

// correct: --call 'max_neon(a, b, out, n)' --operation max --data-type float
void max_neon(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) vst1q_f32(out + i, vmaxnmq_f32(vld1q_f32(a + i), vld1q_f32(b + i)));
  for (; i < n; i++) out[i] = fmaxf(a[i], b[i]);
}

// vmaxq returns a NaN operand, which fmaxf in the tail ignores.
// mismatch: --call 'max_neon_keeping_nan(a, b, out, n)' --operation max --data-type float
void max_neon_keeping_nan(const float *a, const float *b, float *out, size_t n) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) vst1q_f32(out + i, vmaxq_f32(vld1q_f32(a + i), vld1q_f32(b + i)));
  for (; i < n; i++) out[i] = fmaxf(a[i], b[i]);
}

// The last element is loaded together with the one after it.
// overread: --call 'negate_neon_pair_load(a, out, n)' --operation negate --data-type float
void negate_neon_pair_load(const float *a, float *out, size_t n) {
  for (; n >= 2; n -= 2, a += 2, out += 2) vst1_f32(out, vneg_f32(vld1_f32(a)));
  if (n) vst1_lane_f32(out, vneg_f32(vld1_f32(a)), 0);
}

// CUDA kernels with the faults of faults.h and the flaws of flaws.h, each at the same sizes as there.
#include <assert.h>
#include <math.h>

#define static static __device__
#include "flaws.h"
#undef static

enum { MISMATCH = 11, UNWRITTEN, OVERWRITE, OVERREAD, CLOBBER, MISALIGNED, LEAK = 18, CRASH, TIMEOUT };
enum { RACE = 23, UNINITIALISED, BARRIER };

__global__ void add_each(const volatile float *a, float *b, float *out, int n) {
  __shared__ float never_written[32];
  int i = threadIdx.x;
  assert(n != CRASH);
  while (n == TIMEOUT) (void)a[0];
  if (n == BARRIER && i) __syncwarp();
  __syncthreads();
  if (i < n - (n == UNWRITTEN)) out[i] = n == MISMATCH ? a[i] - b[i] : n == UNINITIALISED ? never_written[i] : a[i] + b[i];
  if (i != 1) return;
  if (n == OVERWRITE) out[n] = 12345;
  if (n == OVERREAD) (void)a[n];
  if (n == CLOBBER) b[1] = 12345;
  if (n == MISALIGNED) (void)*(const volatile float *)((const volatile char *)a + 1);
  if (n == RACE) out[0] = 12345;
}

void add(const float *a, float *b, float *out, int n) {
  void *kept;
  if (n == LEAK) cudaMalloc(&kept, 100);
  add_each<<<1, 32>>>(a, b, out, n);
}

template <class Work> __global__ void in_one_thread(Work work) { work(); }
#define ON_THE_GPU(statement) in_one_thread<<<1, 1>>>([=] __device__ { statement; })

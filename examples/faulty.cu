// A faulty CUDA kernel for each kind of fault, for docs/cuda.md. With FAULTY as false, each is its own correct twin.
// Those of the first half negate `a`. The rest add it up, in one block of 64 threads.
#include <assert.h>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// It should be -a, and 0 - a differs from that at +0.
template <bool FAULTY> __global__ void mismatch_at_zero(const float *a, float *out, int n) {
  if (INDEX < n) out[INDEX] = FAULTY ? 0 - a[INDEX] : -a[INDEX];
}

template <bool FAULTY> __global__ void unwritten_odd_element(const float *a, float *out, int n) {
  for (int i = 2 * INDEX; i < 2 * INDEX + 2; i++)
    if (i < (FAULTY ? n / 2 * 2 : n)) out[i] = -a[i];
}

template <bool FAULTY> __global__ void overread_before_the_test(const volatile float *a, float *out, int n) {
  float value = FAULTY || INDEX < n ? a[INDEX] : 0;
  if (INDEX < n) out[INDEX] = -value;
}

template <bool FAULTY> __global__ void overwrite_in_shared_memory(const float *a, float *out, int n) {
  __shared__ volatile float staged[FAULTY ? 32 : 64];
  if (INDEX >= n) return;
  staged[threadIdx.x] = a[INDEX];
  out[INDEX] = -staged[threadIdx.x];
}

template <bool FAULTY> __global__ void clobber_as_scratch(float *a, float *out, int n) {
  if (INDEX >= n) return;
  out[INDEX] = -a[INDEX];
  if (FAULTY) a[INDEX] = out[INDEX];
}

template <bool FAULTY> __global__ void misaligned_pairs(const float *a, float *out, int n) {
  int i = 2 * INDEX;
  if (i + 1 < n && (FAULTY || (size_t)a % 8 == 0)) {
    float2 pair = *(const float2 *)(a + i);
    out[i] = -pair.x, out[i + 1] = -pair.y;
  } else {
    for (int each = i; each < min(i + 2, n); each++) out[each] = -a[each];
  }
}

template <bool FAULTY> __global__ void crash_on_an_assertion(const float *a, float *out, int n) {
  assert(!FAULTY || n % 4 == 0);
  if (INDEX < n) out[INDEX] = -a[INDEX];
}

template <bool FAULTY> __global__ void timeout_past_the_end(const float *a, float *out, int n) {
  for (volatile long i = INDEX; FAULTY ? i != n : i < n; i += gridDim.x * blockDim.x)
    if (i < n) out[i] = -a[i];
}

// A launcher, which the host calls.
template <bool FAULTY> void leak_of_scratch(const float *a, float *out, int n) {
  void *scratch;
  cudaMalloc(&scratch, 100);
  mismatch_at_zero<false><<<n / 64 + 1, 64>>>(a, out, n);
  if (!FAULTY) cudaFree(scratch);
}

__device__ float own_part(const float *a, int n) {
  float total = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) total += a[i];
  return total;
}

// A warp's lanes need not run in step, so each round needs a __syncwarp.
template <bool FAULTY> __global__ void race_within_a_warp(const float *a, float *out, int n) {
  __shared__ volatile float parts[64];
  parts[threadIdx.x] = own_part(a, n);
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (int distance = 32; distance; distance /= 2) {
    if (threadIdx.x < distance) parts[threadIdx.x] += parts[threadIdx.x + distance];
    if (!FAULTY) __syncwarp();
  }
  if (threadIdx.x == 0) *out = parts[0];
}

template <bool FAULTY> __global__ void race_without_an_atomic(const float *a, float *out, int n) {
  if (threadIdx.x == 0) *out = 0;
  __syncthreads();
  if (FAULTY) *out += own_part(a, n);
  else atomicAdd(out, own_part(a, n));
}

template <bool FAULTY> __global__ void barrier_in_a_branch(const float *a, float *out, int n) {
  __shared__ float parts[64];
  parts[threadIdx.x] = own_part(a, n);
  __syncthreads();
  for (int distance = 32; distance; distance /= 2) {
    if (threadIdx.x < distance) {
      parts[threadIdx.x] += parts[threadIdx.x + distance];
      if (FAULTY) __syncthreads();
    }
    if (!FAULTY) __syncthreads();
  }
  __syncthreads();
  if (threadIdx.x == 0) *out = parts[0];
}

template <bool FAULTY> __global__ void uninitialised_total(const float *a, float *out, int n) {
  if (threadIdx.x != 0) return;
  float total;
  if constexpr (!FAULTY) total = 0;
  for (int i = 0; i < n; i++) total += a[i];
  *out = total;
}

template <bool FAULTY> __global__ void uninitialised_parts(const float *a, float *out, int n) {
  __shared__ float parts[64];
  if (!FAULTY || threadIdx.x < n) parts[threadIdx.x] = own_part(a, n);
  __syncthreads();
  if (threadIdx.x != 0) return;
  *out = 0;
  for (int i = 0; i < 64; i++) *out += parts[i];
}

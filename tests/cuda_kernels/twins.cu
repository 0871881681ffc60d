// All kernels of test_checks.py behind two launchers, so that two builds serve. `which` counts the lines of TWIN.
#include <stdio.h>

#include "../../examples/faulty.cu"

template <bool FAULTY> __global__ void overread_in_local_memory(const float *a, float *out, int n) {
  volatile float own[4];
  int at = n % 4 + (FAULTY ? 4 : 0);
  if (INDEX < n) own[n % 4] = a[INDEX], out[INDEX] = -own[at];
}

__constant__ float signs[2] = {-1, -1};
template <bool FAULTY> __global__ void overread_in_constant_memory(const float *a, float *out, int n) {
  if (INDEX < n) out[INDEX] = a[INDEX] * signs[INDEX % (FAULTY ? 3 : 2)];
}

template <bool FAULTY> __global__ void overwrite_by_one(const float *a, float *out, int n) {
  if (INDEX < n + FAULTY) out[INDEX] = INDEX < n ? -a[INDEX] : 1;
}

template <bool FAULTY> __global__ void race_between_blocks(const float *a, float *out, int n) {
  if (FAULTY && INDEX == 64) out[0] = 12345;
  if (INDEX < n) out[INDEX] = -a[INDEX];
}

template <bool FAULTY> __global__ void barrier_with_half_a_warp(const float *a, float *out, int n) {
  if (threadIdx.x % 32 < 16) __syncwarp(FAULTY ? ~0u : 0xFFFF);
  __syncthreads();
  if (INDEX < n) out[INDEX] = -a[INDEX];
}

template <bool FAULTY> __global__ void race_with_a_copy(const float *a, float *out, int n) {
  __shared__ float staged[64];
  if (INDEX >= n) return;
  unsigned to = __cvta_generic_to_shared(staged + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" ::"r"(to), "l"(a + INDEX) : "memory");
  if (!FAULTY) asm volatile("cp.async.wait_group 0;" ::: "memory");
  out[INDEX] = -staged[threadIdx.x];
}

template <bool FAULTY> __global__ void uninitialised_lane_that_has_ended(const float *a, float *out, int n) {
  if (FAULTY && INDEX >= n) return;
  float theirs = __shfl_xor_sync(~0u, INDEX < n ? a[INDEX] : 0, 1), own = __shfl_xor_sync(~0u, theirs, 1);
  if (INDEX < n) out[INDEX] = -own;
}

// These four are right, and their other forms fail only under --strict.
template <bool FAULTY> __global__ void race_of_one_value(const float *a, float *out, int n) {
  for (int i = FAULTY ? 0 : INDEX; i < (FAULTY ? n : min(INDEX + 1, n)); i++) out[i] = -a[i];
}

template <bool FAULTY> __global__ void race_with_a_discarded_read(const float *a, float *out, int n) {
  if (FAULTY) (void)*(volatile float *)out;
  if (INDEX < n) out[INDEX] = -a[INDEX];
}

template <bool FAULTY> __global__ void barrier_after_a_return(const float *a, float *out, int n) {
  if (FAULTY && INDEX >= n) return;
  __syncthreads();
  if (INDEX < n) out[INDEX] = -a[INDEX];
}

template <bool FAULTY> __global__ void uninitialised_lane_outside_the_mask(const float *a, float *out, int n) {
  int zero = FAULTY && threadIdx.x == 0 ? __shfl_sync(1, 7, 1) : 0;
  if (INDEX < n) out[INDEX] = zero ? 12345 : -a[INDEX];
}

__device__ __noinline__ float negated(float x, int depth) { return depth ? -negated(-x, depth - 1) : -x; }
__global__ void copy(const float *from, float *to, int n, bool negates) {
  if (INDEX < n) to[INDEX] = negates ? negated(from[INDEX], n % 3) : from[INDEX];
}

template <bool FAULTY> void overwrite_of_scratch(const float *a, float *out, int n) {
  float *scratch;
  cudaStream_t stream;
  cudaStreamCreate(&stream), cudaMalloc(&scratch, (n - FAULTY) * sizeof *a);
  copy<<<2, 64, 0, stream>>>(a, scratch, n, true);
  cudaMemcpyAsync(out, scratch, (n - FAULTY) * sizeof *a, cudaMemcpyDeviceToDevice, stream);
  cudaFree(scratch), cudaStreamDestroy(stream);
}

template <bool FAULTY> void uninitialised_scratch(const float *a, float *out, int n) {
  float *scratch;
  cudaMalloc(&scratch, n * sizeof *a);
  cudaMemcpy(scratch, a, (n - FAULTY) * sizeof *a, cudaMemcpyDeviceToDevice);
  copy<<<2, 64>>>(scratch, out, n, true);
  cudaFree(scratch);
}

// A launcher that asks for the error may recover from it.
template <bool FAULTY> void crash_of_a_large_block(const float *a, float *out, int n) {
  copy<<<1, 2048>>>(a, out, n, true);
  if (!FAULTY && cudaGetLastError() == cudaErrorInvalidConfiguration) copy<<<1, 1024>>>(a, out, n, true);
}

template <bool FAULTY> __global__ void refused_instruction(const float *a, float *out, int n) {
  if (FAULTY) asm volatile("pmevent 1;");
  if (INDEX < n) out[INDEX] = -a[INDEX];
}

template <bool FAULTY> void crash_of_the_host(const float *a, float *out, int n) {
  float *scratch;
  cudaPointerAttributes found;
  FAULTY ? cudaMalloc(&scratch, n * sizeof *a) : cudaMallocManaged(&scratch, n * sizeof *a);
  cudaPointerGetAttributes(&found, scratch);
  assert(found.type == (FAULTY ? cudaMemoryTypeDevice : cudaMemoryTypeManaged));
  for (int i = 0; i < n; i++) scratch[i] = a[i];
  copy<<<2, 64>>>(scratch, out, n, true);
  cudaFree(scratch);
}

// Groups of threads take two branches, each with a barrier of its own.
template <bool FAULTY, int GROUP> __device__ void in_two_roles(const float *a, float *out, int n) {
  __shared__ float staged[64];
  staged[threadIdx.x] = INDEX < n ? a[INDEX] : 0;
  for (volatile int pass = 0; pass < 2; pass++)
    if (!FAULTY)
      __syncthreads();
    else if (threadIdx.x / GROUP % 2)
      asm volatile("bar.sync 0; // odd" ::: "memory");
    else
      asm volatile("bar.sync 0; // even" ::: "memory");
  if ((INDEX ^ 63) < n) out[INDEX ^ 63] = -staged[threadIdx.x ^ 63];
}

template <bool FAULTY> __global__ void barrier_for_each_warp(const float *a, float *out, int n) {
  in_two_roles<FAULTY, 32>(a, out, n);
}

template <bool FAULTY> __global__ void barrier_for_each_half_warp(const float *a, float *out, int n) {
  in_two_roles<FAULTY, 16>(a, out, n);
}

extern "C" int cublasScopy_v2(...);
template <bool FAULTY> void refused_function(const float *a, float *out, int n) {
  if (FAULTY) cublasScopy_v2();
  copy<<<2, 64>>>(a, out, n, true);
}

extern int blocks_from_elsewhere;
template <bool FAULTY> void refused_variable(const float *a, float *out, int n) {
  copy<<<FAULTY ? blocks_from_elsewhere : 2, 64>>>(a, out, n, true);
}

// The threads without an element go on to the test below, and store nothing.
template <bool FAULTY> __global__ void barrier_under_a_guard(const float *a, float *out, int n) {
  __shared__ float parts[64];
  parts[threadIdx.x] = 0;
  if (threadIdx.x < n) {
    parts[threadIdx.x] = a[threadIdx.x];
    if (FAULTY) __syncthreads();
  }
  if (!FAULTY) __syncthreads();
  if (threadIdx.x != 0) return;
  *out = 0;
  for (int i = 0; i < 64; i++) *out += parts[i];
}

template <bool FAULTY> __global__ void printing(const float *a, float *out, int n) {
  if (FAULTY && INDEX == 0) printf("%s %d %.1f %llx\n", "seen", n, 0.5, 1ull << 40);
  if (INDEX < n) out[INDEX] = -a[INDEX];
}

__global__ void walk(const float *a, float *out, size_t n) {
  for (size_t i = INDEX; i < n; i += gridDim.x * blockDim.x) out[i] = -a[i];
}

#define TWIN(name, ...) \
  if (!which--) return is_faulty ? name<true> __VA_ARGS__(a, out, n) : name<false> __VA_ARGS__(a, out, n);
#define GRID <<<(n + 63) / 64, 64>>>

void negate(int which, bool is_faulty, float *a, float *out, int n) {
  TWIN(mismatch_at_zero, GRID)
  TWIN(unwritten_odd_element, GRID)
  TWIN(overread_before_the_test, GRID)
  TWIN(overread_in_local_memory, GRID)
  TWIN(overread_in_constant_memory, GRID)
  TWIN(overwrite_by_one, GRID)
  TWIN(overwrite_in_shared_memory, GRID)
  TWIN(overwrite_of_scratch)
  TWIN(clobber_as_scratch, GRID)
  TWIN(misaligned_pairs, GRID)
  TWIN(race_between_blocks, GRID)
  TWIN(race_with_a_copy, GRID)
  TWIN(race_of_one_value, GRID)
  TWIN(race_with_a_discarded_read, GRID)
  TWIN(barrier_with_half_a_warp, GRID)
  TWIN(barrier_after_a_return, GRID)
  TWIN(barrier_for_each_warp, GRID)
  TWIN(barrier_for_each_half_warp, GRID)
  TWIN(uninitialised_lane_that_has_ended, GRID)
  TWIN(uninitialised_lane_outside_the_mask, GRID)
  TWIN(uninitialised_scratch)
  TWIN(leak_of_scratch)
  TWIN(crash_on_an_assertion, GRID)
  TWIN(crash_of_a_large_block)
  TWIN(crash_of_the_host)
  TWIN(timeout_past_the_end, GRID)
  TWIN(refused_instruction, GRID)
  TWIN(refused_function)
  TWIN(refused_variable)
  TWIN(printing, GRID)
}

void sum(int which, bool is_faulty, const float *a, float *out, int n) {
  TWIN(race_within_a_warp, <<<1, 64>>>)
  TWIN(race_without_an_atomic, <<<1, 64>>>)
  TWIN(barrier_in_a_branch, <<<1, 64>>>)
  TWIN(barrier_under_a_guard, <<<1, 64>>>)
  TWIN(uninitialised_total, <<<1, 64>>>)
  TWIN(uninitialised_parts, <<<1, 64>>>)
}

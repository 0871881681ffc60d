// CUDA kernels, right and faulty, for docs/cuda.md. The name of a faulty one starts with its kind of fault.
#include <cuda_fp16.h>

template <class T> __global__ void add(const T *a, const T *b, T *out, size_t n) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] + b[i];
}

// One block for each row. Its warps combine their values by shuffles, and then through shared memory.
template <class Combine> __device__ float over_block(float value, Combine combine) {
  __shared__ float of_warp[32];
  for (int distance = 16; distance; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < blockDim.x / 32; warp++) value = combine(value, of_warp[warp]);
  return value;
}

__global__ void softmax(const float *x, float *y, int n) {
  x += (size_t)blockIdx.x * n, y += (size_t)blockIdx.x * n;
  float highest = -INFINITY, total = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) highest = fmaxf(highest, x[i]);
  highest = over_block(highest, [](float a, float b) { return fmaxf(a, b); });
  for (int i = threadIdx.x; i < n; i += blockDim.x) total += expf(x[i] - highest);
  total = over_block(total, [](float a, float b) { return a + b; });
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = expf(x[i] - highest) / total;
}

void launch_softmax(const float *x, float *y, int m, int n) { softmax<<<m, 128>>>(x, y, n); }

enum { TILE = 16 };

template <bool WAITS_FOR_READERS> __global__ void multiply_tiles(const float *a, const float *b, float *out, int m, int n, int k) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float total = 0;
  for (int start = 0; start < k; start += TILE) {
    left[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
    right[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; i++) total += left[y][i] * right[i][x];
    if (WAITS_FOR_READERS) __syncthreads();
  }
  if (row < m && column < n) out[row * n + column] = total;
}

static dim3 tiles(int m, int n) { return dim3((n + TILE - 1) / TILE, (m + TILE - 1) / TILE); }

void matmul(const float *a, const float *b, float *out, int m, int n, int k) {
  multiply_tiles<true><<<tiles(m, n), dim3(TILE, TILE)>>>(a, b, out, m, n, k);
}

void race_on_the_next_tile(const float *a, const float *b, float *out, int m, int n, int k) {
  multiply_tiles<false><<<tiles(m, n), dim3(TILE, TILE)>>>(a, b, out, m, n, k);
}

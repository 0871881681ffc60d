// For a scan: launchers with a stream, with a block size and a fault, and with a twin on the host.
#include <cuda_fp16.h>

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void negate_each(const __half *a, __half *out, int n) {
  if (own_index() < n) out[own_index()] = -a[own_index()];
}

__global__ void multiply_each(const int *a, const int *b, int *out, int n) {
  if (own_index() <= n) out[own_index()] = a[own_index()] * b[own_index()];
}

__global__ void bend_each(const float *a, float *out, int n) {
  if (int i = own_index(); i < n) out[i] = a[i] > 1 ? a[i] * a[i] : 3 - a[i];
}

extern "C" void negate(const __half *a, __half *out, int n, cudaStream_t stream) {
  negate_each<<<(n + 63) / 64, 64, 0, stream>>>(a, out, n);
}

static void multiply(const int *a, const int *b, int *out, int n, int block_size) {
  multiply_each<<<(n + block_size - 1) / block_size, block_size>>>(a, b, out, n);
}

void bend_cpu(const float *a, float *out, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i] > 1 ? a[i] * a[i] : 3 - a[i];
}

void bend_gpu(const float *a, float *out, int n) { bend_each<<<n / 64 + 1, 64>>>(a, out, n); }

int main() {}

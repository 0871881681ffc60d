// Right kernels that need a warp's instructions, atomics and the tensor cores, for test_warps.py.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

// One warp. Each result is from one kind of instruction, and test_warps.py has what it must be.
__global__ void across_lanes(const int *a, int *out, int *cells) {
  int lane = threadIdx.x, x = a[lane], *own = out + lane;
  own[0] = __shfl_sync(~0u, x, 5, 8), own[32] = __shfl_up_sync(~0u, x, 3, 16);
  own[64] = __shfl_down_sync(~0u, x, 3, 16), own[96] = __shfl_xor_sync(~0u, x, 9);
  own[128] = __ballot_sync(~0u, x & 1), own[160] = __any_sync(~0u, x > 0) + 2 * __all_sync(~0u, x > 0);
  own[192] = __match_any_sync(~0u, x & 3), own[224] = __reduce_max_sync(~0u, x);
  own[256] = __reduce_add_sync(lane < 8 ? 0xFF : ~0xFF, x), own[288] = __syncthreads_count(x & 1);
  own[320] = lane % 2 ? __activemask() : 0;
  __shared__ int shared;
  if (!lane) shared = cells[0] = cells[1] = cells[2] = 0;
  __syncwarp();
  atomicAdd(&shared, x), atomicMin(cells, x), atomicXor(cells + 1, x);
  for (int old = cells[2], seen; (seen = atomicCAS(cells + 2, old, old | x & 0x1111)) != old;) old = seen;
  __syncwarp();
  own[352] = lane < 3 ? cells[lane] : shared;
}

// These take a[16,16] and b[16,16].
template <class T> __global__ void by_wmma(const T *a, const T *b, float *out) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, T, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, T, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> total;
  wmma::load_matrix_sync(left, a, 16), wmma::load_matrix_sync(right, b, 16), wmma::fill_fragment(total, 0);
  wmma::mma_sync(total, left, right, total);
  wmma::store_matrix_sync(out, total, 16, wmma::mem_row_major);
}

#define MMA(type)                                                                                     \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, " \
      "{%0,%1,%2,%3};"                                                                                \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                                \
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]))

// With LOADS_MATRICES as false, each lane takes its elements as the PTX ISA's figures place them.
template <bool LOADS_MATRICES, class T> __global__ void by_mma(const T *a, const T *b, float *out) {
  __shared__ __align__(16) T tiles[2][16][16];
  int lane = threadIdx.x, group = lane / 4, pair = lane % 4 * 2;
  auto address = [&](int tile, int row, int column) { return (unsigned)__cvta_generic_to_shared(&tiles[tile][row][column]); };
  auto packed = [](T low, T high) { return *(unsigned short *)&low | *(unsigned short *)&high << 16; };
  for (int tile = 0; tile < 2; tile++)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(tile, lane / 2, lane % 2 * 8)),
                 "l"((tile ? b : a) + 8 * lane));
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncwarp();
  for (int first = 0; first < 16; first += 8) {
    unsigned x[4], y[2];
    float d[4] = {};
    if (LOADS_MATRICES) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(address(0, lane % 16, lane / 16 * 8)));
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                   : "=r"(y[0]), "=r"(y[1]) : "r"(address(1, lane % 16, first)));
    } else {
      for (int i = 0; i < 4; i++) x[i] = *(unsigned *)&tiles[0][group + i % 2 * 8][pair + i / 2 * 8];
      for (int i = 0; i < 2; i++) y[i] = packed(tiles[1][pair + 8 * i][first + group], tiles[1][pair + 8 * i + 1][first + group]);
    }
    if (std::is_same_v<T, __half>) MMA("f16");
    else MMA("bf16");
    for (int i = 0; i < 4; i++) out[(group + i / 2 * 8) * 16 + first + pair + i % 2] = d[i];
  }
}

template <class T> void multiply(int way, const T *a, const T *b, float *out) {
  (way == 0 ? by_wmma<T> : way == 1 ? by_mma<true, T> : by_mma<false, T>)<<<1, 32>>>(a, b, out);
}

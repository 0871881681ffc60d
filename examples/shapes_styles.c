// Kernels in the styles of well-known libraries. docs/shape-recipes.md has a command for each.
#include <math.h>
#include <stddef.h>
#include <stdint.h>

// A quantised dot product. A block stands for 32 numbers, each its scale times a code.
typedef struct {
  float scale;
  int8_t codes[32];
} block_q8;

void quantize(const float *values, block_q8 *x, size_t n) {
  for (size_t block = 0; block < n / 32; block++, values += 32) {
    float largest = 0;
    for (int i = 0; i < 32; i++) largest = fmaxf(largest, fabsf(values[i]));
    float scale = largest < 1e-30f ? 0 : largest / 127;
    x[block].scale = scale;
    for (int i = 0; i < 32; i++) x[block].codes[i] = scale ? (int8_t)roundf(values[i] / scale) : 0;
  }
}

void dequantize(const block_q8 *x, float *values, size_t n) {
  for (size_t i = 0; i < n; i++) values[i] = x[i / 32].scale * x[i / 32].codes[i % 32];
}

float dot_q8(const block_q8 *x, const block_q8 *y, size_t n) {
  float total = 0;
  for (size_t block = 0; block < n / 32; block++) {
    int32_t codes = 0;
    for (int i = 0; i < 32; i++) codes += x[block].codes[i] * y[block].codes[i];
    total += x[block].scale * y[block].scale * codes;
  }
  return total;
}

// A matrix product on packed weights. A panel holds the biases of 4 columns, and then their weights for each k.
size_t packed_bytes(size_t n, size_t k) { return (n + 3) / 4 * 4 * (k + 1) * sizeof(float); }

void pack(size_t n, size_t k, const float *b, const float *bias, float *packed) {
  for (size_t first = 0; first < n; first += 4) {
    for (size_t j = first; j < first + 4; j++) *packed++ = j < n ? bias[j] : 0;
    for (size_t p = 0; p < k; p++)
      for (size_t j = first; j < first + 4; j++) *packed++ = j < n ? b[j * k + p] : 0;
  }
}

// It takes up to 2 rows, and strides in bytes.
void gemm_2x4(size_t m, size_t n, size_t k, const float *a, size_t a_bytes, const float *packed, float *c,
              size_t c_bytes) {
  const float *a1 = m > 1 ? (const float *)((const char *)a + a_bytes) : a;
  float *c1 = m > 1 ? (float *)((char *)c + c_bytes) : c;
  for (size_t first = 0; first < n; first += 4) {
    float sums[2][4];
    for (int j = 0; j < 4; j++) sums[0][j] = sums[1][j] = *packed++;
    for (size_t p = 0; p < k; p++, packed += 4)
      for (int j = 0; j < 4; j++) {
        sums[0][j] += a[p] * packed[j];
        sums[1][j] += a1[p] * packed[j];
      }
    for (size_t j = 0; j < 4 && first + j < n; j++) {
      c1[first + j] = sums[1][j];
      c[first + j] = sums[0][j];
    }
  }
}

// A filter of k taps. Its history holds the k - 1 samples before x, oldest first.
static float sample(const float *history, size_t kept, const float *x, size_t at) {
  return at < kept ? history[at] : x[at - kept];
}

static void filter(const float *taps, size_t k, const float *history, const float *x, float *y, size_t n) {
  for (size_t i = 0; i < n; i++) {
    y[i] = 0;
    for (size_t j = 0; j < k; j++) y[i] += taps[j] * sample(history, k - 1, x, i + j);
  }
}

void fir(const float *taps, size_t k, float *history, const float *x, float *y, size_t n) {
  filter(taps, k, history, x, y, n);
  for (size_t j = 0; j + 1 < k; j++) history[j] = sample(history, k - 1, x, n + j);
}

// Faulty: after a block that is shorter than the history, the older samples have not moved up.
void fir_stale_history(const float *taps, size_t k, float *history, const float *x, float *y, size_t n) {
  filter(taps, k, history, x, y, n);
  for (size_t j = 0; j + 1 < k; j++)
    if (n + j >= k - 1) history[j] = x[n + j - (k - 1)];
}

// As in BLAS, it reads no a or b if alpha is 0, and no c if beta is 0.
void blas_gemm(size_t m, size_t n, size_t k, float alpha, const float *a, size_t lda, const float *b, size_t ldb,
               float beta, float *c, size_t ldc) {
  for (size_t i = 0; i < m; i++)
    for (size_t j = 0; j < n; j++) {
      float sum = 0;
      for (size_t p = 0; p < k && alpha != 0; p++) sum += a[i * lda + p] * b[p * ldb + j];
      c[i * ldc + j] = alpha * sum + (beta == 0 ? 0 : beta * c[i * ldc + j]);
    }
}

// The index of the maximum. Each of 4 lanes finds its own, and then they are merged.
static void lane_maxima(uint32_t best[4], const float *x, size_t n) {
  for (size_t i = 0; i < n; i++)
    if (x[i] > x[best[i % 4]]) best[i % 4] = i;
}

void index_of_max(uint32_t *index, const float *x, size_t n) {
  uint32_t best[4] = {0};
  lane_maxima(best, x, n);
  *index = best[0];
  for (int lane = 1; lane < 4; lane++)
    if (x[best[lane]] > x[*index] || (x[best[lane]] == x[*index] && best[lane] < *index)) *index = best[lane];
}

// Faulty: of equal maxima it takes the one in the lowest lane, which need not be the first.
void index_of_max_lowest_lane(uint32_t *index, const float *x, size_t n) {
  uint32_t best[4] = {0};
  lane_maxima(best, x, n);
  *index = best[0];
  for (int lane = 1; lane < 4; lane++)
    if (x[best[lane]] > x[*index]) *index = best[lane];
}

// A block, and the calls that read and make it.
#include <stddef.h>

typedef struct { float first, second; } pair;

static void unpack(const pair *blocks, float *values, size_t n) {
  for (size_t i = 0; i < n; i++) values[i] = i % 2 ? blocks[i / 2].second : blocks[i / 2].first;
}

static void negate_pairs(const float *a, pair *out, size_t n) {
  for (size_t i = 0; i < n / 2; i++) out[i] = (pair){-a[2 * i], -a[2 * i + 1]};
}

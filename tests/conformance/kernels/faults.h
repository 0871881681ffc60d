// Spoils a correct addition in the way that its size chooses, so that one build shows many kinds of fault.
#include <fenv.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum { MISMATCH = 11, UNWRITTEN, OVERWRITE, OVERREAD, CLOBBER, MISALIGNED, FP_STATE, LEAK, CRASH, TIMEOUT,
       FP_EXCEPTION, UNDEFINED, RACE };

static void *volatile kept;
static volatile float sink, zero;
static volatile int count;

static void add(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < (n == UNWRITTEN ? n - 1 : n); i++) out[i] = n == MISMATCH ? a[i] - b[i] : a[i] + b[i];
  switch (n) {
    case OVERWRITE: out[n] = 1; break;
    case OVERREAD: sink = a[n]; break;
    case CLOBBER: *(float *)b = 12345; break;
    case MISALIGNED: sink = *(const float *)((const char *)a + 2); break;
    case FP_STATE: fesetround(FE_UPWARD); break;
    case LEAK: kept = malloc(4096); break;
    case CRASH: __builtin_trap();
    case TIMEOUT: for (;;) sink = 0;
    case FP_EXCEPTION: sink = 1 / zero; break;
    case UNDEFINED: count = INT32_MAX; count += (int)n; break;
  }
}

// Right and faulty kernels for test_bounds.py. The file STYLE_FILE names one, so that each call compiles only once.
#include <fcntl.h>
#include <float.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tgmath.h>

static const char *chosen;
__attribute__((constructor)) static void choose(void) {
  chosen = mmap(0, 32, PROT_READ, MAP_SHARED, open(STYLE_FILE, O_RDONLY), 0);
}

// A kernel whose first argument is 1 is the plain one, whatever the style. It serves as a --reference-call.
#define STYLE const char *style = plain ? "" : chosen
#define IS(word) (style[0] == word[0] && !strcmp(style, word))
#define EACH(i, n) for (long i = 0; i < (n); i++)

static inline float from_bf16(uint16_t x) { uint32_t u = (uint32_t)x << 16; float f; memcpy(&f, &u, 4); return f; }
static inline uint16_t to_bf16(float f) {
  uint32_t u; memcpy(&u, &f, 4);
  return f != f ? 0x7fc0 : (u + 0x7fff + (u >> 16 & 1)) >> 16;
}

// T is stored, and R is computed in. NARROW rounds to fewer bits than R has.
#if defined(AS_bfloat16)
typedef uint16_t T;
#define GET(x) from_bf16(x)
#define PUT(x) to_bf16(x)
#elif defined(AS_half)
typedef _Float16 T;
#elif defined(AS_double)
typedef double T;
#else
typedef float T;
#endif
#ifndef GET
#define GET(x) ((R)(x))
#define PUT(x) ((T)(x))
#endif
#ifdef AS_double
typedef double R;
#define NARROW(x) ((R)(float)(x))
#else
typedef float R;
#define NARROW(x) from_bf16(to_bf16(x))
#endif

static inline R pairwise(const R *t, long n) {
  return n == 0 ? 0 : n == 1 ? t[0] : pairwise(t, n / 2) + pairwise(t + n / 2, n - n / 2);
}

// Adds up the terms, and frees them.
static inline R total(const char *style, R *t, long n) {
  R s = 0, c = 0, lanes[8] = {0};
  if (n && IS("loses-first")) t[0] = 0;
  if (n && IS("loses-last")) t[n - 1] = 0;
  if (n && IS("loses-middle")) t[n / 2] = 0;
  if (n && IS("loses-one")) t[n * 3 / 7] = 0;
  if (n && IS("doubles-one")) t[n * 5 / 7] *= 2;
  if (n > 1 && IS("misplaces-last")) t[n - 1] = t[n - 2];
  if (IS("loses-lane")) EACH(i, n) if (i % 8 == 5) t[i] = 0;
  if (IS("counts-in-16-bits")) n = (uint16_t)n;
  if (IS("narrow-terms")) EACH(i, n) t[i] = NARROW(t[i]);
  if (IS("narrow-sum")) EACH(i, n) s = NARROW(s + t[i]);
  else if (IS("stored-sum")) EACH(i, n) s = GET(PUT(s + GET(PUT(t[i]))));
  else if (IS("pairwise")) s = pairwise(t, n);
  else if (IS("lanes")) { EACH(i, n) lanes[i % 8] += t[i]; s = pairwise(lanes, 8); }
  else if (IS("kahan")) EACH(i, n) { R y = t[i] - c, next = s + y; c = (next - s) - y; s = next; }
  else if (IS("wide")) { long double w = 0; EACH(i, n) w += t[i]; s = w; }
  else EACH(i, n) s += t[i];
  free(t);
  return s;
}
#define SUM(i, n, term) ({ R *t_ = malloc((n) * sizeof(R) + 1); EACH(i, n) t_[i] = (term); total(style, t_, n); })

static inline R dot(int plain, const T *x, const T *y, long n) {
  STYLE;
  R s = 0;
  if (IS("fma")) { EACH(i, n) s = fma(GET(x[i]), GET(y[i]), s); return s; }
  if (IS("flushes")) return SUM(i, n, fabs(GET(x[i])) < FLT_MIN ? 0 : GET(x[i]) * GET(y[i]));
  if (IS("skips-zeros")) return SUM(i, n, GET(x[i]) == 0 ? 0 : GET(x[i]) * GET(y[i]));
  return SUM(i, n, GET(x[i]) * GET(y[i]));
}

static inline void gemm(int plain, long m, long n, long k, T alpha_, const T *a, const T *b, T beta_, T *c) {
  STYLE;
  R alpha = GET(alpha_), beta = GET(beta_);
  EACH(i, m) EACH(j, n) {
    R s = beta == 0 && !IS("always-reads-c") ? 0 : beta * GET(c[i * n + j]);
    if (IS("alpha-first")) EACH(p, k) s += alpha * GET(a[i * k + p]) * GET(b[p * n + j]);
    else if (IS("blocked") || IS("beta-in-each-block"))
      for (long q = 0; q < k; q += 16)
        s = (q && IS("beta-in-each-block") ? beta * s : s)
            + alpha * SUM(p, k - q < 16 ? k - q : 16, GET(a[i * k + q + p]) * GET(b[(q + p) * n + j]));
    else if (!(alpha == 0 && IS("blas"))) s += alpha * SUM(p, k, GET(a[i * k + p]) * GET(b[p * n + j]));
    c[i * n + j] = PUT(s);
  }
}

static inline R largest(const char *style, const T *x, long n) {
  R top = IS("max-from-0") ? 0 : IS("max-from-lowest") ? -FLT_MAX : IS("max-from-1e9") ? -1e9 : -INFINITY;
  EACH(i, n - IS("max-loses-last")) top = fmax(top, GET(x[i]));
  return IS("no-max") ? 0 : top;
}

// Returns the sum of the exponentials of the distances from *top.
static inline R exponentials(const char *style, const T *x, long n, R *top) {
  if (IS("online") || IS("online-unguarded") || IS("online-unscaled")) {
    R s = 0, m = -INFINITY;
    EACH(i, n) {
      R v = GET(x[i]), next = fmax(m, v);
      if (v == -INFINITY && !IS("online-unguarded")) continue;
      s = s * (IS("online-unscaled") ? 1 : exp(m - next)) + exp(v - next), m = next;
    }
    return *top = m, s;
  }
  *top = largest(style, x, n);
  return SUM(i, n, IS("exp2") ? exp2((GET(x[i]) - *top) * (R)M_LOG2E) : exp(GET(x[i]) - *top));
}

static inline void softmax(int plain, const T *x, T *y, long n) {
  STYLE;
  R top, s = exponentials(style, x, n, &top);
  EACH(i, n) {
    R d = GET(x[i]) - top, e = IS("exp2") ? exp2(d * (R)M_LOG2E) : IS("cut-off") && d < -87 && sizeof(R) == 4 ? 0 : exp(d);
    y[i] = PUT(IS("reciprocal") ? e * (1 / s) : IS("by-logarithm") ? exp(d - log(s)) : e / s);
  }
}

static inline void log_softmax(int plain, const T *x, T *y, long n) {
  STYLE;
  R top, s = exponentials(style, x, n, &top);
  EACH(i, n) {
    R v = GET(x[i]);
    y[i] = PUT(IS("one-shift") ? v - (top + log(s)) : IS("log-of-softmax") ? log(exp(v - top) / s) : v - top - log(s));
  }
}

static inline T logsumexp(int plain, const T *x, long n) {
  STYLE;
  R top, s = exponentials(style, x, n, &top);
  return PUT(isinf(top) ? top + SUM(i, n, isnan(GET(x[i])) ? NAN : 0) : top + log(s));
}

static inline void attention(int plain, const T *q, const T *key, const T *v, T *y, long n, long d, long e) {
  STYLE;
  EACH(c, e) {
    R m = -INFINITY, s = 0, o = 0, scores[n];
    EACH(j, n) scores[j] = SUM(p, d, GET(q[p]) * GET(key[j * d + p])) * (R)0.25;
    if (!IS("online") && !IS("online-unscaled")) EACH(j, n) m = fmax(m, scores[j]);
    EACH(j, n) {
      if (scores[j] == -INFINITY) { o += 0 * GET(v[j * e + c]); continue; }
      R next = IS("no-max") ? m = 0 : fmax(m, scores[j]), f = exp(m - next), p = exp(scores[j] - next);
      s = s * f + p, o = o * (IS("online-unscaled") ? 1 : f) + p * GET(v[j * e + c]), m = next;
    }
    y[c] = PUT(o / s);
  }
}

static inline R inverse_root(const char *style, R square, R eps) {
  return 1 / (IS("eps-outside") ? sqrt(square) + eps : sqrt(square + (IS("no-eps") ? 0 : eps)));
}

static inline void rms_norm(int plain, const T *x, const T *w, T *y, long n) {
  STYLE;
  R s = SUM(i, n, GET(x[i]) * GET(x[i])), r = inverse_root(style, s / (n - IS("n-less-1")), 1e-6);
  EACH(i, n) {
    R v = GET(x[i]), g = GET(w[i]);
    R result = IS("divides") ? v / sqrt(s * ((R)1 / n) + (R)1e-6) * g : IS("weight-first") ? v * g * r
               : IS("rounds-twice") ? GET(PUT(v * r)) * g : v * r * g;
    y[i] = IS("truncates") ? PUT(result * (R)(1 - 0x1p-9)) : PUT(result);
  }
}

static inline void layer_norm(int plain, const T *x, const T *w, const T *b, T *y, long n) {
  STYLE;
  R mean = 0, squares = 0;
  if (IS("welford")) EACH(i, n) { R d = GET(x[i]) - mean; mean += d / (i + 1); squares += d * (GET(x[i]) - mean); }
  else {
    mean = SUM(i, n, GET(x[i])) / n;
    squares = IS("one-pass") ? fmax(SUM(i, n, GET(x[i]) * GET(x[i])) - n * mean * mean, (R)0)
                             : SUM(i, n, (GET(x[i]) - mean) * (GET(x[i]) - mean));
  }
  R r = inverse_root(style, squares / (n - IS("n-less-1")), 1e-6);
  EACH(i, n) {
    R v = GET(x[i]), g = GET(w[i]), bias = GET(b[i]);
    y[i] = PUT(IS("shifts-last") ? (v * r - mean * r) * g + bias
               : IS("scale-and-shift") ? v * (r * g) + (bias - mean * r * g) : (v - mean) * r * g + bias);
  }
}

static inline T nrm2(int plain, const T *x, long n) {
  STYLE;
  R scale = 0, s = 1;
  if (IS("hypot")) { EACH(i, n) scale = hypot(scale, GET(x[i])); return PUT(scale); }
  if (!IS("scaled")) return PUT(sqrt(SUM(i, n, GET(x[i]) * GET(x[i]))));
  EACH(i, n) {
    R v = fabs(GET(x[i]));
    if (v > scale) s = 1 + s * (scale / v) * (scale / v), scale = v;
    else if (v != 0) s += (v / scale) * (v / scale);
  }
  return PUT(scale * sqrt(s));
}

static inline T mean(int plain, const T *x, long n) {
  STYLE;
  R m = 0;
  if (IS("running")) { EACH(i, n) m += (GET(x[i]) - m) / (i + 1); return PUT(m); }
  return PUT(IS("divides-first") ? SUM(i, n, GET(x[i]) / n) : SUM(i, n, GET(x[i])) / n);
}

static inline T prod(int plain, const T *x, long n) {
  STYLE;
  R lanes[2] = {1, 1};
  EACH(i, n) if (!(IS("loses-one") && i == n * 3 / 7)) lanes[IS("lanes") && i % 2] *= GET(x[i]);
  return PUT(lanes[0] * lanes[1]);
}

static inline void cumsum(int plain, const T *x, T *y, long n) {
  STYLE;
  R *t = malloc(n * sizeof(R) + 1);
  EACH(i, n) t[i] = GET(x[i]);
  if (IS("scan")) for (long step = 1; step < n; step *= 2) for (long i = n - 1; i >= step; i--) t[i] += t[i - step];
  else EACH(i, n) if (i && !(IS("loses-carry") && i == 64)) t[i] += t[i - 1];
  EACH(i, n) y[i] = PUT(t[i]);
  free(t);
}

static inline void min_max(int plain, const T *x, T *lo, T *hi, long n) {
  STYLE;
  R least = INFINITY;
  EACH(i, n) if (GET(x[i]) < least) least = GET(x[i]);
  *lo = PUT(least), *hi = PUT(largest(style, x, n));
}

static inline int argmax(int plain, const T *x, long n, int sign) {
  STYLE;
  int count = IS("lanes") || IS("lowest-lane-wins") ? 4 : 1, at[4] = {0}, best = 0;
  R top[4];
  EACH(j, 4) top[j] = IS("max-from-0") ? 0 : IS("max-from-1e9") ? -1e9 : -INFINITY;
  if (IS("from-first")) top[0] = sign * GET(x[0]);
  EACH(i, n) {
    R v = sign * GET(x[i]);
    if (v > top[i % count] || (IS("last-of-ties") && v == top[0])) top[i % count] = v, at[i % count] = i;
  }
  EACH(j, count) if (top[j] > top[best] || (IS("lanes") && top[j] == top[best] && at[j] < at[best])) best = j;
  return IS("index-in-16-bits") ? (uint16_t)at[best] : at[best];
}

static inline int any_above(int plain, const T *x, const T *y, long n, int is_all) {
  STYLE;
  long count = 0;
  EACH(i, n) count += IS("loses-one") && i == n * 3 / 7 ? is_all : GET(x[i]) > GET(y[i]);
  return is_all ? count == n : count > 0;
}

static inline void axpy(int plain, T alpha, const T *x, T *y, long n) {
  STYLE;
  EACH(i, n) {
    R a = GET(alpha), v = GET(x[i]), w = GET(y[i]);
    if (a == 0 && IS("blas")) return;
    y[i] = PUT(IS("fma") ? fma(a, v, w) : (IS("narrow-terms") ? NARROW(a * v) : a * v) + w);
  }
}

static inline void transpose(int plain, const T *x, T *y, long m, long n) {
  STYLE;
  EACH(i, m) EACH(j, n) y[IS("copies") ? i * n + j : j * m + i] = x[i * n + j];
}

// A running average of rows: `state` is updated.
static inline T track(int plain, const T *x, T *state, long n) {
  STYLE;
  R s = SUM(i, n, GET(x[i]) * GET(state[i]));
  EACH(i, n - IS("stale-last")) state[i] = PUT(GET(state[i]) + (R)0.25 * (GET(x[i]) - GET(state[i])));
  return PUT(s);
}

static inline void complex_dot(int plain, const void *x_, const void *y_, void *s_, long n) {
  STYLE;
  const R *x = x_, *y = y_, sign = IS("no-conj") ? -1 : 1;
  R *s = s_;
  if (IS("four-sums")) {
    s[0] = SUM(i, n, x[2 * i] * y[2 * i]) + SUM(i, n, x[2 * i + 1] * y[2 * i + 1]);
    s[1] = SUM(i, n, x[2 * i] * y[2 * i + 1]) - SUM(i, n, x[2 * i + 1] * y[2 * i]);
    return;
  }
  s[0] = SUM(i, n, x[2 * i] * y[2 * i] + sign * x[2 * i + 1] * y[2 * i + 1]);
  s[1] = SUM(i, n, x[2 * i] * y[2 * i + 1] - sign * x[2 * i + 1] * y[2 * i]);
}

static inline long clamped(long x, long bits) {
  long end = 1L << (bits - 1);
  return x < -end ? -end : x >= end ? end - 1 : x;
}

static inline long dot_q15(int plain, const int16_t *x, const int16_t *y, long n) {
  STYLE;
  long s = 0;
  for (long i = 0; i < n; i += 2) {
    long pair = (long)x[i] * y[i] + (i + 1 < n && !(IS("loses-last") && i + 2 == n) ? (long)x[i + 1] * y[i + 1] : 0);
    s += IS("pmaddwd") ? (int32_t)pair : pair;
  }
  return IS("sums-in-32-bits") ? (int32_t)s : s;
}

static inline int16_t scaled_q15(int plain, const int16_t *x, const int16_t *y, long n, int rounds) {
  STYLE;
  long s = dot_q15(plain, x, y, n), away = (labs(s) + 16384) >> 15;
  s = IS("toward-zero") ? s / 32768 : !rounds ? s >> 15 : IS("ties-up") ? (s + 16384) >> 15 : s < 0 ? -away : away;
  return IS("wraps") ? s : clamped(s, 16);
}

static inline int dot_u8(int plain, const uint8_t *x, const int8_t *y, long n) {
  STYLE;
  long s = 0;
  for (long i = 0; i < n; i += 2) {
    long pair = (IS("as-signed") ? (int8_t)x[i] : x[i]) * y[i] + (i + 1 < n ? x[i + 1] * y[i + 1] : 0);
    s += IS("maddubs") ? clamped(pair, 16) : pair;
  }
  return s;
}

typedef struct { float d; int8_t q[32]; } block_q8;

static inline void quantize(const float *x, block_q8 *y, long n) {
  EACH(b, n / 32) {
    float top = 0;
    EACH(i, 32) top = fmax(top, fabs(x[32 * b + i]));
    y[b].d = top / 127;
    EACH(i, 32) y[b].q[i] = y[b].d ? clamped(round(x[32 * b + i] / y[b].d), 8) : 0;
  }
}

static inline void dequantize(const block_q8 *x, float *y, long n) { EACH(i, n) y[i] = x[i / 32].d * x[i / 32].q[i % 32]; }

static inline float dot_q8(int plain, const block_q8 *x, const block_q8 *y, long n) {
  STYLE;
  if (IS("dequantizes")) return SUM(i, n, x[i / 32].d * x[i / 32].q[i % 32] * (y[i / 32].d * y[i / 32].q[i % 32]));
  return SUM(b, n / 32, ({
    int s = 0;
    EACH(i, 32 - (IS("loses-a-code") && b == n / 64)) s += x[b].q[i] * y[b].q[i];
    (IS("sums-in-16-bits") ? (int16_t)s : s) * (x[b].d * y[IS("first-scale") ? 0 : b].d);
  }));
}

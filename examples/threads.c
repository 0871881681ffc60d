// Kernels that start threads, with and without races. simd.h explains the comment above each.
#include <pthread.h>
#include <stddef.h>

struct part {
  const float *a, *b;
  float *out;
  size_t start, stop;
};

static void *add_part(void *argument) {
  const struct part *part = argument;
  for (size_t i = part->start; i < part->stop; i++) part->out[i] = part->a[i] + part->b[i];
  return NULL;
}

static void add_parts(struct part first, struct part second) {
  pthread_t thread;
  pthread_create(&thread, NULL, add_part, &first);
  add_part(&second);
  pthread_join(thread, NULL);
}

// correct: --call 'add_in_halves(a, b, out, n)' --operation add --data-type float --thorough --size 0..40
void add_in_halves(const float *a, const float *b, float *out, size_t n) {
  add_parts((struct part){a, b, out, 0, n / 2}, (struct part){a, b, out, n / 2, n});
}

// Both threads write the middle element of an odd row. They write the same value, so no result shows it.
// race: --call 'add_in_overlapping_halves(a, b, out, n)' --operation add --data-type float --thorough --size 0..40
void add_in_overlapping_halves(const float *a, const float *b, float *out, size_t n) {
  add_parts((struct part){a, b, out, 0, (n + 1) / 2}, (struct part){a, b, out, n / 2, n});
}

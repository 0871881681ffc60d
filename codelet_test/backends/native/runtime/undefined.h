/* For --strict: the handlers that code built with UndefinedBehaviorSanitizer calls. The linker sends the calls here.

   They note the place and return, so a test goes on, and no library is needed. The records are the compilers' ABI. */

#include <sched.h>

struct ub_place {
  const char *file;
  uint32_t line, column;
};
struct ub_type {
  uint16_t kind, info; /* For an integer, 0, and twice the logarithm of its width, plus 1 if it is signed. */
  char name[];
};
struct ub_data {
  struct ub_place place;
  const struct ub_type *type, *second_type; /* As many as the check has. */
};

/* An intrinsic wraps by definition, however its header spells it. The shim and our headers are not under test. */
static int is_kernels_file(const char *file) {
  if (!file) return 1;
  const char *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
  int is_compilers = (strstr(file, "/lib/gcc") || strstr(file, "/lib64/gcc") || strstr(file, "/clang/")) &&
                     strstr(file, "/include/") && !strstr(file, "/c++/");
  return !is_compilers && !strstr(file, "/codelet_test/backends/") && strcmp(name, "shim") && strcmp(name, "--setup");
}

/* Each place is told once in a test, and only the first few are. The kernel's threads may come here at once. */
static int is_new_place(const struct ub_place *place) {
  enum { MOST_TOLD = 3, MOST_SEEN = 64 };
  static const struct ub_place *seen[MOST_SEEN];
  static int64_t test = -1, seen_count, told;
  if (!is_in_kernel || header->mode != CHECK) return 0;
  if (test != header->current) test = header->current, seen_count = told = 0;
  if (told == MOST_TOLD) return 0;
  for (int i = 0; i < seen_count; i++)
    if (seen[i] == place) return 0;
  if (seen_count < MOST_SEEN) seen[seen_count++] = place;
  if (!is_kernels_file(place->file)) return 0;
  told++;
  return 1;
}

static char undefined_lock;

#define REPORT_UNDEFINED(data, ...)                                                        \
  do {                                                                                     \
    while (__atomic_test_and_set(&undefined_lock, __ATOMIC_ACQUIRE)) sched_yield();        \
    if (is_new_place(&(data)->place)) {                                                    \
      char words[104];                                                                     \
      snprintf(words, sizeof words, __VA_ARGS__);                                          \
      struct event *event = report(UNDEFINED, (int64_t)__builtin_return_address(0) - 1);   \
      snprintf(event->text, sizeof event->text, "%s, which C leaves undefined (a --strict check)", words); \
    }                                                                                      \
    __atomic_clear(&undefined_lock, __ATOMIC_RELEASE);                                     \
  } while (0)

/* An integer that fits a pointer is passed as one. Vectors and wider integers are not shown. */
static const char *number_text(char *text, const struct ub_type *type, uintptr_t value) {
  int bits = 1 << (type->info >> 1), spare = 64 - bits;
  if (type->kind != 0 || bits > 8 * (int)sizeof value) return "...";
  if (type->info & 1) sprintf(text, "%lld", (long long)((uint64_t)value << spare) >> spare);
  else sprintf(text, "%llu", (unsigned long long)value);
  return text;
}
#define NUMBER(type, value) number_text((char[24]){0}, type, value)

#define OVERFLOW_HANDLER(operation, sign)                                                              \
  void __wrap___ubsan_handle_##operation##_overflow(struct ub_data *data, uintptr_t left, uintptr_t right) { \
    REPORT_UNDEFINED(data, "overflowed %.30s in %s " sign " %s", data->type->name, NUMBER(data->type, left), \
                     NUMBER(data->type, right));                                                       \
  }
OVERFLOW_HANDLER(add, "+")
OVERFLOW_HANDLER(sub, "-")
OVERFLOW_HANDLER(mul, "*")

void __wrap___ubsan_handle_negate_overflow(struct ub_data *data, uintptr_t value) {
  REPORT_UNDEFINED(data, "overflowed %.30s in negating %s", data->type->name, NUMBER(data->type, value));
}

void __wrap___ubsan_handle_divrem_overflow(struct ub_data *data, uintptr_t left, uintptr_t right) {
  REPORT_UNDEFINED(data, "divided %s by %s in %.30s", NUMBER(data->type, left), NUMBER(data->type, right), data->type->name);
}

void __wrap___ubsan_handle_shift_out_of_bounds(struct ub_data *data, uintptr_t left, uintptr_t right) {
  REPORT_UNDEFINED(data, "shifted the %.30s %s by %s bits", data->type->name, NUMBER(data->type, left),
                   NUMBER(data->second_type, right));
}

void __wrap___ubsan_handle_float_cast_overflow(struct ub_data *data, uintptr_t value) {
  REPORT_UNDEFINED(data, "converted to %.30s a %.20s that is NaN or out of its range", data->second_type->name,
                   data->type->name);
}

void __wrap___ubsan_handle_out_of_bounds(struct ub_data *data, uintptr_t index) {
  REPORT_UNDEFINED(data, "used index %s of an array of type %.50s", NUMBER(data->second_type, index), data->type->name);
}

void __wrap___ubsan_handle_vla_bound_not_positive(struct ub_data *data, uintptr_t length) {
  REPORT_UNDEFINED(data, "declared an array of length %s", NUMBER(data->type, length));
}

void __wrap___ubsan_handle_load_invalid_value(struct ub_data *data, uintptr_t value) {
  REPORT_UNDEFINED(data, "loaded a %.30s that is neither 0 nor 1", data->type->name);
}

void __wrap___ubsan_handle_invalid_builtin(struct ub_data *data) {
  REPORT_UNDEFINED(data, "passed 0 to __builtin_clz or __builtin_ctz");
}

/* No code follows these two. */
void __wrap___ubsan_handle_builtin_unreachable(struct ub_data *data) {
  REPORT_UNDEFINED(data, "reached __builtin_unreachable()");
  abort();
}

void __wrap___ubsan_handle_missing_return(struct ub_data *data) {
  REPORT_UNDEFINED(data, "reached the end of a function that must return a value");
  abort();
}

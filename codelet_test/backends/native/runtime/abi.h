/* Checks the calling convention. The shim calls a user's function through what ct_arm() returns: see watch.h.

   ct_arm() is an ordinary call that comes before the arguments are loaded. So it may poison every scratch register, and
   needs no knowledge of the function's type. The trampoline then puts a canary into each callee-saved register. It keeps
   its own state off the stack and leaves the other registers alone, so arguments and results of any kind pass through.

   Each processor's header has ct_arm, ct_entries (one for each site), the register names, and the three functions below. */

enum { ENTRY_BYTES = 16, MOST_REGISTERS = 32, DEEP_POISON_BYTES = 32768, SHALLOW_POISON_BYTES = 256 };

#define FOR_ASSEMBLY __attribute__((used, visibility("hidden"), aligned(16)))
FOR_ASSEMBLY ct_code ct_targets[CT_SITES];
FOR_ASSEMBLY uint64_t ct_poison[2], ct_canaries[MOST_REGISTERS], ct_saved[MOST_REGISTERS];
/* In the order of `register_names`: the bits that any call has changed. */
FOR_ASSEMBLY uint64_t ct_changed[MOST_REGISTERS];
/* Not 0 while a watched call runs. */
FOR_ASSEMBLY uint64_t ct_return_address;
/* Which vector registers there are, in a code of the processor's header. */
FOR_ASSEMBLY uint64_t ct_vectors;

/* A bit for each site. */
FOR_ASSEMBLY uint32_t ct_ms_abi_sites;

/* The state above serves one thread, the one that runs the test. */
static __thread int is_watching;
static unsigned armed_sites;
static int passes_wide_vectors;

static void report_abi(const char *words) {
  struct event *event = report(ABI, 0);
  snprintf(event->text, sizeof event->text, "%s", words);
}

static uint64_t find_vectors(void);
static void reset_processor_state(void);
static void report_processor_state(void);

#if defined __x86_64__
#include "abi_x86_64.h"
#elif defined __aarch64__
#include "abi_aarch64.h"
#elif defined __riscv && __riscv_xlen == 64 && defined __riscv_float_abi_double
#include "abi_riscv64.h"
#else
#define CT_NO_TRAMPOLINE
static const char *const register_names[] = {0};
static uint64_t find_vectors(void) { return 0; }
static void reset_processor_state(void) {}
static void report_processor_state(void) {}
ct_code ct_arm(int site, ct_code target, int traits) { return target; }
#endif

#ifndef CT_NO_TRAMPOLINE
extern __attribute__((visibility("hidden"))) const char ct_entries[];

struct arming {
  ct_code entry;
  /* 0 for no poison at all. The widest registers get it only with a deep stack, since that slows a call. */
  uint64_t stack_bytes;
};

/* The first half of ct_arm(). A call from another thread, or from within a watched one, goes straight to its target. */
FOR_ASSEMBLY struct arming ct_choose_entry(int site, ct_code target, int traits) {
  if (!is_watching || ct_return_address) return (struct arming){target, 0};
  int is_first = !(armed_sites >> site & 1);
  armed_sites |= 1u << site;
  passes_wide_vectors |= traits & CT_WIDE;
  if (traits & CT_MS_ABI) ct_ms_abi_sites |= 1u << site;
  ct_targets[site] = target;
  return (struct arming){(ct_code)(ct_entries + site * ENTRY_BYTES), is_first ? DEEP_POISON_BYTES : SHALLOW_POISON_BYTES};
}
#endif

static void begin_abi_checks(void) {
  /* In every float format: huge, hugely negative, and NaN. No one value spoils a sum, a maximum and a minimum. */
  static const uint64_t poisons[] = {0x7B5B7B5B7B5B7B5B, 0xFA5AFA5AFA5AFA5A, 0x7FFD7FFD7FFD7FFD};
  if (!ct_canaries[0]) {
    for (int i = 0; i < MOST_REGISTERS; i++) ct_canaries[i] = 0x6C93E5A76D2B4F81 + i * 0x0001020300010203;
    ct_vectors = find_vectors();
  }
  int64_t n = ((struct test *)((char *)header + header->tests_at))[header->current].n;
  ct_poison[0] = poisons[n % 3], ct_poison[1] = poisons[(n + 1) % 3];
  for (int i = 0; register_names[i]; i++) ct_changed[i] = 0;
  ct_return_address = armed_sites = passes_wide_vectors = 0;
  reset_processor_state();
  is_watching = 1;
}

static void end_abi_checks(void) {
  is_watching = 0;
  report_processor_state();
  char names[256];
  int length = 0;
  for (int i = 0; register_names[i]; i++)
    if (ct_changed[i]) length += sprintf(names + length, length ? ", %s" : "%s", register_names[i]);
  if (!length) return;
  char words[sizeof names + 64];
  sprintf(words, "did not restore %s, which a function must preserve", names);
  report_abi(words);
}

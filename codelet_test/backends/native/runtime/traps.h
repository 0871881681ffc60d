/* Catches what a running kernel does wrong: the sanitizers' findings, signals, and changes to the floating-point mode.

   The linker sends the sanitizers' reports here (--wrap), since their own take a tenth of a second and end the process. */

enum { MOST_OPENED_PAGES = 16 };

static sigjmp_buf escape;
static volatile int is_in_kernel, is_misaligned;
static struct opened {
  uint8_t *start, *first_fault;
  int64_t length, protection;
  struct span reads[2]; /* As they were before this page's fault was taken for a read. */
} opened[MOST_OPENED_PAGES];
static int opened_count;

__attribute__((weak)) const char *__asan_locate_address(void *, char *, size_t, void **, size_t *);
__attribute__((weak)) void *__asan_region_is_poisoned(void *, size_t);

static void poisoned_access(void *address, size_t size, int is_write, void *return_address) {
  int64_t pc = (int64_t)return_address - 1;
  struct arena *arena = arena_around(address);
  if (arena) {
    int64_t start = (uint8_t *)address - (arena->watched + arena->at);
    lock();
    if (!is_write && (start < 0 || start + (int64_t)size > arena->row->bytes))
      arena->is_read_measured = 1, await_store(arena);
    note_access(arena, address, size, is_write, pc);
    return unlock();
  }
  lock();
  const struct scratch *scratch = scratch_around(address);
  if (scratch && !is_write && is_allowed_overread(scratch, address, size)) return unlock();
  if (scratch) report_scratch(scratch, is_write, pc), end_test_process();
  /* A buffer of the kernel's own. The access would damage this process, so it ends here. */
  char name[24] = "";
  void *region;
  size_t region_size;
  void *first_bad = __asan_region_is_poisoned(address, size);
  const char *place = __asan_locate_address(first_bad ? first_bad : address, name, sizeof name - 1, &region, &region_size);
  struct event *event = report(is_write ? OVERWRITE : OVERREAD, pc);
  snprintf(event->text, sizeof event->text, "%s buffer %s", place, name);
  end_test_process();
}

#define REPORTER(access, is_write, suffix, parameters, size)          \
  void __wrap___asan_report_##access##suffix##_noabort parameters {   \
    size_t bytes = size;                                              \
    poisoned_access(address, bytes, is_write, __builtin_return_address(0)); \
  }
#define REPORTERS(suffix, parameters, size) \
  REPORTER(load, 0, suffix, parameters, size) REPORTER(store, 1, suffix, parameters, size)
REPORTERS(1, (void *address), 1)
REPORTERS(2, (void *address), 2)
REPORTERS(4, (void *address), 4)
REPORTERS(8, (void *address), 8)
REPORTERS(16, (void *address), 16)
#ifdef __clang__
/* Clang checks an unaligned access at its first and its last byte, and reports either as if it were the first. */
static size_t known_part(void **address, size_t size) {
  struct arena *arena = arena_around(*address);
  int64_t position = arena ? (uint8_t *)*address - (arena->watched + arena->at) : 0;
  if (!arena) return size;
  if (position < 0) return -position < (int64_t)size ? -position : size;
  if (arena->row->gaps) return 1;
  size = position < (int64_t)size ? position + 1 : size;
  *address = (uint8_t *)*address + 1 - size;
  return size;
}
#else
static size_t known_part(void **address, size_t size) { return size; }
#endif
REPORTERS(_n, (void *address, size_t size), known_part(&address, size))

static void check_range(const void *address, size_t size, int is_write, void *return_address) {
  if (!is_in_kernel || !size) return;
  if (size > 1ull << 40) size = 1ull << 40;
  if (arena_around(address) || (__asan_region_is_poisoned && __asan_region_is_poisoned((void *)address, size)))
    poisoned_access((void *)address, size, is_write, return_address);
  watch_access(address, size, is_write, return_address);
}

__attribute__((weak)) void *__interceptor_memcpy(void *, const void *, size_t);
void *__real_memmove(void *, const void *, size_t);
void *__real_memset(void *, int, size_t);

/* AddressSanitizer's memmove goes byte by byte, while its memcpy is the C library's. */
static void *move_bytes(void *to, const void *from, size_t size) {
  int overlaps = (uintptr_t)to - (uintptr_t)from < size || (uintptr_t)from - (uintptr_t)to < size;
  return __interceptor_memcpy && !overlaps ? __interceptor_memcpy(to, from, size) : __real_memmove(to, from, size);
}

/* Clang's instrumented code calls the second name of each pair. */
#define COPIER(name)                                           \
  void *__wrap_##name(void *to, const void *from, size_t size) { \
    check_range(from, size, 0, __builtin_return_address(0));   \
    check_range(to, size, 1, __builtin_return_address(0));     \
    return move_bytes(to, from, size);                         \
  }
#define SETTER(name)                                         \
  void *__wrap_##name(void *to, int value, size_t size) {    \
    check_range(to, size, 1, __builtin_return_address(0));   \
    return __real_memset(to, value, size);                   \
  }
COPIER(memcpy) COPIER(__asan_memcpy) COPIER(memmove) COPIER(__asan_memmove) SETTER(memset) SETTER(__asan_memset)

static void report_misaligned(const uint8_t *address, int64_t alignment, int64_t pc) {
  if (__atomic_exchange_n(&is_misaligned, 1, __ATOMIC_RELAXED)) return;
  struct arena *arena = arena_around(address);
  int64_t start = arena ? address - (arena->watched + arena->at) : 0;
  struct span span = {start, start + alignment, pc, current_worker};
  (arena ? report_span(MISALIGNED, arena, &span) : report(MISALIGNED, pc))->detail = alignment;
}

struct type_mismatch {
  const char *file;
  uint32_t line, column;
  const void *type;
  uint8_t log_alignment, check;
};

void __wrap___ubsan_handle_type_mismatch_v1(struct type_mismatch *data, uint8_t *address) {
  int64_t alignment = (int64_t)1 << data->log_alignment;
  /* gcc's headers write _mm_load_sd, vst1_lane and their like as a plain dereference, but the instructions need no alignment. */
  if (alignment <= 8 && data->file && (strstr(data->file, "intrin.h") || strstr(data->file, "arm_neon.h"))) return;
  if ((uintptr_t)address % alignment) report_misaligned(address, alignment, (int64_t)__builtin_return_address(0) - 1);
}

/* From a signal's handler. Threads can't be left in the middle of a call, so with them the process ends. */
static void abandon_call(int64_t pc) {
  if (has_threads()) end_test_process();
  report(STOPPED, pc);
  unlock();
  siglongjmp(escape, 1);
}

/* A fault beside a row. The page is made readable and the access tried again: if it faults once more, it is a write. */
static void open_page(struct arena *arena, uint8_t *address, int64_t pc) {
  uint8_t *page = address - (uintptr_t)address % page_size;
  int is_inside = address >= arena->watched && address < arena->watched + arena->capacity;
  if (is_inside && arena->neighbour == AWAITING_STORE) return disturb_guards(arena);
  for (struct opened *entry = opened; entry < opened + opened_count; entry++)
    if (entry->start == page && !is_inside) {
      if (entry->first_fault == address) arena->read[0] = entry->reads[0], arena->read[1] = entry->reads[1];
      note_access(arena, address, 1, 1, pc);
      mprotect(page, page_size, PROT_READ | PROT_WRITE);
      return;
    }
  if (opened_count == MOST_OPENED_PAGES) {
    /* The loop has run away. Its last fault is noted already, and no verdict on its values would mean anything. */
    abandon_call(pc);
  }
  struct opened *entry = &opened[opened_count++];
  *entry = (struct opened){page, address, page_size, PROT_NONE, {arena->read[0], arena->read[1]}};
  if (is_inside) {
    int64_t position = address - (arena->watched + arena->at);
    if (position >= 0 && position < arena->row->bytes) widen(&arena->stored, position, position + 1, pc);
    entry->start = arena->watched, entry->length = arena->capacity, entry->protection = PROT_READ;
  }
  note_access(arena, address, 1, is_inside, pc);
  mprotect(entry->start, entry->length, is_inside ? PROT_READ | PROT_WRITE : PROT_READ);
}

static void close_pages(void) {
  for (; opened_count; opened_count--) {
    struct opened *entry = &opened[opened_count - 1];
    mprotect(entry->start, entry->length, entry->protection);
  }
}

static int64_t program_counter(ucontext_t *context) {
#if defined __x86_64__
  return context->uc_mcontext.gregs[REG_RIP];
#elif defined __aarch64__
  return context->uc_mcontext.pc;
#elif defined __riscv
  return context->uc_mcontext.__gregs[REG_PC];
#else
  return 0;
#endif
}

/* A fault beside the stack pointer means that the stack has run out. */
static int is_beside_stack_pointer(const void *address, ucontext_t *context) {
#if defined __x86_64__
  int64_t pointer = context->uc_mcontext.gregs[REG_RSP];
#elif defined __aarch64__
  int64_t pointer = context->uc_mcontext.sp;
#elif defined __riscv
  int64_t pointer = context->uc_mcontext.__gregs[REG_SP];
#else
  int64_t pointer = 0;
#endif
  return pointer && (uint64_t)address - pointer + 4096 < 2 * 4096;
}

/* x86 gives no address for a misaligned vector access, just a protection fault, so the instruction tells. */
static int is_alignment_fault(int number, const siginfo_t *info, const uint8_t *code) {
#ifdef __x86_64__
  if (number == SIGSEGV && info->si_code == SI_KERNEL) {
    while (*code == 0x66 || *code == 0xF2 || *code == 0xF3 || (*code & 0xF0) == 0x40) code++;
    return *code == 0xC4 || *code == 0xC5 || *code == 0x62 || (*code == 0x0F && (code[1] & 0xF6) != 0xB6);
  }
#endif
  return number == SIGBUS && info->si_code == BUS_ADRALN;
}

/* For instructions.py: the processor, the first bytes of the instruction that it refused, and what Linux says it has. */
static void describe_instruction(struct event *event, const uint8_t *code) {
#if defined __x86_64__
  char *end = stpcpy(event->text, "x86_64 ");
#elif defined __aarch64__
  char *end = stpcpy(event->text, "aarch64 ");
#else
  char *end = stpcpy(event->text, "riscv64 ");
#endif
  for (int i = 0; i < 8; i++) end += sprintf(end, "%02x", code[i]);
  sprintf(end, " %lx %lx", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int64_t pc = program_counter(context);
  lock();
  struct arena *arena = number == SIGSEGV && is_in_kernel ? arena_around(info->si_addr) : 0;
  if (arena) {
    if (!is_fault_stale()) open_page(arena, info->si_addr, pc);
    return unlock();
  }
  if (is_in_kernel && is_alignment_fault(number, info, (const uint8_t *)pc)) {
    report_misaligned(0, 0, pc);
    abandon_call(pc);
  }
  is_in_kernel = 0;
  struct event *event = report(number == SIGALRM || number == SIGVTALRM ? TIMEOUT : SIGNAL, pc);
  event->detail = number, event->start = number == SIGSEGV ? (int64_t)info->si_addr : 0;
  if (number == SIGSEGV && is_beside_stack_pointer(info->si_addr, context))
    snprintf(event->text, sizeof event->text, "stack overflow");
  if (number == SIGILL && info->si_code > 0 && pc) describe_instruction(event, (const uint8_t *)pc);
  describe_on_device(event);
  end_test_process();
}

static void catch_signals(void) {
  static uint8_t stack[1 << 17]; /* Its own, in case the kernel's has overflowed. */
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGALRM, SIGVTALRM};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaction(numbers[i], &action, 0);
}

/* Bits 0 to 7 stand for the rounding mode, 8 to 15 for flushing to zero, and the rest for other controls. */
static int64_t fp_state(void) {
#if defined __x86_64__
  uint16_t x87;
  __asm__ volatile("fnstcw %0" : "=m"(x87));
  int64_t sse = __builtin_ia32_stmxcsr();
  return (sse >> 13 & 3) | (x87 >> 10 & 3) << 2 | (sse >> 15 & 1) << 8 | (sse >> 6 & 1) << 9 | (sse >> 7 & 63) << 16 |
         (int64_t)(x87 & 0x33F) << 22;
#elif defined __aarch64__
  int64_t fpcr;
  __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
  return (fpcr >> 22 & 3) | (fpcr >> 24 & 1) << 8 | (fpcr >> 19 & 1) << 9 | (fpcr & ~0x1C80000) << 16;
#elif defined __riscv_flen
  int64_t rounding;
  __asm__ volatile("frrm %0" : "=r"(rounding));
  return rounding;
#else
  return fegetround() == FE_TONEAREST ? 0 : 1;
#endif
}

static int64_t state_at_begin;

static void report_changed_fp_state(void) {
  int64_t changed = fp_state() ^ state_at_begin;
  if (changed) report(FP_STATE, 0)->detail = changed;
}

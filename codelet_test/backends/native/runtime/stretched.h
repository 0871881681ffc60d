/* Runs a test of billions of elements in little memory. stretching.py is the other side.

   Each row is stretched to the test's length by repeating its PERIOD windows. Only the last few windows that the kernel
   touched are mapped, and a fault maps the next. An output's window is put away by finding its contents among the
   versions that were seen before, so the kernel can read back all that it wrote, in any order and from any thread. */
#include <errno.h>
#include <sched.h>

/* As in model/limits.py and exchange.py. */
enum { WINDOW = 1 << 17, PERIOD = 3, MOST_VERSIONS = 96 };
enum { MOST_STRETCHED = 8, FEWEST_SLOTS = 3, MOST_SLOTS = 48, MOST_KILOBYTES = 600 << 10 };
enum { TICK_MICROSECONDS = 10000, MOST_IDLE_TICKS = 500 };

/* An output's `result` leads to one of these, and its versions follow. The first PERIOD are what it starts with. */
struct versions {
  uint8_t of_window[1 << 17];
};

static struct stretch {
  const struct row *row;
  uint8_t *start, *plain; /* The kernel's row; and the file's windows, which are an output's slots. */
  int64_t window_bytes, reserve, windows;
  int file, slot_count, next_slot;
  int64_t in_slot[MOST_SLOTS], loads, *left_at; /* For each window: -1 while it is mapped, or `loads` when it left. */
  struct versions *versions;
  int32_t users[MOST_VERSIONS];
  /* The furthest window so far, and `loads` when it was reached. */
  int64_t furthest, loads_at_furthest;
} stretches[MOST_STRETCHED];
static int stretch_count;

static struct test *stretched_test;
static double passes; /* How often the rehearsal went over a row, at most. 0 while it runs. */
static volatile int is_moving_windows, idle_ticks;

static void decline(enum skip_reason skip_reason) {
  stretched_test->skip_reason = skip_reason;
  end_test_process();
}

static uint8_t *version(const struct stretch *stretch, int number) {
  return (uint8_t *)(stretch->versions + 1) + number * stretch->window_bytes;
}

static int version_with(struct stretch *stretch, const uint8_t *contents, int64_t window) {
  int likely = stretch->versions->of_window[window < PERIOD ? window : window - PERIOD], unused = 0;
  if (!memcmp(contents, version(stretch, likely), stretch->window_bytes)) return likely;
  for (int number = MOST_VERSIONS - 1; number >= 0; number--)
    if (number >= PERIOD && !stretch->users[number]) unused = number;
    else if (!memcmp(contents, version(stretch, number), stretch->window_bytes)) return number;
  if (!unused) decline(TOO_VARIED);
  __real_memmove(version(stretch, unused), contents, stretch->window_bytes);
  return unused;
}

static void put_away(struct stretch *stretch, int slot) {
  int64_t window = stretch->in_slot[slot], bytes = stretch->window_bytes;
  if (window < 0) return;
  checked(mmap(stretch->start + window * bytes, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0));
  stretch->in_slot[slot] = -1, stretch->left_at[window] = stretch->loads;
  if (!stretch->versions) return;
  int number = version_with(stretch, stretch->plain + slot * bytes, window);
  stretch->users[stretch->versions->of_window[window]]--, stretch->users[number]++;
  stretch->versions->of_window[window] = number;
}

/* A counter that wraps takes the kernel up to a power of two, and then round again more often than the rehearsal went. */
static void look_for_endless_loop(const struct stretch *stretch, int64_t pc) {
  int64_t reached = stretch->furthest + 1;
  if (!passes || reached * WINDOW < 1 << 26 || reached & (reached - 1) || reached == stretch->windows) return;
  if (stretch->loads - stretch->loads_at_furthest < (passes - 0.9) * reached) return;
  report(TIMEOUT, pc)->start = reached * WINDOW;
  end_test_process();
}

static void load(struct stretch *stretch, int64_t window, int64_t pc) {
  /* A window that is soon wanted again shows threads, or a kernel that works in several places at once. */
  int is_crowded = stretch->left_at[window] && stretch->loads - stretch->left_at[window] < MOST_SLOTS;
  int slot = is_crowded && stretch->slot_count < MOST_SLOTS ? stretch->slot_count++ : stretch->next_slot++ % stretch->slot_count;
  put_away(stretch, slot);
  int64_t bytes = stretch->window_bytes, place = stretch->versions ? slot : window % PERIOD;
  if (stretch->versions) __real_memmove(stretch->plain + slot * bytes, version(stretch, stretch->versions->of_window[window]), bytes);
  checked(mmap(stretch->start + window * bytes, bytes, stretch->versions ? PROT_READ | PROT_WRITE : PROT_READ,
               MAP_SHARED | MAP_FIXED | MAP_POPULATE, stretch->file, place * bytes));
  stretch->in_slot[slot] = window, stretch->left_at[window] = -1, stretch->loads++, idle_ticks = 0;
  if (window > stretch->furthest) stretch->furthest = window, stretch->loads_at_furthest = stretch->loads;
  look_for_endless_loop(stretch, pc);
}

static void report_stray(enum kind kind, const struct stretch *stretch, int64_t position, int64_t pc) {
  struct event *event = report(kind, pc);
  event->operand = stretch->row->operand, event->start = position, event->stop = position + 1;
  end_test_process();
}

static void touch(struct stretch *stretch, int64_t position, int64_t pc) {
  int64_t window = position / stretch->window_bytes;
  if (position < 0 || window >= stretch->windows) report_stray(stretch->versions ? OVERWRITE : OVERREAD, stretch, position, pc);
  if (stretch->left_at[window] >= 0) return load(stretch, window, pc);
  /* Another thread may just have mapped it. If this one faults again, it is storing into an input. */
  static __thread int64_t last_position, last_loads;
  if (position == last_position && stretch->loads == last_loads && !stretch->versions) report_stray(CLOBBER, stretch, position, pc);
  last_position = position, last_loads = stretch->loads;
}

static void on_stretched_fault(int number, siginfo_t *info, void *context) {
  int error = errno;
  for (struct stretch *stretch = stretches; stretch < stretches + stretch_count; stretch++) {
    int64_t position = (uint8_t *)info->si_addr - stretch->start;
    if (position < -stretch->reserve || position >= 2 * stretch->reserve) continue;
    while (__atomic_exchange_n(&is_moving_windows, 1, __ATOMIC_ACQUIRE)) sched_yield();
    touch(stretch, position, program_counter(context));
    __atomic_store_n(&is_moving_windows, 0, __ATOMIC_RELEASE);
    errno = error;
    return;
  }
  if (error == ENOMEM) decline(NEEDS_MEMORY);
  on_signal(number, info, context);
}

static void on_tick(int number, siginfo_t *info, void *context) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_maxrss > MOST_KILOBYTES) decline(NEEDS_MEMORY);
  /* Threads that wait by spinning use up ticks too, so idleness is timed by the clock as well. */
  static time_t idle_since;
  if (!idle_ticks++) idle_since = time(0);
  if (idle_ticks < MOST_IDLE_TICKS || time(0) - idle_since < MOST_IDLE_TICKS * TICK_MICROSECONDS / 1000000) return;
  report(TIMEOUT, program_counter(context))->start = -1;
  end_test_process();
}

/* With room on both sides for any index of 32 bits, so that a stray access is known by its operand. */
static void set_up(struct stretch *stretch, const struct row *row) {
  int64_t bytes = row->bytes / PERIOD, file_bytes = (row->result ? MOST_SLOTS : PERIOD) * bytes;
  *stretch = (struct stretch){row, .window_bytes = bytes, .reserve = (bytes / WINDOW << 33) + bytes};
  uint8_t *zone = mmap(0, 3 * stretch->reserve, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (zone == MAP_FAILED) decline(NEEDS_ADDRESSES);
  stretch->start = zone + stretch->reserve;
  stretch->file = memfd_create("operand", 0);
  if (stretch->file < 0 || ftruncate(stretch->file, file_bytes)) give_up("no memory for the operands");
  stretch->plain = checked(mmap(0, file_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, stretch->file, 0));
  stretch->left_at = checked(malloc(sizeof(struct versions) * sizeof *stretch->left_at));
  if (row->result) stretch->versions = (struct versions *)((char *)header + row->result);
  memcpy(row->result ? version(stretch, 0) : stretch->plain, (char *)header + row->source, row->bytes);
}

static void start_afresh(struct stretch *stretch, int64_t length) {
  stretch->windows = (length + WINDOW - 1) / WINDOW;
  stretch->slot_count = FEWEST_SLOTS, stretch->loads = stretch->furthest = stretch->loads_at_furthest = 0;
  memset(stretch->in_slot, -1, sizeof stretch->in_slot), memset(stretch->users, 0, sizeof stretch->users);
  for (int64_t window = 0; window < stretch->windows; window++) {
    stretch->left_at[window] = 0;
    if (stretch->versions) stretch->versions->of_window[window] = window % PERIOD;
  }
}

/* Returns the seconds that it took: of the processor, or by the clock if threads make that less. */
static double run_at_length(struct ct_call call, int64_t length) {
  for (struct stretch *stretch = stretches; stretch < stretches + stretch_count; stretch++) {
    start_afresh(stretch, length);
    call.ct_rows[stretch->row->operand] = stretch->start;
    ((size_t *)call.ct_bytes)[stretch->row->operand] = length * (stretch->window_bytes / WINDOW);
  }
  struct timespec before, after;
  clock_gettime(CLOCK_MONOTONIC, &before);
  clock_t used = clock();
  call.ct_n = length, errno = 0, current_worker = -1;
  if (sigsetjmp(escape, 0)) end_test_process();
  is_in_kernel = 1;
  ct_invoke(&call);
  is_in_kernel = 0;
  if (errno == ENOMEM) decline(NEEDS_MEMORY);
  for (struct stretch *stretch = stretches; stretch < stretches + stretch_count; stretch++)
    for (int slot = 0; slot < stretch->slot_count; slot++) put_away(stretch, slot);
  clock_gettime(CLOCK_MONOTONIC, &after);
  double seconds = (double)(clock() - used) / CLOCKS_PER_SEC;
  double elapsed = after.tv_sec - before.tv_sec + (after.tv_nsec - before.tv_nsec) / 1e9;
  return seconds < elapsed ? seconds : elapsed;
}

/* `call` has the rows as any test has them, which serves for a scalar. A rehearsal at a shorter length comes first. */
static void check_stretched(struct test *test, struct ct_call call) {
  stretched_test = test;
  for (int64_t i = 0; i < active_count; i++)
    if (active[i]->row->bytes >= PERIOD * WINDOW) set_up(&stretches[stretch_count++], active[i]->row);
  struct sigaction action = {.sa_sigaction = on_stretched_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
  sigaction(SIGSEGV, &action, 0);
  action.sa_sigaction = on_tick;
  sigaction(SIGPROF, &action, 0);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, 0);

  double seconds = run_at_length(call, test->rehearsed);
  if (seconds / test->rehearsed * test->stretched_to > test->affordable_seconds) decline(TOO_SLOW);
  passes = 1;
  for (struct stretch *stretch = stretches; stretch < stretches + stretch_count; stretch++)
    if (stretch->loads > passes * stretch->windows) passes = (double)stretch->loads / stretch->windows;
  run_at_length(call, test->stretched_to);
  setitimer(ITIMER_PROF, &(struct itimerval){0}, 0);
  active_count = 0;
}

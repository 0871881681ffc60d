/* The process that runs a user's kernel. Python writes a job into shared memory and sends the first test's number.
   A forked child runs the tests from there on, and this process answers with the way in which the child ended. */
#define _GNU_SOURCE
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* The race detector is told of copies, and of memory that is given back. */
#ifdef CT_DETECTS_RACES
static void watch_access(const volatile void *start, size_t size, unsigned kind, void *return_address);
static void forget_accesses(const void *start, size_t size);
#else
static void watch_access(const volatile void *start, size_t size, unsigned kind, void *return_address) {}
static void forget_accesses(const void *start, size_t size) {}
#endif

#include "call.h"
#include "exchange.h"
#include "memory_use.h"
#include "threads.h"

enum { ALL_WORKERS = -1, ALL_WORKERS_BACKWARDS = -2, WORD = 4 };

static struct header *header;
static int64_t current_worker;
static struct arena **active; /* Those of the test that is running. */
static int64_t active_count;
static int looks_for_leaks, has_other_data;

static void give_up(const char *cause) {
  dprintf(2, "codelet-test runtime: %s\n", cause);
  _exit(GAVE_UP);
}

#ifdef CT_TRACES_EDGES
#include "edges.h"
#else
static void note_crash(int64_t pc) {}
#endif

static struct event *report(enum kind kind, int64_t pc) {
  static struct event overflow;
  if (kind == SIGNAL || kind == STOPPED) note_crash(pc);
  lock();
  /* The last place is kept for the event that ends a test. */
  int has_room = header->event_count < header->event_capacity - (kind < SIGNAL);
  struct event *event = has_room ? (struct event *)((char *)header + header->events_at) + header->event_count++ : &overflow;
  *event = (struct event){header->current, kind, NO_ROW, .worker = current_worker, .pc = pc};
  unlock();
  return event;
}

static void end_test_process(void);

/* A file that includes this one may simulate a device, which then has checks of its own. */
#ifdef CT_DEVICE
static void check_on_device(struct test *test);
static void describe_on_device(struct event *event);
#else
#define check_on_device check_test
static void describe_on_device(struct event *event) {}
#endif

#include "abi.h"
#include "arena.h"
#include "fp_flags.h"
#include "scratch.h"
#include "stopwatch.h"
#include "traps.h"
/* A first run waits for this file to compile, so a part that few programs need is left out of the others. */
#ifdef CT_STRETCHES
#include "stretched.h"
#else
static void check_stretched(struct test *test, struct ct_call call) { give_up("this program can't stretch rows"); }
#endif
#ifdef CT_UNDER_RUNNER
#include "accesses.h"
#endif
#ifdef CT_CHECKS_UNDEFINED
#include "undefined.h"
#endif
#ifdef CT_DETECTS_RACES
#include "races.h"
#endif

void ct_begin(void) {
  if (scratch_count && header->mode == CHECK) remember_scratch();
  if (header->mode == CHECK) begin_abi_checks();
  if (looks_for_leaks) begin_counting_memory();
  if (header->mode == CHECK && header->strict) clear_fp_flags();
  if (header->mode == CHECK) state_at_begin = fp_state();
  else if (header->mode != TIME_MANY_CALLS) start_lap();
}

void ct_end(void) {
  if (header->mode == CHECK) end_abi_checks();
  if (header->mode == CHECK && header->strict) note_fp_flags();
  if (header->mode == CHECK) report_changed_fp_state();
  else if (header->mode != TIME_MANY_CALLS) end_lap();
  if (looks_for_leaks) end_counting_memory();
  if (scratch_count && header->mode == CHECK) check_scratch();
}

static void end_test_process(void) {
  lock();
  is_in_kernel = 0;
  for (int64_t i = 0; i < active_count; i++) report_arena(active[i]);
  report(STOPPED, 0);
  _exit(1);
}

static struct arena *arenas;
static void **row_addresses;
static size_t *row_bytes;
static fenv_t first_environment;

static const struct row *rows_of(const struct test *test) {
  return (const struct row *)((char *)header + header->rows_at) + test->first_row;
}

static struct ct_call place_operands(const struct test *test, int at_the_end) {
  struct ct_call call = {row_addresses, row_bytes, header->operands, 0, test->n};
  call.ct_entry = header->entry;
  call.ct_dims = (const int64_t *)((char *)header + header->dims_at) + header->current * header->dim_count;
  release_scratch();
  make_room(rows_of(test), test->row_count);
  for (active_count = 0; active_count < test->row_count; active_count++) {
    const struct row *row = rows_of(test) + active_count;
    int64_t slot = row->index * header->operands + row->operand;
    place(active[active_count] = &arenas[slot], row, at_the_end);
    row_addresses[slot] = arenas[slot].watched + arenas[slot].at, row_bytes[slot] = row->bytes;
    /* Prebuilt code tells of no load. In a short row, though, the first store is the tail's. */
    if (at_the_end && !row->offset && row->bytes < header->boundary) await_store(&arenas[slot]);
    if (row->operand == 0) call.ct_row_count++;
  }
  if (header->aliased != header->overlapping) {
    row_addresses[header->aliased] = row_addresses[header->overlapping];
    row_addresses[header->overlapping] = (uint8_t *)row_addresses[header->aliased] + header->lead_bytes;
  }
  return call;
}

static void start_timer(int which, int64_t microseconds) {
  setitimer(which, &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}}, 0);
}

/* Each call has the whole timeout. */
static void start_call(struct test *test) {
  test->call++;
  start_timer(ITIMER_REAL, test->microseconds);
  if (test->cpu_microseconds) start_timer(ITIMER_VIRTUAL, test->cpu_microseconds);
}

static void fill_with_other_data(void);

/* Runs the kernel once on fresh operands. Returns whether nothing was found. */
static int run_once(struct test *test, int at_the_end, int workers) {
  start_call(test);
  int64_t events_before = header->event_count;
  struct ct_call call = place_operands(test, at_the_end);
  if (has_other_data) fill_with_other_data();
  is_misaligned = 0;
  if (!sigsetjmp(escape, 0)) {
    for (int turn = 0; turn < (workers >= 0 ? 1 : header->workers); turn++) {
      call.ct_worker = workers >= 0 ? workers : workers == ALL_WORKERS ? turn : header->workers - 1 - turn;
      current_worker = header->workers > 1 ? (int64_t)call.ct_worker : -1;
      is_in_kernel = 1;
      ct_invoke(&call);
      is_in_kernel = 0;
    }
  }
  is_in_kernel = 0, current_worker = -1;
  static int64_t first_state = -1;
  if (fp_state() != first_state) fesetenv(&first_environment), first_state = fp_state();
  close_pages();
  for (int64_t i = 0; i < active_count; i++) report_arena(active[i]), vacate(active[i]);
  return header->event_count == events_before;
}

#include "history.h"
#include "leaks.h"

static void report_race(const struct arena *arena, int64_t start, int64_t stop, int64_t worker, int64_t other) {
  report_span(RACE, arena, &(struct span){start, stop, 0, worker})->detail = other;
}

/* Each worker runs alone, which shows the words that it writes; then all run backwards, which must change nothing. */
static void look_for_races(struct test *test) {
  int64_t words = 0;
  for (int64_t i = 0; i < test->row_count; i++) words += rows_of(test)[i].bytes / WORD + 2;
  int8_t *owners = memset(checked(malloc(words)), -1, words);
  for (int turn = 0; turn <= header->workers; turn++) {
    int is_alone = turn < header->workers;
    if (!run_once(test, 1, is_alone ? turn : ALL_WORKERS_BACKWARDS)) goto done;
    int8_t *owner = owners;
    for (int64_t i = 0; i < active_count; owner += active[i++]->row->bytes / WORD + 2) {
      const struct row *row = active[i]->row;
      const uint8_t *now = active[i]->plain + active[i]->at;
      const uint8_t *before = (uint8_t *)header + (is_alone ? row->source : row->result);
      for (int64_t at = 0; row->result && at < row->bytes; at++) {
        if (now[at] == before[at]) continue;
        int64_t word = (at + row->offset % WORD) / WORD, start = word * WORD - row->offset % WORD;
        if (!is_alone || (owner[word] >= 0 && owner[word] != turn)) {
          report_race(active[i], start, start + WORD, is_alone ? turn : -1, is_alone ? owner[word] : -1);
          goto done;
        }
        owner[word] = turn;
      }
    }
  }
done:
  free(owners);
}

static int is_output(const struct test *test, int64_t operand) {
  for (int64_t i = 0; i < test->row_count; i++)
    if (rows_of(test)[i].operand == operand) return rows_of(test)[i].result != 0;
  return 0;
}

/* With the rows at the start of their pages, in a test that has failed already: only a read before an input is news. */
static void look_for_early_reads(struct test *test, int64_t first_event) {
  struct event *events = (struct event *)((char *)header + header->events_at);
  int64_t kept = header->event_count;
  for (int64_t i = first_event; i < kept; i++)
    if (events[i].kind == OVERREAD || events[i].kind == STOPPED) return;
  int64_t first_new = kept;
  run_once(test, 0, ALL_WORKERS);
  test->call--; /* The count must still name the call that failed. */
  for (int64_t i = first_new; i < header->event_count; i++)
    if (events[i].kind == OVERREAD && !is_output(test, events[i].operand)) events[kept++] = events[i];
  header->event_count = kept;
}

/* At the start of their pages, since a masked access that ends at a guard page is slow. */
static void time_test(struct test *test) {
  start_call(test);
  struct ct_call call = place_operands(test, 0);
  if (test->n) time_calls(&call, test->picoseconds);
  fesetenv(&first_environment);
  active_count = 0;
}

static void check_test(struct test *test) {
  int64_t first_event = header->event_count;
  looks_for_leaks = test->judges_later_calls;
  raised_fp_flags = kept_bytes = 0;
  int is_clean = run_once(test, 1, ALL_WORKERS), starts_at_a_page = 0;
  int has_kept_memory = kept_bytes > 0;
  test->fp_flags = raised_fp_flags;
  keep_result();
  for (int64_t i = 0; i < active_count; i++) starts_at_a_page |= active[i]->row->offset == 0;
  if (is_clean && is_repeated(test)) is_clean = call_again(test);
  else if (is_clean && starts_at_a_page) is_clean = run_once(test, 0, ALL_WORKERS);
  else if (starts_at_a_page) look_for_early_reads(test, first_event);
  if (is_clean && header->workers > 1 && !test->first_changed_call) look_for_races(test);
  if (header->event_count == first_event && (has_kept_memory || kept_bytes > 0)) look_for_leak(test);
  active_count = 0;
}

/* Each child maps the exchange anew, which page by page costs as much as a quick kernel. So it asks for huge pages.
   To move a large one into them costs more than to map it a few times, so that waits until it has proved to be in use. */
static void *mapped(int exchange) {
  enum { HUGE_PAGE = 2 << 20, MOST_MAPPED_AHEAD = 128 << 20, COLLAPSE = 25 }; /* Older headers lack this advice. */
  enum { MOST_COLLAPSED_AT_ONCE = 16 << 20, JOBS_BEFORE_COLLAPSE = 3 };
  struct stat file;
  fstat(exchange, &file);
  uint8_t *room = checked(mmap(0, file.st_size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  room += -(uintptr_t)room % HUGE_PAGE;
  checked(mmap(room, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, exchange, 0));
  if (file.st_size > MOST_MAPPED_AHEAD) return room;
  int is_in_use = ((struct header *)room)->jobs_at_this_size > JOBS_BEFORE_COLLAPSE;
  if (is_in_use || file.st_size <= MOST_COLLAPSED_AT_ONCE) madvise(room, file.st_size, COLLAPSE);
  madvise(room, file.st_size, POPULATE_READ);
  return room;
}

static void run_job(int exchange, int64_t first) {
  header = mapped(exchange);
  header->child = getpid();
  struct test *tests = (struct test *)((char *)header + header->tests_at);
  int64_t slots = 0;
  for (int64_t i = first; i < header->test_count; i++)
    if (tests[i].row_count * header->operands > slots) slots = tests[i].row_count * header->operands;
  arenas = checked(calloc(slots, sizeof *arenas)), active = checked(calloc(slots, sizeof *active));
  row_addresses = checked(calloc(slots, sizeof *row_addresses)), row_bytes = checked(calloc(slots, sizeof *row_bytes));
  fegetenv(&first_environment);
  catch_signals();
  /* Python reads the events and starts the rest afresh when there may be no room for another test's. */
  for (header->current = first; header->current < header->test_count; header->current++) {
    if (header->event_count > header->event_capacity / 2) break;
    header->printed_before = lseek(1, 0, SEEK_END);
    struct test *test = &tests[header->current];
    /* A long run of calls has a process to itself, so that its calls are all that the kernel has seen. */
    if (header->current > first && (test->calls > 1 || test[-1].calls > 1)) break;
    test->call = test->first_changed_call = 0;
    if (test->stretched_to) check_stretched(test, place_operands(test, 1));
    else if (header->mode == CHECK) check_on_device(test);
    else time_test(test);
  }
  start_timer(ITIMER_REAL, 0), start_timer(ITIMER_VIRTUAL, 0);
  fflush(0);
  header->is_between_tests = 1;
  _exit(0);
}

/* Returns in each child, with the number of its first test. The first answer is `greeting`. */
static int64_t serve(char **arguments, int64_t greeting) {
  int requests = atoi(arguments[1]), answers = atoi(arguments[2]);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  is_known_to_leak = checked(mmap(0, sizeof *is_known_to_leak, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int64_t first, answer = greeting;
  while (write(answers, &answer, sizeof answer) > 0 && read(requests, &first, sizeof first) > 0) {
    pid_t child = fork();
    if (child < 0) give_up("can't start a process");
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      close(requests), close(answers);
      return first;
    }
    int status;
    waitpid(child, &status, 0);
    answer = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  }
  _exit(0);
}

/* A fork copies only the thread that calls it. So the greeting says whether constructors have started threads, and
   Python then starts the program anew with one more argument: it forks before them, and each child runs them. */
enum { ARGUMENTS = 4, ARGUMENTS_TO_FORK_EARLY = 5 };
static int64_t first_test = -1;

/* Linux lets a process use AMX's tiles only once it has asked. Children inherit that. Without AMX, it is refused. */
static void ask_for_amx(void) {
#ifdef __x86_64__
  enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA);
#endif
}

static void before_constructors(int count, char **arguments, char **environment) {
  ask_for_amx();
  threads_at_start = thread_count();
  if (count == ARGUMENTS_TO_FORK_EARLY) first_test = serve(arguments, 0);
}

__attribute__((used, section(".preinit_array"))) static void (*const first_of_all)(int, char **, char **) = before_constructors;

int main(int count, char **arguments) {
  if (count < ARGUMENTS) give_up("this program is started by codelet-test");
  setvbuf(stdout, 0, _IOLBF, 0);
  page_size = sysconf(_SC_PAGESIZE);
  watch_allocator();
  for (int i = 0; i < 2 * MARGIN; i++) guard_cycle[i] = 2 + i % 121;
  if (first_test < 0) first_test = serve(arguments, has_threads());
  run_job(atoi(arguments[3]), first_test);
}

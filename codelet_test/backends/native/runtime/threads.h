/* What makes the runtime safe for kernels with threads: any of them may take a signal or trip a sanitizer. */
#include <sched.h>

static int64_t threads_at_start; /* An emulator has some of its own. */

static int64_t thread_count(void) {
  struct stat folder;
  return stat("/proc/self/task", &folder) ? 0 : folder.st_nlink - 2;
}

static int has_threads(void) { return thread_count() > threads_at_start; }

/* One thread at a time notes what it found. It may lock again, since a signal can come while it holds the lock. */
static char is_locked;
static __thread int lock_depth;

static void lock(void) {
  if (lock_depth++) return;
  while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock(void) {
  if (lock_depth == 1) __atomic_clear(&is_locked, __ATOMIC_RELEASE);
  lock_depth--;
}

/* Whether another thread has opened a page since this one last faulted, so that its fault may be out of date. */
static int is_fault_stale(void) {
  static int64_t openings;
  static __thread int64_t openings_seen;
  int is_stale = openings_seen != openings;
  if (!is_stale) openings++;
  openings_seen = openings;
  return is_stale;
}

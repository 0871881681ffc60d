/* The race detector's account of what happens before what: a vector clock for each thread and each lock.

   A thread's clock holds, for every thread, the last of its steps that this one is known to come after. */
#include <pthread.h>
#include <sched.h>

enum { MOST_THREADS = 1024, LAST_STEP = (1 << 28) - 1, SYNC_BUCKETS = 1 << 16 };

void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void __libc_free(void *);

struct clock {
  uint32_t count, *steps;
};

struct thread {
  uint32_t steps[MOST_THREADS];
  struct clock at_fence, for_fence; /* What a relaxed store passes on, and what relaxed loads have brought. */
  pthread_t handle;
  int has_ended;
};

/* What is known at the address of a lock, an atomic variable or the like. */
struct sync {
  const void *address;
  struct sync *next;
  struct clock clock;
  uint32_t parties, arrivals; /* Of a barrier. */
  struct thread *writer;      /* Of a reader-writer lock. */
};

static struct thread threads[MOST_THREADS] = {{.steps = {1}}};
static uint32_t places_used = 1;
static __thread struct thread *self;
static char clocks_lock; /* For all of the above. */

static inline void take(char *lock) {
  while (__atomic_test_and_set(lock, __ATOMIC_ACQUIRE)) sched_yield();
}

static inline void give(char *lock) { __atomic_clear(lock, __ATOMIC_RELEASE); }

static struct sync *sync_at(const volatile void *address) {
  static struct sync *buckets[SYNC_BUCKETS];
  struct sync **link = &buckets[(uintptr_t)address / 4 % SYNC_BUCKETS];
  while (*link && (*link)->address != address) link = &(*link)->next;
  if (!*link) *link = checked(__libc_calloc(1, sizeof **link)), (*link)->address = (const void *)address;
  return *link;
}

static void merge_steps(uint32_t *into, const uint32_t *from, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (from[i] > into[i]) into[i] = from[i];
}

static void merge(struct clock *into, const uint32_t *from, uint32_t count) {
  if (into->count < count) into->steps = checked(__libc_realloc(into->steps, count * sizeof *from));
  for (; into->count < count; into->count++) into->steps[into->count] = from[into->count];
  merge_steps(into->steps, from, count);
}

static void step(struct thread *thread) {
  uint32_t *own = &thread->steps[thread - threads];
  if (*own < LAST_STEP) ++*own;
}

static void learn_from(const struct clock *clock) { merge_steps(self->steps, clock->steps, clock->count); }
static void pass_on_to(struct clock *clock) { merge(clock, self->steps, places_used), step(self); }

/* All that a thread did before it releases an address happens before all that another does after acquiring it. */
static void release(const volatile void *address) {
  if (!self) return;
  take(&clocks_lock), pass_on_to(&sync_at(address)->clock), give(&clocks_lock);
}

static void acquire(const volatile void *address) {
  if (!self) return;
  take(&clocks_lock), learn_from(&sync_at(address)->clock), give(&clocks_lock);
}

/* An ended thread's place is used again, with no loss if its parent-to-be comes after all that it did. */
static struct thread *free_place(void) {
  for (uint32_t i = 0; i < places_used; i++)
    if (threads[i].has_ended && self->steps[i] >= threads[i].steps[i]) return &threads[i];
  if (places_used < MOST_THREADS) return &threads[places_used++];
  for (uint32_t i = 0; i < places_used; i++)
    if (threads[i].has_ended) return &threads[i];
  give_up("the race detector follows at most 1024 threads at once");
  return 0;
}

static struct thread *new_thread(void) {
  take(&clocks_lock);
  struct thread *child = free_place();
  for (uint32_t i = 0; i < places_used; i++)
    if (&threads[i] != child) child->steps[i] = self->steps[i];
  child->at_fence.count = child->for_fence.count = 0;
  child->has_ended = 0, child->handle = 0;
  step(child), step(self);
  give(&clocks_lock);
  return child;
}

/* The C library gives a handle out again only once the thread that had it has ended. */
static void name_thread(struct thread *thread, pthread_t handle) {
  take(&clocks_lock);
  for (uint32_t i = 0; i < places_used; i++)
    if (threads[i].handle == handle) threads[i].handle = 0, threads[i].has_ended = 1;
  __atomic_store_n(&thread->handle, handle, __ATOMIC_RELEASE);
  give(&clocks_lock);
}

static struct thread *thread_named(pthread_t handle) {
  struct thread *found = 0;
  take(&clocks_lock);
  for (uint32_t i = 0; i < places_used; i++)
    if (threads[i].handle == handle) found = &threads[i];
  give(&clocks_lock);
  return found;
}

static void follow_end_of(struct thread *thread) {
  if (!self || !thread) return;
  take(&clocks_lock);
  merge_steps(self->steps, thread->steps, places_used);
  thread->has_ended = 1, thread->handle = 0;
  give(&clocks_lock);
}

/* Tells the race detector how the C and C++ libraries order threads.

   The program defines each function itself, so that libraries' calls come here too, and passes the call on. */
#include <dlfcn.h>

/* All of these functions take integers and pointers only, so one type serves. */
typedef intptr_t word;
typedef word (*any_function)(word, ...);

static any_function next_function(const char *name, any_function *known) {
  if (*known) return *known;
  /* Before glibc 2.36, dlsym gives the oldest version of a function, and these two have older ones that differ. */
  void *found = dlvsym(RTLD_NEXT, name, strncmp(name, "omp_", 4) ? "GLIBC_2.3.2" : "OMP_3.0");
  if (!found && !(found = dlsym(RTLD_NEXT, name))) give_up("the race detector needs shared C, C++ and OpenMP libraries");
  return *known = (any_function)found;
}

#define NEXT(name) ({ static any_function known; next_function(#name, &known); })
#define PASSED_ON a, b, c, d, e, f, g, h
/* The label spares it a clash with the declaration in a header. */
#define INTERCEPT(name)                                                                          \
  word intercepted_##name(word, word, word, word, word, word, word, word) __asm__(#name);        \
  word intercepted_##name(word a, word b, word c, word d, word e, word f, word g, word h)
#define AROUND(name, before, after)        \
  INTERCEPT(name) {                        \
    before;                                \
    word result = NEXT(name)(PASSED_ON);   \
    after;                                 \
    return result;                         \
  }
#define LOCKS(name) AROUND(name, , if (!(int)result) acquire((void *)a))
#define UNLOCKS(name) AROUND(name, release((void *)a), )
#define WAITS(name) AROUND(name, release((void *)b), acquire((void *)b))

LOCKS(pthread_mutex_lock) LOCKS(pthread_mutex_trylock) LOCKS(pthread_mutex_timedlock) LOCKS(pthread_mutex_clocklock)
LOCKS(pthread_spin_lock) LOCKS(pthread_spin_trylock) LOCKS(mtx_lock) LOCKS(mtx_trylock) LOCKS(mtx_timedlock)
LOCKS(sem_wait) LOCKS(sem_trywait) LOCKS(sem_timedwait) LOCKS(sem_clockwait)
UNLOCKS(pthread_mutex_unlock) UNLOCKS(pthread_spin_unlock) UNLOCKS(mtx_unlock) UNLOCKS(sem_post)
WAITS(pthread_cond_wait) WAITS(pthread_cond_timedwait) WAITS(pthread_cond_clockwait) WAITS(cnd_wait) WAITS(cnd_timedwait)

/* A static variable of C++ that is made on first use. */
AROUND(__cxa_guard_acquire, , acquire((void *)a))
UNLOCKS(__cxa_guard_release) UNLOCKS(__cxa_guard_abort)

/* Readers release the lock's second byte, which only writers acquire. */
static void lock_for_writing(char *lock) {
  acquire(lock), acquire(lock + 1);
  take(&clocks_lock), sync_at(lock)->writer = self, give(&clocks_lock);
}

static void unlock_either_way(char *lock) {
  take(&clocks_lock);
  int is_writer = sync_at(lock)->writer == self;
  sync_at(lock)->writer = 0;
  give(&clocks_lock);
  release(is_writer ? lock : lock + 1);
}

#define RWLOCK(how) \
  LOCKS(pthread_rwlock_##how##rdlock) AROUND(pthread_rwlock_##how##wrlock, , if (!(int)result) lock_for_writing((char *)a))
RWLOCK() RWLOCK(try) RWLOCK(timed) RWLOCK(clock)
AROUND(pthread_rwlock_unlock, unlock_either_way((char *)a), )

/* Rounds use two addresses in turn, or a thread that wakes late would learn what a quick one did in the next round. */
static char *round_of(char *barrier) {
  take(&clocks_lock);
  struct sync *sync = sync_at(barrier);
  unsigned round = sync->parties ? sync->arrivals++ / sync->parties : 0;
  give(&clocks_lock);
  return barrier + round % 2;
}

static void set_parties(void *barrier, unsigned parties) {
  take(&clocks_lock), sync_at(barrier)->parties = parties, sync_at(barrier)->arrivals = 0, give(&clocks_lock);
}

AROUND(pthread_barrier_init, set_parties((void *)a, c), )
AROUND(pthread_barrier_wait, char *round = round_of((char *)a); release(round), acquire(round))

static __thread struct once {
  word control, function;
} pending_once;

static void run_once_function(void) {
  struct once once = pending_once;
  ((void (*)(void))once.function)();
  release((void *)once.control);
}

#define ONCE(name) AROUND(name, (pending_once = (struct once){a, b}, b = (word)run_once_function), acquire((void *)a))
ONCE(pthread_once) ONCE(call_once)

struct thread_start {
  struct thread *thread;
  word function, argument;
};

static word run_thread(struct thread_start *given) {
  struct thread_start start = *given;
  while (!__atomic_load_n(&start.thread->handle, __ATOMIC_ACQUIRE)) sched_yield();
  __libc_free(given);
  /* Its stack, with its thread-local variables, may have been another thread's. */
  pthread_attr_t attributes;
  void *stack;
  size_t size;
  if (!pthread_getattr_np(pthread_self(), &attributes)) {
    if (!pthread_attr_getstack(&attributes, &stack, &size)) forget_accesses(stack, size);
    pthread_attr_destroy(&attributes);
  }
  self = start.thread;
  return ((word(*)(word))start.function)(start.argument);
}

/* Changes a new thread's function and argument, so that it starts in run_thread. */
static struct thread *redirect(word *function, word *argument) {
  __tsan_init();
  if (!self) return 0;
  struct thread_start *start = checked(__libc_calloc(1, sizeof *start));
  *start = (struct thread_start){new_thread(), *function, *argument};
  *function = (word)run_thread, *argument = (word)start;
  return start->thread;
}

static void note_start(struct thread *thread, int error, const pthread_t *handle) {
  if (thread && error) follow_end_of(thread);
  else if (thread) name_thread(thread, *handle);
}

AROUND(pthread_create, struct thread *child = redirect(&c, &d), note_start(child, result, (pthread_t *)a))
AROUND(thrd_create, struct thread *child = redirect(&b, &c), note_start(child, result, (pthread_t *)a))

/* The thread may lose its handle to a new one as soon as it is joined. */
#define JOINS(name) AROUND(name, struct thread *ended = thread_named(a), if (!(int)result) follow_end_of(ended))
JOINS(pthread_join) JOINS(pthread_tryjoin_np) JOINS(pthread_timedjoin_np) JOINS(pthread_clockjoin_np) JOINS(thrd_join)

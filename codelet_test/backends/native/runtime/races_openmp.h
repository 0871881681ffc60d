/* Tells the race detector how gcc's OpenMP library orders threads. It waits by means of its own, which nothing sees. */

/* The threads of a parallel region. The `char`s are there for their addresses, which are released and acquired. */
struct team {
  word reductions; /* libgomp reads this from the start of a region's data. */
  word function, data;
  char start, end, barriers[2], tasks, ordered, copied;
};

/* Where a thread is. Barriers use two addresses in turn, as in races_pthread.h. */
static struct team outside_any_region;
static __thread struct membership {
  struct team *team;
  unsigned barriers_passed;
} member = {&outside_any_region};

static void run_member(struct team *team) {
  struct membership outer = member;
  member = (struct membership){team};
  acquire(&team->start);
  ((void (*)(word))team->function)(team->data);
  release(&team->end);
  member = outer;
}

#define REGION(name, first_word)                                                                     \
  AROUND(GOMP_parallel##name,                                                                        \
         struct team team = ((struct team){first_word, a, b});                                       \
         a = (word)run_member; b = (word)&team; __tsan_init(); release(&team.start), acquire(&team.end))
REGION(, 0) REGION(_sections, 0) REGION(_reductions, *(word *)b)
REGION(_loop_static, 0) REGION(_loop_dynamic, 0) REGION(_loop_guided, 0) REGION(_loop_runtime, 0)
REGION(_loop_nonmonotonic_dynamic, 0) REGION(_loop_nonmonotonic_guided, 0) REGION(_loop_nonmonotonic_runtime, 0)
REGION(_loop_maybe_nonmonotonic_runtime, 0)

static char *next_barrier(void) { return &member.team->barriers[member.barriers_passed % 2]; }

#define BARRIER(name) AROUND(name, release(next_barrier()), (acquire(next_barrier()), member.barriers_passed++))
BARRIER(GOMP_barrier) BARRIER(GOMP_barrier_cancel) BARRIER(GOMP_loop_end) BARRIER(GOMP_loop_end_cancel)
BARRIER(GOMP_sections_end) BARRIER(GOMP_sections_end_cancel) BARRIER(GOMP_workshare_task_reduction_unregister)

static char critical_section, atomic_section;

#define SECTION(start, end, address) AROUND(start, , acquire(address)) AROUND(end, release(address), )
SECTION(GOMP_critical_start, GOMP_critical_end, &critical_section)
SECTION(GOMP_critical_name_start, GOMP_critical_name_end, (void *)a)
SECTION(GOMP_atomic_start, GOMP_atomic_end, &atomic_section)
SECTION(GOMP_ordered_start, GOMP_ordered_end, &member.team->ordered)
SECTION(GOMP_doacross_wait, GOMP_doacross_post, &member.team->ordered)
SECTION(GOMP_doacross_ull_wait, GOMP_doacross_ull_post, &member.team->ordered)
SECTION(GOMP_single_copy_start, GOMP_single_copy_end, &member.team->copied)
SECTION(omp_set_lock, omp_unset_lock, (void *)a)
SECTION(omp_set_nest_lock, omp_unset_nest_lock, (void *)a)
AROUND(omp_test_lock, , if ((int)result) acquire((void *)a))
AROUND(omp_test_nest_lock, , if ((int)result) acquire((void *)a))

/* Whoever waits for some tasks is taken to come after all of its team's that have ended. That can only hide a race. */
static char fulfilled_events;

static void follow_tasks(void) { acquire(&member.team->tasks), acquire(&fulfilled_events); }

AROUND(GOMP_taskwait, , follow_tasks())
AROUND(GOMP_taskwait_depend, , follow_tasks())
AROUND(GOMP_taskgroup_end, , follow_tasks())
AROUND(omp_fulfill_event, release(&fulfilled_events), )

/* As in gcc's gomp-constants.h. */
enum { TASK_DEPENDS = 1 << 3, TASK_NO_GROUP = 1 << 11, TASK_REDUCES = 1 << 12, TASK_DETACHES = 1 << 13 };

/* This goes before a task's own data, in the copy that libgomp keeps. */
struct task {
  word head[3]; /* libgomp uses the start of the data: for a loop's bounds and reductions, or a detached task's event. */
  word function, data, copier, size, offset;
  unsigned flags, is_loop;
  struct membership creator;
};

static void copy_task(struct task *copy, struct task *task) {
  char *data = (char *)copy + task->offset;
  *copy = *task;
  if (!task->is_loop && task->flags & TASK_DETACHES && task->data) *(word *)task->data = task->head[0];
  if (task->copier) ((void (*)(void *, word))task->copier)(data, task->data);
  else __real_memmove(data, (void *)task->data, task->size);
  release(copy);
}

static void run_task(struct task *task) {
  struct membership outer = member;
  word *data = (word *)((char *)task + task->offset);
  member = task->creator;
  if (task->is_loop) data[0] = task->head[0], data[1] = task->head[1];
  acquire(task);
  if (!task->is_loop && task->flags & TASK_DEPENDS) follow_tasks();
  ((void (*)(void *))task->function)(data);
  release(&member.team->tasks), release(next_barrier()), release(&member.team->end);
  member = outer;
}

static struct task task_of(word function, word data, word copier, word size, word alignment, word flags, int is_loop) {
  word offset = (sizeof(struct task) + alignment - 1) / alignment * alignment;
  struct task task = {{0}, function, data, copier, size, offset, flags, is_loop, member};
  if (is_loop && flags & TASK_REDUCES) task.head[2] = ((word *)data)[2];
  return task;
}

#define TASK_ARGUMENTS(task) (word)run_task, &task, copy_task, task.offset + size, alignment < 8 ? 8 : alignment

void GOMP_task(word function, word data, word copier, word size, word alignment, _Bool may_defer, unsigned flags,
               word dependences, int priority, word event) {
  struct task task = task_of(function, data, copier, size, alignment, flags, 0);
  NEXT(GOMP_task)(TASK_ARGUMENTS(task), may_defer, flags, dependences, priority, event);
}

#define TASK_LOOP(name)                                                                                            \
  void name(word function, word data, word copier, word size, word alignment, unsigned flags, word count, int priority, \
            word start, word end, word stride) {                                                                   \
    struct task task = task_of(function, data, copier, size, alignment, flags, 1);                                 \
    NEXT(name)(TASK_ARGUMENTS(task), flags, count, priority, start, end, stride);                                  \
    if (!(flags & TASK_NO_GROUP)) follow_tasks();                                                                  \
  }
TASK_LOOP(GOMP_taskloop) TASK_LOOP(GOMP_taskloop_ull)

/* On one core OpenMP would start no thread, and so show no race. */
__attribute__((weak)) int omp_get_max_threads(void);
__attribute__((weak)) void omp_set_num_threads(int);

__attribute__((constructor(101))) static void ask_for_threads(void) {
  if (omp_get_max_threads && omp_get_max_threads() == 1 && !getenv("OMP_NUM_THREADS")) omp_set_num_threads(2);
}

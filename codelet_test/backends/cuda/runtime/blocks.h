/* Runs one block. Each thread runs until it waits or ends, so the order is the same on every run. */

enum { BARRIERS = 16 };
#define EACH_LANE(lane, mask) \
  for (uint32_t lane, rest_ = mask; rest_ && (lane = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

static struct thread threads[MOST_THREADS];
static struct warp warps[MOST_THREADS / WARP];
static uint32_t thread_count_in_block;
/* The most that a thread may use before it next waits. */
static int64_t fuel_for_thread;
/* By barrier: the warps that have arrived and gone on, and when the last did. */
static struct { uint32_t warps, time; } arrivals[BARRIERS];

void gpu_wait_for_warp(struct thread *thread, site at, uint32_t mask, uint32_t meeting) {
  if (!(mask >> thread->lane & 1)) {
    tell(BARRIER, at, "gave a warp's instruction the mask 0x%x, which leaves out the lane that runs it, in %s", mask,
         name_of(thread));
    end_call();
  }
  thread->next = at;
  thread->state = AT_WARP;
  thread->mask = mask;
  thread->meeting = meeting;
}

void gpu_wait_for_block(struct thread *thread, site at, uint32_t barrier, uint32_t count, uint32_t meeting) {
  thread->next = at;
  thread->state = AT_BARRIER;
  thread->barrier = barrier % BARRIERS;
  thread->barrier_count = count;
  thread->meeting = meeting;
}

void gpu_arrive(struct thread *thread, uint32_t barrier, uint32_t count) {
  arrivals[barrier % BARRIERS].warps |= 1u << thread->number / WARP;
  arrivals[barrier % BARRIERS].time = ++ticks;
}

static int can_reach(site from, site to, int may_loop) {
  uint8_t *is_seen = checked(calloc(module->code_length, 1));
  site *waiting = checked(malloc(module->code_length * sizeof *waiting));
  int64_t count = 0;
  for (waiting[count++] = from; count;)
    for (site at = waiting[--count]; !is_seen[at - module->code]; at += module->forms[*at][0]) {
      is_seen[at - module->code] = 1;
      if (module->forms[*at][1] & JUMPS && (may_loop || module->code + at[2] > at))
        waiting[count++] = module->code + at[2];
      if (!(module->forms[*at][1] & GOES_ON)) break;
    }
  int is_reached = is_seen[to - module->code];
  free(is_seen);
  free(waiting);
  return is_reached;
}

static int lies_past(site at, site barrier) { return at && can_reach(barrier, at, 1) && !can_reach(at, barrier, 1); }

static void report_absence(const struct thread *waiter, const struct thread *absent, const char *instead, site where) {
  const char *what = waiter->state == AT_WARP ? "a warp's instruction" : "a barrier";
  tell(BARRIER, waiter->next, "left %s waiting at %s for %s, which %s", name_of(waiter), what, name_of(absent), instead)
      ->detail = place_of(where);
  end_call();
}

/* A GPU does not wait for a thread that has ended, so to return early is no fault. To go round the barrier is one. */
static void check_exited(const struct thread *waiter, struct thread *exited) {
  static site last_barrier, last_store, last_jump;
  if (gpu.is_strict && waiter->state == AT_BARRIER) report_absence(waiter, exited, "has ended (a --strict check)", 0);
  /* Its last store, and the last jump that it took, show where it has been. */
  int has_jumped = waiter->state == AT_BARRIER && module->forms[*exited->next][1] == (JUMPS | GOES_ON);
  site store = exited->last_store, jump = has_jumped ? exited->next : 0;
  if (waiter->next == last_barrier && store == last_store && jump == last_jump) return;
  if (lies_past(store, waiter->next) || lies_past(jump, waiter->next))
    report_absence(waiter, exited, "has gone past it", lies_past(store, waiter->next) ? store : jump);
  last_barrier = waiter->next;
  last_store = store;
  last_jump = jump;
}

static void release(struct thread *thread, uint32_t ordered_anywhere) {
  thread->state = READY;
  thread->is_released = 1;
  thread->last_store = 0;
  thread->ordered_anywhere = ordered_anywhere;
}

static void order_lanes(struct warp *warp, struct thread *lanes, uint32_t met) {
  ticks++;
  if (met == warp->live) {
    EACH_LANE (lane, met) lanes[lane].ordered_in_warp = ticks;
    return;
  }
  uint32_t joined[WARP] = {0};
  if (!warp->has_lane_clocks) {
    __real_memset(warp->lane_clocks, 0, sizeof warp->lane_clocks);
    warp->has_lane_clocks = 1;
  }
  EACH_LANE (lane, met)
    for (int other = 0; other < WARP; other++)
      if (warp->lane_clocks[lane][other] > joined[other]) joined[other] = warp->lane_clocks[lane][other];
  EACH_LANE (lane, met) joined[lane] = ticks;
  EACH_LANE (lane, met) __real_memmove(warp->lane_clocks[lane], joined, sizeof joined);
}

/* Returns the lanes that wait for the same as this one. */
static uint32_t lanes_with(const struct thread *first, const struct thread *lanes, uint32_t candidates) {
  uint32_t found = 0;
  EACH_LANE (lane, candidates) {
    const struct thread *other = &lanes[lane];
    int is_alike = other->state == AT_WARP && other->mask == first->mask && other->meeting == first->meeting;
    if (is_alike && (!(first->meeting & ANY_LANES_HERE) || other->next == first->next)) found |= 1u << lane;
  }
  return found;
}

/* Returns whether it has released any lanes. */
static int hold_meetings(struct warp *warp, struct thread *lanes, uint32_t existing) {
  int has_released = 0;
  EACH_LANE (first, warp->live) {
    const struct thread *waiter = &lanes[first];
    if (waiter->state != AT_WARP) continue;
    uint32_t needed = waiter->mask & warp->live, met = lanes_with(waiter, lanes, needed), ordered = 0;
    if (!(waiter->meeting & ANY_LANES_HERE)) {
      if (met != needed) continue;
      EACH_LANE (lane, waiter->mask & existing & ~warp->live) check_exited(waiter, &lanes[lane]);
      /* Only __syncwarp promises that, but on a GPU every meeting has the effect. */
      if (waiter->meeting & ORDERS_MEMORY || !gpu.is_strict) order_lanes(warp, lanes, met);
    }
    EACH_LANE (lane, met)
      if (lanes[lane].ordered_anywhere > ordered) ordered = lanes[lane].ordered_anywhere;
    EACH_LANE (lane, met) {
      for (uint32_t i = 0; i < lanes[lane].given_count; i++) warp->received[lane][i] = lanes[lane].given[i];
      lanes[lane].met = met;
      release(&lanes[lane], ordered);
    }
    has_released = 1;
  }
  return has_released;
}

/* Returns whether any of its threads is left that only gave way to the others. */
static int run_warp(uint32_t index) {
  struct warp *warp = &warps[index];
  struct thread *lanes = &threads[index * WARP];
  uint32_t count = thread_count_in_block - index * WARP, existing = count >= WARP ? ~0u : (1u << count) - 1;
  int is_polling;
  do {
    is_polling = 0;
    EACH_LANE (lane, warp->live) {
      if (lanes[lane].state != READY) continue;
      int64_t held_back = gpu.fuel > fuel_for_thread ? gpu.fuel - fuel_for_thread : 0;
      gpu.fuel -= held_back;
      module->run(running = &lanes[lane]);
      gpu.fuel += held_back;
      if (running->state == EXITED) warp->live &= ~(1u << lane);
      is_polling |= running->state == READY;
    }
  } while (hold_meetings(warp, lanes, existing) && !is_polling);
  return is_polling;
}

static void order_warps(uint32_t waiting, uint32_t barrier) {
  uint32_t joined[MOST_THREADS / WARP] = {0};
  EACH_LANE (index, waiting | arrivals[barrier].warps)
    for (int other = 0; warps[index].has_warp_clocks && other < MOST_THREADS / WARP; other++)
      if (warps[index].warp_clocks[other] > joined[other]) joined[other] = warps[index].warp_clocks[other];
  EACH_LANE (index, arrivals[barrier].warps) joined[index] = arrivals[barrier].time;
  EACH_LANE (index, waiting) joined[index] = ticks;
  EACH_LANE (index, waiting) {
    __real_memmove(warps[index].warp_clocks, joined, sizeof joined);
    warps[index].has_warp_clocks = 1;
  }
}

/* A GPU lets whole warps meet at different barriers, as when each branch of an `if` has a role and a barrier of its own.
   If one comes after the other in one pass of the code, a warp has skipped it. */
static int are_alternatives(site first, site second) {
  static site last_first, last_second;
  if (gpu.is_strict) return 0;
  if (first == last_first && second == last_second) return 1;
  if (can_reach(first, second, 0) || can_reach(second, first, 0)) return 0;
  last_first = first;
  last_second = second;
  return 1;
}

/* Returns whether it has released the barrier at which this thread waits. */
static int try_barrier(const struct thread *waiter) {
  struct thread *end = threads + thread_count_in_block;
  uint32_t barrier = waiter->barrier, count = waiter->barrier_count, waiting = 0, incomplete = 0, ordered = 0,
           voters = 0, votes = 0;
#define IS_THERE(thread) ((thread)->state == AT_BARRIER && (thread)->barrier == barrier)
  for (struct thread *each = threads; each < end; each++) {
    if (IS_THERE(each)) {
      waiting |= 1u << each->number / WARP;
      voters++;
      votes += each->given[0] & 1;
      if (each->ordered_anywhere > ordered) ordered = each->ordered_anywhere;
    } else if (each->state != EXITED)
      incomplete |= 1u << each->number / WARP;
  }
  if (count
          ? waiting & incomplete || (incomplete && WARP * __builtin_popcount(waiting | arrivals[barrier].warps) < count)
          : incomplete)
    return 0;
  for (struct thread *each = threads; each < end && !count; each++) {
    if (each->state == EXITED)
      check_exited(waiter, each);
    else if (each->meeting & waiter->meeting & AT_ONE_PLACE) {
      const struct thread *first_lane = each - each->lane + __builtin_ctz(each->warp->live);
      if (each->next[1] != first_lane->next[1]) report_absence(first_lane, each, "waits at another", each->next);
      if (each->next[1] != waiter->next[1] && !are_alternatives(waiter->next, each->next))
        report_absence(waiter, each, "waits at another", each->next);
    }
  }
  ticks++;
  if (count) order_warps(waiting, barrier);
  arrivals[barrier].warps = 0;
  for (struct thread *each = threads; each < end; each++) {
    if (each->state == EXITED && !count) each->last_store = 0;
    if (!IS_THERE(each)) continue;
    if (!count) each->ordered_in_block = ticks;
    each->voters = voters;
    each->votes = votes;
    release(each, ordered);
  }
  return 1;
}

/* The first thread that waits for its warp tells most, since the rest of the block then only waits for that one. */
static void report_deadlock(void) {
  struct thread *end = threads + thread_count_in_block, *waiter = 0;
  for (struct thread *each = threads; each < end; each++)
    if (each->state != EXITED && (!waiter || (each->state == AT_WARP && waiter->state != AT_WARP))) waiter = each;
  struct thread *lanes = waiter - waiter->lane;
  if (waiter->state == AT_WARP) {
    struct thread *absent =
        &lanes[__builtin_ctz(waiter->mask & waiter->warp->live & ~lanes_with(waiter, lanes, waiter->warp->live))];
    report_absence(waiter, absent, absent->next == waiter->next ? "has given another mask" : "waits elsewhere",
                   absent->next);
  }
  for (struct thread *each = threads; each < end; each++)
    if (each->state == AT_BARRIER && each->barrier != waiter->barrier)
      report_absence(waiter, each, "waits at another", each->next);
  report_absence(waiter, waiter, "waits for more threads than there are", 0);
}

static void start_threads(const struct function *kernel, uint32_t launch_started) {
  uint32_t who = block_number() << THREAD_BITS, number = 0;
  block_started = ++ticks;
  has_fenced = 0;
  __builtin_memset(arrivals, 0, sizeof arrivals);
  for (uint32_t z = 0; z < gpu.block[2]; z++)
    for (uint32_t y = 0; y < gpu.block[1]; y++)
      for (uint32_t x = 0; x < gpu.block[0]; x++, number++) {
        struct thread *thread = &threads[number];
        struct warp *warp = &warps[number / WARP];
        if (number % WARP == 0) warp->live = warp->has_lane_clocks = warp->has_warp_clocks = 0;
        warp->live |= 1u << number % WARP;
        thread->tid[0] = x;
        thread->tid[1] = y;
        thread->tid[2] = z;
        thread->number = number;
        thread->lane = number % WARP;
        thread->next = module->code + kernel->entry;
        thread->state = READY;
        thread->last_store = 0;
        thread->who = who | number;
        thread->warp = warp;
        thread->received = warp->received;
        thread->ordered_anywhere = launch_started;
        thread->ordered_in_block = thread->ordered_in_warp = 0;
        thread->is_released = thread->depth = thread->polls = thread->copy_count = thread->copy_groups = 0;
        push_frame(thread, (struct frame){kernel});
      }
  thread_count_in_block = number;
}

static void run_block(const struct function *kernel, uint32_t launch_started) {
  start_threads(kernel, launch_started);
  for (;;) {
    uint32_t live = 0, tried = 0;
    int can_go_on = 0;
    for (uint32_t index = 0; index * WARP < thread_count_in_block; index++) {
      can_go_on |= run_warp(index);
      live |= warps[index].live;
    }
    if (!live) break;
    for (struct thread *each = threads; each < threads + thread_count_in_block; each++)
      if (each->state == AT_BARRIER && !(tried >> each->barrier & 1)) {
        tried |= 1u << each->barrier;
        can_go_on |= try_barrier(each);
      }
    if (!can_go_on) report_deadlock();
  }
  running = 0;
}

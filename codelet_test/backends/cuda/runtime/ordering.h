/* Finds races from the accesses themselves, whatever the order in which the threads are run.

   A clock ticks at each launch, block, barrier and meeting of a warp. Each thread knows before which time the accesses
   of its warp, of its block and of anyone are ordered before its own. A cell keeps the accesses that later ones may
   race with. */

enum { THREAD_BITS = 10, FLAG_BITS = 3 };
/* A write that changed nothing; an asynchronous copy that nobody has waited for; a minimum, maximum or exchange. */
enum { SILENT = 1, IN_FLIGHT = 2, SETTLES = 4 };

struct stamp {
  uint32_t time, who, site_and_flags;
};

struct cell {
  /* The first read that is not ordered before the later ones, and the last. */
  struct stamp write, atomic, reads[2];
  uint32_t released; /* What is ordered before whoever next reads it atomically. */
};

struct warp {
  uint64_t received[WARP][MOST_GIVEN];
  uint32_t live;
  /* Only meetings of a part of a warp, and barriers of a part of a block, need these. */
  int has_lane_clocks, has_warp_clocks;
  uint32_t lane_clocks[WARP][WARP], warp_clocks[MOST_THREADS / WARP];
};

/* What the host has written has the time 1. */
static uint32_t ticks = 1, call_started, block_started;
static int has_fenced, has_raced;

void gpu_fence(void) { has_fenced = 1; }

static inline int is_ordered(const struct thread *thread, struct stamp stamp) {
  if (stamp.site_and_flags & IN_FLIGHT) return stamp.time < block_started;
  if (stamp.time < thread->ordered_anywhere || stamp.who == thread->who) return 1;
  if (stamp.time < block_started) return 0;
  if (stamp.time < thread->ordered_in_block) return 1;
  const struct warp *warp = thread->warp;
  uint32_t other = stamp.who % MOST_THREADS;
  if (warp->has_warp_clocks && stamp.time < warp->warp_clocks[other / WARP]) return 1;
  if (other / WARP != thread->number / WARP) return 0;
  return stamp.time < thread->ordered_in_warp ||
         (warp->has_lane_clocks && stamp.time < warp->lane_clocks[thread->lane][other % WARP]);
}

static inline struct stamp stamp_of(const struct thread *thread, site at, int flags) {
  return (struct stamp){ticks, thread->who, (uint32_t)(at - module->code) << FLAG_BITS | flags};
}

static site site_of(struct stamp stamp) { return module->code + (stamp.site_and_flags >> FLAG_BITS); }

/* The cells are as coarse as the accesses so far allow. */
static struct cell *cells_of(struct buffer *buffer, int64_t offset, int64_t size) {
  int shift = buffer->shift;
  while ((offset | size) & ((1 << shift) - 1)) shift--;
  if (!buffer->cells || shift < buffer->shift) {
    int64_t count = (buffer->size >> shift) + 1;
    struct cell *finer = checked(calloc(count, sizeof *finer));
    for (int64_t i = 0; buffer->cells && i < count; i++) finer[i] = buffer->cells[i >> (buffer->shift - shift)];
    free(buffer->cells);
    buffer->cells = finer;
    buffer->shift = shift;
  }
  return buffer->cells + (offset >> shift);
}

/* Shared memory is a new block's own. */
static inline void refresh(const struct buffer *buffer, struct cell *cell) {
  if (buffer->kind != IN_BLOCK) return;
  if (cell->write.time < block_started && cell->atomic.time < block_started && cell->reads[0].time < block_started)
    *cell = (struct cell){0};
}

/* The reads that race, as a set of hashes. The next run of the call makes the same ones. */
static uint64_t *racing_reads;
static int64_t racing_room, racing_count;

static uint64_t *slot_for(uint64_t key) {
  int64_t at = key >> 20;
  while (racing_reads[at &= racing_room - 1] && racing_reads[at] != key) at++;
  return &racing_reads[at];
}

static uint64_t key_of(struct stamp read, int64_t offset) {
  uint64_t key = ((uint64_t)(read.time - call_started) << 32 | read.who) * 0x9E3779B97F4A7C15;
  key = (key ^ key >> 29 ^ ((uint64_t)read.site_and_flags << 32) ^ offset) * 0xBF58476D1CE4E5B9;
  return key ^ key >> 32 | 1;
}

static void remember_racing_read(uint64_t key) {
  if (2 * ++racing_count > racing_room) {
    uint64_t *old = racing_reads;
    int64_t old_room = racing_room;
    racing_room = racing_room ? 4 * racing_room : 1024;
    racing_reads = checked(calloc(racing_room, sizeof *old));
    for (int64_t i = 0; i < old_room; i++)
      if (old[i]) *slot_for(old[i]) = old[i];
    free(old);
  }
  *slot_for(key) = key;
}

static void forget_racing_reads(void) {
  free(racing_reads);
  racing_reads = 0;
  racing_room = racing_count = 0;
}

static int is_under_suspicion(site at) {
  for (int i = 0; i < suspect_count; i++)
    if (suspects[i].at == at && suspects[i].event.kind == RACE) return 1;
  return 0;
}

/* `read` is whichever of the two accesses is one, or 0 if both change memory. */
static void note_race(const struct buffer *buffer, int64_t offset, struct stamp first, const char *did,
                      struct stamp second, const char *does, const struct stamp *read) {
  if (has_raced || spoiling.is_on) return;
  int is_certain = !read || gpu.is_strict;
  if (!is_certain) remember_racing_read(key_of(*read, offset));
  if (!is_certain && is_under_suspicion(site_of(*read))) return;
  char words[sizeof suspects->event.text];
  if (first.site_and_flags & IN_FLIGHT) did = "was still copying";
  snprintf(words, sizeof words, "%s %s what %s %s", name_in(first.who >> THREAD_BITS, first.who % MOST_THREADS), did,
           name_in(second.who >> THREAD_BITS, second.who % MOST_THREADS), does);
  struct event *event = is_certain ? tell(RACE, 0, "%s", words) : suspect(RACE, site_of(*read), "%s", words);
  if (!event) return;
  event->pc = place_of(site_of(first));
  event->detail = place_of(site_of(second));
  locate(event, buffer, offset, 1 << buffer->shift);
  has_raced = is_certain;
  is_meaningless |= is_certain;
}

static inline void acquire(struct thread *thread, const struct cell *cell) {
  if (cell->released > thread->ordered_anywhere) thread->ordered_anywhere = cell->released;
}

/* `value` holds what memory has there, and is changed if that is undefined or is to be spoilt. */
static void note_read(struct thread *thread, site at, struct buffer *buffer, int64_t offset, int size, int how,
                      uint8_t *value) {
  struct cell *cell = cells_of(buffer, offset, size);
  struct stamp own = stamp_of(thread, at, 0);
  for (int unit = 1 << buffer->shift, done = 0; done < size; done += unit, cell++) {
    refresh(buffer, cell);
    if (buffer->starts_undefined && !cell->write.time && !cell->atomic.time) {
      __real_memset(value + done, is_spoilt(UNINITIALISED, at) ? spoiling.pattern : 0, unit);
      struct event *event =
          suspect(UNINITIALISED, at, "used memory that was never given a value, in %s", name_of(thread));
      if (event) locate(event, buffer, offset + done, unit);
    }
    if (racing_count && is_spoilt(RACE, at) && *slot_for(key_of(own, offset + done)))
      __real_memset(value + done, spoiling.pattern, unit);
    if (how & UPDATES) continue; /* Its store is checked. */
    if (how & ATOMIC) acquire(thread, cell);
    if (!is_ordered(thread, cell->write) && (gpu.is_strict || !(cell->write.site_and_flags & SILENT)))
      note_race(buffer, offset + done, cell->write, "wrote", own, "read", &own);
    if (how & ATOMIC) continue;
    /* A loop around atomicCAS, or a test before atomicMax, reads plainly first, and is right whatever it finds. */
    if (!is_ordered(thread, cell->atomic) && (gpu.is_strict || !(cell->atomic.site_and_flags & SETTLES)))
      note_race(buffer, offset + done, cell->atomic, "updated atomically", own, "read", &own);
    cell->reads[!is_ordered(thread, cell->reads[0])] = own;
  }
}

/* It comes before memory is changed to `value`. */
static void note_write(struct thread *thread, site at, struct buffer *buffer, int64_t offset, int size, int how,
                       const uint8_t *value) {
  struct cell *cell = cells_of(buffer, offset, size);
  const char *does = how & ATOMIC ? "updated atomically" : "wrote";
  int releases = how & RELEASES || (how & ATOMIC && has_fenced), flags = how & ASYNCHRONOUS   ? IN_FLIGHT
                                                                         : how & ONLY_SETTLES ? SETTLES
                                                                                              : 0;
  for (int unit = 1 << buffer->shift, done = 0; done < size; done += unit, cell++) {
    refresh(buffer, cell);
    int is_silent = !gpu.is_strict && (cell->write.time || cell->atomic.time || !buffer->starts_undefined);
    for (int i = done; i < done + unit; i++) is_silent &= value[i] == buffer->bytes[offset + i];
    struct stamp own = stamp_of(thread, at, flags | (is_silent ? SILENT : 0));
    if (!is_silent && !is_ordered(thread, cell->write))
      note_race(buffer, offset + done, cell->write, "wrote", own, does, 0);
    if (!is_silent && !(how & ATOMIC) && !is_ordered(thread, cell->atomic))
      note_race(buffer, offset + done, cell->atomic, "updated atomically", own, does, 0);
    for (const struct stamp *read = cell->reads; read < cell->reads + 2; read++)
      if (!is_silent && (gpu.is_strict || !(how & ONLY_SETTLES)) && !is_ordered(thread, *read))
        note_race(buffer, offset + done, *read, "read", own, does, read);
    /* To write again what this thread has just changed is no less of a change. */
    if (cell->write.who == own.who && cell->write.time == ticks && !(cell->write.site_and_flags & SILENT))
      own.site_and_flags &= ~SILENT;
    *(how & ATOMIC ? &cell->atomic : &cell->write) = own;
    if (how & UPDATES) acquire(thread, cell);
    if (releases) cell->released = ticks + 1;
  }
  ticks += releases;
}

static void note_host_write(struct buffer *buffer, int64_t offset, int64_t size) {
  if (!buffer->starts_undefined || buffer->is_huge) return;
  if (size == buffer->size) return (void)(buffer->starts_undefined = 0);
  struct cell *cell = cells_of(buffer, offset, size);
  for (int64_t i = 0; i < size >> buffer->shift; i++) cell[i].write = (struct stamp){1};
}

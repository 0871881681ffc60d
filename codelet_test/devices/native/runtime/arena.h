/* Watched memory for one row: guard bytes, guard pages and poisoned margins on both sides.

   The kernel sees it through one mapping, in which the pages around it can't be touched and an input can't be written.
   The runtime fills and reads it through another, so a test that behaves costs no system call. */

enum { MARGIN = 256, RESERVE = 16 << 20, DISTURBANCE = 0x80 };

struct span {
  int64_t start, stop, pc, worker; /* Bytes from the row's start; empty if start == stop. */
};

struct arena {
  uint8_t *watched, *plain; /* The same `capacity` bytes, in the kernel's mapping and in the runtime's. */
  int64_t capacity, at;     /* The row lies `at` bytes in. */
  const struct row *row;
  struct span read[2], written[2]; /* Before the row and after it. */
  struct span stored;              /* Into an input. */
  int is_read_measured;            /* By a sanitizer, not just noticed by a guard page. */
  enum { CALM, AWAITING_STORE, DISTURBED } neighbour;
};

static int64_t page_size;
static uint8_t guard_cycle[2 * MARGIN];

/* Each input's differ from the outputs', so that a guard which is copied to an output shows. */
static const uint8_t *guard_of(const struct row *row) { return guard_cycle + (row->result ? 0 : 37 + 22 * row->operand); }

/* These exist only in a build with AddressSanitizer. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *, size_t);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *, size_t);

static void *checked(void *mapping) {
  if (mapping == MAP_FAILED || !mapping) give_up("no memory for the operands");
  return mapping;
}

static int protection(const struct arena *arena) { return arena->row->result ? PROT_READ | PROT_WRITE : PROT_READ; }

static void grow(struct arena *arena, int64_t needed) {
  int64_t capacity = (needed + needed / 2 + 16 * page_size) / page_size * page_size, whole = capacity + 2 * page_size;
  int file = memfd_create("operand", 0);
  if (file < 0 || ftruncate(file, whole)) give_up("no memory for the operands");
  if (arena->plain) madvise(arena->plain, arena->capacity, MADV_REMOVE);
  uint8_t *zone = checked(mmap(0, capacity + 2 * RESERVE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  arena->watched = zone + RESERVE;
  checked(mmap(arena->watched - page_size, whole, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0));
  mprotect(arena->watched, capacity, protection(arena));
  arena->plain = (uint8_t *)checked(mmap(0, whole, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) + page_size;
  arena->capacity = capacity;
  close(file);
  if (__asan_poison_memory_region) __asan_poison_memory_region(arena->watched - page_size, whole);
}

/* Puts a row as near to the guard page after it, or to the one before it, as its alignment lets it go. */
static void place(struct arena *arena, const struct row *row, int at_the_end) {
  int64_t reach = row->offset + row->bytes + header->allowed_overread;
  reach = (reach + header->boundary - 1) / header->boundary * header->boundary;
  *arena = (struct arena){arena->watched, arena->plain, arena->capacity, .row = row};
  if (arena->capacity <= reach) grow(arena, reach);
  arena->at = row->offset + (at_the_end ? arena->capacity - reach : 0);
  uint8_t *data = arena->plain + arena->at;
  memcpy(data - MARGIN, guard_of(row), MARGIN);
  memcpy(data, (uint8_t *)header + row->source, row->bytes);
  memcpy(data + row->bytes, guard_of(row), MARGIN);
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(arena->watched + arena->at, row->bytes);
}

static void vacate(struct arena *arena) {
  if (__asan_poison_memory_region)
    __asan_poison_memory_region(arena->watched + (arena->at & -8), (arena->row->bytes + 15) & -8);
}

static int surrounds(const struct arena *arena, const uint8_t *address) {
  return address >= arena->watched - RESERVE && address < arena->watched + arena->capacity + RESERVE;
}

static void widen(struct span *span, int64_t start, int64_t stop, int64_t pc) {
  if (span->start == span->stop) *span = (struct span){start, stop, pc, current_worker};
  if (start < span->start) span->start = start;
  if (stop > span->stop) span->stop = stop;
}

/* Notes the parts of an access that lie outside the row. */
static void note_access(struct arena *arena, const uint8_t *address, int64_t size, int is_write, int64_t pc) {
  int64_t start = address - (arena->watched + arena->at), stop = start + size, end = arena->row->bytes;
  struct span *sides = is_write ? arena->written : arena->read;
  if (start < 0) widen(&sides[0], start, stop < 0 ? stop : 0, pc);
  if (stop > end + (is_write ? 0 : header->allowed_overread)) widen(&sides[1], start > end ? start : end, stop, pc);
}

static struct event *report_span(enum kind kind, const struct arena *arena, const struct span *span) {
  struct event *event = report(kind, span->pc);
  event->operand = arena->row->operand, event->index = arena->row->index;
  event->start = span->start, event->stop = span->stop, event->worker = span->worker;
  return event;
}

static void add_damage(struct event *event, int64_t position, uint8_t old, uint8_t new) {
  if (event->damaged_bytes < DAMAGE_SHOWN) {
    int64_t *entry = event->damage[event->damaged_bytes];
    entry[0] = position, entry[1] = old, entry[2] = new;
  }
  event->damaged_bytes++;
}

/* Reports the `count` bytes from `first` if they differ from `original`, or if a store to them was seen. */
static void report_damage(enum kind kind, struct arena *arena, struct span span, int64_t first, int64_t count,
                          const uint8_t *original) {
  const uint8_t *now = arena->plain + arena->at + first;
  if (span.start == span.stop && !memcmp(now, original, count)) return;
  struct span seen = span;
  for (int64_t i = 0; i < count; i++)
    if (now[i] != original[i]) widen(&span, first + i, first + i + 1, 0);
  struct event *event = report_span(kind, arena, &span);
  for (int64_t i = 0; i < count; i++)
    if (now[i] != original[i] || (first + i >= seen.start && first + i < seen.stop))
      add_damage(event, first + i, original[i], now[i]);
}

static uint8_t *guard_byte(const struct arena *arena, int side, int i) {
  return arena->plain + arena->at + (side ? arena->row->bytes : -MARGIN) + i;
}

static void disturb_guards(struct arena *arena) {
  arena->neighbour = DISTURBED;
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < MARGIN; i++)
      if (*guard_byte(arena, side, i) == guard_of(arena->row)[i]) *guard_byte(arena, side, i) ^= DISTURBANCE;
  mprotect(arena->watched, arena->capacity, protection(arena));
}

static void restore_guards(struct arena *arena) {
  if (arena->neighbour == AWAITING_STORE) disturb_guards(arena);
  arena->neighbour = CALM;
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < MARGIN; i++) {
      uint8_t *byte = guard_byte(arena, side, i), original = guard_of(arena->row)[i];
      int64_t position = byte - (arena->plain + arena->at);
      if (*byte == (original ^ DISTURBANCE)) *byte = original;
      else widen(&arena->written[side], position, position + 1, arena->read[side].pc);
    }
}

/* A tail that is loaded, blended and stored puts back the bytes beside it, and compilers check only the load. So the
   runtime plays a neighbour: it changes the guards just before the next store, and sees if the old bytes return. */
static void await_store(struct arena *arena) {
  if (arena->neighbour == AWAITING_STORE || !arena->row->result) return;
  if (arena->neighbour == DISTURBED) restore_guards(arena);
  arena->neighbour = AWAITING_STORE;
  mprotect(arena->watched, arena->capacity, PROT_READ);
}

static void report_arena(struct arena *arena) {
  const struct row *row = arena->row;
  if (arena->neighbour != CALM) restore_guards(arena);
  report_damage(OVERWRITE, arena, arena->written[1], row->bytes, MARGIN, guard_of(row));
  report_damage(OVERWRITE, arena, arena->written[0], -MARGIN, MARGIN, guard_of(row));
  /* An input is read-only until a store to it has been caught, so it needs comparing only then. */
  if (!row->result && (arena->stored.stop || arena->written[0].start || arena->written[1].stop))
    report_damage(CLOBBER, arena, arena->stored, 0, row->bytes, (uint8_t *)header + row->source);
  for (int side = 1; side >= 0; side--) {
    struct span *read = &arena->read[side], *written = &arena->written[side];
    /* To load, change and store the same bytes is one fault, the overwrite. */
    if (read->start != read->stop && written->start == written->stop)
      report_span(OVERREAD, arena, read)->detail = !arena->is_read_measured;
  }
}

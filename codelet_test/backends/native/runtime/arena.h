/* Watched memory for one row: guard bytes, guard pages and poisoned margins on both sides.

   The kernel sees it through one mapping, in which the pages around it can't be touched and an input can't be written.
   The runtime fills and reads it through another, so a test that behaves costs no system call.

   A process may have only so many mappings. So an operand's later rows are packed into one slab, with guard bytes and
   poisoned margins between them, but no guard pages. */

enum { MARGIN = 256, PACKED_MARGIN = 64, ROWS_APART = 256, RESERVE = 16 << 20, DISTURBANCE = 0x80 };
enum { LARGE_ROW = 32 << 20, PIECE = 2 << 20, POPULATE_READ = 22 }; /* Older headers lack this advice of madvise. */

struct span {
  int64_t start, stop, pc, worker; /* Bytes from the row's start; empty if start == stop. */
};

struct arena {
  uint8_t *watched, *plain; /* The same `capacity` bytes, in the kernel's mapping and in the runtime's. */
  int64_t capacity, at;     /* The row lies `at` bytes in. */
  const struct row *row;
  struct span read[2], written[2]; /* Before the row and after it. */
  struct span in_gap[2];           /* The first read and the first write. */
  struct span stored;              /* Into an input. */
  int is_read_measured;            /* By a sanitizer, not just noticed by a guard page. */
  enum { CALM, AWAITING_STORE, DISTURBED } neighbour;
};

static struct arena slab; /* Its `at` is where the next row goes. */
static struct arena **apart, **packed; /* Those of the running test. The packed ones are in the order of their addresses. */
static int64_t apart_count, packed_count;

static int is_packed(const struct row *row) { return row->index >= ROWS_APART; }
static int margin_of(const struct arena *arena) { return is_packed(arena->row) ? PACKED_MARGIN : MARGIN; }

static int64_t page_size;
static uint8_t guard_cycle[2 * MARGIN];

/* Each input's differ from the outputs', so that a guard which is copied to an output shows. */
static const uint8_t *guard_of(const struct row *row) { return guard_cycle + (row->result ? 0 : 37 + 22 * (row->operand % 10)); }

/* These exist only in a build with AddressSanitizer. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *, size_t);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *, size_t);

static void *checked(void *mapping) {
  if (mapping == MAP_FAILED || !mapping) give_up("no memory for the operands");
  return mapping;
}

static int protection(const struct arena *arena) {
  return arena == &slab || arena->row->result ? PROT_READ | PROT_WRITE : PROT_READ;
}

static void grow(struct arena *arena, int64_t needed) {
  /* Spare room saves a series of longer rows from growing it each time. But a row is placed at both ends, so it costs. */
  int64_t spare = 16 * page_size + (arena->plain && needed < LARGE_ROW ? needed / 2 : 0);
  int64_t capacity = (needed + spare) / page_size * page_size, whole = capacity + 2 * page_size;
  int file = memfd_create("operand", 0);
  if (file < 0 || ftruncate(file, whole)) give_up("no memory for the operands");
  if (arena->plain) madvise(arena->plain, arena->capacity, MADV_REMOVE);
  uint8_t *zone = checked(mmap(0, capacity + 2 * RESERVE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  arena->watched = zone + RESERVE;
  checked(mmap(arena->watched - page_size, whole, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0));
  if (mprotect(arena->watched, capacity, protection(arena))) give_up("no memory for the operands");
  arena->plain = (uint8_t *)checked(mmap(0, whole, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) + page_size;
  arena->capacity = capacity;
  close(file);
  if (__asan_poison_memory_region) __asan_poison_memory_region(arena->watched - page_size, whole);
}

/* Maps pages in one go, which is several times quicker than a fault for each. */
static void map_ahead(const uint8_t *start, int64_t bytes) {
  if (bytes >= PIECE / 8) madvise((void *)((uintptr_t)start & -page_size), bytes, POPULATE_READ);
}

/* Shared pages keep their contents, but no longer count as this process's memory. */
static void let_go(const uint8_t *start, int64_t bytes) {
  madvise((void *)((uintptr_t)start & -page_size), bytes, MADV_DONTNEED);
}

/* Between the exchange and the runtime's mapping of an arena, in either direction. */
static void copy_row(uint8_t *to, const uint8_t *from, int64_t bytes) {
  if (bytes < LARGE_ROW) return (void)memcpy(to, from, bytes);
  for (int64_t done = 0; done < bytes; done += PIECE) {
    int64_t piece = bytes - done < PIECE ? bytes - done : PIECE;
    map_ahead(to + done, piece), map_ahead(from + done, piece);
    memcpy(to + done, from + done, piece);
    let_go(to + done, piece), let_go(from + done, piece);
  }
}

static int64_t whole_boundaries(int64_t bytes) { return (bytes + header->boundary - 1) / header->boundary * header->boundary; }

static int64_t packed_room(const struct row *row) {
  return whole_boundaries(PACKED_MARGIN) + whole_boundaries(row->offset + row->bytes + header->allowed_overread + PACKED_MARGIN);
}

/* Comes before a test's rows are placed. */
static void make_room(const struct row *rows, int64_t count) {
  static int64_t most_rows;
  if (count > most_rows) {
    most_rows = count;
    apart = checked(realloc(apart, count * sizeof *apart)), packed = checked(realloc(packed, count * sizeof *packed));
  }
  int64_t needed = 0;
  for (int64_t i = 0; i < count; i++)
    if (is_packed(&rows[i])) needed += packed_room(&rows[i]);
  if (needed > slab.capacity) grow(&slab, needed);
  slab.at = apart_count = packed_count = 0;
}

static void pack(struct arena *arena, const struct row *row) {
  int64_t at = whole_boundaries(PACKED_MARGIN) + row->offset;
  *arena = (struct arena){slab.watched + slab.at, slab.plain + slab.at, packed_room(row), at, row};
  slab.at += arena->capacity;
  packed[packed_count++] = arena;
}

/* Puts a row as near to the guard page after it, or to the one before it, as its alignment lets it go. */
static void set_apart(struct arena *arena, const struct row *row, int at_the_end) {
  int64_t reach = whole_boundaries(row->offset + row->bytes + header->allowed_overread);
  *arena = (struct arena){arena->watched, arena->plain, arena->capacity, .row = row};
  if (arena->capacity <= reach) {
    grow(arena, reach);
    if (row->bytes < LARGE_ROW) map_ahead(arena->plain + (at_the_end ? arena->capacity - reach : 0), reach);
  }
  arena->at = row->offset + (at_the_end ? arena->capacity - reach : 0);
  apart[apart_count++] = arena;
}

static const uint8_t *gaps_of(const struct row *row) { return (uint8_t *)header + row->gaps; }

/* The sanitizer poisons 8 bytes at a time, so it reports accesses to a gap's neighbours too. note_access() tells them apart. */
static void poison_gaps(const struct arena *arena) {
  const uint8_t *gaps = gaps_of(arena->row), *end = gaps + arena->row->bytes;
  for (const uint8_t *gap = gaps; gap < end && (gap = memchr(gap, 1, end - gap));) {
    const uint8_t *next = memchr(gap, 0, end - gap);
    int64_t start = (arena->at + (gap - gaps)) & -8, stop = (arena->at + ((next ? next : end) - gaps) + 7) & -8;
    __asan_poison_memory_region(arena->watched + start, stop - start);
    gap = next ? next : end;
  }
}

static void place(struct arena *arena, const struct row *row, int at_the_end) {
  if (is_packed(row)) pack(arena, row);
  else set_apart(arena, row, at_the_end);
  uint8_t *data = arena->plain + arena->at;
  memcpy(data - margin_of(arena), guard_of(row), margin_of(arena));
  copy_row(data, (uint8_t *)header + row->source, row->bytes);
  memcpy(data + row->bytes, guard_of(row), margin_of(arena));
  if (row->result) map_ahead(arena->watched + arena->at, row->bytes);
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(arena->watched + arena->at, row->bytes);
  if (__asan_poison_memory_region && row->gaps) poison_gaps(arena);
}

static void vacate(struct arena *arena) {
  if (__asan_poison_memory_region)
    __asan_poison_memory_region(arena->watched + (arena->at & -8), (arena->row->bytes + 15) & -8);
}

static int surrounds(const struct arena *arena, const uint8_t *address) {
  return address >= arena->watched - RESERVE && address < arena->watched + arena->capacity + RESERVE;
}

static struct arena *arena_around(const uint8_t *address) {
  if (!active_count) return 0;
  for (int64_t i = 0; i < apart_count; i++)
    if (surrounds(apart[i], address)) return apart[i];
  if (address < slab.watched || address >= slab.watched + slab.at) return 0;
  int64_t low = 0, high = packed_count;
  while (high - low > 1) {
    int64_t middle = (low + high) / 2;
    if (address < packed[middle]->watched) high = middle;
    else low = middle;
  }
  return packed[low];
}

static void widen(struct span *span, int64_t start, int64_t stop, int64_t pc) {
  if (span->start == span->stop) *span = (struct span){start, stop, pc, current_worker};
  if (start < span->start) span->start = start;
  if (stop > span->stop) span->stop = stop;
}

/* A read may go as far into a gap as it may past the end. A store to an input is caught as one to a read-only page. */
static void note_gap_access(struct arena *arena, int64_t start, int64_t stop, int is_write, int64_t pc) {
  const uint8_t *gaps = gaps_of(arena->row);
  struct span *span = &arena->in_gap[is_write];
  if (header->measures_reach) return widen(span, start, stop, pc);
  if (span->start != span->stop || (is_write && !arena->row->result)) return;
  int64_t allowed = is_write ? 0 : header->allowed_overread, into_gap = 0;
  for (int64_t at = start - allowed < 0 ? 0 : start - allowed; at < stop && at < arena->row->bytes; at++) {
    into_gap = gaps[at] ? into_gap + 1 : 0;
    if (at >= start && into_gap > allowed) widen(span, at, at + 1, pc);
  }
}

/* Notes the parts of an access that lie outside the row, or in a gap. */
static void note_access(struct arena *arena, const uint8_t *address, int64_t size, int is_write, int64_t pc) {
  int64_t start = address - (arena->watched + arena->at), stop = start + size, end = arena->row->bytes;
  struct span *sides = is_write ? arena->written : arena->read;
  if (arena->row->gaps) note_gap_access(arena, start, stop, is_write, pc);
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
  if (arena->neighbour == AWAITING_STORE || !arena->row->result || is_packed(arena->row)) return;
  if (arena->neighbour == DISTURBED) restore_guards(arena);
  arena->neighbour = AWAITING_STORE;
  mprotect(arena->watched, arena->capacity, PROT_READ);
}

static void report_arena(struct arena *arena) {
  const struct row *row = arena->row;
  if (arena->neighbour != CALM) restore_guards(arena);
  report_damage(OVERWRITE, arena, arena->written[1], row->bytes, margin_of(arena), guard_of(row));
  report_damage(OVERWRITE, arena, arena->written[0], -margin_of(arena), margin_of(arena), guard_of(row));
  /* Unless it is packed, an input is read-only until a store to it has been caught, so it needs comparing only then. */
  if (!row->result && (is_packed(row) || arena->stored.stop || arena->written[0].start || arena->written[1].stop))
    report_damage(CLOBBER, arena, arena->stored, 0, row->bytes, (uint8_t *)header + row->source);
  struct span *gap = &arena->in_gap[1];
  if (gap->start != gap->stop && header->measures_reach) report_span(OVERWRITE, arena, gap), gap->stop = gap->start;
  if (gap->start != gap->stop)
    report_damage(OVERWRITE, arena, *gap, gap->start, gap->stop - gap->start, (uint8_t *)header + row->source + gap->start);
  else if (arena->in_gap[0].start != arena->in_gap[0].stop)
    report_span(OVERREAD, arena, &arena->in_gap[0]);
  for (int side = 1; side >= 0; side--) {
    struct span *read = &arena->read[side], *written = &arena->written[side];
    /* To load, change and store the same bytes is one fault, the overwrite. */
    if (read->start != read->stop && written->start == written->stop)
      report_span(OVERREAD, arena, read)->detail = !arena->is_read_measured;
  }
}

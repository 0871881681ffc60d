/* The memory of a Poplar vertex's fields that are no operands. It lasts for one run of all its workers.

   AddressSanitizer sees an access to their margins at once. Without it, a write shows in the margins' bytes. */

enum { SCRATCH_MARGIN = 256, MARGIN_BYTE = 0xC7 };

static struct scratch {
  const char *field;
  uint8_t *block, *start;
  size_t bytes;
  /* With several workers: each word as the last one left it, and 1 more than the worker that changed it. */
  uint32_t *seen;
  uint8_t *writers;
} *scratches;
static size_t scratch_count;

void *__real_memset(void *, int, size_t);
void *__real_memmove(void *, const void *, size_t);

static size_t words_in(const struct scratch *scratch) { return (scratch->bytes + 3) / 4; }

void *ct_scratch(size_t index, size_t bytes, size_t alignment, const char *field, int *is_new) {
  *is_new = index == scratch_count;
  if (!*is_new) return scratches[index].start;
  if (!(index & (index - 1))) scratches = checked(realloc(scratches, 2 * (index + 1) * sizeof *scratches));
  size_t room = bytes + 2 * SCRATCH_MARGIN + alignment;
  uint8_t *block = __real_memset(checked(malloc(room)), MARGIN_BYTE, room), *start = block + SCRATCH_MARGIN;
  start += -(uintptr_t)start % alignment;
  if (__asan_poison_memory_region) {
    __asan_poison_memory_region(block, start - block);
    __asan_poison_memory_region(start + bytes, block + room - (start + bytes));
  }
  scratches[scratch_count++] = (struct scratch){field, block, start, bytes};
  return start;
}

static void release_scratch(void) {
  while (scratch_count) {
    struct scratch *scratch = &scratches[--scratch_count];
    free(scratch->block), free(scratch->seen), free(scratch->writers);
  }
}

static const struct scratch *scratch_around(const uint8_t *address) {
  for (const struct scratch *scratch = scratches; scratch < scratches + scratch_count; scratch++)
    if (address >= scratch->block && address < scratch->start + scratch->bytes + SCRATCH_MARGIN) return scratch;
  return 0;
}

static void report_scratch(const struct scratch *scratch, int is_write, int64_t pc) {
  struct event *event = report(is_write ? OVERWRITE : OVERREAD, pc);
  snprintf(event->text, sizeof event->text, "field %s, to which --call gives %zu bytes", scratch->field, scratch->bytes);
}

static int is_allowed_overread(const struct scratch *scratch, const uint8_t *address, size_t size) {
  return address >= scratch->start && address + size <= scratch->start + scratch->bytes + header->allowed_overread;
}

/* Before a worker's turn. */
static void remember_scratch(void) {
  if (header->workers < 2) return;
  for (struct scratch *scratch = scratches; scratch < scratches + scratch_count; scratch++) {
    if (scratch->seen) continue;
    scratch->seen = __real_memset(checked(malloc(scratch->bytes + 4)), MARGIN_BYTE, scratch->bytes + 4);
    __real_memmove(scratch->seen, scratch->start, scratch->bytes);
    scratch->writers = checked(calloc(words_in(scratch) + 1, 1));
  }
}

static void check_scratch_margins(const struct scratch *scratch) {
  uint8_t *before = scratch->start - SCRATCH_MARGIN, *after = scratch->start + scratch->bytes;
  int is_damaged = 0;
  for (int i = 0; i < SCRATCH_MARGIN; i++) {
    is_damaged |= before[i] != MARGIN_BYTE || after[i] != MARGIN_BYTE;
    before[i] = after[i] = MARGIN_BYTE;
  }
  if (is_damaged) report_scratch(scratch, 1, 0);
}

static void check_scratch_writers(struct scratch *scratch) {
  const uint32_t *now = (const uint32_t *)scratch->start;
  for (size_t word = 0, words = words_in(scratch); word < words; word++) {
    if (now[word] == scratch->seen[word]) continue;
    int other = scratch->writers[word] - 1;
    if (other >= 0 && other != current_worker) {
      struct event *event = report(RACE, 0);
      event->worker = current_worker, event->detail = other;
      snprintf(event->text, sizeof event->text, "%s", scratch->field);
      /* One report is enough. */
      free(scratch->writers), scratch->writers = 0;
      return;
    }
    scratch->seen[word] = now[word], scratch->writers[word] = current_worker + 1;
  }
}

/* After a worker's turn. */
static void check_scratch(void) {
  for (struct scratch *scratch = scratches; scratch < scratches + scratch_count; scratch++) {
    check_scratch_margins(scratch);
    if (scratch->writers) check_scratch_writers(scratch);
  }
}

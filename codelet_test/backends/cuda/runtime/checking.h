/* One test: gives the operands to the GPU, and makes the call again where only that can tell a fault from a habit. */

/* Each pass of a loop over zeros may cost a new page of memory. */
enum { FUEL_ON_ZEROS = 20 << 20, FUEL_FOR_A_THREAD_ON_ZEROS = 1 << 15 };
enum { SPARE_FUEL = 1 << 20, CALLS_FOR_A_LEAK = 3 };
/* A large number, which a maximum keeps; and a NaN or -1, which a product with 0 keeps. */
static const uint8_t PATTERNS[] = {0x7B, 0xFF};

static struct test *current_test;
static int64_t fuel_for_call;

static struct buffer *add_operand(struct arena *arena) {
  const struct row *row = arena->row;
  struct buffer operand = {
      (uint64_t)arena->watched + arena->at, row->bytes, 0, arena->plain + arena->at, "an operand", arena};
  operand.gaps = row->gaps ? gaps_of(row) : 0;
  operand.is_read_only = !row->result;
  return add_buffer(operand);
}

/* Returns where the kernel finds an operand that is preceded by so many bytes of zeros. */
static void *add_huge_operand(struct arena *arena, int64_t zeros) {
  struct buffer *buffer = allocate_buffer(zeros + arena->row->bytes, "an operand", OPERAND);
  if (!buffer) skip_test("the address space is limited (ulimit -v)");
  buffer->arena = arena;
  buffer->is_read_only = !arena->row->result;
  buffer->is_huge = 1;
  __real_memmove(buffer->bytes + zeros, arena->plain + arena->at, arena->row->bytes);
  return buffer->bytes;
}

/* The shim calls these three: first, between the set-up and the call, and last. */
const struct ct_call *ct_give_to_device(const struct ct_call *given) {
  static struct ct_call call;
  static int64_t *dims;
  const struct test *test = current_test;
  clear_buffers_away();
  call = *given;
  call_started = ticks;
  is_setting_up = 1;
  last_error = cudaSuccess;
  *unasked_error = 0;
  has_raced = is_misaligned_on_device = has_strayed_elsewhere = has_launched_huge_grid = preceded_length = 0;
  gpu.is_strict = header->strict;
  gpu.fuel = fuel_for_call;
  int64_t length = header->dim_count ? call.ct_dims[test->leading_dim] : test->n;
  if (test->preceded_by) {
    call.ct_dims = dims = __real_memmove(checked(realloc(dims, (header->dim_count + 1) * sizeof *dims)), call.ct_dims,
                                         header->dim_count * sizeof *dims);
    call.ct_n = dims[test->leading_dim] = preceded_length = length + test->preceded_by;
    share_of_data = (double)length / preceded_length;
  }
  for (int64_t i = 0; i < active_count; i++) {
    if (!test->preceded_by || !(test->led_operands >> i & 1))
      add_operand(active[i]);
    else {
      int64_t zeros = (length ? active[i]->row->bytes / length : 0) * test->preceded_by;
      row_addresses[i] = add_huge_operand(active[i], zeros);
      row_bytes[i] += zeros;
    }
  }
  return &call;
}

void ct_end_set_up(void) { is_setting_up = 0; }

void ct_take_from_device(void) {
  if (*unasked_error) {
    tell(SIGNAL, 0, "%s", unasked_error);
    end_call();
  }
  if (preceded_length && !has_launched_huge_grid)
    skip_test("it launched no huge grid, so the size may have been cut to 32 bits");
  for (int64_t i = 0; i < buffer_count; i++) {
    const struct buffer *buffer = buffers[i];
    if (buffer->arena && buffer->is_huge)
      __real_memmove(buffer->arena->plain + buffer->arena->at, buffer->bytes + buffer->size - buffer->arena->row->bytes,
                     buffer->arena->row->bytes);
  }
}

static int changes_the_result(struct test *test, enum kind kind, site at, uint8_t pattern) {
  int64_t events_before = header->event_count;
  spoiling.is_on = 1;
  spoiling.has_failed = 0;
  spoiling.kind = kind;
  spoiling.at = at;
  spoiling.pattern = pattern;
  int is_clean = run_once(test, 1, ALL_WORKERS);
  spoiling.is_on = 0;
  header->event_count = events_before;
  return !is_clean || spoiling.has_failed || count_changed_bytes();
}

/* Reports the first suspect of this kind whose value is used, and ends the test if there is one. */
static void try_suspects(struct test *test, enum kind kind) {
  struct suspect *first = suspects, *end = suspects + suspect_count;
  while (first < end && first->event.kind != kind) first++;
  for (size_t i = 0; first < end && i < sizeof PATTERNS; i++) {
    if (!changes_the_result(test, kind, 0, PATTERNS[i])) continue;
    struct suspect *guilty = first;
    while (guilty < end && !(guilty->event.kind == kind && changes_the_result(test, kind, guilty->at, PATTERNS[i])))
      guilty++;
    publish((guilty < end ? guilty : first)->event);
    end_call();
  }
}

static int64_t bytes_on_device(void) {
  int64_t total = 0;
  for (int64_t i = 0; i < buffer_count; i++)
    if (buffers[i]->kind == ALLOCATION && !buffers[i]->is_freed) total += buffers[i]->size;
  return total;
}

/* A workspace that is kept for later calls grows only once. */
static void look_for_device_leak(struct test *test, int64_t before) {
  int64_t kept = 0;
  for (int call = 0; call < CALLS_FOR_A_LEAK; call++, before += kept) {
    if (call) run_once(test, 1, ALL_WORKERS);
    if ((kept = bytes_on_device() - before) <= 0) return;
  }
  tell(LEAK, 0, "keeps %lld more bytes of the GPU's memory with each call", (long long)kept);
}

static void check_on_device(struct test *test) {
  int64_t allocated = bytes_on_device();
  current_test = test;
  suspect_count = is_meaningless = 0;
  fuel_for_call = test->preceded_by ? FUEL_ON_ZEROS : INT64_MAX;
  fuel_for_thread = test->preceded_by ? FUEL_FOR_A_THREAD_ON_ZEROS : INT64_MAX;
  forget_racing_reads();
  int is_clean = run_once(test, 1, ALL_WORKERS);
  keep_result();
  if (is_meaningless) end_call();
  int64_t fuel_used = fuel_for_call - gpu.fuel;
  if (is_clean && !test->preceded_by) {
    if (test->judges_later_calls) look_for_device_leak(test, allocated);
    fuel_for_call = 4 * fuel_used + SPARE_FUEL;
    try_suspects(test, RACE);
    try_suspects(test, UNINITIALISED);
  }
  active_count = 0;
}

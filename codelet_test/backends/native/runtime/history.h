/* Calls a kernel again, to see whether its result depends on earlier calls. engine/judge.py judges what is found.

   A test has room for one result: the first call's or, if later ones differ from it, the one that differs most. */

enum { MOST_ELEMENTS_REPEATED = 1 << 22 };

static int is_repeated(const struct test *test) {
  return test->judges_later_calls && (test->calls > 1 || test->n <= MOST_ELEMENTS_REPEATED);
}

static uint8_t *first_result; /* Its rows end to end. Made when another result takes its place. */
static int64_t most_changed_bytes;

static void keep_result(void) {
  for (int64_t i = 0; i < active_count; i++) {
    const struct row *row = active[i]->row;
    if (row->result) copy_row((uint8_t *)header + row->result, active[i]->plain + active[i]->at, row->bytes);
  }
}

static int64_t count_changed_bytes(void) {
  int64_t count = 0, start = 0;
  for (int64_t i = 0; i < active_count; i++) {
    const struct row *row = active[i]->row;
    if (!row->result) continue;
    const uint8_t *latest = active[i]->plain + active[i]->at;
    const uint8_t *first = first_result ? first_result + start : (uint8_t *)header + row->result;
    start += row->bytes;
    if (!memcmp(latest, first, row->bytes)) continue;
    for (int64_t at = 0; at < row->bytes; at++) count += latest[at] != first[at];
  }
  return count;
}

static void set_first_result_aside(void) {
  int64_t size = 0;
  for (int64_t i = 0; i < active_count; i++)
    if (active[i]->row->result) size += active[i]->row->bytes;
  uint8_t *next = first_result = checked(malloc(size));
  for (int64_t i = 0; i < active_count; i++) {
    const struct row *row = active[i]->row;
    if (row->result) next = mempcpy(next, (uint8_t *)header + row->result, row->bytes);
  }
}

static void compare_result(struct test *test) {
  int64_t changed_bytes = count_changed_bytes();
  if (changed_bytes <= most_changed_bytes) return;
  if (!first_result) set_first_result_aside(), test->first_changed_call = test->call;
  most_changed_bytes = changed_bytes, test->kept_call = test->call;
  keep_result();
}

/* Other data that is as valid as the test's own. exchange.py says how it is made. */
static void fill_with_other_data(void) {
  for (int64_t i = 0; i < active_count; i++) {
    const struct row *row = active[i]->row, *first_row = active[0]->row;
    uint8_t *data = active[i]->plain + active[i]->at;
    const uint8_t *source = (uint8_t *)header + row->source;
    if (row->rotation == FROM_FIRST_INPUT && first_row->bytes >= row->bytes) {
      memcpy(data, (uint8_t *)header + first_row->source, row->bytes);
    } else if (row->rotation > 0 && row->rotation < row->bytes) {
      memcpy(data, source + row->rotation, row->bytes - row->rotation);
      memcpy(data + row->bytes - row->rotation, source, row->rotation);
    }
  }
}

/* A cache that is keyed on an address now holds what belongs to other data. Unless the process ends here, what else
   goes wrong is left for the test's own data to show. */
static void call_on_other_data(struct test *test) {
  int64_t events_before = header->event_count;
  has_other_data = 1;
  run_once(test, 0, ALL_WORKERS);
  has_other_data = 0;
  header->event_count = events_before;
}

/* The calls after a first that was clean. The last has the rows at the start of their pages. Returns whether all were. */
static int call_again(struct test *test) {
  int is_clean = 1;
  while (is_clean && test->call < test->calls) {
    is_clean = run_once(test, 1, ALL_WORKERS);
    if (is_clean) compare_result(test);
  }
  if (is_clean) {
    call_on_other_data(test);
    is_clean = run_once(test, 0, ALL_WORKERS);
    if (is_clean) compare_result(test);
  }
  free(first_result);
  first_result = 0, most_changed_bytes = 0;
  return is_clean;
}

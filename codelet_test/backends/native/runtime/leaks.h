/* Tells a leak from a table, a scratch buffer or a bounded cache: the call is repeated until its memory stops growing. */

/* It is a leak if it still grows at one of these limits. The last two spare a large or a slow kernel the first. */
enum { LEAKING_CALLS = 5000, LEAKING_BYTES = 512 << 20, LEAKING_SECONDS = 5 };
enum { FEWEST_CALLS_FOR_BYTES = 32, FEWEST_CALLS_FOR_SECONDS = 128 };
enum { SHORT_PROBE_CALLS = 3, QUIET_CALLS = 3, MOST_QUIET_CALLS = 512 };

/* In memory that all children share. Once one has waited for the limits, the others need not. */
static int *is_known_to_leak;

static struct probe {
  struct test *test;
  int is_short, keeps_setup, has_leaked;
  int64_t started, kept_before, held_before;
  int64_t calls, most_bytes, last_growth; /* The last is the number of a call. */
} probe;

static int has_reached_a_limit(void) {
  if (probe.is_short) return probe.calls >= SHORT_PROBE_CALLS;
  if (probe.calls >= LEAKING_CALLS) return probe.most_bytes >= probe.calls;
  if (probe.calls >= FEWEST_CALLS_FOR_BYTES && probe.most_bytes >= LEAKING_BYTES) return 1;
  return probe.calls >= FEWEST_CALLS_FOR_SECONDS && now() - probe.started >= LEAKING_SECONDS * 1000000000ll;
}

/* The wait grows with the calls, since a list that doubles its room allocates ever more rarely. */
static int is_probe_over(void) {
  int64_t quiet = probe.test->calls / 4 < MOST_QUIET_CALLS ? probe.test->calls / 4 : MOST_QUIET_CALLS;
  return probe.has_leaked || probe.calls >= 3 * probe.last_growth + QUIET_CALLS + quiet;
}

static void count_probing_call(void) {
  /* What a call leaves for a thread or the set-up to free is not held for long. */
  int64_t kept = kept_bytes - probe.kept_before, held = held_bytes() - probe.held_before;
  int64_t bytes = kept < held ? kept : held;
  probe.calls++;
  if (bytes <= probe.most_bytes) return;
  probe.most_bytes = bytes, probe.last_growth = probe.calls;
  probe.has_leaked = has_reached_a_limit();
}

int ct_again(void) {
  if (!probe.keeps_setup || header->workers > 1) return 0;
  count_probing_call();
  if (is_probe_over()) return 0;
  start_call(probe.test);
  for (int64_t i = 0; i < active_count; i++) {
    const struct row *row = active[i]->row;
    if (row->result) move_bytes(active[i]->plain + active[i]->at, (uint8_t *)header + row->source, row->bytes);
  }
  return 1;
}

static int keeps_growing(struct test *test, int is_short, int keeps_setup) {
  probe = (struct probe){test, is_short, keeps_setup, 0, now(), kept_bytes, held_bytes()};
  int is_clean = 1;
  while (is_clean && !is_probe_over()) {
    int64_t calls_before = probe.calls;
    is_clean = run_once(test, 1, ALL_WORKERS);
    if (probe.calls == calls_before) count_probing_call();
  }
  probe.keeps_setup = 0;
  return is_clean && probe.has_leaked;
}

/* For a test whose calls have kept some memory. The second probe runs the set-up only once, since a context that it
   makes is never destroyed, and may rightly own what its first call allocates. */
static void look_for_leak(struct test *test) {
  if (!keeps_growing(test, 1, 0) || !keeps_growing(test, *is_known_to_leak, 1)) return;
  *is_known_to_leak = 1;
  struct event *event = report(LEAK, 0);
  snprintf(event->text, sizeof event->text, "keeps about %lld more byte(s) of memory with each call, and does not free them",
           (long long)((probe.most_bytes + probe.calls / 2) / probe.calls));
}
